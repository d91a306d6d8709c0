"""Who parses and embeds: this machine, or a cluster (`manyhop.cluster.ingest`)."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Protocol

from manyhop.engine.documents import isolation
from manyhop.engine.documents.types import Document
from manyhop.engine.errors import BadInput
from manyhop.engine.models.protocols import Embedder
from manyhop.engine.retrieval.vectors import Matrix
from manyhop.engine.settings import Settings

Parsed = list[Document] | str
"""A file's documents, or why it failed."""

EMBED_BATCH = 64
"""Small enough that a query which shares the embedder does not wait long."""


class Workers(Protocol):
    """Results come in any order, with the positions of their inputs."""

    def parse(self, files: Sequence[tuple[Path, str]]) -> AsyncGenerator[tuple[int, Parsed], None]:
        """Parse (path, name) pairs."""

    def embed(self, texts: Sequence[str]) -> AsyncGenerator[tuple[Sequence[int], Matrix], None]: ...


def parse_file(path: Path, name: str, settings: Settings) -> Parsed:
    try:
        return isolation.read_file(path, name, settings)
    except BadInput as error:
        return str(error)


class LocalWorkers:
    def __init__(self, settings: Settings, embedder: Embedder) -> None:
        self._settings = settings
        self._embedder = embedder

    async def parse(
        self, files: Sequence[tuple[Path, str]]
    ) -> AsyncGenerator[tuple[int, Parsed], None]:
        # A parser takes longer to start than a few small files take to parse.
        parallel = min(os.cpu_count() or 1, 8, 1 + len(files) // 16)
        running: deque[tuple[int, asyncio.Future[Parsed]]] = deque()
        try:
            for position, (path, name) in enumerate(files):
                call = asyncio.to_thread(parse_file, path, name, self._settings)
                running.append((position, asyncio.ensure_future(call)))
                while running and (len(running) >= parallel or position == len(files) - 1):
                    done, result = running.popleft()
                    yield done, await result
        finally:
            for _, result in running:
                result.cancel()

    async def embed(
        self, texts: Sequence[str]
    ) -> AsyncGenerator[tuple[Sequence[int], Matrix], None]:
        for start in range(0, len(texts), EMBED_BATCH):
            batch = texts[start : start + EMBED_BATCH]
            yield range(start, start + len(batch)), await self._embedder.embed(batch, "passage")
