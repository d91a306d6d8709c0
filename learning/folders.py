"""What the folders of resumable runs share: one writer, and files that are never half written."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from manyhop.engine.errors import Conflict


@contextlib.contextmanager
def held(folder: Path, kind_of_run: str) -> Iterator[None]:
    """Raises Conflict if another process holds the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise Conflict(f"another {kind_of_run} is writing to {folder}") from None


def replace_text(file: Path, text: str) -> None:
    partial = file.with_name(f".{file.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(file)


def whole_lines(file: Path) -> list[bytes]:
    """What follows the last line break was cut short by a kill, and is left out."""
    return [line for line in file.read_bytes().split(b"\n")[:-1] if line.strip()]


def append_row(file: Path, row: BaseModel) -> None:
    with file.open("a", encoding="utf-8") as lines:
        lines.write(json_line(row))


def json_line(row: BaseModel) -> str:
    # In ASCII, since `splitlines` would also break a row at U+2028.
    return row.model_dump_json(ensure_ascii=True) + "\n"
