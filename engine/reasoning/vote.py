"""The vote between the plan's answer and the direct branch's."""

import math
from typing import NamedTuple

from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import DIRECT, Finding, Outcome, Solved
from manyhop.engine.verification.answer_types import type_fit

_DIRECT_WEIGHT = 0.8
# No direct answer can outvote a plan that is this sure.
_DECISIVE = 0.8


class Choice(NamedTuple):
    finding: Finding
    """With the confidence that the vote gives it."""
    steps: tuple[Solved, ...]
    """Those behind it, in order."""


def lineage(outcome: Outcome, step_id: int) -> tuple[Solved, ...]:
    """The step and its ancestors, in order."""
    wanted = {step_id}
    for solved in reversed(outcome.steps):
        if solved.step.id in wanted:
            wanted.update(solved.step.depends_on)
    return tuple(solved for solved in outcome.steps if solved.step.id in wanted)


def _has_value(solved: Solved) -> bool:
    settled = solved.state not in ("waiting", "running", "skipped")
    return settled and solved.finding is not None and solved.finding.value is not None


def _planned(outcome: Outcome) -> Choice | None:
    steps = lineage(outcome, outcome.goal) if outcome.goal is not None else ()
    if not steps or not _has_value(steps[-1]) or (finding := steps[-1].finding) is None:
        return None
    return Choice(finding, steps)


def _direct(outcome: Outcome) -> list[Choice]:
    """The direct branch's answers, less those that the plan shows to be beside the point."""
    direct = lineage(outcome, DIRECT)
    if not direct or not _has_value(direct[0]) or (finding := direct[0].finding) is None:
        return []
    if finding.note:  # Computed over a whole table, which no reading of some rows can match.
        return [Choice(finding, direct)]
    findings = [finding] + [
        Finding(value=rival.value, confidence=rival.confidence, supports=(rival.support,))
        for rival in finding.rivals
    ]
    steps = lineage(outcome, outcome.goal) if outcome.goal is not None else ()
    weighed = ((f, f.confidence * _fit(f.value or "", steps)) for f in findings)
    return [
        Choice(f.model_copy(update={"confidence": confidence}), direct)
        for f, confidence in weighed
        if confidence
    ]


def _fit(value: str, steps: tuple[Solved, ...]) -> float:
    if not steps:
        return 1.0
    goal = steps[-1].step
    if (value in ("yes", "no")) != (goal.expects == "yesno"):
        return 0.0
    if goal.operator in (
        "earliest",
        "latest",
        "oldest",
        "youngest",
        "largest",
        "smallest",
        "which",
    ):
        labels = [solved.step.label for solved in steps if solved.step.label]
        return 0.3 * any(same_value(value, label, "name") for label in labels)
    if goal.kind in ("operator", "for_each") or (goal.kind != "lookup" and _has_value(steps[-1])):
        return 0.3 * type_fit(value, goal.expects)
    bridges = [s.finding.value for s in steps[:-1] if s.finding and s.finding.value]
    is_bridge = any(same_value(value, bridge, "name") for bridge in bridges)
    return _DIRECT_WEIGHT * type_fit(value, goal.expects) ** 0.5 * (0.4 if is_bridge else 1)


def vote(outcome: Outcome) -> Choice | None:
    """The better supported answer. Branches that agree add to each other's confidence."""
    planned, directs = _planned(outcome), _direct(outcome)
    if planned:
        value, expects = planned.finding.value or "", planned.steps[-1].step.expects
        agreeing = [d for d in directs if same_value(value, d.finding.value or "", expects)]
        doubt = math.prod(1 - choice.finding.confidence for choice in (planned, *agreeing[:1]))
        planned = planned._replace(
            finding=planned.finding.model_copy(update={"confidence": 1 - doubt})
        )
    choices = [planned, *directs] if planned else directs
    return max(choices, key=lambda choice: choice.finding.confidence, default=None)


def moot(outcome: Outcome) -> set[int]:
    """The steps whose remaining work cannot change the answer."""
    planned = _planned(outcome)
    if planned and all(solved.state == "accepted" for solved in planned.steps):
        if planned.finding.confidence >= _DECISIVE:
            return {DIRECT}
    return set()
