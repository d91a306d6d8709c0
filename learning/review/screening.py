"""Trying drafts of a prompt on a few cases, so that a person is offered one that helps."""

from collections.abc import Sequence
from dataclasses import dataclass

from manyhop.client.evaluation import Result, Weakness
from manyhop.engine.evaluation_settings import EvaluationSettings
from manyhop.engine.overrides import Overrides
from manyhop.engine.store.evaluation import Suite
from manyhop.learning.evaluation.harness import Harness, Trial, all_results
from manyhop.learning.evaluation.summary import dimension_means
from manyhop.learning.review import gate

_LOSING, _OTHERS = 3, 1


@dataclass(frozen=True)
class Screen:
    """`results` are of a run of `suite` under `live`."""

    harness: Harness
    suite: Suite
    live: Overrides
    results: Sequence[Result]
    settings: EvaluationSettings

    async def best(self, name: str, drafts: Sequence[str], weakness: Weakness) -> tuple[str, str]:
        """A draft, and a sentence on how it did. Those that the gate's rule allows go first."""
        dimension = weakness.dimension
        used = sorted((r for r in self.results if name in r.prompts_used), key=lambda r: r.id)
        losing = [result for result in used if result.id in weakness.case_ids]
        losing.sort(key=lambda result: result.dimensions[dimension].score)
        before = losing[:_LOSING] + [r for r in used if r.id not in weakness.case_ids][:_OTHERS]
        was = dimension_means(before)[dimension]
        ranks: dict[str, tuple[bool, float]] = {}
        for draft in drafts:
            after = await self._ask(before, self.live.changed({name: draft}, {}))
            now = dimension_means(after).get(dimension, 0.0)
            is_allowed = not gate.regressions(before, after, "", self.settings)
            ranks[draft] = (is_allowed and now > was, now)
            if ranks[draft] == (True, 1.0):
                break
        best = max(ranks, key=ranks.__getitem__)
        helps, now = ranks[best]
        return best, (
            f"Drafts tried: {len(ranks)}, on {len(before)} of the cases. "
            f"With this one, that score went from {was:.2f} to {now:.2f} there."
            + ("" if helps else " No draft raised it without lowering another.")
        )

    async def _ask(self, before: Sequence[Result], overrides: Overrides) -> list[Result]:
        ids = {result.id for result in before}
        trials = [Trial(c, self.suite.groups, overrides) for c in self.suite.cases if c.id in ids]
        return await all_results(self.harness, trials)
