"""The words of a segment: which are ordinary ones, and which lie near a typo."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
from rapidfuzz import process
from rapidfuzz.distance import OSA

from manyhop.engine.retrieval.terms import fold, is_cjk, tokens

_SHORTEST_TYPO = 5
_TWO_SLIPS_FROM = 9


def correctable(word: str) -> bool:
    """Short words and codes have too many near neighbours that mean something else."""
    return len(word) >= _SHORTEST_TYPO and word.isalpha() and not is_cjk(word)


def _bucket(initial: str, length: int) -> int:
    return ord(initial) << 16 | min(length, 0xFFFF)


def word_table(texts: Iterable[str]) -> pa.Table:
    """Each folded word, and whether it was seen in lower case, by first letter and length."""
    spellings: Counter[str] = Counter()
    for text in texts:
        spellings.update(tokens(text))
    ordinary: dict[str, bool] = {}
    for token in spellings:
        for spelling in token.split("-"):
            if spelling.isalpha() and not is_cjk(spelling) and (word := fold(spelling)):
                ordinary[word] = ordinary.get(word, False) or spelling.islower()
    table = pa.table(
        {
            "bucket": pa.array([_bucket(word[0], len(word)) for word in ordinary], pa.int64()),
            "word": pa.array(ordinary.keys(), pa.string()),
            "ordinary": pa.array(ordinary.values(), pa.bool_()),
        }
    )
    return table.sort_by("bucket")


class Vocabulary:
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._buckets = table["bucket"].to_numpy()
        self._loaded: dict[int, list[str]] = {}

    @cached_property
    def ordinary(self) -> frozenset[str]:
        """The words that occur in lower case, as names and abbreviations do not."""
        return frozenset(self._table["word"].filter(self._table["ordinary"]).to_pylist())

    def near(self, word: str) -> list[tuple[int, str]]:
        """Words one slip away, or two for a long word, with their distances."""
        slips = 2 if len(word) >= _TWO_SLIPS_FROM else 1
        lengths = range(len(word) - slips, len(word) + slips + 1)
        choices = [other for length in lengths for other in self._words(word[0], length)]
        if (swapped := word[1] + word[0] + word[2:]) in self._words(word[1], len(word)):
            choices.append(swapped)
        found = process.extract(word, choices, scorer=OSA.distance, score_cutoff=slips, limit=None)
        return [(int(distance), other) for other, distance, _ in found]

    def _words(self, initial: str, length: int) -> list[str]:
        bucket = _bucket(initial, length)
        if bucket not in self._loaded:
            start, end = np.searchsorted(self._buckets, [bucket, bucket + 1])
            self._loaded[bucket] = self._table["word"][start:end].to_pylist()
        return self._loaded[bucket]
