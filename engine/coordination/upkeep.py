"""Background tasks with an owner, who hears of their failure and ends them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from manyhop.engine.faults import logger
from manyhop.engine.store.job_tables import STORE_IS_DOWN


class Upkeep:
    def __init__(self) -> None:
        self._lasting: list[asyncio.Task[None]] = []
        self._passing: set[asyncio.Task[None]] = set()

    @property
    def has_started(self) -> bool:
        return bool(self._lasting)

    @property
    def has_stopped(self) -> bool:
        return any(task.done() for task in self._lasting)

    def keep(self, work: Coroutine[Any, Any, None]) -> None:
        self._lasting.append(asyncio.create_task(work))

    def repeat(self, chore: Callable[[], Awaitable[object]], period_s: float) -> None:
        async def loop() -> None:
            while True:
                await _tried(chore)
                await asyncio.sleep(period_s)

        self.keep(loop())

    def once(self, chore: Callable[[], Awaitable[object]]) -> None:
        task = asyncio.create_task(_tried(chore))
        self._passing.add(task)
        task.add_done_callback(self._passing.discard)

    async def close(self) -> None:
        for task in self._lasting:
            task.cancel()
        await asyncio.gather(*self._lasting, *self._passing, return_exceptions=True)


async def _tried(chore: Callable[[], Awaitable[object]]) -> None:
    try:
        await chore()
    except STORE_IS_DOWN:
        pass  # The journal says so once, if any job is affected.
    except Exception:
        logger.exception("upkeep failed")
