"""Models that a release names by id: fetched from the store and loaded while the service runs."""

import asyncio
import shutil
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from filelock import FileLock

from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.prompting import Prompt
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.settings import Settings

_KEPT = 2
"""The live model, and either a candidate or the one that running jobs still pin."""


class _Closing(Protocol):
    def check_health(self) -> None: ...

    def close(self) -> None: ...


Model = TypeVar("Model", bound=_Closing)


def fetched(settings: Settings, id: str) -> Path:
    """The model's folder on this machine. It blocks, and raises NotFound."""
    from manyhop.engine.store.database import open_database
    from manyhop.engine.store.trained_models import ModelStore

    folder = settings.data / "models" / id
    if not folder.is_dir():
        settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                partial, database = folder.with_suffix(".partial"), open_database(settings)
                shutil.rmtree(partial, ignore_errors=True)
                try:
                    ModelStore(database).export(id, partial)
                finally:
                    database.dispose()
                partial.rename(folder)
    return folder


class Loaded(Generic[Model]):
    """Each model is built once, in a thread. Those used longest ago are closed when idle."""

    def __init__(self, build: Callable[[str], Model]) -> None:
        self._build = build
        self._loading: dict[str, asyncio.Task[Model]] = {}
        self.models: dict[str, Model] = {}

    async def get(self, id: str) -> Model:
        if id in self.models:
            self.models[id] = self.models.pop(id)
            return self.models[id]
        if id not in self._loading:
            self._loading[id] = asyncio.create_task(self._load(id))
        # A caller that times out must not undo a conversion that takes half a minute.
        return await asyncio.shield(self._loading[id])

    async def _load(self, id: str) -> Model:
        try:
            model = self.models[id] = await asyncio.to_thread(self._build, id)
        finally:
            del self._loading[id]
        for old in list(self.models)[:-_KEPT]:
            if old in self.models and not getattr(self.models[old], "in_flight", 0):
                await asyncio.to_thread(self.models.pop(old).close)
        return model

    def check_health(self) -> None:
        for model in list(self.models.values()):
            model.check_health()

    def close(self) -> None:
        while self.models:
            self.models.popitem()[1].close()


class Planner:
    """The configured planner, and beside it those with the adapters that requests name."""

    def __init__(self, configured: BaseGenerator, build: Callable[[str], BaseGenerator]) -> None:
        self._configured, self._adapted = configured, Loaded(build)

    def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        if request.adapter is None:
            return self._configured.generate(request)
        return self._generate_with(request.adapter, request)

    async def _generate_with(self, id: str, request: Generation) -> AsyncGenerator[Piece, None]:
        async with aclosing((await self._adapted.get(id)).generate(request)) as pieces:
            async for piece in pieces:
                yield piece

    async def load(self, model: str) -> None:
        await self._adapted.get(model)

    async def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return await self._configured.count_tokens(prompts)

    async def context_tokens(self) -> int:
        return await self._configured.context_tokens()

    @property
    def in_flight(self) -> int:
        return sum(each.in_flight for each in (self._configured, *self._adapted.models.values()))

    def check_health(self) -> None:
        self._configured.check_health()
        self._adapted.check_health()

    def close(self) -> None:
        self._adapted.close()
        self._configured.close()
