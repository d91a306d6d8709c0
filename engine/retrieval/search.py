"""Keyword and dense search of a shard, and their fusion.

Every hit carries both scores, and neither depends on the segment or shard that it lies in. So the
best of the shards' best are the best of the whole collection.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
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
_DIGITS = 6
"""Scores are rounded, so that the order of a sum cannot break a tie."""
_TABLES_SET_ASIDE = 4
"""How often a search is repeated without the tables that filled it."""


class Hit(NamedTuple):
    id: str
    json: str
    table: str | None
    """For a table row, what its document's other rows have here too."""
    dense: float | None
    title: int | None
    """The key of its title, if the query names that."""
    keyword: float


def spread(
    items: Iterable[T], group: Callable[[T], Hashable | None], most: int, count: int
) -> list[T]:
    """The first `count`, with those past the first `most` of a group behind all others."""
    seen: dict[Hashable, int] = {}
    ahead: list[T] = []
    behind: list[T] = []
    for item in items:
        if (name := group(item)) is not None:
            seen[name] = seen.get(name, 0) + 1
        (ahead if name is None or seen[name] <= most else behind).append(item)
        if len(ahead) == count:
            return ahead
    return (ahead + behind)[:count]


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
        found, texts = [], []
        for sight, titles in zip(sights, rows, strict=True):
            titles.update(self._titled(sight))
            segment = sight.segment
            for (row, title), dense in zip(
                titles.items(), self._cosines(sight, titles), strict=True
            ):
                id = segment.value("id", row)
                table = id.rpartition("#")[0] if segment.blocks.item(row) % 2 else None
                found.append((id, segment.value("json", row), table, dense, title))
                texts.append(segment.value("terms", row))
        scores = self.bm25.scores(texts).round(_DIGITS).tolist()
        return [Hit(*fields, score) for fields, score in zip(found, scores, strict=True)]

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
        found: list[tuple[float, int, int]] = []
        for number, sight in enumerate(sights):
            for _ in range(1 + _TABLES_SET_ASIDE):
                rows, scores = search(sight, depth)
                found += zip((-scores).tolist(), repeat(number), rows.tolist())
                blocks = sight.segment.blocks[rows]
                tables = Counter(blocks[blocks % 2 == 1].tolist())
                full = [block for block, n in tables.items() if n > self.rows_per_document]
                if not full or len(rows) < depth:
                    break
                sight = sight.without(full)

        def table(at: tuple[int, int]) -> Hashable | None:
            block = sights[at[0]].segment.blocks.item(at[1])
            return (at[0], block) if block % 2 else None

        ranked = dict.fromkeys(hit[1:] for hit in sorted(found))
        return spread(ranked, table, self.rows_per_document, depth)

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

    def _cosines(self, sight: Sight, wanted: Collection[int]) -> list[float | None]:
        if self.vector is None or sight.vectors is None or not sight.vectors.any or not wanted:
            return [None] * len(wanted)
        rows = np.fromiter(wanted, np.int64)
        scores = (sight.vectors.take(rows).astype(float) @ self.vector).round(_DIGITS).tolist()
        embedded = sight.vectors.embedded[rows].tolist()
        return [score if known else None for score, known in zip(scores, embedded, strict=True)]


def fuse(
    hits: Sequence[Hit], request: Search, k: int, dense_weight: float
) -> list[tuple[Hit, float]]:
    """The best `k` by a convex sum of scaled scores, which keeps margins that ranks would lose."""
    hits = sorted({hit.id: hit for hit in hits}.values())

    def leaders(scores: Iterable[tuple[float, Hit]]) -> list[Hit]:
        ranked = (hit for _, hit in sorted(scores, key=lambda pair: -pair[0]))
        return spread(ranked, lambda hit: hit.table, request.rows_per_document, request.depth)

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
    ranked = spread(scored, lambda pair: pair[0].table, request.rows_per_document, len(scored))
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
