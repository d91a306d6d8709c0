"""Keyword search in one segment."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

import numpy as np
import tantivy
from numpy.typing import NDArray
from tantivy import Occur, Query

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.bm25 import idf
from manyhop.engine.retrieval.terms import terms
from manyhop.engine.retrieval.vectors import Ranking

SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .add_integer_field("row", fast=True)
    .add_integer_field("block", indexed=True)
    .build()
)


def indexed_terms(passage: Passage) -> str:
    """The title counts twice. Each term has its own two spaces."""
    return "".join(f" {term} " for term in terms(passage.title) + terms(passage.in_context))


def write_keywords(folder: Path, texts: Sequence[str], blocks: Iterable[int]) -> None:
    folder.mkdir()
    heap_size = min(15_000_000 + 8 * sum(map(len, texts)), 1_000_000_000)
    writer = tantivy.Index(SCHEMA, str(folder)).writer(heap_size, num_threads=1)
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
        self._passages = self.searcher.num_docs
        # A search asks for each frequency several times, and questions share most of their words.
        self.frequency = lru_cache(maxsize=4096)(partial(self.searcher.doc_freq, "terms"))

    def query(self, weights: Mapping[str, float]) -> Query:
        """Any of the terms, with this segment's own idf divided out of their weights."""
        clauses = []
        for term, weight in weights.items():
            if frequency := self.frequency(term):
                clause = Query.term_query(SCHEMA, "terms", term, "freq")
                if (boost := weight / idf(frequency, self._passages)) != 1:
                    clause = Query.boost_query(clause, boost)
                clauses.append((Occur.Should, clause))
        return Query.boolean_query(clauses)

    def search(self, query: Query, depth: int) -> Ranking:
        hits = self.searcher.search(query, depth, count=False).hits
        rows = self.searcher.fast_field_values("row", [address for _, address in hits])
        return cast(list[int], rows), [score for score, _ in hits]


def within(query: Query, blocks: NDArray[np.bool_]) -> Query:
    """Restrict a query to the marked blocks, by listing them or the others, whichever are fewer."""
    few = np.count_nonzero(blocks) * 2 <= len(blocks)
    listed = Query.term_set_query(SCHEMA, "block", np.flatnonzero(blocks == few).tolist())
    restriction = (
        (Occur.Must, Query.const_score_query(listed, 0)) if few else (Occur.MustNot, listed)
    )
    return Query.boolean_query([(Occur.Must, query), restriction])
