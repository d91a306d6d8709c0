"""Writes events in batches, off the event loop, and only then lets anybody see them."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, TypeVar

from manyhop.client.types import Event
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Log
from manyhop.engine.coordination.state import JobState, fold
from manyhop.engine.faults import logger
from manyhop.engine.hashing import digest
from manyhop.engine.store.job_tables import STORE_IS_DOWN
from manyhop.engine.store.leases import Append, Leases

T = TypeVar("T")

_RETRY_WAIT_S = 0.25

_AGENTS: dict[type[ev.JobEvent], str] = {
    ev.PlanPartial: "planner",
    ev.Plan: "planner",
    ev.AgentToken: "synthesis",
    ev.AnswerDraft: "composer",
}
_STAGE_AGENTS = {"plan": "planner", "compose": "composer"}


def to_wire(log: Log) -> Event:
    event, data = log.event, log.event.model_dump(mode="json")
    step_id = data.get("step_id")
    agent = _STAGE_AGENTS.get(data.get("stage") or data.get("spender", ""), "coordinator")
    if step_id is not None:
        agent = "planner" if step_id < 0 else f"step-{step_id}"
    latency_ms = None if log.latency_s is None else 1000 * log.latency_s
    is_call = isinstance(event, ev.ToolCall)
    return Event(
        id=log.id,
        job_id=log.job_id,
        event_type=event.event_type,
        timestamp=datetime.fromtimestamp(log.at, UTC),
        agent_id=_AGENTS.get(type(event), agent),
        data=data,
        input_hash=data.get("input_hash") or digest(log.subject),
        output_hash=data["output_hash"] if is_call else digest(data),
        latency_ms=data.get("latency_ms", latency_ms),
        token_count=data["input_tokens"] + data["output_tokens"] if is_call else None,
        policy_violation=event.message if isinstance(event, ev.PolicyViolation) else None,
    )


def from_wire(event: Event) -> ev.JobEvent:
    return ev.EVENT_TYPES[event.event_type].model_validate(event.data)


def replay(log: list[Event]) -> JobState:
    return fold((from_wire(event), event.timestamp.timestamp()) for event in log)


class Journal:
    """Steps never wait for the store; only those who read the events do.

    `written` is given each job's events once they are safe, or None if they never will be
    because the job now has another owner.
    """

    def __init__(self, leases: Leases, written: Callable[[str, list[Event] | None], None]) -> None:
        self._leases, self._written = leases, written
        self._pending: dict[tuple[str, int], list[Log]] = {}
        self._due, self._writing = asyncio.Event(), asyncio.Lock()
        self._timer: asyncio.Handle | None = None
        self._write_at = math.inf  # Under uvloop, a timer that is due at once has no `when`.
        # One thread, so that our writes neither lock each other out nor queue behind a model.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="journal")
        self.is_stalled = False

    def append(self, log: Log, lease: int, within_s: float) -> None:
        self._pending.setdefault((log.job_id, lease), []).append(log)
        loop = asyncio.get_running_loop()
        when = loop.time() + within_s
        if when < self._write_at:
            if self._timer:
                self._timer.cancel()
            self._timer, self._write_at = loop.call_at(when, self._due.set), when

    def discard(self, job_id: str, lease: int) -> None:
        self._pending.pop((job_id, lease), None)

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def run(self) -> None:
        while True:
            await self._due.wait()
            await self.flush()

    async def flush(self) -> None:
        async with self._writing:  # A later batch may not overtake one that is being retried.
            if self._timer:
                self._timer.cancel()
            self._due.clear()
            batch, self._pending, self._write_at = self._pending, {}, math.inf
            if batch:
                await self._write(batch)

    async def _write(self, batch: dict[tuple[str, int], list[Log]]) -> None:
        while True:
            try:
                results = await self.call(self._store, batch)
                break
            except STORE_IS_DOWN as error:
                if not self.is_stalled:
                    logger.warning("the store is not answering; events wait", exc_info=error)
                self.is_stalled = True
                await asyncio.sleep(_RETRY_WAIT_S)
            except Exception:
                if len(batch) > 1:  # One job's bad event must not cost the others theirs.
                    for key, logs in batch.items():
                        await self._write({key: logs})
                    return
                [(job_id, _)] = batch
                logger.exception("cannot write a job's events", extra={"job_id": job_id})
                results = {job_id: None}
                break
        self.is_stalled = False
        for job_id, events in results.items():
            self._written(job_id, events)

    def _store(self, batch: dict[tuple[str, int], list[Log]]) -> dict[str, list[Event] | None]:
        appends = [Append(*key, [to_wire(log) for log in logs]) for key, logs in batch.items()]
        lost = self._leases.append(appends)
        return {a.job_id: None if a.job_id in lost else list(a.events) for a in appends}

    def close(self) -> None:
        self._thread.shutdown(wait=False)
