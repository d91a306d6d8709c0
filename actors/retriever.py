"""The index as deployments: a retriever that embeds and merges, and the shards behind it."""

import asyncio
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from manyhop.actors.models import Loaders, ModelHost
from manyhop.actors.transport import Remote
from manyhop.engine.errors import ManyhopError
from manyhop.engine.faults import logger
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database


class IndexHost(ModelHost):
    """A replica that may hold the embedder, and with it the index and the library."""

    _finishing: asyncio.Task[None] | None = None

    def hold_index(self, database: sa.Engine, models: Loaders, shards: Sequence[Any]) -> Any:
        """With no handles of shards, they are all opened in this process."""
        # Not at the top: every replica imports this module, and FAISS takes a while.
        from manyhop.engine.retrieval.index import Index
        from manyhop.engine.retrieval.library import Library

        embedder = self.hold("embedder", models.load_embedder)
        parts: list[Any] = [Remote(handle, "shard") for handle in shards] or [
            _warm_shard(self.settings, database, n) for n in range(self.settings.index.shards)
        ]
        index = Index(self.settings, database, embedder, parts)
        self.parts |= {"retriever": index, "library": Library(self.settings, database, embedder)}
        self._finishing = asyncio.create_task(self._finish())
        return index

    async def _finish(self) -> None:
        """Embed what an interrupted ingest left."""
        try:
            await self.parts["library"].finish()
        except Exception:
            logger.exception("embedding what was left failed")

    async def __del__(self) -> None:
        if self._finishing:
            self._finishing.cancel()
            self._finishing = None
            await self.parts["library"].aclose()
        await super().__del__()


class RetrieverReplica(IndexHost):
    async def __init__(self, settings: Settings, models: Loaders, shards: list[Any]) -> None:  # type: ignore[misc]
        super().__init__(settings)
        self.hold_index(open_database(settings), models, shards)


class ShardReplica(ModelHost):
    def __init__(self, settings: Settings, number: int) -> None:
        super().__init__(settings)
        self.parts = {"shard": _warm_shard(settings, open_database(settings), number)}


def _warm_shard(settings: Settings, database: sa.Engine, number: int) -> Any:
    from manyhop.engine.retrieval.shard import Shard

    shard = Shard(settings, database, number)
    try:
        shard.warm()
    except ManyhopError as error:  # One damaged collection must not keep the others from serving.
        logger.warning("shard %d did not load fully: %s", number, error)
    return shard
