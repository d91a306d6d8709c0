"""BM25 by the whole collection's statistics, which no one segment's tantivy index knows."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from manyhop.engine.retrieval.vectors import Rows

# Robertson and Zaragoza (2009), with the constants that tantivy has built in.
_K1 = 1.2
_B = 0.75
_TERMS_AT_ONCE = 64
"""Bounds the memory that a very long query takes."""
_LINES = np.arange(_TERMS_AT_ONCE)[:, None]


def idf(frequency: int, passages: int) -> float:
    return math.log(1 + (passages - frequency + 0.5) / (frequency + 0.5))


def term_table(texts: pa.ChunkedArray) -> pa.Table:
    """For each passage, the hashes of its `indexed_terms`."""
    pieces = pc.split_pattern(texts.combine_chunks(), " ")
    terms = pieces.flatten()
    coded = terms.filter(pc.not_equal(terms, "")).dictionary_encode()
    hashes = pa.array(map(_hash, coded.dictionary.to_pylist()), pa.uint64())
    # Each term lies between two spaces of its own, so n terms split into 2n + 1 pieces.
    lengths = pc.list_value_length(pieces).to_numpy() // 2
    offsets = np.concatenate([[0], lengths.cumsum()])
    return pa.table({"terms": pa.LargeListArray.from_arrays(offsets, hashes.take(coded.indices))})


def _hash(term: str) -> int:
    return xxh3_64_intdigest(term.encode())


class TermLists:
    """A `term_table`, read."""

    def __init__(self, table: pa.Table) -> None:
        lists = table["terms"].chunk(0)
        offsets = lists.offsets.to_numpy()
        self._ends, self._lengths = offsets[1:], np.diff(offsets)
        self._hashes: NDArray[np.uint64] = lists.values.to_numpy()

    def of(self, rows: Rows) -> tuple[NDArray[np.uint64], Rows, Rows]:
        """The terms of these rows, end to end; how many each row has; and where each row ends."""
        lengths = self._lengths.take(rows)
        ends = lengths.cumsum()
        places = (self._ends.take(rows) - ends).repeat(lengths)
        places += np.arange(len(places))
        return self._hashes.take(places), lengths, ends


class Bm25:
    """A query."""

    def __init__(self, weights: Mapping[str, float], mean_length: float) -> None:
        """`weights` holds each term's weight in the query times its idf."""
        self.weights = weights
        self._mean_length = mean_length
        self._hashes = np.fromiter(map(_hash, weights), np.uint64)
        self._gains = np.array([weight * (_K1 + 1) for weight in weights.values()])

    def scores(self, lists: TermLists, rows: Rows) -> NDArray[np.float64]:
        terms, lengths, ends = lists.of(rows)
        damping = lengths * (_K1 * _B / self._mean_length) + _K1 * (1 - _B)
        scores = np.zeros(len(rows))
        for first in range(0, len(self._hashes), _TERMS_AT_ONCE):
            wanted = self._hashes[first : first + _TERMS_AT_ONCE, None]
            # One line for each query term. Its matches before each row's end are running totals.
            (matches,) = (wanted == terms).ravel().nonzero()
            totals = matches.searchsorted(_LINES[: len(wanted)] * len(terms) + ends)
            counts = totals.copy()
            counts.ravel()[1:] -= totals.ravel()[:-1]
            scores += self._gains[first : first + _TERMS_AT_ONCE].dot(counts / (counts + damping))
        return scores
