"""The vote between the plan's answer and the direct branch's."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from manyhop.engine.documents.types import is_data_file
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import DIRECT, AnswerType, Finding, Outcome, Rival, Solved, Step
from manyhop.engine.tables.step import aggregates
from manyhop.engine.verification.answer_types import DESCRIBED, NAMED, asked_type, type_fit
from manyhop.engine.verification.entities import term_set
from manyhop.engine.verification.signals import coverage

_CHOOSING = ("earliest", "latest", "oldest", "youngest", "largest", "smallest", "which")
# What the direct branch's word is worth beside each kind of plan.
_WEIGHT = {
    "simple": 1.15,
    "chain": 0.8,
    "long chain": 0.5,
    "choice": 0.45,
    "computed": 0.3,
    "failed": 0.5,
    "bridge": 0.5,
}
_CREDIBLE = 0.4
"""Beside a plan of several steps that is this confident, the direct branch mends no more answers
than it spoils."""
_SURE = 0.7
"""A plan this confident is right far more often than a pair of passages that disagrees."""
_GUESS = 0.6
HINT = 0.12
"""A step that is less confident has found nothing to go on."""
_ASKS_FOR_NAME = re.compile(
    r"who\b|which (?!(?:\w+ ){0,2}(?:year|date|day|month|time|number|extension"
    r"|floor|century|decade)s?\b)"
    r".*\b(?:more|less|most|least|\w+e(?:r|st))\b",
    re.IGNORECASE,
)


class Choice(NamedTuple):
    finding: Finding
    """With the confidence that the vote gives it."""
    steps: tuple[Solved, ...]
    """Those behind it, in order."""


def lineage(outcome: Outcome, step_id: int | None) -> tuple[Solved, ...]:
    """The step and its ancestors, in order."""
    wanted = {step_id}
    for solved in reversed(outcome.steps):
        if solved.step.id in wanted:
            wanted.update(solved.step.depends_on)
    return tuple(solved for solved in outcome.steps if solved.step.id in wanted)


def _answers(steps: tuple[Solved, ...]) -> Iterator[Finding]:
    """The last step's finding, then its weaker rivals, none surer than the finding."""
    if not steps or steps[-1].state in ("waiting", "running", "skipped"):
        return
    if (finding := steps[-1].finding) and finding.value is not None:
        yield finding
        for rival in (
            rival for rival in finding.rivals if rival.relation == "weaker" and not rival.about
        ):
            confidence = min(rival.confidence, 0.9 * finding.confidence)
            yield Finding(value=rival.value, confidence=confidence, supports=(rival.support,))


def _at(choice: Choice, confidence: float) -> Choice:
    return choice._replace(finding=choice.finding.model_copy(update={"confidence": confidence}))


def _at_most(choice: Choice, confidence: float) -> Choice:
    return _at(choice, min(choice.finding.confidence, confidence))


def _weighed(finding: Finding, weight: float, steps: tuple[Solved, ...]) -> Choice:
    return _at(Choice(finding, steps), min(weight * finding.confidence, 0.99))


def _planned(outcome: Outcome) -> list[Choice]:
    steps = lineage(outcome, outcome.goal)
    if not steps:
        return []
    goal, expects, weight = steps[-1].step, asked_type(outcome.question), 1.0
    if goal.kind == "lookup":
        plan = " ".join(solved.step.text for solved in steps)
        # A plan that leaves out much of the question answers another one.
        weight = min(0.25 + coverage(outcome.question, plan, {}), 1)
        if expects == "yesno" != goal.expects or _is_mistyped(goal, outcome.question):
            weight *= 0.3
        value = steps[-1].finding.value if steps[-1].finding else None
        if goal.expects in NAMED and DESCRIBED.match(value or ""):
            weight *= 0.75
    return [
        _weighed(finding, weight * (0.1 if _echoes(finding, goal, outcome) else 1), steps)
        for finding in _answers(steps)
    ]


def _is_mistyped(goal: Step, question: str) -> bool:
    """The plan ends in a figure, although the question asks which or who."""
    return goal.expects in ("number", "date") and bool(_ASKS_FOR_NAME.match(question))


def _echoes(finding: Finding, goal: Step, outcome: Outcome) -> bool:
    """A look-up came round to words of the question, which offers no choice."""
    is_choice = re.search(r"\bor\b", outcome.question) or goal.kind != "lookup"
    words = term_set(finding.value or "")
    return (
        not is_choice
        and goal.expects != "yesno"
        and bool(words)
        and words <= term_set(outcome.question)
    )


def _direct(outcome: Outcome) -> list[Choice]:
    """The direct branch's answers, less those that the plan shows to be beside the point."""
    direct, plan = lineage(outcome, DIRECT), lineage(outcome, outcome.goal)
    goal = plan[-1].step if plan else None
    if goal and _is_astray(goal, plan, outcome.question):
        plan = ()
    choices = (
        _weighed(finding, 1 if finding.is_computed else _fit(finding.value or "", plan), direct)
        for finding in _answers(direct)
    )
    return [c for c in choices if c.finding.confidence and not _was_named(c.finding, plan)]


def _is_astray(goal: Step, plan: tuple[Solved, ...], question: str) -> bool:
    """The plan says nothing of the answer: it is of the wrong kind, or a sum that never began."""
    if goal.kind == "lookup":
        return _is_mistyped(goal, question)
    found = (s.finding.confidence for s in plan[:-1] if s.finding)
    return goal.operator == "calc" and max(found, default=0) < HINT


