"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput


def read_text(path: Path, settings: DocumentSettings) -> str:
    """The file's text, with every line ending as a line feed."""
    # No reading is rejected for looking odd, as tables do, and valid UTF-8 always wins.
    readings = from_bytes(path.read_bytes(), cp_isolation=list(settings.encodings), threshold=10)
    match = max(readings, key=lambda one: "utf_8" in one.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match)):
        raise BadInput("it is not text in any of documents.encodings; save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
