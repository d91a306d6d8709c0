"""One ranking from the hits of keyword and dense search."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar, cast

T = TypeVar("T")

PER_TITLE = 3


class Hits(NamedTuple):
    """In columns: a search has several times as many hits as it returns."""

    ids: list[str]
    keyword: list[float]
    dense: list[float | None]
    tables: dict[int, str]
    """For each hit that is a table row, what its document's other rows have here too."""
    titles: dict[int, int]
    """For each hit whose title the query names, that title's key."""


class Fusion(NamedTuple):
    k: int
    depth: int
    """How many dense hits compete. Of those found by keywords alone, k do."""
    rows_per_document: int
    dense_weight: float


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


def fuse(hits: Hits, fusion: Fusion) -> list[tuple[int, float]]:
    """The best hits by a convex sum of scaled scores, which keeps margins that ranks would lose."""
    ids, keyword, _, tables, titles = hits
    dense = cast(list[float], hits.dense)
    k, depth, rows_per_document, dense_weight = fusion

    def leaders(among: list[int], score: Callable[[int], float], count: int) -> list[int]:
        among.sort(key=score, reverse=True)
        return spread(among, tables.get, rows_per_document, count) if tables else among[:count]

    # Sorts are stable, so ties go by id, however the passages are sharded.
    order = sorted(range(len(ids)), key=ids.__getitem__)
    # A cosine below the leaders' adds nothing, so hits of keywords alone keep their order.
    by_keyword = leaders(list(filter(keyword.__getitem__, order)), keyword.__getitem__, k)
    by_dense = leaders([n for n in order if dense[n] is not None], dense.__getitem__, depth)
    top_keyword = keyword[by_keyword[0]] if by_keyword else 1.0
    # Cosines of one model lie in a narrow band, so the band of the leaders is the scale.
    floor = min(map(dense.__getitem__, by_dense), default=0.0)
    band = dense[by_dense[0]] - floor if by_dense else 0.0

    pool = {*by_keyword, *by_dense, *titles}
    fused = {}
    for n in filter(pool.__contains__, order):
        score = keyword[n] / top_keyword
        if (cosine := dense[n]) is not None:
            lead = cosine - floor
            scaled = 0.0 if lead < 0 else lead / band if band else 1.0
            score = dense_weight * scaled + (1 - dense_weight) * score
        fused[n] = score
    ranked = leaders(list(fused), fused.__getitem__, len(fused) if titles else k)
    if titles:
        chosen = _one_of_each_title_first(ranked, titles)[: max(1, (k + 1) // 2)]
        chosen += [n for n in ranked if n not in chosen][: k - len(chosen)]
        ranked = [n for n in ranked if n in chosen]
    return [(n, fused[n]) for n in ranked]


def _one_of_each_title_first(ranked: Sequence[int], titles: dict[int, int]) -> list[int]:
    """The best few passages of each named title."""
    taken: Counter[int] = Counter()
    turns = []
    for n in ranked:
        if n in titles and taken[titles[n]] < PER_TITLE:
            taken[titles[n]] += 1
            turns.append((taken[titles[n]], n))
    return [n for _, n in sorted(turns, key=lambda turn: turn[0])]
