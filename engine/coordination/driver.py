"""Carries out the scheduler's instructions and reports back. It decides nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from manyhop.client.types import Event
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import routing
from manyhop.engine.coordination.attempts import Stages, work_of
from manyhop.engine.coordination.cache import Caches
from manyhop.engine.coordination.job import Cancel, Instruction, Log, Policy, Start
from manyhop.engine.coordination.journal import Journal
from manyhop.engine.coordination.meter import Meter, Reservations
from manyhop.engine.coordination.metered import metered
from manyhop.engine.coordination.readiness import urgency
from manyhop.engine.coordination.rehearsal import thorough
from manyhop.engine.coordination.scheduler import Reply, Scheduler
from manyhop.engine.coordination.settings import SchedulerSettings
from manyhop.engine.coordination.state import JobState
from manyhop.engine.coordination.timeouts import Timeouts
from manyhop.engine.errors import Unavailable
from manyhop.engine.faults import reported
from manyhop.engine.hashing import digest
from manyhop.engine.services import Services


@dataclass(eq=False)
class Run:
    """A job while this coordinator holds it: until its last event is written, or it is lost."""

    id: str
    lease: int
    services: Services
    """With the job's own prompts and settings."""
    linger_s: float
    """How long its events may wait for others, to be written together."""
    batches: asyncio.Queue[list[Event] | None] | None = None
    """For the caller that waits on it. None in the queue means that the job was let go."""
    state: JobState = field(init=False)
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)
    timer: asyncio.Handle | None = None
    wake_at: float = 0
    """When `timer` fires. Under uvloop, one that is due at once cannot say."""
    reserved: Reservations = field(default_factory=Reservations)


class Driver:
    def __init__(
        self,
        settings: SchedulerSettings,
        stages: Stages,
        journal: Journal,
        clock: Callable[[], float],
    ) -> None:
        self._stages, self._journal, self._clock = stages, journal, clock
        self._scheduler = Scheduler(settings)
        self._tasks: set[asyncio.Task[None]] = set()
        self.runs: dict[str, Run] = {}
        self.timeouts = Timeouts(settings)
        self.caches = Caches(settings.cache_entries)

    def start(self, run: Run, request: ev.JobStarted) -> None:
        self.runs[run.id], run.state = run, JobState(request, self._clock())
        self._tell(run, self._scheduler.start, run.state, self._policy(run))

    def resume(self, run: Run, state: JobState) -> None:
        self.runs[run.id], run.state = run, state
        self._tell(run, self._scheduler.resume, state, self._policy(run), run.lease)

    def fail(self, run: Run, code: str, message: str) -> None:
        self._tell(run, self._scheduler.fail, code, message)

    def let_go(self, run: Run) -> None:
        self._tell(run, self._scheduler.forget)
        del self.runs[run.id]
        self._journal.discard(run.id, run.lease)
        for pending in filter(None, (*run.tasks.values(), run.timer)):
            pending.cancel()
        if run.batches:
            run.batches.put_nowait(None)

    async def close(self) -> None:
        """Wait for cancelled work to unwind."""
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.caches.close()

    def _policy(self, run: Run) -> Policy:
        return Policy(run.services.settings, self._stages.remedies, self._stages.moot)

    def _tell(self, run: Run, method: Callable[..., list[Instruction]], *arguments: Any) -> None:
        if self.runs.get(run.id) is not run:
            return
        try:
            instructions = method(run.id, *arguments, self._clock())
        except Exception as error:
            failure = reported(error, run.id)
            now = self._clock()
            instructions = self._scheduler.fail(run.id, failure.error_code, failure.message, now)
        for instruction in instructions:
            self._carry_out(instruction)
        if method != self._scheduler.note and run.id in self._scheduler.jobs:
            self._set_timer(run)

    def _carry_out(self, instruction: Instruction) -> None:
        run = self.runs[instruction.job_id]
        match instruction:
            case Log(event=event):
                is_last = event is run.state.end
                self._journal.append(instruction, run.lease, 0 if is_last else run.linger_s)
            case Start(attempt=attempt) if attempt in run.state.calls:
                task = run.tasks[attempt] = asyncio.create_task(self._attempt(run, attempt))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            case Cancel(attempt=attempt) if attempt in run.tasks:
                run.tasks.pop(attempt).cancel()

    def _set_timer(self, run: Run) -> None:
        """It only ever moves earlier, since a wake-up with nothing to do is harmless."""
        loop = asyncio.get_running_loop()
        when = loop.time() + self._scheduler.next_wake(run.id) - self._clock()
        when += 1e-6  # Rounding must not make it early.
        if run.timer is None or when < run.wake_at - 0.001:
            if run.timer:
                run.timer.cancel()
            run.timer, run.wake_at = loop.call_at(when, self._wake, run), when

    def _wake(self, run: Run) -> None:
        run.timer = None
        self._tell(run, self._scheduler.wake)

    async def _attempt(self, run: Run, attempt: int) -> None:
        report = partial(self._tell, run, self._scheduler.reply, attempt)
        reply: Reply
        try:
            reply = await self._work(run, attempt, report)()
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            reply = reported(Unavailable("a service dropped the call"), run.id)
        except Exception as error:
            reply = reported(error, run.id)
        run.tasks.pop(attempt, None)
        report(reply)

    def _work(
        self, run: Run, attempt: int, report: Callable[[Reply], None]
    ) -> Callable[[], Awaitable[Reply]]:
        state, request = run.state, run.state.request
        call, spender = state.calls[attempt], routing.spender(state, attempt)

        def log(note: ev.Note) -> None:
            stamp: dict[str, object] = {"attempt": attempt, "step_id": call.step_id}
            if isinstance(note, ev.ToolCall):
                stamp["spender"] = spender
            self._tell(run, self._scheduler.note, note.model_copy(update=stamp))

        namespace = None
        if state.ready:
            pinned = (state.ready.index_version, request.versions, request.context_budget)
            # A job that bypasses the caches still does each piece of its own work once.
            namespace = digest((request.scope, pinned, request.query.cache or run.id))
        meter = Meter(
            self.timeouts,
            self.caches,
            namespace,
            log=log,
            unspent=partial(routing.tokens_left, state, spender),
            reserved=run.reserved,
            priority=urgency(state),
            affinity=run.id,
            failures=state.tries_of(call).failures,
        )
        services = metered(run.services, meter)
        is_thorough = services.settings.planner.thorough
        stages = thorough(self._stages, request) if is_thorough else self._stages
        return work_of(state, attempt, stages, services, report)
