"""How the index scales, what ingest adds to the embedder, and recall on a question set.

    python -m benchmarks.retrieval build   DIR PASSAGES   # resumes; synthetic text and vectors
    python -m benchmarks.retrieval search  DIR PASSAGES   # against exact search and bare libraries
    python -m benchmarks.retrieval load    DIR PASSAGES   # from the page cache, and from disk
    python -m benchmarks.retrieval add     DIR PASSAGES   # the cost of one more file
    python -m benchmarks.retrieval probes  VECTORS.npz    # recall on real `passages` and `queries`
    python -m benchmarks.retrieval ingest  CORPUS.jsonl   # against the bare embedder
    python -m benchmarks.retrieval recall  DATASET        # corpus.jsonl and questions.jsonl

Times are processor time, so run it on one core (`taskset -c 0`). Each command prints JSON.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import psutil
from tantivy import Occur, Query

from benchmarks import synthetic
from manyhop.engine.access import Scope
from manyhop.engine.documents import isolation
from manyhop.engine.documents.reading import read_file
from manyhop.engine.models.loading import load_embedder
from manyhop.engine.retrieval.index import Index, open_index
from manyhop.engine.retrieval.keywords import SCHEMA
from manyhop.engine.retrieval.library import Library
from manyhop.engine.retrieval.search import keyword_depth
from manyhop.engine.retrieval.shard import Shard
from manyhop.engine.retrieval.terms import terms
from manyhop.engine.retrieval.vectors import (
    Selection,
    Vectors,
    probed_share,
    share_probes,
    write_vectors,
)
from manyhop.engine.retrieval.view import Served
from manyhop.engine.settings import Settings, load_settings
from manyhop.engine.store.database import open_database

QUERIES = 1000
BLOCK = 100
"""Queries that one kind of call gets in a row."""
DEPTH, KEYWORD_DEPTH = 30, keyword_depth(10)
"""What a search for ten passages asks of FAISS, and of BM25."""


def cpu_s() -> float:
    """Of this process and its parsers, once they have ended."""
    times = psutil.Process().cpu_times()
    return time.process_time() + times.children_user + times.children_system


async def timed(call: Callable[..., Awaitable[Any]], *arguments: Any) -> float:
    start = time.process_time()
    await call(*arguments)
    return time.process_time() - start


def median_ms(times: list[float]) -> float:
    return round(float(np.median(times)) * 1000, 3)


def own_settings(folder: Path) -> Settings:
    return load_settings().confined_to(folder)


def synthetic_library(folder: Path, passages: int) -> tuple[Settings, Library]:
    settings = own_settings(folder / str(passages))
    embedder, workers = synthetic.QueryEmbedder({}), synthetic.SyntheticWorkers()
    return settings, Library(settings, open_database(settings), embedder, workers)


def parts(passages: int) -> list[tuple[int, int]]:
    starts = range(0, passages, synthetic.PART)
    return [(seed, min(synthetic.PART, passages - start)) for seed, start in enumerate(starts)]


async def build(folder: Path, passages: int) -> dict[str, Any]:
    settings, library = synthetic_library(folder, passages)
    files = [synthetic.write_part(folder / f"files-{passages}", *part) for part in parts(passages)]
    start, embedded = cpu_s(), 0
    for first in range(0, len(files), 10):
        embedded += (await library.ingest(files[first : first + 10])).embedded
    await library.compact()
    size = sum(path.stat().st_size for path in settings.data.rglob("*") if path.is_file())
    return {"added": embedded, "cpu_s": round(cpu_s() - start, 1), "disk_mb": size >> 20}


class Bare:
    """The same FAISS and tantivy indexes, called directly. No scope, fusion or passages."""

    def __init__(self, served: list[Served], vectors: dict[str, Any]) -> None:
        self._segments = []
        share = probed_share([one.entry.live for one in served])
        for one in served:
            index, options = one.vectors.index, None
            if len(served) > 1 and one.vectors.has_means:
                # As many lists in all as the retriever probes.
                options = faiss.SearchParametersIVF(nprobe=round(index.nprobe * share))
            self._segments.append((index, options, one.segment.keywords.searcher))
        self._vectors = vectors

    @staticmethod
    def query(text: str) -> Query:
        clauses = [
            (Occur.Should, Query.term_query(SCHEMA, "terms", t, "freq")) for t in terms(text)
        ]
        return Query.boolean_query(clauses)

    async def search(self, text: str) -> None:
        """From the query's text and vector to each library's row numbers."""
        query = self.query(text)
        for index, options, searcher in self._segments:
            index.search(self._vectors[text][None], DEPTH, params=options)
            hits = searcher.search(query, KEYWORD_DEPTH, count=False).hits
            searcher.fast_field_values("row", [address for _, address in hits])

    async def calls(self, text: str, query: Query) -> None:
        """The two search calls alone, on a query that was built beforehand."""
        for index, options, searcher in self._segments:
            index.search(self._vectors[text][None], DEPTH, params=options)
            searcher.search(query, KEYWORD_DEPTH, count=False)


async def search(folder: Path, passages: int) -> dict[str, Any]:
    settings, known = own_settings(folder / str(passages)), synthetic.queries(2 * QUERIES)
    database, embedder, scope = open_database(settings), synthetic.QueryEmbedder(known), Scope()
    before = psutil.Process().memory_info().rss
    shard = Shard(settings, database)
    served = list(shard.catch_up("default").served.values())
    if sum(one.entry.live for one in served if one.vectors) != passages:
        raise SystemExit("the index is not complete; run `build` first")
    index, bare = Index(settings, database, embedder, [shard]), Bare(served, known)
    texts, warm_up = list(known)[:QUERIES], list(known)[QUERIES:]
    for text in warm_up:
        await index.search(text, scope, 10)
    built = {text: bare.query(text) for text in texts}
    kinds = {
        "search": lambda text: index.search(text, scope, 10),
        "bare": bare.search,
        "calls": lambda text: bare.calls(text, built[text]),
    }
    # Each kind sees each query once. They take turns, so that drift and order favour none.
    times: dict[str, list[float]] = {kind: [] for kind in kinds}
    for turn, first in enumerate(range(0, QUERIES, BLOCK)):
        for kind in np.roll(list(kinds), turn).tolist():
            times[kind] += [await timed(kinds[kind], text) for text in texts[first : first + BLOCK]]
    sample = texts[:200]
    ids = {t: [c.passage.id for c in (await index.search(t, scope, 10)).candidates] for t in sample}
    times["links"] = [await timed(index.links, ids[text][:3], scope) for text in sample]
    times["names"] = [await timed(index.names, [text], scope) for text in sample]
    memory = psutil.Process().memory_info().rss - before
    dense = Index(settings.changed({"index": {"dense_weight": 1}}), database, embedder, [shard])
    shares = []
    for text, exact in zip(
        sample, exact_neighbours([known[t] for t in sample], passages), strict=True
    ):
        found = (await dense.search(text, scope, 10)).candidates
        shares.append(np.isin(exact, [synthetic.number_of(c.passage.text) for c in found]).mean())
    medians = {kind: median_ms(spent) for kind, spent in times.items()}
    return {
        "segments": len(served),
        "probes": [getattr(one.vectors.index, "nprobe", None) for one in served],
        "recall_at_10": round(float(np.mean(shares)), 3),
        **{f"{kind}_ms": median for kind, median in medians.items()},
        "ratio_to_bare": round(medians["search"] / medians["bare"], 2),
        "ratio_to_calls": round(medians["search"] / medians["calls"], 2),
        "memory_mb": memory >> 20,
    }


async def load(folder: Path, passages: int) -> dict[str, Any]:
    """Medians of five loads of a new shard. Dropping files from the page cache needs Linux."""
    settings = own_settings(folder / str(passages))
    database = open_database(settings)
    files = [path for path in (settings.data / "index").rglob("*") if path.is_file()]

    async def load_shard() -> None:
        if Shard(settings, database).catch_up("default").passages < passages:
            raise SystemExit("the index is not complete; run `build` first")

    async def read_files() -> None:
        buffer = bytearray(2**20)
        for path in files:
            with path.open("rb") as file:
                while file.readinto(buffer):
                    pass

    async def from_disk(call: Callable[[], Awaitable[None]]) -> float:
        for path in files:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return await timed(call)

    await load_shard()  # The first load also imports libraries, which would flatter the growth.
    rounds = [
        (await from_disk(read_files), await from_disk(load_shard), await timed(load_shard))
        for _ in range(5)
    ]
    names = ("bare_read_from_disk_ms", "from_disk_ms", "cached_ms")
    return {name: median_ms([one[n] for one in rounds]) for n, name in enumerate(names)}


def exact_neighbours(vectors: list[Any], passages: int) -> np.ndarray:
    queries = np.stack(vectors)
    best = faiss.ResultHeap(len(queries), 10, keep_max=True)
    for seed, count in parts(passages):
        matrix = synthetic.vectors(seed)[:count]
        scores, rows = faiss.knn(queries, matrix, 10, faiss.METRIC_INNER_PRODUCT)
        best.add_result(scores, rows + seed * synthetic.PART)
    best.finalize()
    return best.I


async def probes(path: Path) -> dict[str, Any]:
    """Recall@10 against exact search, by the number of inverted files that share the passages."""
    with np.load(path) as arrays:
        passages, queries = (arrays[name].astype(np.float32) for name in ("passages", "queries"))
    _, exact = faiss.knn(queries, passages, 10, faiss.METRIC_INNER_PRODUCT)
    recalls = {}
    for segments in (1, 2, 8):
        firsts, shares = {}, []
        for rows in np.array_split(np.arange(len(passages)), segments):
            with tempfile.TemporaryDirectory() as folder:
                write_vectors(Path(folder), passages[rows], exact_passages=0)
                vectors = Vectors(Path(folder), gpu=False)
            firsts[Selection(vectors, vectors.embedded)] = rows[0]
        for query, wanted in zip(queries, exact, strict=True):
            lists = share_probes(list(firsts), query)
            found = [
                first + row
                for part, first in firsts.items()
                for row in part.search(query, 10, lists.get(part))[0]
            ]
            shares.append(np.isin(wanted, found).mean())
        recalls[segments] = round(float(np.mean(shares)), 3)
    return {"passages": len(passages), "queries": len(queries), "recall_at_10": recalls}


async def add(folder: Path, passages: int) -> dict[str, Any]:
    """Twelve files of 20 passages, each until a search has seen it, merges included."""
    settings, library = synthetic_library(folder, passages)
    known = synthetic.queries(1)
    index = open_index(settings, open_database(settings), synthetic.QueryEmbedder(known))

    async def add_one(path: Path) -> None:
        await library.ingest([path])
        await index.catalog(Scope())
        await index.names([*known], Scope())

    await index.search(*known, Scope(), 10)
    paths = [synthetic.write_part(folder / "more", 10**5 + n, 20) for n in range(12)]
    times = []
    for path in paths:
        synthetic.vectors(int(path.stem))
        times.append(await timed(add_one, path))
    for path in paths:
        await library.delete(path.name)
    await library.settle()
    return {"median_ms": median_ms(times), "mean_ms": round(float(np.mean(times)) * 1000, 2)}


async def ingest(corpus: Path, records: int) -> dict[str, Any]:
    """The real parser and embedder, on the first records of a corpus."""
    with tempfile.TemporaryDirectory() as folder, corpus.open("rb") as lines:
        settings, path = own_settings(Path(folder, "data")), Path(folder, "corpus.jsonl")
        path.write_bytes(b"".join(islice(lines, records)))
        texts = [p.in_context for d in read_file(path, path.name, settings) for p in d.passages]
        with closing(load_embedder(settings)) as embedder:
            await embedder.embed(texts[:64], "passage")
            bare = await timed(embedder.embed, sorted(texts, key=len), "passage")
            library, start = Library(settings, open_database(settings), embedder), cpu_s()
            await library.ingest([path])
            isolation.close_workers()
            whole = cpu_s() - start
    return {
        "passages": len(texts),
        "bare_per_s": round(len(texts) / bare, 1),
        "ingest_per_s": round(len(texts) / whole, 1),
        "share_of_bare": round(bare / whole, 3),
    }


async def recall(dataset: Path) -> dict[str, Any]:
    """Recall@5 of the fused search, before reranking, on the second half of the questions."""
    lines = (dataset / "questions.jsonl").read_text(encoding="utf-8").strip().split("\n")
    with tempfile.TemporaryDirectory() as folder:
        settings = own_settings(Path(folder))
        database, shares = open_database(settings), []
        with closing(load_embedder(settings)) as embedder:
            await Library(settings, database, embedder).ingest([dataset / "corpus.jsonl"])
            index = open_index(settings, database, embedder)
            for row in map(json.loads, lines[len(lines) // 2 :]):
                found = await index.search(row["question"], Scope(), 20)
                ids = list(dict.fromkeys(c.passage.document_id for c in found.candidates))
                shares.append(np.isin(row["supporting_ids"], ids[:5]).mean())
    return {"questions": len(shares), "recall_at_5": round(float(np.mean(shares)), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = {one.__name__: one for one in (build, search, load, add, probes, ingest, recall)}
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path)
    parser.add_argument("passages", type=int, nargs="?", default=2000)
    options = parser.parse_args()
    sizes = () if options.command in ("probes", "recall") else (options.passages,)
    result = asyncio.run(commands[options.command](options.path.absolute(), *sizes))
    labels = {} if options.command in ("probes", "ingest", "recall") else {"vectors": "synthetic"}
    print(json.dumps(result | labels))


if __name__ == "__main__":
    main()
