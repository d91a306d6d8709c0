"""Keyword and dense search of a shard.

Every hit carries both scores, and neither depends on the segment or shard that it lies in. So the
best of the shards' best are the best of the whole collection.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from manyhop.engine.retrieval.bm25 import Bm25
from manyhop.engine.retrieval.fusion import Fusion, Hits, fuse, spread
from manyhop.engine.retrieval.keywords import within
from manyhop.engine.retrieval.lookups import titled_rows
from manyhop.engine.retrieval.segment import Keys, Segment
from manyhop.engine.retrieval.shard import Request
from manyhop.engine.retrieval.vectors import Matrix, Ranking, Rows, share_probes
from manyhop.engine.retrieval.view import Sight

_DIGITS = 6
"""Scores are rounded, so that the order of a sum cannot break a tie."""
_TABLES_SET_ASIDE = 4
"""How often a search is repeated without the tables that filled it."""


def keyword_depth(k: int) -> int:
    """The segments' own keyword scores only approximate the collection's, hence the margin."""
    return k + max(8, k // 2)


class Hit(NamedTuple):
    id: str
    json: str
    keyword: float
    dense: float | None
    table: str | None
    title: int | None
    score: float
    """Fused; 0 until it is."""


@dataclass
class Search(Request[list[Hit]]):
    bm25: Bm25
    vector: Matrix | None
    titles: Keys
    fusion: Fusion
    alone: bool
    """Whether no other shard is asked. It then fuses its own hits, and reads only the best."""
    slow = True

    def run(self, sights: list[Sight]) -> list[Hit]:
        sights = [sight for sight in sights if not sight.empty]
        by_keyword = self._best(sights, self._keyword, keyword_depth(self.fusion.k))
        by_dense = self._dense(sights)
        hits = Hits([], [], [], {}, {})
        segments: list[Segment] = []
        rows: list[int] = []
        for sight, keyword, dense in zip(sights, by_keyword, by_dense, strict=True):
            titled = self._titled(sight) if len(self.titles) else {}
            if own := list({*keyword, *dense, *titled}):
                self._score(hits, sight, own, titled)
                segments += repeat(sight.segment, len(own))
                rows += own
        ids, keywords, cosines, tables, titles = hits
        wanted = fuse(hits, self.fusion) if self.alone else zip(range(len(rows)), repeat(0.0))
        return [
            Hit(
                ids[n],
                segments[n].value("json", rows[n]),
                keywords[n],
                cosines[n],
                tables.get(n),
                titles.get(n),
                score,
            )
            for n, score in wanted
        ]

    def merged(self, replies: list[list[Hit]]) -> list[Hit]:
        """The best of all shards' hits, best first."""
        if self.alone:
            return replies[0]
        found = list({hit.id: hit for reply in replies for hit in reply}.values())
        hits = Hits(
            [hit.id for hit in found],
            [hit.keyword for hit in found],
            [hit.dense for hit in found],
            {n: hit.table for n, hit in enumerate(found) if hit.table is not None},
            {n: hit.title for n, hit in enumerate(found) if hit.title is not None},
        )
        return [found[n]._replace(score=score) for n, score in fuse(hits, self.fusion)]

    def _score(self, hits: Hits, sight: Sight, own: list[int], titled: dict[int, int]) -> None:
        segment, first, rows = sight.segment, len(hits.ids), np.array(own)
        hits.ids.extend(segment.passage_ids.take(rows).tolist())
        hits.keyword.extend(self.bm25.scores(segment.terms, rows).round(_DIGITS).tolist())
        hits.dense.extend(self._cosines(sight, rows))
        if segment.has_tables:
            for n in (np.flatnonzero(segment.blocks[rows] % 2) + first).tolist():
                hits.tables[n] = hits.ids[n].rpartition("#")[0]
        if titled:
            hits.titles.update(
                (n, titled[row]) for n, row in enumerate(own, first) if row in titled
            )

    def _keyword(self, sight: Sight, depth: int) -> Ranking:
        return sight.keyword_search(sight.segment.keywords.query(self.bm25.weights), depth)

    def _dense(self, sights: list[Sight]) -> list[list[int]]:
        if (vector := self.vector) is None:
            return [[] for _ in sights]
        probes = share_probes([sight.selection for sight in sights if sight.selection], vector)

        def search(sight: Sight, depth: int) -> Ranking:
            rows = sight.selection
            return rows.search(vector, depth, probes.get(rows)) if rows else ([], [])

        return self._best(sights, search, self.fusion.depth)

    def _best(
        self, sights: list[Sight], search: Callable[[Sight, int], Ranking], depth: int
    ) -> list[list[int]]:
        """The best rows of all, by segment. A table that fills the results is searched past."""
        tabular = any(sight.segment.has_tables for sight in sights)
        if len(sights) == 1 and not tabular:
            return [search(sights[0], depth)[0]]
        most = self.fusion.rows_per_document
        found: list[tuple[float, int, int]] = []
        for number, sight in enumerate(sights):
            for _ in range(1 + _TABLES_SET_ASIDE):
                rows, scores = search(sight, depth)
                found += zip(map(float.__neg__, scores), repeat(number), rows)
                if len(rows) < depth or not sight.segment.has_tables:
                    break
                blocks = Counter(sight.segment.blocks[rows].tolist())
                if not (full := [block for block, n in blocks.items() if block % 2 and n > most]):
                    break
                sight = sight.without(full)

        def table(at: tuple[int, int]) -> Hashable | None:
            block = sights[at[0]].segment.blocks.item(at[1])
            return (at[0], block) if block % 2 else None

        found.sort()
        ranked = dict.fromkeys(hit[1:] for hit in (found if tabular else found[:depth]))
        best: list[list[int]] = [[] for _ in sights]
        for number, row in spread(ranked, table, most, depth) if tabular else ranked:
            best[number].append(row)
        return best

    def _titled(self, sight: Sight) -> dict[int, int]:
        segment, depth, titled = sight.segment, self.fusion.depth, {}
        for key, firsts in titled_rows(sight, self.titles).items():
            for first in firsts:
                rows = segment.rows_of_document(first).tolist()
                if len(rows) > depth:
                    own = np.arange(2 * segment.document_count) // 2 == segment.ordinals[first]
                    query = within(segment.keywords.query(self.bm25.weights), own)
                    rows = [*segment.keywords.search(query, depth)[0], first]
                titled.update(dict.fromkeys(rows, key))
        return titled

    def _cosines(self, sight: Sight, rows: Rows) -> Iterable[float | None]:
        vectors = sight.vectors
        if self.vector is None or vectors is None or not vectors.any:
            return repeat(None, len(rows))
        scores: list[float] = vectors.cosines(rows, self.vector).round(_DIGITS).tolist()
        if vectors.all:
            return scores
        embedded = vectors.embedded[rows].tolist()
        return [score if known else None for score, known in zip(scores, embedded, strict=True)]
