"""A Bayesian search for the settings that earn the most credit in the least time."""

import asyncio
import json
import math
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from manyhop.client.evaluation import Comparison, Result, Rewrite
from manyhop.engine.errors import BadInput
from manyhop.engine.exploration import KNOBS, Policy, policy_of
from manyhop.engine.overrides import Overrides
from manyhop.engine.progress import Progress
from manyhop.engine.reasoning.types import DIRECT
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.settings import Settings
from manyhop.engine.store.credits import CreditStore
from manyhop.engine.store.evaluation import Suite
from manyhop.learning.credit.assignment import job_credit
from manyhop.learning.credit.live import are_unrestricted
from manyhop.learning.evaluation.harness import Trial, all_results
from manyhop.learning.evaluation.runs import Runs
from manyhop.learning.evaluation.scoring import mean
from manyhop.learning.evaluation.summary import compare
from manyhop.learning.review import gate
from manyhop.learning.review.review import Review

AUTHOR = "policy search"
_LEAST_CASES = 4
_EXAMPLES, _EXAMPLE_CREDIT = 3, 0.85
_EXPLORED_TRIALS, _EXPLORED_JOBS = 2, 10


class Tried(BaseModel):
    policy: Policy
    credit: float
    seconds: float
    objective: float
    regresses: bool = False
    """On the tuning half already, by the gate's rule. Such a policy is not put forward."""


class Tuning(BaseModel):
    trials: list[Tried]
    """The live policy first."""
    policy: Rewrite | None = None
    """None if no trial beat the live policy."""
    held_out: Comparison | None = None
    examples: Rewrite | None = None


