"""One poll of the store serves everybody in a process who follows a job."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from manyhop.engine.store.job_tables import STORE_IS_DOWN

# A poll's cost grows with the jobs that it asks about, so a few followers get quicker ones.
_PERIOD_S, _PERIOD_PER_FOLLOWER_S, _LONGEST_PERIOD_S = 0.02, 0.002, 0.1


class News:
    """`positions` blocks, and gives the last event of each of these jobs that still runs."""

    def __init__(self, positions: Callable[[Collection[str]], dict[str, int]]) -> None:
        self._positions = positions
        self._waiting: dict[asyncio.Future[None], tuple[str, int]] = {}
        self._poller: asyncio.Task[None] | None = None

    async def wait(self, job_id: str, after: int) -> None:
        """Until the job has a later event, or runs no more."""
        woken = asyncio.get_running_loop().create_future()
        self._waiting[woken] = (job_id, after)
        self._poller = self._poller or asyncio.create_task(self._poll())
        try:
            await woken
        finally:
            del self._waiting[woken]
            if not self._waiting:
                self._poller.cancel()
                self._poller = None

    async def _poll(self) -> None:
        while True:
            period_s = _PERIOD_S + _PERIOD_PER_FOLLOWER_S * len(self._waiting)
            await asyncio.sleep(min(period_s, _LONGEST_PERIOD_S))
            waiting, last = dict(self._waiting), {}
            try:
                last = await asyncio.to_thread(self._positions, {id for id, _ in waiting.values()})
            except STORE_IS_DOWN:
                continue
            except Exception:
                pass  # Everybody is woken, and meets the error in their own read.
            for woken, (job_id, after) in waiting.items():
                if last.get(job_id, after + 1) > after:
                    with suppress(asyncio.InvalidStateError):
                        woken.set_result(None)
