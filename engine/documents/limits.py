"""Refuse a file that is past a stated limit, before the work that the limit is there to bound."""

import zipfile
from pathlib import Path

from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput, TooLarge

MB = 2**20
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"


def check_limit(amount: float, unit: str, setting: str, settings: DocumentSettings) -> None:
    if amount > (limit := getattr(settings, setting)):
        raise TooLarge(f"it has more than {limit:,g} {unit} (documents.{setting})")


def check_size(path: Path, settings: DocumentSettings) -> int:
    """The file's size in bytes."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise BadInput(f"it cannot be opened: {error.strerror}") from None
    if not path.is_file():
        raise BadInput("it is not a regular file")
    if size == 0:
        raise BadInput("the file is empty")
    check_limit(size / MB, "MB", "max_file_mb", settings)
    return size


def check_table(rows: int, columns: int, settings: DocumentSettings) -> None:
    check_limit(rows, "table rows", "max_rows", settings)
    check_limit(columns, "columns", "max_columns", settings)


def check_archive(path: Path, settings: DocumentSettings) -> None:
    """For DOCX and XLSX. `zipfile` never unpacks more than an entry declares."""
    with path.open("rb") as file:
        if file.read(4) == _OLE_MAGIC:
            raise BadInput("it is encrypted or in the old Office format; save a plain copy")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile:
        raise BadInput("it is truncated, or is not an Office file") from None
    check_limit(unpacked / MB, "MB once unpacked", "max_unpacked_mb", settings)