def _was_named(finding: Finding, plan: tuple[Solved, ...]) -> bool:
    """The plan read the same words, "the driver of U48", and went on to find the name."""
    last = plan[-1].finding if plan else None
    if not last or len(last.supports) < 2 or last.confidence < _CREDIBLE or not finding.value:
        return False
    is_same = same_value(finding.value, last.value or "", "name")
    return (
        not is_same
        and finding.value in last.supports[0].quote
        and finding.supports[-1:] == last.supports[:1]
    )


def _fit(value: str, plan: tuple[Solved, ...]) -> float:
    if not plan:
        return 1.0
    goal = plan[-1].step
    if value in ("yes", "no"):
        return _WEIGHT["computed" if goal.kind == "operator" else "choice"]
    if goal.expects == "yesno":
        return 0.0
    if goal.operator in _CHOOSING:
        labels = [solved.step.label for solved in plan if solved.step.label]
        named = sum(same_value(value, label, "name") for label in dict.fromkeys(labels))
        return _WEIGHT["choice"] * (named > 0 and not (named > 1 and " or " in value))
    fit = math.sqrt(type_fit(value, goal.expects))
    found = [s.finding.value for s in plan[:-1] if s.finding and s.finding.value]
    is_bridge = any(same_value(value, each, "name") for each in found)
    # A calculation that failed may have been the wrong plan, but a part of it is not the answer.
    if goal.kind == "operator" and not is_bridge and not any(_answers(plan)):
        return _WEIGHT["failed"] * fit
    if goal.kind in ("operator", "for_each") or (goal.kind != "lookup" and any(_answers(plan))):
        return _WEIGHT["choice" if goal.operator == "common" else "computed"] * fit
    if is_bridge:
        return _WEIGHT["bridge"] * fit
    return _WEIGHT[{1: "simple", 2: "chain"}.get(len(plan), "long chain")] * fit


def _is_rival(finding: Finding, rival: Rival, expects: AnswerType) -> bool:
    """By its value, or by its quote if a role there has since been replaced by a name."""
    is_renamed = len(finding.supports) > 1 and rival.support in finding.supports
    return same_value(finding.value or "", rival.value, expects) or (
        is_renamed and rival.relation == "superseded"
    )


def _used_log(choice: Choice) -> bool:
    quotes = (quote for s in choice.steps if s.finding for quote in s.finding.supports)
    return any(is_data_file(quote.source) for quote in quotes)


def _is_sample(choice: Choice, outcome: Outcome) -> bool:
    """It starts from one row of a file, of which the question asks a total."""
    whole = {s.finding.whole_log for s in lineage(outcome, DIRECT) if s.finding}
    firsts = [s.finding for s in choice.steps[:-1] if s.finding and not s.step.depends_on]
    firsts += [] if choice.steps[-1].step.depends_on else [choice.finding]
    return any(whole & finding.logs_read for finding in firsts)


def vote(outcome: Outcome) -> Choice | None:
    """The better supported answer. Branches that agree add to each other's confidence."""
    planned = [choice for choice in _planned(outcome) if not _is_sample(choice, outcome)]
    direct = [choice for choice in _direct(outcome) if not _is_sample(choice, outcome)]
    expects = planned[0].steps[-1].step.expects if planned else "text"

    def backed(choice: Choice, others: list[Choice]) -> Choice:
        # The branches read the same documents with the same models, so are only partly independent.
        own = choice.finding.confidence
        others = [o for o in others if not (o.finding.is_computed and choice.finding.is_computed)]
        other = max((o.finding.confidence for o in others if agree(choice, o)), default=0.0)
        return _at(choice, own + 0.7 * (1 - own) * other)

    def agree(one: Choice, other: Choice) -> bool:
        return same_value(one.finding.value or "", other.finding.value or "", expects)

    def current(choices: list[Choice], others: list[Choice]) -> list[Choice]:
        """Less what the other branch has found to be superseded, or reports as in conflict."""
        noted = [
            r for o in others[:1] for r in o.finding.rivals if r.relation != "weaker" or r.about
        ]
        kept = [
            choice
            for choice in choices
            if not any(_is_rival(choice.finding, rival, expects) for rival in noted)
        ]
        return kept if others and others[0].finding.confidence >= _CREDIBLE else choices

    direct = current(direct, planned)
    planned = current(planned, direct)
    if planned and (sure := planned[0].finding.confidence) >= _SURE:
        direct = [c if c.finding.is_computed else _at_most(c, 0.95 * sure) for c in direct]
    if direct and (total := direct[0].finding).is_computed and total.confidence >= _SURE:
        # No plan over some of a table's rows can match one query for the whole question.
        cap = 0.95 * total.confidence
        planned = [_at_most(c, cap) if _used_log(c) else c for c in planned]
    choices = [backed(c, direct) for c in planned] + [backed(c, planned) for c in direct]
    best = max(choices, key=lambda choice: choice.finding.confidence, default=None)
    if not (best and planned and agree(best, planned[0])) or best.finding.is_computed:
        return best
    # Where both give the answer, the plan's steps are the fuller account, unless it only guessed.
    own, other = planned[0].finding, best.finding
    is_guess = own.confidence < _GUESS * other.confidence and own.value != other.value
    return best if is_guess else _at(planned[0], other.confidence)


def moot(outcome: Outcome) -> set[int]:
    """The steps whose remaining work cannot change the answer."""
    for choice in _planned(outcome)[:1]:
        is_settled = all(solved.state == "accepted" for solved in choice.steps)
        if aggregates(outcome.question) and _used_log(choice):
            break
        # Beside a single look-up it goes on: it may find a missed hop, or compute from a table.
        if is_settled and len(choice.steps) > 1 and choice.finding.confidence >= _CREDIBLE:
            return {DIRECT}
    return set()
