"""Putting cases to a coordinator, behind everybody else's jobs."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import aclosing
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

from manyhop.client.evaluation import Case, Result
from manyhop.client.types import Event, Query
from manyhop.engine.access import Caller, Scope
from manyhop.engine.errors import Overloaded, Unavailable
from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings
from manyhop.learning.evaluation.results import result_of

OWNER = "(evaluation)"
"""No key can have this name, so only admins see these jobs."""
BACKGROUND = 2000
"""A priority at the generator that is behind every job's."""

Item = TypeVar("Item")
Done = TypeVar("Done")

_LOST_CALLS = 5
_RETRY_S = 0.5
_OVERLOADED_S = 600


class Tracing(Protocol):
    """A `Coordinator`, here or behind a handle."""

    async def trace(
        self, query: Query, caller: Caller, priority: int, job_id: str, overrides: Overrides
    ) -> list[Event]: ...

    async def pinned(self, scope: Scope) -> tuple[Settings, dict[str, str]]: ...


class Trial(NamedTuple):
    case: Case
    groups: tuple[str, ...] | None
    overrides: Overrides


Harness = Callable[[Sequence[Trial]], AsyncGenerator[Result, None]]
"""Gives each trial's result once, in any order."""


def query_of(case: Case, **more: Any) -> Query:
    options = {"filter", "history", "context_budget", "deadline_s", "max_steps"}
    return Query(query=case.question, **case.model_dump(include=options), **more)


async def all_results(harness: Harness, trials: Sequence[Trial]) -> list[Result]:
    async with aclosing(harness(trials)) as results:
        return [result async for result in results]


async def attempt(trial: Trial, coordinator: Tracing) -> Result:
    """A job that fails is a result. A service that cannot be reached is an error, and no result."""
    case = trial.case
    query = query_of(case, collection=case.collection, cache=False)
    caller, job_id = Caller(name=OWNER, groups=trial.groups), uuid.uuid4().hex
    lost = refused = 0
    while True:
        try:
            log = await coordinator.trace(query, caller, 1, job_id, trial.overrides)
        except (Overloaded, Unavailable) as error:
            refused += 1
            lost += isinstance(error, Unavailable)
            if lost == _LOST_CALLS or refused * _RETRY_S > _OVERLOADED_S:
                raise
            await asyncio.sleep(_RETRY_S)
        else:
            return result_of(case, log)


def in_process(coordinator: Tracing, concurrency: int) -> Harness:
    return concurrently(lambda trial: attempt(trial, coordinator), concurrency)


def concurrently(
    work: Callable[[Item], Coroutine[object, object, Done]], concurrency: int
) -> Callable[[Sequence[Item]], AsyncGenerator[Done, None]]:
    async def results(trials: Sequence[Item]) -> AsyncGenerator[Done, None]:
        waiting = iter(trials)
        running: set[asyncio.Task[Done]] = set()
        try:
            while True:
                for trial in islice(waiting, concurrency - len(running)):
                    running.add(asyncio.create_task(work(trial)))
                if not running:
                    return
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    running.remove(task)
                    yield task.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    return results
