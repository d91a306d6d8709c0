"""Bytes to text."""

import re
from pathlib import Path

import chardet

from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput

_BINARY = re.compile(r"[\x01-\x06]\0|\0[\x01-\x06]")
_BEYOND_ASCII = re.compile(
    rb"[\0-\x7f]{0,6}+([\x80-\xff](?:[\0-\x7f]?[\x80-\xff])*+)[\0-\x7f]{0,6}"
)
_ODDS = {"cp1252": 2.5, "gb18030": 2.5}
"""Most documents are English or Chinese: a lone 0xA3 is a pound sign before it is a Polish Ł."""


def _telling(data: bytes) -> bytes:
    """Each run of other bytes than ASCII, once. A table's figures and repeats mislead chardet."""
    if b"\0" in data or b"\xff" in data:  # UTF-16 and UTF-32 cannot be cut just anywhere
        return data
    runs: dict[bytes, bytes] = {}
    for match in _BEYOND_ASCII.finditer(data):
        runs.setdefault(match[1], match[0])
    return b"".join(runs.values())


def read_text(path: Path, settings: DocumentSettings) -> str:
    """The file's text, with every line ending as a line feed."""
    data = path.read_bytes()
    readings = chardet.detect_all(
        _telling(data),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=("ascii", *settings.encodings),
        no_match_encoding=None,
        empty_input_encoding="ascii",
    )
    best = max(readings, key=lambda one: one["confidence"] * _ODDS.get(one["encoding"] or "", 1))
    try:
        text = data.decode(best["encoding"] or "utf_8")
    except UnicodeDecodeError:
        text = None
    # Fixed-width exports leave a stray NUL; many mean that the file is binary.
    if text is None or text.count("\0") > len(text) / 50 or _BINARY.search(text):
        raise BadInput("it is not text in any of documents.encodings; save it as UTF-8")
    text = text.replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
