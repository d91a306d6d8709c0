"""Runs of words, keyed so that case, accents, spacing and punctuation make no difference."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from manyhop.engine.retrieval.terms import CJK, fold

MAX_WORDS = 16
_WORD = re.compile(rf"[{CJK}]|(?:[^\W_{CJK}][\u0300-\u036f]*)+")


class Word(NamedTuple):
    start: int
    end: int
    folded: str


_fold = lru_cache(maxsize=200_000)(fold)


def words(text: str) -> list[Word]:
    """Each CJK character is a word."""
    return [Word(*match.span(), _fold(match[0])) for match in _WORD.finditer(text)]


@lru_cache(maxsize=100_000)
def key(name: str) -> int:
    """The same for "POL-07", "pol 07" and "Pol07"."""
    return xxh3_64_intdigest("".join(map(_fold, _WORD.findall(name))).encode())


def phrases(found: list[Word], starts: Iterable[int]) -> dict[int, list[tuple[int, int]]]:
    """By key, the runs of words (first, and one past the last) that begin at `starts`."""
    pieces = [word.folded.encode() for word in found]
    runs: dict[int, list[tuple[int, int]]] = {}
    for first in starts:
        joined = b""
        for last, piece in enumerate(pieces[first : first + MAX_WORDS], first + 1):
            joined += piece
            runs.setdefault(xxh3_64_intdigest(joined), []).append((first, last))
    return runs
