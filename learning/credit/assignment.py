"""Each step's credit: its own merit, moved towards the outcome that flows back to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from manyhop.client.evaluation import Case, Pattern, StepCredit
from manyhop.engine.coordination.state import Node
from manyhop.engine.reasoning.types import DIRECT
from manyhop.learning.credit.finished import Finished, finding_of
from manyhop.learning.credit.values import RIGHT, closeness, goal_met
from manyhop.learning.evaluation.scoring import is_source, mean

# These weights are a design choice; none was fitted.
_GOAL, _RETRIEVAL, _CONFIDENCE, _UNSUPPORTED = 0.5, 0.25, 0.25, 0.3
_OUTCOME, _DECAY = 0.5, 0.8
_FAILED = 0.5


class Goal(NamedTuple):
    met: float
    judged_by: Literal["gold", "table", "judge", "agreement"]


def gold_goal(job: Finished, node: Node, case: Case) -> float | None:
    """Whether the step's value is a labelled one. None if the labels cannot tell."""
    value = finding_of(node).value
    if node.step.id in (job.last, DIRECT):
        return (
            float(value is None) if case.expected_status == "not_found" else goal_met(value, case)
        )
    if case.step_answers and node.step.kind == "lookup" and node.step.expects != "yesno":
        return closeness(value, case.step_answers, case.tolerance)
    return None


def assign(
    job: Finished, case: Case, outcome: float | None, others: Mapping[int, Goal] = {}
) -> list[StepCredit]:
    """`outcome` is the answer's score or the user's verdict. `others` judge where gold cannot."""
    source = job.relied_on[-1].step.id if job.relied_on else job.last
    distances = job.distances(source)
    credits = []
    for node in job.ran:
        step_id, finding = node.step.id, finding_of(node)
        gold = gold_goal(job, node, case)
        goal = others.get(step_id) if gold is None else Goal(gold, "gold")
        retrieval = _retrieval(node, case.sources)
        unsupported = mean(not claim.supports for claim in finding.claims) or 0.0
        merit = _RETRIEVAL * retrieval + _CONFIDENCE * finding.confidence
        merit = merit + _GOAL * goal.met if goal else merit / (1 - _GOAL)
        merit -= _UNSUPPORTED * unsupported
        flowed = outcome if step_id in distances else None
        if flowed is not None:
            # A step that is known to be right or wrong owes less to what happened after it.
            share = _OUTCOME * _DECAY ** distances[step_id] * (0.5 if goal else 1)
            merit += share * (flowed - merit)
        credits.append(
            StepCredit(
                step_id=step_id,
                pattern=_pattern(node),
                credit=min(max(merit, 0), 1),
                goal=goal.met if goal else None,
                judged_by=goal.judged_by if goal else None,
                retrieval=retrieval,
                confidence=finding.confidence,
                unsupported=unsupported,
                outcome=flowed,
            )
        )
    return credits


def job_credit(credits: Sequence[StepCredit], outcome: float | None) -> float:
    """Mostly the outcome, where that is known. The steps' credit tells near misses apart."""
    planned = [each.credit for each in credits if each.step_id != DIRECT]
    steps = mean(planned or [each.credit for each in credits]) or 0.0
    return steps if outcome is None else 0.75 * outcome + 0.25 * steps


def _retrieval(node: Node, sources: Sequence[str]) -> float:
    """The reciprocal rank of a labelled source; with no labels, the verifier's view."""
    finding = finding_of(node)
    if node.step.kind in ("operator", "for_each", "tool"):
        return float(finding.value is not None)
    if not sources:
        is_doubted = finding.error == "retrieval" and node.verdict != "accepted"
        return float(bool(finding.supports)) * (0.5 if is_doubted else 1)
    ranks = (n for n, found in enumerate(finding.evidence, 1) if is_source(found, sources))
    return 1 / next(ranks, float("inf"))


def _pattern(node: Node) -> str:
    step = node.step
    if step.kind == "lookup":
        return f"{step.expects} look-up{' on an earlier answer' if step.depends_on else ''}"
    return f"{step.operator or step.tool or step.kind} step"


def failing_patterns(credits: Iterable[StepCredit], most: int = 5) -> list[Pattern]:
    """Those that failed more than once, the most failures first.

    The direct branch is left out: it is a guess that the plan is expected to outvote.
    """
    groups = defaultdict(list)
    for each in credits:
        if each.step_id != DIRECT:
            groups[each.pattern].append(each)
    patterns = [
        Pattern(
            pattern=pattern,
            steps=len(steps),
            failures=sum(s.credit < _FAILED if s.goal is None else s.goal < RIGHT for s in steps),
            mean_credit=mean(step.credit for step in steps) or 0.0,
        )
        for pattern, steps in groups.items()
    ]
    patterns.sort(key=lambda each: (-each.failures, each.pattern))
    return [each for each in patterns if each.failures > 1][:most]
