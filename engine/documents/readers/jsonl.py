"""JSON Lines: one document a line, as `{"id", "title", "text"}` and any further fields."""

import json
import math
import re
from pathlib import Path

from manyhop.engine.documents.blocks import Block, Parsed, Prose
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput

_STRUCTURED = re.compile(r"^#{1,6} \S.*\n|^\|.*\|\n\|? ?:?-", re.MULTILINE)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _clean(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def _record(line: str, number: int) -> Parsed:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        spread = line.strip() in ("[", "{", "[{") or line.rstrip().endswith("},")
        cause = "write one whole object a line, with no list around them" if spread else error.msg
        raise BadInput(f"line {number} is not valid JSON: {cause}") from None
    if not isinstance(record, dict):
        raise BadInput(f'line {number} is not an object such as {{"id", "title", "text"}}')
    keys = {key.strip().lower(): key for key in record}
    id_, title, text = (record.pop(keys.get(name), None) for name in ("id", "title", "text"))
    if not isinstance(text, str):
        raise BadInput(f'line {number} has no "text" string')
    if id_ is not None and (not isinstance(id_, str | int) or not str(id_).strip()):
        raise BadInput(f'line {number} has an "id" that is neither a name nor an integer')
    if isinstance(nested := record.get("metadata"), dict):
        record = nested | record
    title = _clean(str(title or "")).strip()
    text = _clean(text).strip() or title
    blocks: list[Block] = [Prose(text)]
    if _STRUCTURED.search(text):
        from manyhop.engine.documents.readers.markdown import parse_blocks

        blocks = parse_blocks(text.replace("\r\n", "\n").replace("\r", "\n"))
    metadata = {
        _clean(key): _clean(value) if isinstance(value, str) else value
        for key, value in record.items()
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    }
    record_id = "" if id_ is None else _clean(str(id_))
    return Parsed(blocks, title=title, metadata=metadata, record_id=record_id)


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    """A record without an id has an empty `record_id`."""
    records: list[Parsed] = []
    seen: dict[str, tuple[int, Parsed]] = {}
    for number, line in enumerate(read_text(path, settings).split("\n"), 1):
        if not line.strip():
            continue
        record = _record(line, number)
        if record.record_id:
            first, earlier = seen.setdefault(record.record_id, (number, record))
            if earlier != record:
                raise BadInput(f"lines {first} and {number} both have the id {record.record_id!r}")
            if first != number:
                continue
        records.append(record)
    return records
