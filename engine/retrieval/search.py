"""Keyword and dense search of a shard, and their fusion.

Every hit carries both scores, and neither depends on the segment or shard that it lies in. So the
best of the shards' best are the best of the whole collection.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from manyhop.engine.retrieval.keywords import Bm25, within
from manyhop.engine.retrieval.lookups import titled_rows
from manyhop.engine.retrieval.segment import Keys
from manyhop.engine.retrieval.shard import Request
from manyhop.engine.retrieval.vectors import Matrix, Rows
from manyhop.engine.retrieval.view import Sight

T = TypeVar("T")

PER_TITLE = 3
_TABLES_SET_ASIDE = 4
"""How often a search is repeated without the tables that filled it."""


class Hit(NamedTuple):
    id: str
    json: str
    table: str | None
    """For a table row, what its document's other rows have here too."""
    keyword: float
    dense: float | None
    title: int | None
    """The key of its title, if the query names that."""


def spread(items: Iterable[T], group: Callable[[T], Hashable | None], most: int) -> list[T]:
    """In order, except that those past the first `most` of a group go behind all others."""
    seen: Counter[Hashable] = Counter()
    ahead: list[T] = []
    behind: list[T] = []
    for item in items:
        if (name := group(item)) is not None:
            seen[name] += 1
        (ahead if name is None or seen[name] <= most else behind).append(item)
    return ahead + behind


@dataclass(frozen=True)
class Search(Request[list[Hit]]):
    bm25: Bm25
    vector: Matrix | None
    titles: Keys
    depth: int
    rows_per_document: int
    slow = True

    def run(self, sights: list[Sight]) -> list[Hit]:
        sights = [sight for sight in sights if not sight.empty]
        rows: list[dict[int, int | None]] = [{} for _ in sights]
        # The segments' own keyword scores only approximate the collection's, hence the margin.
        for search, depth in ((self._keyword, self.depth * 3 // 2), (self._dense, self.depth)):
            for number, row in self._best(sights, search, depth):
                rows[number][row] = None
        hits = []
        for sight, found in zip(sights, rows, strict=True):
            found.update(self._titled(sight))
            hits += self._scored(sight, found) if found else []
        return hits

    def _keyword(self, sight: Sight, depth: int) -> tuple[Rows, Matrix]:
        return sight.keyword_search(sight.segment.keywords.query(self.bm25.weights), depth)

    def _dense(self, sight: Sight, depth: int) -> tuple[Rows, Matrix]:
        if self.vector is None or sight.vectors is None:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        return sight.vectors.search(self.vector, depth, sight.rows)

    def _best(
        self, sights: list[Sight], search: Callable[[Sight, int], tuple[Rows, Matrix]], depth: int
    ) -> list[tuple[int, int]]:
        """The best (segment, row) pairs. A table that fills the results is searched past."""
        found: set[tuple[float, int, int, int]] = set()
        for number, sight in enumerate(sights):
            for _ in range(1 + _TABLES_SET_ASIDE):
                rows, scores = search(sight, depth)
                blocks = sight.segment.blocks[rows].tolist()
                ranked = zip((-scores).tolist(), rows.tolist(), blocks, strict=True)
                found.update((score, number, row, block) for score, row, block in ranked)
                tables = Counter(block for block in blocks if block % 2)
                full = [block for block, n in tables.items() if n > self.rows_per_document]
                if not full or len(rows) < depth:
                    break
                sight = sight.without(full)
        unique = {(number, row): block for _, number, row, block in sorted(found)}

        def table(at: tuple[int, int]) -> Hashable | None:
            return (at[0], unique[at]) if unique[at] % 2 else None

        return spread(unique, table, self.rows_per_document)[:depth]

    def _titled(self, sight: Sight) -> dict[int, int]:
        segment, titled = sight.segment, {}
        for key, firsts in titled_rows(sight, self.titles).items():
            for first in firsts:
                rows = segment.rows_of_document(first)
                if len(rows) > self.depth:
                    own = np.arange(2 * segment.document_count) // 2 == segment.ordinals[first]
                    query = within(segment.keywords.query(self.bm25.weights), own)
                    rows = np.append(segment.keywords.search(query, self.depth)[0], first)
                titled.update(dict.fromkeys(rows.tolist(), key))
        return titled

    def _scored(self, sight: Sight, titles: dict[int, int | None]) -> list[Hit]:
        segment, rows = sight.segment, np.fromiter(titles, np.int64)
        keyword = self.bm25.scores(segment.values("terms", rows)).round(6).tolist()
        dense: list[float | None] = [None] * len(rows)
        if self.vector is not None and sight.vectors is not None:
            scores = (sight.vectors.take(rows).astype(float) @ self.vector).round(6).tolist()
            embedded = sight.vectors.embedded[rows].tolist()
            dense = [
                score if known else None for score, known in zip(scores, embedded, strict=True)
            ]
        ids = segment.values("id", rows)
        tables = [
            id.rpartition("#")[0] if block % 2 else None
            for id, block in zip(ids, segment.blocks[rows].tolist(), strict=True)
        ]
        texts = segment.values("json", rows)
        return list(map(Hit, ids, texts, tables, keyword, dense, titles.values()))


def fuse(
    hits: Sequence[Hit], request: Search, k: int, dense_weight: float
) -> list[tuple[Hit, float]]:
    """The best `k` by a convex sum of scaled scores, which keeps margins that ranks would lose."""
    hits = sorted({hit.id: hit for hit in hits}.values())

    def leaders(scores: Iterable[tuple[float, Hit]]) -> list[Hit]:
        ranked = (hit for _, hit in sorted(scores, key=lambda pair: -pair[0]))
        return spread(ranked, lambda hit: hit.table, request.rows_per_document)[: request.depth]

    by_keyword = leaders((hit.keyword, hit) for hit in hits if hit.keyword > 0)
    by_dense = leaders((hit.dense, hit) for hit in hits if hit.dense is not None)
    top_keyword = by_keyword[0].keyword if by_keyword else 1.0
    dense = [hit.dense for hit in by_dense if hit.dense is not None] or [0.0]
    # Cosines of one model lie in a narrow band, so the band of the leaders is the scale.
    floor, band = min(dense), max(dense) - min(dense)

    def fused(hit: Hit) -> float:
        keyword = hit.keyword / top_keyword
        if hit.dense is None:
            return keyword
        scaled = max(0.0, (hit.dense - floor) / band) if band else float(hit.dense >= floor)
        return dense_weight * scaled + (1 - dense_weight) * keyword

    pool = {hit.id for hit in by_keyword + by_dense}
    scored = [(hit, fused(hit)) for hit in hits if hit.id in pool or hit.title is not None]
    scored.sort(key=lambda pair: -pair[1])
    ranked = spread(scored, lambda pair: pair[0].table, request.rows_per_document)
    chosen = _one_of_each_title_first(ranked)[: max(1, (k + 1) // 2)]
    chosen += [hit.id for hit, _ in ranked if hit.id not in chosen][: k - len(chosen)]
    return [(hit, score) for hit, score in ranked if hit.id in chosen]


def _one_of_each_title_first(ranked: list[tuple[Hit, float]]) -> list[str]:
    """The ids of the best few passages of each named title."""
    taken: Counter[int] = Counter()
    turns = []
    for hit, _ in ranked:
        if hit.title is not None and taken[hit.title] < PER_TITLE:
            taken[hit.title] += 1
            turns.append((taken[hit.title], hit.id))
    return [id for _, id in sorted(turns, key=lambda turn: turn[0])]
