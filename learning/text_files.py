"""Reading the trainers' inputs, with errors that name the file and the line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from manyhop.engine.errors import BadInput


def read_utf8(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"cannot read {path} as UTF-8 text: {error}") from error


def json_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a JSONL file, after the words that say where it stands."""
    for number, line in enumerate(read_utf8(path).split("\n"), 1):
        where = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except ValueError as error:
            raise BadInput(f"{where} is not JSON: {error}") from error
        if not isinstance(row, dict):
            raise BadInput(f"{where} is not a JSON object")
        yield where, row
