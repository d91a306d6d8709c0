"""Merging segments, so that searches stay quick and deleted text leaves the disk."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from manyhop.engine.retrieval.manifest import Manifest, SegmentEntry
from manyhop.engine.retrieval.segment import Segment, write_merged, write_renewed
from manyhop.engine.retrieval.settings import IndexSettings
from manyhop.engine.retrieval.storage import Damaged
from manyhop.engine.retrieval.vectors import Mask, Matrix, Vectors, write_vectors
from manyhop.engine.retrieval.writing.indexing import shard_of
from manyhop.engine.retrieval.writing.shelf import Shelf

_FEWEST_MERGED = 4
_MOST_DEAD = 0.25


def plan_merges(
    manifest: Manifest, options: IndexSettings, thorough: bool
) -> Iterator[list[SegmentEntry]]:
    """The groups of segments to rewrite.

    A segment joins a merge only with others that together are at least half its size. A passage
    is thus rewritten a logarithmic number of times, and a small change never rewrites a large
    segment. A `thorough` plan leaves nothing dead and as few segments as fit.
    """
    for shard in sorted({entry.shard for entry in manifest.segments}):
        own = [entry for entry in manifest.segments if entry.shard == shard and entry.live]
        groups: list[list[SegmentEntry]] = []
        size = 0
        for entry in sorted((entry for entry in own if entry.vectors), key=lambda e: e.live):
            fits = size + entry.live <= options.segment_passages
            if not (groups and fits and (thorough or entry.live <= 2 * size)):
                groups.append([])
                size = 0
            groups[-1].append(entry)
            size += entry.live
        for group in groups:
            if len(group) >= (2 if thorough else _FEWEST_MERGED):
                yield group
            else:
                most_dead = 0 if thorough else _MOST_DEAD
                yield from ([entry] for entry in group if entry.dead > most_dead * entry.passages)


def compact(shelf: Shelf, thorough: bool = False) -> None:
    options = shelf.settings.index
    if any(not entry.live for entry in shelf.manifest().segments):
        with shelf.change() as change:
            change.drop([id for id, entry in change.segments.items() if not entry.live])
    if thorough:
        for entry in shelf.manifest().segments:
            shards = {shard_of(id, options.shards) for id in shelf.store.live(entry.id).values()}
            if entry.vectors and shards != {entry.shard}:
                _rewrite(shelf, [entry])
        shelf.embeddings.sweep(shelf.collection)
    for group in plan_merges(shelf.manifest(), options, thorough):
        _rewrite(shelf, group)
    shelf.sweep()


def renew(shelf: Shelf) -> None:
    """Collect every segment's names again. Its rows stay as they are, so any vectors still fit."""
    for entry in shelf.manifest().segments:
        try:
            segment = Segment(shelf.storage.fetch(entry.text))
        except (Damaged, OSError, RuntimeError, ValueError):
            if entry.id in {other.id for other in shelf.manifest().segments}:
                raise
            continue
        text = shelf.write(partial(write_renewed, segment=segment))
        with shelf.change(text) as change:
            if current := change.segments.get(entry.id):
                renewed = current.model_copy(update={"text": text})
                change.move({entry.id: range(segment.document_count)}, renewed)
                change.drop([entry.id])


def _rewrite(shelf: Shelf, group: Sequence[SegmentEntry]) -> None:
    """Write the live documents anew, one segment for each shard that they belong to."""
    try:
        opened = [
            (Segment(shelf.storage.fetch(e.text)), Vectors(shelf.storage.fetch(e.vectors), False))
            for e in group
            if e.vectors
        ]
    except (Damaged, OSError, RuntimeError, ValueError):
        if _listed(group, shelf.manifest().segments):
            raise
        return
    shards = shelf.settings.index.shards
    homes = [
        {ordinal: shard_of(id, shards) for ordinal, id in shelf.store.live(entry.id).items()}
        for entry in group
    ]
    merged = []
    for shard in sorted({shard for home in homes for shard in home.values()}):
        ordinals = [sorted(o for o in home if home[o] == shard) for home in homes]
        keeps = [np.isin(s.ordinals, kept) for (s, _), kept in zip(opened, ordinals, strict=True)]
        sources = [(segment, keep) for (segment, _), keep in zip(opened, keeps, strict=True)]
        matrix = _stacked([vectors for _, vectors in opened], keeps)
        exact = shelf.settings.index.exact_passages
        entry = SegmentEntry(
            text=shelf.write(partial(write_merged, sources=sources)),
            vectors=shelf.write(partial(write_vectors, matrix=matrix, exact_passages=exact)),
            shard=shard,
            passages=len(matrix),
        )
        merged.append((entry, {e.id: kept for e, kept in zip(group, ordinals, strict=True)}))
    with shelf.change(*(part for e, _ in merged for part in (e.text, e.vectors))) as change:
        # If another writer got there first, its work stands and this is thrown away.
        if _listed(group, change.before.segments):
            for entry, moved in merged:
                change.move(moved, entry)
            change.drop(entry.id for entry in group)


def _listed(group: Sequence[SegmentEntry], segments: Sequence[SegmentEntry]) -> bool:
    current = {entry.id: entry.vectors for entry in segments}
    return all(current.get(entry.id) == entry.vectors for entry in group)


def _stacked(parts: Sequence[Vectors], keeps: Sequence[Mask]) -> Matrix:
    """A segment in which nothing was embedded does not know the vectors' length."""
    dimension = max(part.index.d for part in parts)
    blocks = [
        part.take(np.flatnonzero(keep))
        if part.embedded[keep].any()
        else np.zeros((np.count_nonzero(keep), dimension), np.float32)
        for part, keep in zip(parts, keeps, strict=True)
    ]
    return np.concatenate(blocks)
