"""A given plan, run to its answer by the scheduler, with the log kept in memory.

Best-of-N and roll-outs both need to know where a plan leads. A rehearsal is no job of its own: it
has no lease and is not stored, and its calls are timed, logged and cached by the services that it
is given.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.attempts import Report, Stages, work_of
from manyhop.engine.coordination.job import Cancel, Log, Policy, Start
from manyhop.engine.coordination.scheduler import Reply, Scheduler
from manyhop.engine.coordination.state import JobState
from manyhop.engine.errors import Unavailable
from manyhop.engine.faults import reported
from manyhop.engine.reasoning.planning import best
from manyhop.engine.reasoning.planning.planner import candidate_plans
from manyhop.engine.services import Services

_ID = "rehearsal"
# An explanation streams to the caller, and a user's tool may have effects.
_NOT_REHEARSED = ("explain", "tool")


class Rehearsed(NamedTuple):
    state: JobState
    log: list[Log]

    @property
    def confidence(self) -> float:
        return self.state.end.confidence if isinstance(self.state.end, ev.JobComplete) else 0.0


async def rehearse(
    request: ev.JobStarted,
    ready: ev.QuestionReady,
    plan: ev.Plan,
    stages: Stages,
    services: Services,
) -> Rehearsed:
    scheduler, state = Scheduler(services.settings.scheduler), JobState(request, time.time())
    # With no early stop, a plan's confidence does not depend on which branch ended first.
    policy = Policy(services.settings, stages.remedies, lambda outcome: set())
    given: dict[str, Reply] = {"prepare": ready, "plan": plan}
    replies: asyncio.Queue[tuple[int, Reply]] = asyncio.Queue()
    tasks: dict[int, asyncio.Task[None]] = {}
    log: list[Log] = []

    async def attempt(number: int, work: Callable[[], Awaitable[Reply]]) -> None:
        try:
            replies.put_nowait((number, await work()))
        except asyncio.CancelledError:
            if tasks[number].cancelling():
                raise
            replies.put_nowait((number, reported(Unavailable("a service dropped the call"), _ID)))
        except Exception as error:
            replies.put_nowait((number, reported(error, _ID)))

    instructions = scheduler.start(_ID, state, policy, time.time())
    try:
        while True:
            for instruction in instructions:
                match instruction:
                    case Log():
                        log.append(instruction)
                    case Start(attempt=n) if n in state.calls and state.calls[n].stage in given:
                        replies.put_nowait((n, given[state.calls[n].stage]))
                    case Start(attempt=n) if n in state.calls:
                        work = work_of(state, n, stages, services, lambda steps: None)
                        tasks[n] = asyncio.create_task(attempt(n, work))
                    case Cancel(attempt=n) if n in tasks:
                        tasks[n].cancel()
            if state.end:
                return Rehearsed(state, log)
            replied = None
            with suppress(TimeoutError):
                async with asyncio.timeout(scheduler.next_wake(_ID) - time.time()):
                    replied = await replies.get()
            now = time.time()
            instructions = (
                scheduler.reply(_ID, *replied, now) if replied else scheduler.wake(_ID, now)
            )
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)


def thorough(stages: Stages, request: ev.JobStarted) -> Stages:
    """Planning becomes best-of-N. The winner's steps are in the cache when the job runs them."""
    quiet = request.model_copy(update={"drafts": False})

    async def plan(ready: ev.QuestionReady, services: Services, report: Report) -> ev.Plan:
        first, *others = await candidate_plans(
            ready, services, services.settings.planner.candidates
        )
        assert first
        if any(step.kind in _NOT_REHEARSED for step in first.steps):
            return first
        distinct = {first.steps: first}
        for each in others:
            if each and all(step.kind not in _NOT_REHEARSED for step in each.steps):
                distinct.setdefault(each.steps, each)
        readable = [each for each in distinct.values() if each.steps]
        if len(readable) < 2:
            return readable[0] if readable else first
        async with asyncio.TaskGroup() as group:
            runs = [
                group.create_task(rehearse(quiet, ready, p, stages, services)) for p in readable
            ]
        options = [
            best.Option(each.text, run.result().confidence, each is first)
            for each, run in zip(readable, runs, strict=True)
        ]
        scores = await best.scores(best.situation(ready.question), options, services)
        compared = tuple(
            ev.Compared(text=option.text, confidence=option.confidence, score=score)
            for option, score in zip(options, scores, strict=True)
        )
        return readable[scores.index(max(scores))].model_copy(update={"compared": compared})

    return stages._replace(plan=plan)
