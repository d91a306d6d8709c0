"""The whole engine in one process, without Ray. A model is loaded when it is first needed."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from manyhop.engine.coordination.coordinator import Coordinator
from manyhop.engine.models import loading
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.retrieval.index import open_index
from manyhop.engine.retrieval.library import Library
from manyhop.engine.retrieval.writing.workers import Workers
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.jobs import JobStore


class _Lazy:
    """Stands for a model of any role. Loading goes on even if the call that began it is cut."""

    def __init__(self, load: Callable[[Settings], Any], settings: Settings) -> None:
        self._load, self._settings = load, settings
        self._loading: asyncio.Task[Any] | None = None

    async def loaded(self) -> Any:
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = asyncio.create_task(asyncio.to_thread(self._load, self._settings))
        return await asyncio.shield(self._loading)

    def __getattr__(self, method: str) -> Any:
        async def call(*arguments: Any, **named: Any) -> Any:
            return await getattr(await self.loaded(), method)(*arguments, **named)

        return call

    async def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        async with aclosing((await self.loaded()).generate(request)) as pieces:
            async for piece in pieces:
                yield piece

    async def aclose(self) -> None:
        if self._loading:
            with suppress(Exception):  # Whoever needed the model has had this error already.
                await self._loading
            if not self._loading.exception():
                await asyncio.to_thread(self._loading.result().close)


@dataclass(frozen=True)
class Engine:
    settings: Settings
    database: sa.Engine
    library: Library
    services: Services
    coordinator: Coordinator
    jobs: JobStore
    _usual_models: Sequence[_Lazy]

    async def warm(self) -> None:
        """Load the models that every question needs, so that no deadline has to cover that."""
        planner, *encoders = self._usual_models

        async def load_encoders() -> None:
            for model in encoders:
                await model.loaded()

        await asyncio.gather(planner.loaded(), load_encoders())  # It has a process of its own.
        await self.coordinator.release.load_models(self.coordinator.release.overrides)


@asynccontextmanager
async def _opened(
    settings: Settings, models: Any, workers: Workers | None
) -> AsyncIterator[tuple[sa.Engine, Any, Library]]:
    embedder: Any = _Lazy(models.load_embedder, settings)
    async with AsyncExitStack() as stack:
        database = open_database(settings)
        stack.callback(database.dispose)
        stack.push_async_callback(embedder.aclose)
        library = Library(settings, database, embedder, workers)
        stack.push_async_callback(library.aclose)
        yield database, embedder, library


@asynccontextmanager
async def open_library(
    settings: Settings, models: Any = loading, workers: Workers | None = None
) -> AsyncIterator[Library]:
    """The documents alone. Unlike an engine, it opens on an index that has to be rebuilt."""
    async with _opened(settings, models, workers) as (_, _, library):
        yield library


@asynccontextmanager
async def open_engine(
    settings: Settings, models: Any = loading, workers: Workers | None = None
) -> AsyncIterator[Engine]:
    """`models` has the four `load_*` functions; `workers` parse and embed for the library.

    The coordinator leaves other processes' jobs alone unless you await its `start`.
    """
    loaders = (models.load_generator, models.load_planner, models.load_verifier)
    lazy: list[Any] = [_Lazy(load, settings) for load in loaders]
    generator, planner, verifier = lazy
    async with AsyncExitStack() as stack:
        opening = _opened(settings, models, workers)
        database, embedder, library = await stack.enter_async_context(opening)
        for model in lazy:
            stack.push_async_callback(model.aclose)
        index = open_index(settings, database, embedder)
        services = Services(settings, generator, planner, verifier, index)
        coordinator = Coordinator(services, database)
        stack.push_async_callback(coordinator.close)
        usual = (planner, verifier, embedder)
        yield Engine(settings, database, library, services, coordinator, JobStore(database), usual)
