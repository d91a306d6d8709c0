"""What a document becomes."""

import datetime
import re
from functools import lru_cache
from typing import Literal

from manyhop.client.types import Scalar
from manyhop.engine.records import Record

DATA_FILES = (".csv", ".tsv", ".xlsx", ".xlsm")
_PERIOD = re.compile(r"(?<![a-z\d])(?:q[1-4]|h[12]|fy\d{2,4}|v\d{1,2})(?![a-z\d])", re.IGNORECASE)


def is_data_file(source: str) -> bool:
    """Whether the name is a spreadsheet's, whose rows are records rather than part of a text."""
    return source.lower().endswith(DATA_FILES)


class Passage(Record):
    """A piece of a document that fits the encoders and can be understood alone."""

    id: str
    document_id: str
    source: str
    """The file's name, as a citation shows it."""
    location: str
    """The page, heading path or rows."""
    position: int = 0
    """Its order in the document, from 0."""
    title: str
    subject: str = ""
    """What the document is about beyond its title: its opening sentence or header fields."""
    date: datetime.date | None = None
    """When the document was issued or took effect."""
    headings: tuple[str, ...] = ()
    """The headings above it, without the title; for a row, the table's caption comes last."""
    text: str
    """Prose, verbatim; or a table row, written as a sentence with its headers."""
    cells: tuple[tuple[str, str], ...] = ()
    """For a table row: each header and value."""
    row: str | None = None
    """For a table row: the row verbatim, which is what a citation quotes."""

    @property
    def is_data_row(self) -> bool:
        """Of a spreadsheet, which may be a log, rather than of a table in a text."""
        return bool(self.cells) and is_data_file(self.source)

    @property
    def context(self) -> str:
        """What a reader must know first, without what the text itself says."""
        subject = "" if self.subject in self.text else self.subject
        return _context(self.title, self.source, subject, self.headings)

    @property
    def in_context(self) -> str:
        """What is indexed and what models read. It ends with `text`."""
        return f"{self.context} {self.text}".lstrip()


@lru_cache(maxsize=1024)
def _context(title: str, source: str, subject: str, headings: tuple[str, ...]) -> str:
    """The title gains a quarter or version that only the file's name gives, as in review-q1.md."""
    named = _PERIOD.findall(source.rpartition("/")[2])
    new = [code.upper() for code in named if code.lower() not in title.lower()]
    if new and not source.endswith(".jsonl"):
        title += f" ({' '.join(new)})"
    return " ".join(part.rstrip(". ") + "." for part in (title, subject, *headings) if part)


class Column(Record):
    name: str
    type: Literal["text", "integer", "number", "date"]
    unit: str = ""
    problem: str = ""
    """Why values that look like numbers or dates were not all read as such."""


class Table(Record):
    id: str
    document_id: str
    source: str
    location: str
    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]
    """Typed values; a date is ISO text."""
    header: str = ""
    """The header verbatim, which is what a citation of the whole table quotes."""


class Document(Record):
    id: str
    source: str
    title: str
    metadata: dict[str, Scalar] = {}
    passages: tuple[Passage, ...]
    tables: tuple[Table, ...] = ()
    warnings: tuple[str, ...] = ()
    """What was left out of it, or could not be read safely."""
