"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput


def read_text(path: Path, settings: DocumentSettings) -> str:
    """The file's text, with every line ending as a line feed."""
    match = from_bytes(path.read_bytes(), cp_isolation=list(settings.encodings)).best()
    if match is None or "\0" in (text := str(match)):
        raise BadInput("it is not text in any of documents.encodings; save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
