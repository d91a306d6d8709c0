"""The file that `manyhop train questions` appends to, and resumes from."""

import asyncio
import json
from collections.abc import AsyncIterator
from pathlib import Path

from manyhop.engine.access import Scope
from manyhop.engine.errors import Conflict
from manyhop.engine.local import Engine
from manyhop.engine.progress import Progress
from manyhop.engine.store.documents import DocumentStore
from manyhop.learning.gym.questions import MARK, Bridge, bridges, generated, passage_ids
from manyhop.learning.text_files import json_rows

_TOGETHER = 8
_TRIES_PER_QUESTION = 20


async def extend(
    path: Path,
    limit: int,
    collection: str,
    seed: int,
    engine: Engine,
    progress: Progress,
) -> tuple[int, int]:
    """Returns how many questions the file holds, and how many pairs of passages were tried."""
    rows = [row for _, row in json_rows(path)] if path.exists() else []
    if any(row.get("type") != MARK for row in rows):
        raise Conflict(f"{path} holds questions that were not generated; give another --out")
    # Pairs that failed before the last question was written would only fail again.
    same_order = (
        row for row in rows if (row.get("collection"), row.get("seed")) == (collection, seed)
    )
    start = max((row.get("pair", 0) for row in same_order), default=0)
    known = {text for row in rows for text in (row.get("id"), row.get("question"))}
    ids = await asyncio.to_thread(passage_ids, DocumentStore(engine.database), collection, seed)
    held, tried = len(rows), 0

    async def untried() -> AsyncIterator[Bridge]:
        number = 0
        async for bridge in bridges(ids, Scope(collection=collection, groups=()), engine.services):
            number += 1
            if number > start + _TRIES_PER_QUESTION * (limit - len(rows)):
                return
            if number > start:
                yield bridge

    progress("Writing questions", held, limit)
    async for row in generated(untried(), engine.services, _TOGETHER):
        tried += 1
        if row and not known & {row["id"], row["question"]}:
            known |= {row["id"], row["question"]}
            row |= {"collection": collection, "seed": seed, "pair": start + tried}
            path.parent.mkdir(parents=True, exist_ok=True)
            # An editor may have left the last line without its end.
            is_unended = held == len(rows) > 0 and not path.read_bytes().endswith(b"\n")
            with path.open("a", encoding="utf-8") as file:
                file.write("\n" * is_unended + json.dumps(row, ensure_ascii=False) + "\n")
            progress("Writing questions", held := held + 1, limit)
        if held >= limit:
            break
    return held, tried
