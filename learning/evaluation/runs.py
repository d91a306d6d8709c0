"""Runs of a suite. Each result is stored as it comes, so any process can resume one."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from manyhop.client.evaluation import Provenance, Result, RunSummary
from manyhop.engine.access import Caller, Scope
from manyhop.engine.errors import Conflict, ManyhopError, NotFound, Unavailable
from manyhop.engine.faults import presentable
from manyhop.engine.hashing import digest
from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings
from manyhop.engine.store.credits import CreditStore
from manyhop.engine.store.evaluation import LEASE_S, Purpose, Run, RunStore, Suite
from manyhop.engine.store.job_tables import STORE_IS_DOWN
from manyhop.engine.store.releases import ReleaseStore
from manyhop.learning.credit.assignment import failing_patterns
from manyhop.learning.evaluation.harness import OWNER, Harness, Tracing, Trial
from manyhop.learning.evaluation.results import lost_to_faults
from manyhop.learning.evaluation.suites import BUILTIN, builtin_files
from manyhop.learning.evaluation.summary import summarise

if TYPE_CHECKING:
    from manyhop.engine.retrieval.library import Library

_POLL_S = 1.0
# Addresses and free-form options may hold passwords.
_UNRECORDED = {"url", "api_key", "extra_body", "storage_options", "hf_token"}


class Runs:
    """`demo` is the folder of the built-in suite's documents."""

    def __init__(
        self,
        database: sa.Engine,
        coordinator: Tracing,
        harness: Harness,
        library: "Library",
        demo: Path,
    ) -> None:
        self.store, self.harness = RunStore(database), harness
        self._releases, self._credits = ReleaseStore(database), CreditStore(database)
        self._coordinator, self._library, self._demo = coordinator, library, demo
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def live(self) -> Overrides:
        return await asyncio.to_thread(self._releases.live)

    async def provenance(self, suite: Suite, overrides: Overrides) -> Provenance:
        """What the suite would run on now. Raises NotFound for a collection that is not there."""
        wanted = sorted({case.collection or "" for case in suite.cases})
        if wanted == [BUILTIN]:
            files = await asyncio.to_thread(builtin_files, self._demo)
            await self._library.upload(files, collection=BUILTIN, groups=[BUILTIN])
        # A mistyped name would otherwise pass for a system that finds nothing.
        known = await self._library.collections(Caller(name=OWNER, groups=suite.groups))
        pinned: dict[str, str] = {}
        for name in wanted:
            if name not in known:
                raise NotFound(f"there is no collection {name!r}; there are {known or 'none'}")
            scope = Scope(collection=name, groups=suite.groups)
            configured, versions = await self._coordinator.pinned(scope)
            pinned |= {f"index:{name}" if k == "index" else k: v for k, v in versions.items()}
        recorded, prompts = _recorded(overrides.applied(configured)), overrides.texts()
        pinned |= {"settings": digest(recorded), "prompts": prompts.version}
        pinned["manyhop"] = version("manyhop")
        return Provenance(versions=pinned, settings=recorded, prompts=prompts.texts)

    async def start(
        self,
        suite: Suite,
        overrides: Overrides,
        purpose: Purpose,
        rewrite_id: str | None = None,
        reuse: bool = False,
    ) -> Run:
        """It goes on in the background. With `reuse`, an earlier run on these versions will do."""
        provenance = await self.provenance(suite, overrides)
        if reuse and (run := await asyncio.to_thread(self._reusable, suite, provenance)):
            return run
        run = await asyncio.to_thread(
            self.store.create, suite, overrides, provenance, purpose, rewrite_id
        )
        self._spawn(run)
        return run

    def _reusable(self, suite: Suite, provenance: Provenance) -> Run | None:
        """Not one that lost a case to a fault: beside an outage, any candidate looks good."""
        run = self.store.latest_like(suite, provenance)
        results = self.store.results(run.run_id) if run and run.state == "complete" else ()
        return None if lost_to_faults(results, suite.cases) else run

    async def finished(self, run: Run) -> list[Result]:
        """Wait for the run, wherever it runs. Raises Unavailable if it does not complete."""
        while (run := await asyncio.to_thread(self.store.run, run.run_id)).state == "running":
            if task := self._tasks.get(run.run_id):
                await asyncio.wait([task])
            elif await asyncio.to_thread(self.store.claim, run.run_id):
                self._spawn(run)
            else:
                await asyncio.sleep(_POLL_S)
        if run.state != "complete":
            raise Unavailable(f"run {run.run_id} did not complete: {run.error or run.state}")
        return await asyncio.to_thread(self.store.results, run.run_id)

    async def resume_orphans(self) -> None:
        """A command's run is resumed from its folder, by the command."""
        for run in await asyncio.to_thread(self.store.orphans):
            if run.purpose == "command":
                await asyncio.to_thread(self.store.end, run.run_id, "cancelled")
            elif run.run_id not in self._tasks and await asyncio.to_thread(
                self.store.claim, run.run_id
            ):
                self._spawn(run)

    async def execute(self, run: Run, on_result: Callable[[Result], None] = lambda _: None) -> None:
        """Ask what the run lacks, while holding its lease."""
        suite = await asyncio.to_thread(self.store.suite, run.suite_id)
        done = {result.id for result in await asyncio.to_thread(self.store.results, run.run_id)}
        trials = [Trial(c, suite.groups, run.overrides) for c in suite.cases if c.id not in done]
        asking = asyncio.create_task(self._ask(run, suite, trials, len(done), on_result))
        try:
            while not (await asyncio.wait([asking], timeout=LEASE_S / 5))[0]:
                with suppress(*STORE_IS_DOWN):
                    if not await asyncio.to_thread(self.store.renew, run.run_id):
                        raise Conflict("the run was cancelled")
            asking.result()
        except Exception as error:
            failure = error if isinstance(error, OSError) else presentable(error)
            await asyncio.to_thread(self.store.end, run.run_id, "failed", str(failure))
            raise failure from None
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        await asyncio.to_thread(self.store.end, run.run_id, "complete")

    async def _ask(
        self,
        run: Run,
        suite: Suite,
        trials: Sequence[Trial],
        position: int,
        on_result: Callable[[Result], None],
    ) -> None:
        if position and trials:
            require_same(run.provenance, await self.provenance(suite, run.overrides))
        async with aclosing(self.harness(trials)) as results:
            async for result in results:
                on_result(result)
                await asyncio.to_thread(self.store.add_results, run.run_id, [result], position)
                position += 1

    def _spawn(self, run: Run) -> None:
        async def execute() -> None:
            # The failure is in the store; or else the lease runs out, and the run is resumed.
            with suppress(ManyhopError, OSError, *STORE_IS_DOWN):
                await self.execute(run)

        self._tasks[run.run_id] = task = asyncio.create_task(execute())
        task.add_done_callback(lambda _: self._tasks.pop(run.run_id))

    def chosen(self, run_id: str | None) -> Run:
        """That run, or the latest. It blocks."""
        if run := self.store.run(run_id) if run_id else self.store.latest():
            return run
        raise NotFound("no run is complete yet; start one with POST /eval/run or `manyhop eval`")

    def summary(self, run: Run) -> RunSummary:
        """Of its results so far. It blocks."""
        return RunSummary(
            **vars(summarise(self.store.results(run.run_id), run.provenance)),
            run_id=run.run_id,
            suite=run.suite,
            created_at=run.created_at,
            live_patterns=failing_patterns(self._credits.recent_steps()),
        )

    async def aclose(self) -> None:
        """Unfinished runs are left for another process."""
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def require_same(began: Provenance, now: Provenance) -> None:
    """Results of two different systems in one run would describe neither."""
    changed = [name for name, was in began.versions.items() if now.versions.get(name, was) != was]
    if changed:
        raise Conflict(f"the run began on other versions of: {', '.join(changed)}; start a new one")


def _recorded(settings: Settings) -> dict[str, Any]:
    def without_secrets(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: without_secrets(v) for key, v in value.items() if key not in _UNRECORDED}

    sections = {"models", "index", "tables", "planner", "reasoning", "scheduler"}
    return dict(without_secrets(settings.model_dump(mode="json", include=sections)))
