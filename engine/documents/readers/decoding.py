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
_FEW_BYTES = 60
_NOISE = 0.05
"""chardet's lower scores, such as a lone £ gets, say little. The likeliest encodings then win."""
_HEAD_START = {"gb18030": 0.04, "cp1252": 0.015, "big5hkscs": 0.01, "cp932": 0.01}
_MISREAD = re.compile(rb"\xa1[\xaa-\xb1]|\xa2\xe3|\xa8[C\xa1-\xba]|\x81\d[\x81-\xfe]\d")
"""GB18030's quotes, dashes, accents, € and £, which a Windows code page shows as ¡¯, ¨C or ¨¦."""


def _telling(data: bytes) -> bytes:
    """Each run of other bytes than ASCII, once. A table's figures and repeats mislead chardet."""
    if b"\0" in data or b"\xff" in data:  # UTF-16 and UTF-32 cannot be cut just anywhere
        return data
    runs: dict[bytes, bytes] = {}
    for match in _BEYOND_ASCII.finditer(data):
        runs.setdefault(match[1], match[0])
    return b"".join(runs.values())


def _encoding(data: bytes, settings: DocumentSettings) -> str:
    chinese = "gb18030" if "gb18030" in settings.encodings else None
    readings = chardet.detect_all(
        _telling(data),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=("ascii", *settings.encodings),
        no_match_encoding=chinese,  # chardet rules it out for English with dashes
        empty_input_encoding="ascii",
    )
    scores = {one["encoding"] or "utf_8": one["confidence"] for one in readings}
    encoding = max(scores, key=lambda name: scores[name] + _HEAD_START.get(name, 0))
    doubtful = encoding.startswith("cp125") or scores[encoding] < _NOISE
    if doubtful and chinese not in (None, encoding) and _MISREAD.search(data):
        raise BadInput(
            f"its encoding could be {encoding} or gb18030; "
            "save it as UTF-8, or list only the right one in documents.encodings"
        )
    return encoding


def doubts(path: Path, settings: DocumentSettings) -> tuple[str, ...]:
    """A warning, where the encoding was guessed from so few letters that it may be wrong."""
    data = path.read_bytes()
    if data.decode(errors="ignore").encode() == data or len(telling := _telling(data)) > _FEW_BYTES:
        return ()
    encoding = _encoding(data, settings)
    sample = " ".join(telling.decode(encoding, "replace").split())
    if encoding.startswith("utf") or not any(c.isalpha() and not c.isascii() for c in sample):
        return ()
    return (f"its encoding was guessed to be {encoding}; if {sample!r} is wrong, save it as UTF-8",)


def read_text(path: Path, settings: DocumentSettings) -> str:
    """The file's text, with every line ending as a line feed."""
    data = path.read_bytes()
    try:
        text = data.decode(_encoding(data, settings))
    except UnicodeDecodeError:
        text = None
    # Fixed-width exports leave a stray NUL; many mean that the file is binary.
    if text is None or text.count("\0") > max(1, len(text) / 50) or _BINARY.search(text):
        raise BadInput("it is not text in any of documents.encodings; save it as UTF-8")
    text = text.replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    # Files that were joined end to end have each a byte-order mark.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
