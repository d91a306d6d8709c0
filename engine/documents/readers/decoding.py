"""Bytes to text."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput

_BINARY = re.compile(r"[\x01-\x06]\0|\0[\x01-\x06]")


def read_text(path: Path, settings: DocumentSettings) -> str:
    """The file's text, with every line ending as a line feed."""
    # No reading is rejected for looking odd, as tables do, and valid UTF-8 always wins.
    readings = from_bytes(path.read_bytes(), cp_isolation=list(settings.encodings), threshold=10)
    match = max(readings, key=lambda one: "utf_8" in one.could_be_from_charset, default=None)
    # Fixed-width exports leave a stray NUL; many mean that the file is binary.
    if match is None or (text := str(match)).count("\0") > len(text) / 50 or _BINARY.search(text):
        raise BadInput("it is not text in any of documents.encodings; save it as UTF-8")
    text = text.replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
