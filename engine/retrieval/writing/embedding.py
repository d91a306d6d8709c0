"""Giving a segment its vectors."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import aclosing
from functools import partial

import numpy as np

from manyhop.engine.documents.types import Passage
from manyhop.engine.language import knows
from manyhop.engine.progress import Progress
from manyhop.engine.retrieval.manifest import SegmentEntry
from manyhop.engine.retrieval.segment import Segment
from manyhop.engine.retrieval.storage import Damaged
from manyhop.engine.retrieval.vectors import write_vectors
from manyhop.engine.retrieval.writing.shelf import Shelf
from manyhop.engine.retrieval.writing.workers import Workers


async def embed_segment(
    shelf: Shelf, entry: SegmentEntry, workers: Workers, progress: Progress
) -> int:
    """Returns how many texts were embedded. Vectors are kept as they come, so a rerun resumes."""
    try:
        work = await asyncio.to_thread(_Work, shelf, entry)
    except Damaged:
        if entry.id in {other.id for other in (await asyncio.to_thread(shelf.manifest)).segments}:
            raise
        return 0  # another writer has finished it and merged it away
    # Texts of like length share a batch, which saves padding.
    missing = sorted(work.texts.keys() - work.vectors.keys(), key=lambda k: len(work.texts[k]))
    done = 0
    if missing:
        progress("Embedding", done, len(missing))
        async with aclosing(workers.embed([work.texts[key] for key in missing])) as batches:
            async for positions, matrix in batches:
                keys = [missing[position] for position in positions]
                work.vectors.update(zip(keys, map(bytes, matrix.astype(np.float16)), strict=True))
                await asyncio.to_thread(work.keep, keys)
                done += len(keys)
                progress("Embedding", done, len(missing))
    await asyncio.to_thread(work.commit)
    return done


class _Work:
    def __init__(self, shelf: Shelf, entry: SegmentEntry) -> None:
        self._shelf = shelf
        self._entry = entry
        self.texts: dict[str, str] = {}
        self._users: dict[str, list[tuple[int, str]]] = defaultdict(list)
        segment, live = Segment(shelf.storage.fetch(entry.text)), shelf.store.live(entry.id)
        for row, ordinal in enumerate(segment.ordinals.tolist()):
            if ordinal in live:
                text = Passage.model_validate_json(segment.value("json", row)).in_context
                if knows(shelf.settings.models.embedder.languages, text):
                    self.texts[key := shelf.embedder.key(text)] = text
                    self._users[key].append((row, live[ordinal]))
        self.vectors = shelf.embeddings.get(self.texts)
        self.keep(self.vectors)

    def keep(self, keys: Iterable[str]) -> None:
        owned = ((id, key, self.vectors[key]) for key in keys for _, id in self._users[key])
        self._shelf.embeddings.put(self._shelf.collection, owned)

    def commit(self) -> None:
        dimension = max((len(vector) // 2 for vector in self.vectors.values()), default=1)
        matrix = np.zeros((self._entry.passages, dimension), np.float32)
        for key, vector in self.vectors.items():
            for row, _ in self._users[key]:
                matrix[row] = np.frombuffer(vector, np.float16)
        exact = self._shelf.settings.index.exact_passages
        part = self._shelf.write(partial(write_vectors, matrix=matrix, exact_passages=exact))
        with self._shelf.change(part, embeds=True) as change:
            entry = change.segments.get(self._entry.id)
            if entry and not entry.vectors:
                change.segments[entry.id] = entry.model_copy(update={"vectors": part})
