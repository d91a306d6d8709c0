"""One attempt's line to its job: its log, its budget, its time-outs and the caches."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from manyhop.engine.coordination.cache import Caches
from manyhop.engine.coordination.events import AgentToken, Note, ToolCall
from manyhop.engine.coordination.timeouts import Timeouts, Watch
from manyhop.engine.errors import Unavailable
from manyhop.engine.hashing import digest
from manyhop.engine.services import Context

T = TypeVar("T")


class TimedOut(Unavailable):
    code = "TIMED_OUT"


@dataclass
class Reservations:
    """Generator tokens of a job's running calls, which its log does not have yet."""

    tokens: int = 0
    """The most that they may come to."""
    in_use: int = 0


@dataclass
class Meter(Context):
    timeouts: Timeouts
    caches: Caches
    namespace: str | None
    """A digest of the scope and of the index, model and prompt versions. None bypasses caches."""
    log: Callable[[Note], None] = lambda note: None
    unspent: Callable[[], int] = lambda: 0
    reserved: Reservations = field(default_factory=Reservations)
    priority: int = 0
    affinity: str | None = None
    failures: int = 0

    def record(self, note: Note) -> None:
        if isinstance(note, AgentToken):
            left = max(self.unspent() - self.reserved.in_use, 0)
            note = note.model_copy(update={"budget_remaining": left})
        self.log(note)

    async def cached(self, name: str, key: object, compute: Callable[[], Awaitable[T]]) -> T:
        if self.namespace is None:
            return await compute()
        hashed = digest(key)
        result, reused = await self.caches.get(name, (self.namespace, hashed), compute)
        if reused:
            self.record(ToolCall(tool=name, cached=True, input_hash=hashed))
        return result

    @contextmanager
    def logged(self, tool: str, request: object) -> Iterator[dict[str, Any]]:
        """Records a `tool_call` however the block ends, with the fields that the block sets."""
        loop = asyncio.get_running_loop()
        started, fields = loop.time(), dict[str, Any]()
        try:
            yield fields
        except Exception as error:
            fields["outcome"] = "timeout" if isinstance(error, TimedOut) else "error"
            raise
        finally:
            outcome = fields.setdefault("outcome", "cancelled")
            fields["latency_ms"] = 1000 * (loop.time() - started)
            self.record(
                ToolCall(tool=tool, input_hash=digest(request), accepted=outcome == "ok", **fields)
            )

    @contextmanager
    def watched(self, kind: str, size: float) -> Iterator[Watch]:
        watch = self.timeouts.open(kind, size, self.failures, asyncio.get_running_loop().time())
        try:
            yield watch
        finally:
            self.timeouts.close(watch)

    async def wait(self, watch: Watch, reply: Awaitable[T]) -> T:
        """Cancels the call and raises TimedOut once the watch is overdue."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def review(due: float) -> None:
            nonlocal timer
            if self.timeouts.is_overdue(watch, max(loop.time(), due)):
                limit.reschedule(loop.time())
            else:
                timer = loop.call_at(watch.due, review, watch.due)

        timer = loop.call_at(watch.due, review, watch.due)
        try:
            async with asyncio.timeout(None) as limit:
                return await reply
        except TimeoutError:
            waited_s = loop.time() - watch.sent
            raise TimedOut(f"the {watch.kind} call timed out after {waited_s:.0f} s") from None
        finally:
            timer.cancel()

    async def timed(self, kind: str, size: float, reply: Awaitable[T]) -> T:
        with self.watched(kind, size) as watch:
            result = await self.wait(watch, reply)
            self.timeouts.answered(watch, asyncio.get_running_loop().time())
            return result
