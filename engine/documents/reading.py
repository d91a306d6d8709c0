"""A file in, documents out, in this process. Ingest goes through `isolation` instead."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath

from manyhop.engine.documents.blocks import Grid, Parsed
from manyhop.engine.documents.limits import check_size, check_table
from manyhop.engine.documents.passages import build_document
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.types import Document
from manyhop.engine.errors import BadInput, ManyhopError
from manyhop.engine.settings import Settings

_READERS = {
    ".csv": "delimited", ".tsv": "delimited", ".docx": "docx", ".htm": "html", ".html": "html",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".md": "markdown", ".markdown": "markdown",
    ".pdf": "pdf", ".txt": "text", ".text": "text", ".xlsx": "xlsx", ".xlsm": "xlsx",
}  # fmt: skip
_OF_TEXT = ("delimited", "jsonl", "markdown", "text")
READERS_VERSION = 3
"""Raise it when a file would be read otherwise, so that the next ingest parses it again."""
SUFFIXES = frozenset(_READERS)
"""In lower case, with the dot."""


def _parse(path: Path, suffix: str, settings: DocumentSettings) -> list[Parsed]:
    reader = import_module(f"manyhop.engine.documents.readers.{_READERS[suffix]}")
    try:
        parsed: list[Parsed] = reader.read(path, settings)
    except (ManyhopError, MemoryError):
        raise
    except OSError as error:
        raise BadInput(f"it cannot be read: {error.strerror or error}") from error
    except Exception as error:  # parsers raise anything at all on a damaged file
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise BadInput(f"it is not a valid {suffix} file ({detail})") from error
    rows = [r for one in parsed for b in one.blocks if isinstance(b, Grid) for r in b.rows]
    check_table(len(rows), max((len(row.cells) for row in rows), default=0), settings)
    if _READERS[suffix] in _OF_TEXT and parsed:
        guesses = import_module("manyhop.engine.documents.readers.decoding").doubts(path, settings)
        parsed[0] = replace(parsed[0], warnings=(*parsed[0].warnings, *guesses))
    return parsed


def read_file(path: Path, source: str, settings: Settings) -> list[Document]:
    """The documents in a file: one for each record of a JSONL file, else one whose id is `source`.

    `source` is the name that citations show, and its suffix (or else the path's) picks the reader.
    Raises BadInput or TooLarge with the reason, which does not repeat the file's name.
    """
    suffixes = [PurePath(source).suffix.lower(), path.suffix.lower()]
    suffix = next(filter(SUFFIXES.__contains__, suffixes), None)
    if suffix is None:
        raise BadInput(f"its type is not supported; use one of {' '.join(sorted(SUFFIXES))}")
    check_size(path, settings.documents)
    documents = []
    for number, parsed in enumerate(_parse(path, suffix, settings.documents), 1):
        if parsed.record_id == "":
            parsed = replace(parsed, record_id=f"{source}:{number}")
        document = build_document(parsed, source, settings.documents)
        if document.passages:
            documents.append(document)
    if not documents:
        raise BadInput("it holds no text")
    return documents
