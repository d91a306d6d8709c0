"""A shard's segments at one version, and the part of each that a scope may see."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from tantivy import Query

from manyhop.engine.access import Scope
from manyhop.engine.retrieval.identity import in_scope
from manyhop.engine.retrieval.keywords import within
from manyhop.engine.retrieval.manifest import SegmentEntry
from manyhop.engine.retrieval.segment import Segment
from manyhop.engine.retrieval.vectors import Mask, Ranking, Selection, Vectors
from manyhop.engine.store.documents import Label, Slots

_SCOPES_KEPT = 64


class Sight:
    """A segment through a mask of its blocks. Every read of a segment goes through one."""

    def __init__(self, segment: Segment, vectors: Vectors | None, blocks: Mask) -> None:
        self.segment = segment
        self.vectors = vectors
        self._blocks = blocks
        self.rows: Mask = blocks[segment.blocks]
        self.hidden = len(segment) - int(np.count_nonzero(self.rows))
        self.empty = self.hidden == len(segment)

    def without(self, blocks: Sequence[int]) -> "Sight":
        remaining = self._blocks.copy()
        remaining[blocks] = False
        return Sight(self.segment, self.vectors, remaining)

    @cached_property
    def selection(self) -> Selection | None:
        return Selection(self.vectors, self.rows) if self.vectors else None

    def keyword_search(self, query: Query, depth: int) -> Ranking:
        keywords = self.segment.keywords
        if not self.hidden:
            return keywords.search(query, depth)
        # Asking for more and dropping the hidden is far quicker than a long list of blocks.
        if self.hidden < 0.9 * len(self.segment):
            reach = 2 * depth * len(self.segment) // (len(self.segment) - self.hidden)
            rows, scores = keywords.search(query, reach)
            seen = self.rows[rows].nonzero()[0][:depth].tolist()
            if len(rows) < reach or len(seen) == depth:
                return [rows[n] for n in seen], [scores[n] for n in seen]
        return keywords.search(within(query, self._blocks), depth)

    def has(self, term: str) -> bool:
        frequency = self.segment.keywords.frequency(term)
        if frequency == 0 or frequency > self.hidden:
            return frequency > 0
        return len(self.keyword_search(self.segment.keywords.query({term: 1}), 1)[0]) > 0


@dataclass
class Served:
    """A loaded segment, and the label of each of its documents."""

    entry: SegmentEntry
    segment: Segment
    vectors: Vectors | None
    labels: dict[Label, int]
    document_labels: NDArray[np.int32]
    _sights: dict[Hashable, Sight] = field(default_factory=dict)

    def sight(self, scope: Scope, scope_key: Hashable) -> Sight:
        if (sight := self._sights.get(scope_key)) is None:
            allowed = np.array([in_scope(scope, *label) for label in self.labels])
            sight = Sight(self.segment, self.vectors, allowed[self.document_labels].repeat(2))
            if len(self._sights) >= _SCOPES_KEPT:
                self._sights.clear()
            self._sights[scope_key] = sight
        return sight


def labelled(
    entry: SegmentEntry,
    segment: Segment,
    vectors: Vectors | None,
    before: Served | None,
    slots: Slots,
) -> Served:
    """A copy, since searches of the earlier version may still be running."""
    labels: dict[Label, int] = dict(before.labels) if before else {(None, None): 0}
    numbers = (
        before.document_labels.copy() if before else np.zeros(segment.document_count, np.int32)
    )
    for label, ordinals in slots.items():
        numbers.put(ordinals, labels.setdefault(label, len(labels)))
    return Served(entry, segment, vectors, labels, numbers)


@dataclass(frozen=True)
class View:
    version: int = 0
    served: Mapping[str, Served] = field(default_factory=dict)

    @cached_property
    def passages(self) -> int:
        return sum(served.entry.passages for served in self.served.values())

    def sights(self, scope: Scope) -> list[Sight]:
        scope_key = scope.model_dump_json() if scope.filter else scope.groups
        return [served.sight(scope, scope_key) for served in self.served.values()]
