"""A candidate's life: pending, evaluated, then released or rejected. Nothing else goes live."""

import asyncio
import difflib
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from manyhop.client.evaluation import (
    CaseDelta,
    LivePrompts,
    Release,
    Result,
    Retry,
    Rewrite,
    RewriteRequest,
)
from manyhop.engine.errors import BadInput, Conflict, NotFound, Unavailable
from manyhop.engine.models.protocols import Generator
from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings
from manyhop.engine.store.evaluation import Suite
from manyhop.engine.store.releases import ReleaseStore, overrides_of
from manyhop.learning.evaluation.results import lost_to_faults
from manyhop.learning.evaluation.runs import Runs
from manyhop.learning.evaluation.suites import BUILTIN, builtin_cases, suite_of
from manyhop.learning.review import gate, proposer
from manyhop.learning.review.screening import Screen


class Review:
    def __init__(
        self, settings: Settings, database: sa.Engine, runs: Runs, generator: Generator
    ) -> None:
        self.store = ReleaseStore(database)
        self._settings, self._runs, self._generator = settings, runs, generator

    async def submit(
        self,
        kind: Literal["prompt", "policy", "model"],
        changes: Overrides,
        reason: str,
        author: str,
        suite: Suite | None = None,
    ) -> Rewrite:
        """With no `suite`, it is judged on that of the latest run at the time. Raises BadInput."""
        live = await self._runs.live()
        changed = live.changed(changes.prompts, changes.settings)
        if not (diff := "\n".join(_diff(changes, live, changed, self._settings))):
            raise BadInput("that is what is live already")
        if suite:
            await asyncio.to_thread(self._runs.store.add_suite, suite)
        rewrite = Rewrite(
            id=uuid.uuid4().hex[:12],
            kind=kind,
            **changes.model_dump(mode="json"),
            diff=diff,
            reason=reason,
            author=author,
            created_at=datetime.now(UTC),
            suite_id=suite.id if suite else None,
        )
        return await asyncio.to_thread(self.store.add, rewrite)

    def live_prompts(self) -> LivePrompts:
        """It blocks."""
        releases = self.store.releases()
        texts = overrides_of(releases[0]).texts().texts
        return LivePrompts(version=releases[0].version, prompts=texts, releases=releases)

    async def add(self, wanted: RewriteRequest, author: str) -> Rewrite:
        """A person's rewrite of a prompt; or, if it names none, the proposer's."""
        if wanted.prompt is None and wanted.text is None:
            return await self._propose()
        if wanted.prompt is None or wanted.text is None:
            raise BadInput("give both `prompt` and `text`, or neither")
        changes = Overrides(prompts={wanted.prompt: wanted.text})
        return await self.submit("prompt", changes, wanted.reason, author)

    async def _propose(self) -> Rewrite:
        run = await asyncio.to_thread(self._runs.chosen, None)
        suite = await asyncio.to_thread(self._runs.store.suite, run.suite_id)
        live = await self._runs.live()
        prompts = live.texts()
        if run.provenance.prompts != prompts.texts:
            raise Conflict("the prompts have changed since the latest run; evaluate again first")
        results = await asyncio.to_thread(self._runs.store.results, run.run_id)
        screen = Screen(self._runs.harness, suite, live, results, self._settings.evaluation)
        name, text, reason = await proposer.propose(results, prompts, self._generator, screen)
        return await self.submit(
            "prompt", Overrides(prompts={name: text}), reason, "proposer", suite
        )

    async def evaluate(self, rewrite_id: str, force: bool = False) -> Rewrite:
        """Run the candidate, after a baseline if none fits. Finished runs are not repeated.

        Without `force`, raises Unavailable if the baseline loses a case to a fault.
        """
        return (await self._evaluate(rewrite_id, force))[0]

    async def _evaluate(self, rewrite_id: str, force: bool) -> tuple[Rewrite, Release]:
        rewrite = await self._pending(rewrite_id)
        [release] = await asyncio.to_thread(self.store.releases, 1)
        suite, live = await self._suite(rewrite), overrides_of(release)
        if "planner.reward_model" in rewrite.settings:  # No other job would be sure to call it.
            live = live.changed({}, {"planner.thorough": True})
        baseline = await self._runs.start(suite, live, "baseline", reuse=True)
        before = await self._runs.finished(baseline)
        if not force and (lost := lost_to_faults(before, suite.cases)):
            raise Unavailable(
                f"the baseline, run {baseline.run_id}, lost {len(lost)} of {len(before)} cases to "
                f"faults (the first is {lost[0].id!r}), so it would flatter any candidate; "
                "try again, or force the approval"
            )
        changed = live.changed(rewrite.prompts, rewrite.settings)
        candidate = await self._runs.start(suite, changed, "candidate", rewrite.id, reuse=True)
        after = await self._runs.finished(candidate)
        found = gate.regressions(before, after, baseline.run_id, self._settings.evaluation)
        used = {name for result in after for name in result.prompts_used}
        evidence = {
            "suite_id": suite.id,
            "baseline_run_id": baseline.run_id,
            "run_id": candidate.run_id,
            "regressions": found,
            "unused_prompts": sorted(rewrite.prompts.keys() - used),
        }
        evaluated = rewrite.model_copy(update=evidence)
        return await asyncio.to_thread(self.store.update, evaluated, "pending"), release

    async def approve(self, rewrite_id: str, by: str, force: bool = False) -> Rewrite:
        """Raises RegressionDetected, Unavailable, or Conflict if it is decided or overtaken."""
        rewrite, live = await self._evaluate(rewrite_id, force)
        falls = ", ".join(
            f"{each.dimension} falls from {each.baseline_score:.2f} to {each.candidate_score:.2f}"
            for each in rewrite.regressions
        )
        if falls and not force:
            raise gate.RegressionDetected(falls, rewrite.regressions)
        decision = {"status": "approved", "decided_by": by, "forced": force}
        approved = rewrite.model_copy(update=decision | {"version": live.version + 1})
        note = f"{rewrite.kind} {rewrite.id}" + (f", forced although {falls}" if falls else "")
        changed = overrides_of(live).changed(rewrite.prompts, rewrite.settings)
        await asyncio.to_thread(self.store.release, live.version, changed, by, note, approved)
        return approved

    async def reject(self, rewrite_id: str, by: str) -> Rewrite:
        rewrite = await self._pending(rewrite_id)
        rejected = rewrite.model_copy(update={"status": "rejected", "decided_by": by})
        return await asyncio.to_thread(self.store.update, rejected, "pending")

    async def roll_back(self, version: int | None, by: str) -> Release:
        """Release that version again under a new number; by default, the one before the live."""
        releases = await asyncio.to_thread(self.store.releases)
        live = releases[0].version
        wanted = live - 1 if version is None else version
        earlier = next((each for each in releases[1:] if each.version == wanted), None)
        if earlier is None:
            raise NotFound(f"there is no such release before the live one, {live}")
        note = f"rolled back to {wanted}"
        return await asyncio.to_thread(self.store.release, live, overrides_of(earlier), by, note)

    async def retry_failed(self, rewrite_id: str | None) -> Retry:
        """Ask again what the rewrite's baseline, or else the latest run, got wrong."""
        rewrite = await asyncio.to_thread(self.store.rewrite, rewrite_id) if rewrite_id else None
        baseline_id = rewrite.baseline_run_id if rewrite else None
        run = await asyncio.to_thread(self._runs.chosen, baseline_id)
        results = await asyncio.to_thread(self._runs.store.results, run.run_id)
        failed = {result.id: result for result in results if not result.passed}
        retry = Retry(
            rewrite_id=rewrite_id, baseline_run_id=run.run_id, run_id=None, fixed=0, cases=[]
        )
        if failed:
            suite = await asyncio.to_thread(self._runs.store.suite, run.suite_id)
            cases = [case for case in suite.cases if case.id in failed]
            suite = Suite(name=f"the failures of {suite.name}", cases=cases, groups=suite.groups)
            overrides = await self._runs.live()
            if rewrite:
                overrides = overrides.changed(rewrite.prompts, rewrite.settings)
            again = await self._runs.start(suite, overrides, "retry", rewrite_id)
            after = sorted(await self._runs.finished(again), key=attrgetter("id"))
            retry.run_id, retry.cases = again.run_id, [_delta(failed[r.id], r) for r in after]
            retry.fixed = sum(result.passed for result in after)
        if rewrite:
            rewrite = await asyncio.to_thread(self.store.rewrite, rewrite.id)
            rewrite.retry = retry
            await asyncio.to_thread(self.store.update, rewrite, rewrite.status)
        return retry

    async def _pending(self, rewrite_id: str) -> Rewrite:
        rewrite = await asyncio.to_thread(self.store.rewrite, rewrite_id)
        if rewrite.status != "pending":
            raise Conflict(f"the rewrite is already {rewrite.status}")
        return rewrite

    async def _suite(self, rewrite: Rewrite) -> Suite:
        latest = await asyncio.to_thread(self._runs.store.latest)
        if suite_id := rewrite.suite_id or (latest and latest.suite_id):
            suite = await asyncio.to_thread(self._runs.store.suite, suite_id)
            if any(case.expected_status for case in suite.cases):  # Anything passes unlabelled.
                return suite
        return suite_of("builtin", builtin_cases(), BUILTIN, ())


def _delta(before: Result, after: Result) -> CaseDelta:
    was, now = ({n: each.score for n, each in r.dimensions.items()} for r in (before, after))
    deltas = {name: now[name] - was[name] for name in was if name in now}
    return CaseDelta(id=after.id, passed=after.passed, before=was, after=now, deltas=deltas)


def _diff(changes: Overrides, old: Overrides, new: Overrides, settings: Settings) -> Iterator[str]:
    """Unified, with a prompt's sentences for lines."""

    def lines(overrides: Overrides) -> Mapping[str, list[str]]:
        texts, applied = overrides.texts(), overrides.applied(settings)
        values: dict[str, Any] = {name: attrgetter(name)(applied) for name in changes.settings}
        return {name: re.split(r"(?<=[.!?]) +|\n", texts[name]) for name in changes.prompts} | {
            name: json.dumps(to_jsonable_python(value), indent=1, ensure_ascii=False).split("\n")
            for name, value in values.items()
        }

    after, before = lines(new), lines(old)
    for name in after:
        yield from difflib.unified_diff(before[name], after[name], name, name, lineterm="")
