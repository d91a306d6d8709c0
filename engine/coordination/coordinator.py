"""The coordinator: admits jobs, holds their leases, and takes over those of one that died."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from random import Random
from typing import Self

import sqlalchemy as sa

from manyhop.client.types import Answer, Event, Query, SearchRequest, SearchResponse
from manyhop.engine.access import Caller, Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.attempts import Stages
from manyhop.engine.coordination.driver import Driver, Run
from manyhop.engine.coordination.job import Log
from manyhop.engine.coordination.journal import Journal, replay
from manyhop.engine.coordination.meter import Meter
from manyhop.engine.coordination.metered import metered
from manyhop.engine.coordination.release import LiveRelease
from manyhop.engine.coordination.stages import STAGES, search, versions
from manyhop.engine.coordination.upkeep import Upkeep
from manyhop.engine.errors import ManyhopError, Overloaded, Unavailable
from manyhop.engine.exploration import Tally, explored
from manyhop.engine.faults import logger
from manyhop.engine.hashing import digest
from manyhop.engine.overrides import Overrides
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store.credits import CreditStore
from manyhop.engine.store.job_tables import STORE_IS_DOWN
from manyhop.engine.store.jobs import JobStore
from manyhop.engine.store.leases import Leases
from manyhop.engine.tools.step import load_tools

# Events wait this long to be written together: briefly if somebody may be watching.
_WATCHED_LINGER_S, _UNWATCHED_LINGER_S = 0.02, 0.5
_STORE_PATIENCE_S = 15
_RETENTION_PERIOD_S, _RELEASE_PERIOD_S = 600, 1


class Cancelled(ManyhopError):
    code = "CANCELLED"
    status = 409


class Coordinator:
    """Runs jobs on one event loop.

        async with Coordinator(services, database) as coordinator:
            answer = await coordinator.answer(Query(query="Who directed Glass Harbor?"), caller)

    `priority` is 0 for people and 1 for evaluation, which goes last. A caller that picks the
    `job_id` may repeat its call on any coordinator, and gets the same job. `overrides` stands
    in for the live release in one job. A new job raises Overloaded when there is no room.
    """

    def __init__(
        self,
        services: Services,
        database: sa.Engine,
        stages: Stages = STAGES,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._clock = clock
        self.release = LiveRelease(services, database, clock)
        self._credits, self._tallies = CreditStore(database), dict[str, Tally]()
        self._services, self._settings = services, services.settings.scheduler
        self._versions = versions(services.settings)
        load_tools(services.settings.planner)  # A misspelt tool stops the start, not a job.
        self._jobs = JobStore(database)
        self._leases = Leases(database, uuid.uuid4().hex, self._settings.lease_s, clock)
        self._journal = Journal(self._leases, self._on_written)
        self._driver = Driver(self._settings, stages, self._journal, clock)
        self._upkeep = Upkeep()
        self._adopts = self._is_draining = self._is_closed = False
        self._idle = asyncio.Event()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def load(self) -> int:
        """How many jobs it holds."""
        return len(self._driver.runs)

    async def start(self) -> None:
        """Also take over orphaned jobs and apply retention from now on, as a server should."""
        # A replica that cannot plan still answers, degraded, and so can be rolled back.
        with suppress(ManyhopError):
            await self.release.load_models(self.release.overrides)
        self._keep_up()
        if not self._adopts:
            self._upkeep.repeat(partial(asyncio.to_thread, self._forget), _RETENTION_PERIOD_S)
        self._adopts = True

    def check_health(self) -> None:
        if self._upkeep.has_stopped:
            raise Unavailable("the coordinator has stopped")

    async def submit(
        self,
        query: Query,
        caller: Caller,
        priority: int = 0,
        job_id: str | None = None,
        overrides: Overrides | None = None,
    ) -> str:
        """Start a job that outlives the call. It is in the store when its id is returned."""
        job_id = job_id or uuid.uuid4().hex
        if run := self._admit(job_id, query, caller, priority, overrides, watched=True):
            await self._next_batch(run, is_first=True)
            run.batches = None
        return job_id

    def stream(
        self,
        query: Query,
        caller: Caller,
        priority: int = 0,
        job_id: str | None = None,
        overrides: Overrides | None = None,
    ) -> AsyncGenerator[list[Event], None]:
        """The job's events as they are written. Closing the stream early cancels the job."""
        return self._events(job_id or uuid.uuid4().hex, query, caller, priority, overrides, True)

    async def answer(
        self,
        query: Query,
        caller: Caller,
        priority: int = 0,
        job_id: str | None = None,
        overrides: Overrides | None = None,
    ) -> Answer:
        """Raises the job's error if it fails."""
        last = (await self.trace(query, caller, priority, job_id, overrides))[-1]
        if last.event_type == "job_failed":
            raise _error(last.data["error_code"], last.data["message"])
        return Answer(**last.data)

    async def trace(
        self,
        query: Query,
        caller: Caller,
        priority: int = 1,
        job_id: str | None = None,
        overrides: Overrides | None = None,
    ) -> list[Event]:
        """The job's whole log, once it has completed or failed."""
        if overrides:
            await self.release.load_models(overrides)
        events = self._events(job_id or uuid.uuid4().hex, query, caller, priority, overrides, False)
        async with aclosing(events):
            return [event async for batch in events for event in batch]

    async def pinned(self, scope: Scope) -> tuple[Settings, dict[str, str]]:
        """The settings as configured, and the versions of the models and the index."""
        catalog = await self._services.retriever.catalog(scope)
        return self._services.settings, self._versions | {"index": catalog.version}

    async def search(self, request: SearchRequest, caller: Caller) -> SearchResponse:
        scope = caller.scope(request.collection, request.filter)
        meter = Meter(self._driver.timeouts, self._driver.caches, None)
        services = metered(self.release.services(self.release.overrides), meter)
        if request.cache:
            meter.namespace = digest((scope, (await services.retriever.catalog(scope)).version))
        return await search(request, scope, services)

    async def cancel(self, job_id: str) -> None:
        """Whichever coordinator holds the job. Check access with `JobStore.job` first."""
        if run := self._driver.runs.get(job_id):
            self._cancel(run)
        else:
            await asyncio.to_thread(self._jobs.request_cancel, job_id)

    async def resume_orphans(self) -> int:
        """Take over the jobs whose lease has run out, as far as there is room. Returns how many."""
        self._keep_up()
        room = max(self._settings.max_jobs - self.load, 0)
        claimed = await self._journal.call(self._leases.claim, room, set(self._driver.runs))
        for job_id, lease in claimed:
            self._resume(await self._journal.call(self._jobs.events, job_id), lease)
        return len(claimed)

    async def drain(self, timeout_s: float | None = None) -> None:
        """Refuse new jobs, and wait for those admitted. `close` hands on any that remain."""
        self._is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self.load:
                    self._idle.clear()
                    await self._idle.wait()

    async def close(self) -> None:
        """Stop all work, and release unfinished jobs so that another coordinator resumes them."""
        if self._is_closed:
            return
        self._is_closed = self._is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_STORE_PATIENCE_S):
                await self._journal.flush()
        unfinished = list(self._driver.runs)
        for run in list(self._driver.runs.values()):
            self._driver.let_go(run)
        await self._upkeep.close()
        await self._driver.close()
        if unfinished:
            with suppress(*STORE_IS_DOWN):
                await self._journal.call(self._leases.release, unfinished)
        self._journal.close()

    def _admit(
        self,
        job_id: str,
        query: Query,
        caller: Caller,
        priority: int,
        overrides: Overrides | None,
        watched: bool,
    ) -> Run | None:
        """None if this coordinator holds the job already."""
        live = self.release.overrides
        if overrides is None and not priority:
            overrides = explored(live, self._services.settings, self._tallies, Random())
        settings, overrides = self._settings, overrides or live
        if query.thorough:
            overrides = overrides.changed({}, {"planner.thorough": True})
        if job_id in self._driver.runs:
            return None
        if self._is_draining:
            raise Overloaded("the service is shutting down; try again")
        # Evaluation leaves a quarter of the places to people.
        if self.load >= settings.max_jobs - (settings.max_jobs // 4 if priority else 0):
            raise Overloaded(f"{self.load} jobs are running, which is the limit; try again")
        self._keep_up()
        linger_s = _WATCHED_LINGER_S if watched else _UNWATCHED_LINGER_S
        run = Run(job_id, 1, self.release.services(overrides), linger_s, asyncio.Queue())
        changed = {
            "settings": digest((self._versions["settings"], overrides.settings)),
            "prompts": run.services.prompts.version,
        }
        if adapter := run.services.settings.planner.adapter:
            changed["planner"] = f"{run.services.settings.models.planner.name}+{adapter}"
        request = ev.JobStarted(
            query=query,
            owner=caller.name,
            scope=caller.scope(query.collection, query.filter),
            priority=priority,
            deadline_s=query.deadline_s or settings.deadline_s,
            max_steps=query.max_steps or settings.max_steps,
            context_budget=query.context_budget or settings.context_budget,
            drafts=watched,
            versions=self._versions | changed,
            prompts=overrides.prompts,
            settings=overrides.settings,
        )
        self._driver.start(run, request)
        return run

    def _resume(self, log: list[Event], lease: int) -> None:
        job_id = log[0].job_id
        if stale := self._driver.runs.get(job_id):
            self._driver.let_go(stale)
        try:
            state = replay(log)
            pinned = Overrides(prompts=state.request.prompts, settings=state.request.settings)
            run = Run(job_id, lease, self.release.services(pinned), _WATCHED_LINGER_S)
        except Exception:
            # Another release wrote it. Left alone, it would be claimed again for ever.
            logger.exception("cannot resume a job", extra={"job_id": job_id})
            end = ev.JobFailed(error_code=Unavailable.code, message="the job could not be resumed")
            self._journal.append(Log(job_id, len(log) + 1, self._clock(), end, ""), lease, 0)
            return
        self._driver.resume(run, state)
        logger.info("job resumed", extra={"job_id": job_id})

    async def _events(
        self,
        job_id: str,
        query: Query,
        caller: Caller,
        priority: int,
        overrides: Overrides | None,
        watched: bool,
    ) -> AsyncGenerator[list[Event], None]:
        run = self._admit(job_id, query, caller, priority, overrides, watched)
        seen, has_ended = 0, False
        try:
            while run and not has_ended and (batch := await self._next_batch(run, not seen)):
                seen, has_ended = batch[-1].id, batch[-1].is_last
                yield batch
            if not has_ended:  # Another coordinator has the job, so its log tells the rest.
                await self._journal.flush()
                await asyncio.to_thread(self._jobs.job, job_id, caller)
                async with aclosing(self._jobs.follow(job_id, seen)) as batches:
                    async for batch in batches:
                        has_ended = batch[-1].is_last
                        yield batch
        except (GeneratorExit, asyncio.CancelledError):
            if not has_ended and not self._is_closed:
                await self.cancel(job_id)
            raise

    async def _next_batch(self, run: Run, is_first: bool) -> list[Event] | None:
        """Until its first event is stored, nothing could resume a job, so it can be refused."""
        assert run.batches
        waited_s = 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STORE_PATIENCE_S):
                    batch = await run.batches.get()
                    break
            waited_s += _STORE_PATIENCE_S
            is_late = waited_s > run.state.request.deadline_s + _STORE_PATIENCE_S
            if is_late or (is_first and self._journal.is_stalled):
                self._driver.fail(run, Unavailable.code, "the store is not answering")
                raise Unavailable("the store is not answering")
        if batch is None and self._is_closed:
            raise Unavailable(f"the coordinator shut down; another will resume job {run.id}")
        return batch

    def _cancel(self, run: Run) -> None:
        self._driver.fail(run, Cancelled.code, "the job was cancelled")

    def _on_written(self, job_id: str, events: list[Event] | None) -> None:
        if (run := self._driver.runs.get(job_id)) is None:
            return
        if events and run.batches:
            run.batches.put_nowait(events)
        if events and not events[-1].is_last:
            return
        self._driver.let_go(run)
        if events:
            outcome = events[-1].data.get("status") or events[-1].data["error_code"]
            logger.info("job ended", extra={"job_id": job_id, "outcome": outcome})
        if events and run.state.withdrawn:
            # The deletion blanked only the quotes that were stored by then.
            gone = (run.state.request.scope.collection, run.state.withdrawn)
            self._upkeep.once(partial(self._journal.call, self._jobs.blank_quotes, *gone))
        self._idle.set()

    def _keep_up(self) -> None:
        if not self._upkeep.has_started:
            self._upkeep.keep(self._journal.run())
            self._upkeep.repeat(self._tend_leases, self._settings.lease_s / 10)
            self._upkeep.repeat(self.release.follow, _RELEASE_PERIOD_S)
            if (evaluation := self._services.settings.evaluation).exploration:
                self._upkeep.repeat(self._read_tallies, evaluation.credit_period_s)

    async def _tend_leases(self) -> None:
        runs = self._driver.runs
        if runs:
            for job_id in await self._journal.call(self._leases.renew, list(runs)):
                if job_id in runs:
                    self._cancel(runs[job_id])
        if self._adopts and not self._is_draining:
            await self.resume_orphans()

    def _forget(self) -> None:
        if days := self._services.settings.store.retention_days:
            self._jobs.delete_older_than(days)
        self._jobs.blank_missed_quotes()

    async def _read_tallies(self) -> None:
        self._tallies = await asyncio.to_thread(self._credits.tallies)


def _error(code: str, message: str) -> ManyhopError:
    """A failed job's error, as the class that has its code."""
    classes: list[type[ManyhopError]] = [ManyhopError]
    for each in classes:
        if each.code == code:
            return each(message)
        classes += each.__subclasses__()
    return ManyhopError(message)
