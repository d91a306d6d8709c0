"""The generator and the planner as deployments, and how a coordinator reaches them."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any, cast

from manyhop.actors.models import ModelHost
from manyhop.actors.transport import Remote, within
from manyhop.engine.models.protocols import Generation, Generator, Loading, Message, Piece
from manyhop.engine.settings import Settings

_GROUP_S = 0.03
_PATIENCE_S = 3.0


async def grouped(pieces: AsyncGenerator[Piece, None]) -> AsyncGenerator[list[Piece], None]:
    """A message costs about as much as a token, so tokens travel together.

    The first goes at once, as does the end of a line, on which a step of the plan starts.
    """
    group: list[Piece] = []
    due = 0.0
    async with aclosing(pieces):
        async for piece in pieces:
            group.append(piece)
            if "\n" in piece.text or piece.finish or time.monotonic() >= due:
                yield group
                group, due = [], time.monotonic() + _GROUP_S
    if group:
        yield group


class Served:
    def __init__(self, model: Generator) -> None:
        self._model = model
        self.count_tokens = model.count_tokens
        self.context_tokens = model.context_tokens

    async def load(self, model: str) -> None:
        await cast(Loading, self._model).load(model)

    async def generate(self, request: Generation) -> AsyncGenerator[list[Piece], None]:
        yield []  # Tells the caller that a replica is there, however long its queue is.
        async with aclosing(grouped(self._model.generate(request))) as groups:
            async for group in groups:
                yield group


class GeneratorReplica(ModelHost):
    def __init__(self, settings: Settings, role: str, load: Callable[[Settings], Any]) -> None:
        super().__init__(settings)
        self.parts = {role: Served(self.hold(role, load))}


class RemoteGenerator:
    """Serve would hold a call until a replica exists. This fails it, so the job goes on without."""

    def __init__(self, handle: Any, role: str) -> None:
        self._remote = Remote(handle, role)
        self._role = role
        self._context_tokens: int | None = None

    async def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        stream = self._remote.streamed("generate", request, affinity=request.affinity)
        async with aclosing(stream) as groups:
            async with within(_PATIENCE_S, self._role):
                await anext(groups)
            async for group in groups:
                for piece in group:
                    yield piece

    async def load(self, model: str) -> None:
        await self._remote.load(model)

    async def count_tokens(self, prompts: Sequence[tuple[Message, ...] | str]) -> list[int]:
        async with within(_PATIENCE_S, self._role):
            return list(await self._remote.count_tokens(prompts))

    async def context_tokens(self) -> int:
        if self._context_tokens is None:
            async with within(_PATIENCE_S, self._role):
                self._context_tokens = int(await self._remote.context_tokens())
        return self._context_tokens