class PolicySearch:
    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        review: Review,
        credits: CreditStore,
        retriever: Retriever,
    ) -> None:
        self._settings, self._runs, self._review = settings, runs, review
        self._credits, self._retriever = credits, retriever

    async def tune(
        self, suite: Suite, trials: int, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Tuning:
        """Tunes on half of the labelled cases. The gate judges on the others; nothing goes live."""
        tuning, held_out = _halves(suite, seed)
        live = await self._runs.live()
        await self._runs.provenance(suite, live)
        tried, results = await self._search(tuning, live, trials, seed, progress)
        outcome = Tuning(trials=tried)
        best = max((each for each in tried if not each.regresses), key=lambda each: each.objective)
        if changes := {k: v for k, v in best.policy.items() if v != tried[0].policy[k]}:
            progress("Judging on the held-out questions", 0, None)
            reason = (
                f"On {len(tuning.cases)} questions, credit went from {tried[0].credit:.3f} to "
                f"{best.credit:.3f}, and time from {tried[0].seconds:.2f} to {best.seconds:.2f} s."
            )
            submitted = await self._review.submit(
                "policy", Overrides(settings=changes), reason, AUTHOR, held_out
            )
            outcome.policy = rewrite = await self._review.evaluate(submitted.id)
            before, after = [
                await asyncio.to_thread(self._runs.store.results, run_id or "")
                for run_id in (rewrite.baseline_run_id, rewrite.run_id)
            ]
            outcome.held_out = compare(before, after)
        if examples := await self._examples(results, tuning, live):
            reason = "The best-credited plans, as examples for the planner."
            outcome.examples = await self._review.submit(
                "policy", examples, reason, AUTHOR, held_out
            )
        return outcome

    async def _search(
        self, suite: Suite, live: Overrides, trials: int, seed: int, progress: Progress
    ) -> tuple[list[Tried], list[Result]]:
        """Every trial, and the live policy's results."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space = {
            name: (
                optuna.distributions.IntDistribution
                if isinstance(knob.step, int)
                else optuna.distributions.FloatDistribution
            )(knob.least, knob.most, step=knob.step)
            for name, knob in KNOBS.items()
        }
        sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        task, current = "Trying policies", policy_of(live.applied(self._settings))
        progress(task, 0, trials + 1)
        # A first pass is slower, and would make every other policy look fast.
        await self._ask(suite, live)
        results = await self._ask(suite, live)
        tried = [self._tried(current, results, results)]
        # The live values need not lie on the grid, so the sampler is told of the nearest that do.
        known = {"params": _on_grid(current), "distributions": space, "value": tried[0].objective}
        study.add_trial(optuna.trial.create_trial(**known))
        for policy in (*await self._explored(current), _deeper(current, -1), _deeper(current, 1)):
            study.enqueue_trial(_on_grid(policy))
        for n in range(1, trials + 1):
            progress(task, n, trials + 1)
            trial = study.ask(space)
            policy = {name: round(value, 4) for name, value in trial.params.items()}
            policy["scheduler.hard"] = min(policy["scheduler.hard"], policy["scheduler.soft"])
            tried.append(
                self._tried(policy, await self._ask(suite, live.changed({}, policy)), results)
            )
            study.tell(trial, tried[-1].objective)
        return tried, results

    async def _ask(self, suite: Suite, overrides: Overrides) -> list[Result]:
        trials = [Trial(case, suite.groups, overrides) for case in suite.cases]
        return await all_results(self._runs.harness, trials)

    def _tried(self, policy: Policy, results: Sequence[Result], usual: Sequence[Result]) -> Tried:
        seconds, usual_seconds = (
            max(mean(result.usage.duration_ms for result in run) or 0, 1) / 1000
            for run in (results, usual)
        )
        credit = mean(map(_credit, results)) or 0.0
        cost = self._settings.evaluation.time_weight * math.log2(seconds / usual_seconds)
        regresses = bool(gate.regressions(usual, results, "", self._settings.evaluation))
        return Tried(
            policy=policy,
            credit=credit,
            seconds=seconds,
            objective=credit - cost,
            regresses=regresses,
        )

    async def _explored(self, current: Policy) -> list[Policy]:
        """The policies that did best on users' jobs, which are tried first."""
        tallies = await asyncio.to_thread(self._credits.tallies)
        ranked = sorted(tallies, key=lambda arm: -tallies[arm].mean_credit)
        policies = [json.loads(arm) for arm in ranked if tallies[arm].jobs >= _EXPLORED_JOBS]
        return [p for p in policies if p != current and p.keys() == KNOBS.keys()][:_EXPLORED_TRIALS]

    async def _examples(
        self, results: Sequence[Result], suite: Suite, live: Overrides
    ) -> Overrides | None:
        """Every caller shares the examples, so they come from unrestricted documents alone."""
        cases = {case.id: case for case in suite.cases}
        had = [example.model_dump() for example in live.applied(self._settings).planner.examples]
        new: list[dict[str, Any]] = []
        for result in sorted(results, key=lambda each: (-_credit(each), each.id)):
            case, example = cases[result.id], {"question": result.question, "plan": result.plan}
            planned = [each for each in result.credits if each.step_id != DIRECT]
            is_sound = len(planned) > 1 and (planned[-1].goal or 0) >= _EXAMPLE_CREDIT
            is_plain = result.plan and not case.history and "{" not in result.question + result.plan
            if not (is_sound and is_plain and _credit(result) >= _EXAMPLE_CREDIT) or example in had:
                continue
            quoted = {citation.passage_id for citation in result.citations}
            if len(new) < _EXAMPLES and await are_unrestricted(
                quoted, case.collection or "", self._retriever
            ):
                with suppress(BadInput):
                    Overrides(settings={"planner.examples": [example]}).applied(self._settings)
                    new.append(example)
        return Overrides(settings={"planner.examples": [*had, *new]}) if new else None


def _credit(result: Result) -> float:
    return job_credit(result.credits, result.dimensions["answer_correctness"].score)


def _deeper(policy: Policy, notches: int) -> Policy:
    """Every depth moved together. A few random trials would all land far from a good policy."""
    steps = {name: knob.step for name, knob in KNOBS.items() if isinstance(knob.step, int)}
    return policy | {name: policy[name] + notches * step for name, step in steps.items()}


def _on_grid(policy: Policy) -> Policy:
    def nearest(value: float, least: float, most: float, step: float) -> float:
        return round(least + step * round((min(max(value, least), most) - least) / step), 4)

    return {name: nearest(policy[name], *knob) for name, knob in KNOBS.items()}


def _halves(suite: Suite, seed: int) -> tuple[Suite, Suite]:
    cases = [case for case in suite.cases if case.expected_status]
    if len(cases) < _LEAST_CASES:
        raise BadInput(f"a search needs at least {_LEAST_CASES} questions with answers")
    random.Random(seed).shuffle(cases)
    return (
        Suite(name=f"half of {suite.name}", cases=cases[::2], groups=suite.groups),
        Suite(name=f"the held-out half of {suite.name}", cases=cases[1::2], groups=suite.groups),
    )
