"""Keyword search in one segment, and BM25 by the whole collection's statistics."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import tantivy
from numpy.typing import NDArray
from tantivy import Occur, Query

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.terms import terms

# Robertson and Zaragoza (2009), with the constants that tantivy has built in.
_K1 = 1.2
_B = 0.75

_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .add_integer_field("row", fast=True)
    .add_integer_field("block", indexed=True)
    .build()
)


def indexed_terms(passage: Passage) -> str:
    """The title counts twice. Each term has its own two spaces, so `str.count` finds all."""
    return "".join(f" {term} " for term in terms(passage.title) + terms(passage.in_context))


def idf(frequency: int, passages: int) -> float:
    return math.log(1 + (passages - frequency + 0.5) / (frequency + 0.5))


class Bm25(NamedTuple):
    """A query. tantivy knows one segment's statistics, so its hits are scored again by these."""

    weights: dict[str, float]
    """Each term's weight in the query times its idf."""
    mean_length: float

    def scores(self, texts: list[str]) -> NDArray[np.float64]:
        """Score the `indexed_terms` of passages."""
        needles = [" ", *(f" {term} " for term in self.weights)]
        counts = np.array([text.count(needle) for text in texts for needle in needles], float)
        counts = counts.reshape(len(texts), len(needles))
        lengths, frequencies = counts[:, :1] / 2, counts[:, 1:]
        damping = _K1 * (1 - _B + _B * lengths / self.mean_length)
        saturated = frequencies * (_K1 + 1) / (frequencies + damping)
        return np.asarray(saturated @ np.fromiter(self.weights.values(), float))


def write_keywords(folder: Path, texts: Sequence[str], blocks: Iterable[int]) -> None:
    folder.mkdir()
    heap_size = min(15_000_000 + 8 * sum(map(len, texts)), 1_000_000_000)
    writer = tantivy.Index(_SCHEMA, str(folder)).writer(heap_size, num_threads=1)
    for row, (text, block) in enumerate(zip(texts, blocks, strict=True)):
        document = tantivy.Document()
        document.add_text("terms", text)
        document.add_integer("row", row)
        document.add_integer("block", block)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    for lock in folder.glob("*.lock"):
        lock.unlink()


class Keywords:
    def __init__(self, folder: Path) -> None:
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")
        self.searcher = index.searcher()

    def frequency(self, term: str) -> int:
        return self.searcher.doc_freq("terms", term)

    def query(self, weights: Mapping[str, float]) -> Query:
        """Any of the terms, with this segment's own idf divided out of their weights."""
        clauses = []
        for term, weight in weights.items():
            if frequency := self.frequency(term):
                boost = weight / idf(frequency, self.searcher.num_docs)
                clause = Query.term_query(_SCHEMA, "terms", term, index_option="freq")
                clauses.append((Occur.Should, Query.boost_query(clause, boost)))
        return Query.boolean_query(clauses)

    def search(self, query: Query, depth: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        hits = self.searcher.search(query, depth, count=False).hits
        rows = self.searcher.fast_field_values("row", [address for _, address in hits])
        scores = [score for score, _ in hits]
        return np.array(cast(list[int], rows), np.int64), np.array(scores, np.float32)


def within(query: Query, blocks: NDArray[np.bool_]) -> Query:
    """Restrict a query to the marked blocks, by listing them or the others, whichever are fewer."""
    few = np.count_nonzero(blocks) * 2 <= len(blocks)
    listed = Query.term_set_query(_SCHEMA, "block", np.flatnonzero(blocks == few).tolist())
    restriction = (
        (Occur.Must, Query.const_score_query(listed, 0)) if few else (Occur.MustNot, listed)
    )
    return Query.boolean_query([(Occur.Must, query), restriction])
