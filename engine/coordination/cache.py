"""Results kept for reuse, and equal work in flight done once."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

T = TypeVar("T")


@dataclass(slots=True)
class _Shared:
    task: asyncio.Task[Any]
    waiters: int = 0


class Caches:
    """Each name has its own least-recently-used store of this many entries."""

    def __init__(self, entries: int) -> None:
        self._entries = entries
        self._kept: dict[str, OrderedDict[Hashable, Any]] = defaultdict(OrderedDict)
        self._running: dict[tuple[str, Hashable], _Shared] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def get(
        self, name: str, key: Hashable, compute: Callable[[], Awaitable[T]]
    ) -> tuple[T, bool]:
        """The result, and whether it was another's work. The last waiter to leave cancels it."""
        kept = self._kept[name]
        if key in kept:
            kept.move_to_end(key)
            return kept[key], True
        shared = self._running.get((name, key))
        reused = shared is not None
        if shared is None:
            task = asyncio.create_task(self._compute(kept, key, compute))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            shared = self._running[name, key] = _Shared(task)
        shared.waiters += 1
        try:
            return cast(T, await asyncio.shield(shared.task)), reused
        finally:
            shared.waiters -= 1
            if not shared.waiters:
                del self._running[name, key]
                shared.task.cancel()

    async def _compute(
        self, kept: OrderedDict[Hashable, Any], key: Hashable, compute: Callable[[], Awaitable[T]]
    ) -> T:
        result = await compute()
        # What was made while a shard or a model was down must not outlast the fault.
        if not getattr(result, "warnings", None) and not getattr(result, "missing_shards", None):
            kept[key] = result
            if len(kept) > self._entries:
                kept.popitem(last=False)
        return result

    async def close(self) -> None:
        """Wait for cancelled work to unwind."""
        await asyncio.gather(*self._tasks, return_exceptions=True)
