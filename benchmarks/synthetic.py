"""A synthetic corpus of any size: made-up words and synthetic vectors, from seeds.

Each passage has a topic, which decides a third of its words and where its vector lies. Vectors are
overlapping clusters in 48 dimensions, embedded in 384 with noise. Queries are fresh draws, not
copies of passages. Real embeddings are not like this in every way, and figures should say so.
"""

from collections.abc import AsyncGenerator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from manyhop.engine.documents.types import Document, Passage
from manyhop.engine.retrieval.vectors import Matrix

PART = 10_000
"""Passages in one file."""
_PER_DOCUMENT = 5
_TOPICS, _LATENT, _DIMENSION, _VOCABULARY = 2000, 48, 384, 50_000
_QUERY_SEED = 10**6

_rng = np.random.default_rng(0)
_SYLLABLES = [c + v for c in "bdfgklmnprtvz" for v in "aiou"]
_WORDS = np.array(["".join(word) for word in _rng.choice(_SYLLABLES, (_VOCABULARY, 4))])
_ZIPF = 1 / np.arange(20, _VOCABULARY + 20)
_TOPIC_WORDS = _rng.integers(500, _VOCABULARY, (_TOPICS, 40))
_CENTRES = _rng.normal(size=(_TOPICS, _LATENT)).astype(np.float32)
_PROJECTION = _rng.normal(size=(_LATENT, _DIMENSION)).astype(np.float32)


def _topics(seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 0]).integers(_TOPICS, size=PART)


def texts(seed: int, count: int, length: int) -> list[str]:
    rng = np.random.default_rng([seed, 1])
    general = rng.choice(_VOCABULARY, (count, length - length // 3), p=_ZIPF / _ZIPF.sum())
    topical = _TOPIC_WORDS[_topics(seed)[:count, None], rng.integers(40, size=(count, length // 3))]
    return [" ".join(words) for words in _WORDS[np.hstack([topical, general])].tolist()]


@lru_cache(maxsize=12)
def vectors(seed: int) -> Matrix:
    rng = np.random.default_rng([seed, 2])
    latent = _CENTRES[_topics(seed)] + 0.8 * rng.standard_normal((PART, _LATENT), np.float32)
    matrix = latent @ _PROJECTION + 3 * rng.standard_normal((PART, _DIMENSION), np.float32)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def queries(count: int) -> dict[str, Matrix]:
    return dict(zip(texts(_QUERY_SEED, count, 6), vectors(_QUERY_SEED), strict=False))


def write_part(folder: Path, seed: int, count: int = PART) -> Path:
    """A stand-in for a file, which `SyntheticWorkers` expands."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{seed}.jsonl"
    path.write_text(f"{seed} {count}")
    return path


def number_of(text: str) -> int:
    """Each passage ends with its number in the corpus."""
    return int(text.rpartition(" ")[2])


class SyntheticWorkers:
    """Stands in for the parser and the embedder. All that follows them is the real ingest."""

    async def parse(
        self, files: Sequence[tuple[Path, str]]
    ) -> AsyncGenerator[tuple[int, list[Document]], None]:
        for position, (path, name) in enumerate(files):
            seed, count = map(int, path.read_text().split())
            lines = [f"{text} {seed * PART + n}" for n, text in enumerate(texts(seed, count, 30))]
            starts = range(0, count, _PER_DOCUMENT)
            yield position, [_document(name, lines[n : n + _PER_DOCUMENT]) for n in starts]

    async def embed(self, texts: Sequence[str]) -> AsyncGenerator[tuple[list[int], Matrix], None]:
        seeds, rows = np.divmod([number_of(text) for text in texts], PART)
        for seed in np.unique(seeds).tolist():
            positions = np.flatnonzero(seeds == seed)
            yield positions.tolist(), vectors(seed)[rows[positions]]


def _document(source: str, lines: list[str]) -> Document:
    id, title = str(number_of(lines[0])), " ".join(lines[0].split()[:2]).title()
    shared = {"id": "", "document_id": id, "source": source, "location": "", "title": title}
    passages = (Passage(**shared, position=n, text=text) for n, text in enumerate(lines))
    return Document(id=id, source=source, title=title, passages=tuple(passages))


class QueryEmbedder:
    def __init__(self, known: dict[str, Matrix]) -> None:
        self._known = known

    async def embed(self, texts: Sequence[str], kind: str) -> Matrix:
        (text,) = texts
        return self._known[text][None]
