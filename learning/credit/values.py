"""Whether a value is the labelled one. Unlike F1, it knows that 120 euros is not half of 150."""

from collections.abc import Sequence
from decimal import Decimal

from manyhop.client.evaluation import Case
from manyhop.engine.reasoning.values import in_one_unit, parse_date, parse_quantity
from manyhop.learning.evaluation.scoring import f1, however_spelt, mean, mentions, tokens

RIGHT = 0.6
"""A closeness from which a value counts as right. One name in two is not enough."""


def closeness(value: str | None, answers: Sequence[str], tolerance: float = 0) -> float:
    """From 0 to 1, against the closest answer: exact for dates and numbers, otherwise F1."""

    def closest(value: str | None, answers: Sequence[str]) -> float:
        return max((_closeness(value, gold, tolerance) for gold in answers if value), default=0.0)

    return however_spelt(closest, value, answers)


def goal_met(value: str | None, case: Case) -> float | None:
    """How far the value gives what the case expects. None if the case does not say."""
    if case.facts:
        return mean(mentions(value, fact) for fact in case.facts)
    return closeness(value, case.answers, case.tolerance) if case.answers else None


def _closeness(value: str, gold: str, tolerance: float) -> float:
    if tokens(value) == tokens(gold) and not any(map(str.isdigit, gold)):
        return 1.0
    wanted_date, date = parse_date(gold), parse_date(value)
    if wanted_date and date and wanted_date.month and _is_all_of(wanted_date.span, gold):
        if wanted_date.parts_shared_with(date) != date.parts_shared_with(wanted_date):
            return 0.0
        stated = wanted_date.parts_shared_with(wanted_date)
        return len(wanted_date.parts_shared_with(date)) / len(stated)
    wanted, given = parse_quantity(gold), parse_quantity(value)
    if wanted and given and _is_all_of(wanted.span, gold):
        if date and date.month and date.year == wanted.amount:
            return 1.0
        if (both := in_one_unit([wanted, given])) is None:
            return 0.0
        allowed = abs(both[0].amount) * Decimal(str(tolerance))
        return float(abs(both[0].amount - both[1].amount) <= allowed)
    return f1(value, [gold])


def _is_all_of(span: tuple[int, int], text: str) -> bool:
    """But for one word after it, in lower case: "12 cars", and not "12 Monkeys"."""
    rest = text[span[1] :].strip(" .")
    return not text[: span[0]].strip() and " " not in rest and rest == rest.lower()
