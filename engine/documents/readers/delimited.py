"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from manyhop.engine.documents.blocks import Grid, Parsed, Row
from manyhop.engine.documents.limits import check_table
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput

_DECLARED = re.compile(r'"?sep=(.)"?[^\S\n]*\n', re.IGNORECASE)
_DOTTED_THOUSANDS = re.compile(r"(?<![\w.,:])[1-9]\d{0,2}\.\d{3}(?![\d.])")
_GUARDED = re.compile(r'="([^"]*)"|\'([-+=@\d].*)')
"""How exports stop a spreadsheet from reading text as a number or a formula."""


def _delimiter(text: str) -> str:
    """The one that gives most lines the same width. `csv.Sniffer` trips on title rows."""

    def regularity(delimiter: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, 200) if len(row) > 1)
        lines, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return lines, width if delimiter != "," else 0

    best = max("\t;|,", key=regularity)
    lines = sum(bool(line.strip()) for line in text[:100_000].split("\n")[:200])
    return best if regularity(best)[0] > min(1, lines - 1) else ","


def _cell(text: str) -> str:
    text = " ".join(text.split())
    guarded = _GUARDED.fullmatch(text)
    return (guarded[1] or guarded[2] or "") if guarded else text


def _usual_mark(text: str, delimiter: str) -> str | None:
    """Semicolons stand in for commas where those mark decimals. Tabs are used everywhere."""
    if delimiter == ";" or (delimiter != "," and _DOTTED_THOUSANDS.search(text)):
        return None
    return "."


def _overflow(rows: Sequence[Row], widths: Counter[int]) -> tuple[str, ...]:
    """A warning, if a row has more values than the header and most lines."""
    usual = max(widths, key=widths.__getitem__, default=0)
    full = [row for row in rows if len(row.cells) >= usual > 1]
    wide = next((row for row in full if len(row.cells) > usual), None)
    if wide is None or wide is full[0]:
        return ()
    return (
        f"row {wide.number} has {len(wide.cells)} values and most have {usual}, so some may be "
        "in the wrong column; put quotation marks around a value that holds the separator",
    )


def _is_well_quoted(record: str, delimiter: str) -> bool:
    unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', record)
    try:
        next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _looks_like_rows(record: str, delimiter: str, width: int, is_padded: bool) -> bool:
    """Whether most of its lines are as wide as the table. A comma in prose has a space after it."""

    def is_row(line: str) -> bool:
        if not is_padded:
            line = line.replace(", ", " ")
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return width in (len(fields), line.count(delimiter) + 1)

    lines = [line for line in record.split("\n") if line.strip()]
    return width > 1 and sum(map(is_row, lines)) > max(1, len(lines) / 2)


def _joined_rows(records: dict[int, str], delimiter: str, width: int) -> tuple[str, ...]:
    """Two stray quotation marks make one value of all between them. Records are by first line.

    Bad quoting and lines that look like rows are each a reason to warn, and together to refuse.
    """
    is_padded = all(", " in record for record in records.values() if "\n" not in record)
    doubted = []
    for line, record in records.items():
        if "\n" not in record:
            continue
        is_sound = _is_well_quoted(record, delimiter)
        has_rows = _looks_like_rows(record, delimiter, width, is_padded)
        last = line + record.count("\n")
        if has_rows and not is_sound:
            raise BadInput(
                f"line {line} opens a quotation mark that joins the rows up to line {last}; "
                "close or remove it"
            )
        if has_rows or not is_sound:
            doubted.append(f"{line} to {last}")
    if not doubted:
        return ()
    spans = ", ".join(doubted[:5]) + (" and others" if len(doubted) > 5 else "")
    return (
        f"quotation marks make one row of lines {spans}; "
        "if these are separate rows, close or remove the marks",
    )


def parse_delimited(text: str, settings: DocumentSettings) -> Parsed:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _delimiter(text)
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    widths: Counter[int] = Counter()
    records: dict[int, str] = {}
    start, first_line = 0, 2 if declared else 1
    for number, fields in enumerate(reader, 1):
        verbatim = "".join(lines[start : reader.line_num]).strip("\n")
        line = first_line + start
        if reader.line_num == len(lines) > start + 1 and verbatim.count('"') % 2:
            raise BadInput(f"line {line} opens a quotation mark that is never closed")
        start = reader.line_num
        cells = [_cell(field) for field in fields]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not verbatim.startswith("```"):  # a fence, copied with the table
            rows.append(Row(tuple(cells), verbatim, number))
            check_table(len(rows), len(cells), settings)
            widths[len(fields)] += 1
            if len(fields) > 1 or "\n" in verbatim:
                records[line] = verbatim
    grid = Grid(tuple(rows), sheet="", decimal_mark=_usual_mark(text, delimiter))
    width = max(widths, key=lambda n: (n > 1, widths[n]), default=0)
    joined = _joined_rows(records, delimiter, width)
    return Parsed([grid], warnings=(*joined, *_overflow(rows, widths)))


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    return [parse_delimited(read_text(path, settings), settings)]
