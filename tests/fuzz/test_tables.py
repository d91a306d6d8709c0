"""A table question gets the answer that plain Python computes, or no confident answer."""

import calendar
import operator
import re
from statistics import mean

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.budget import fuzzing, soup
from tests.tables.conftest import firm  # noqa: F401
from tests.tables.invented import ORDERS

TESTS = {
    "over {}": operator.gt,
    "more than {}": operator.gt,
    "at least {}": operator.ge,
    "{} or more": operator.ge,
    "under {}": operator.lt,
    "not over {}": operator.le,
    "no more than {}": operator.le,
    "{} or less": operator.le,
}


def equal(column, wording):
    def condition(value, negated):
        words = f"{'not ' * negated}{wording.format(value)}"
        return words, lambda row: (getattr(row, column) == value) != negated

    values = st.sampled_from(sorted({getattr(row, column) for row in ORDERS}))
    return st.builds(condition, values, st.booleans())


def compared(column, wording, numbers, written):
    def condition(test, number):
        words = wording.format(test.format(written.format(number)))
        return words, lambda row: TESTS[test](getattr(row, column), number)

    return st.builds(condition, st.sampled_from(list(TESTS)), numbers)


def dated(word, month, day):
    stated = f"{day or ''} {calendar.month_name[month]} 2031".strip()
    key = f"2031-{month:02}" + (f"-{day:02}" if day else "")
    test = {"in": operator.eq, "before": operator.lt, "after": operator.gt, "since": operator.ge}
    words = f"{'on' if day and word == 'in' else word} {stated}"
    return words, lambda row: test[word](row.order_date[: len(key)], key)


KINDS = [
    equal("region", "in the {}"),
    equal("customer", "from {}"),
    equal("status", "marked {}"),
    compared("quantity", "with a quantity of {}", st.integers(0, 100), "{}"),
    compared("amount_usd", "worth {}", st.integers(0, 9000), "${:,}"),
    st.builds(
        dated,
        st.sampled_from(["in", "before", "after", "since"]),
        st.integers(1, 9),
        st.none() | st.integers(1, 28),
    ),
]
CONDITIONS = st.lists(st.sampled_from(range(len(KINDS))), unique=True, max_size=3).flatmap(
    lambda kinds: st.tuples(*(KINDS[kind] for kind in kinds))
)
ASKED = {
    "How many orders were {}?": len,
    "What is the total amount of orders {}?": lambda rows: sum(r.amount_usd for r in rows),
    "average quantity of orders {}": lambda rows: mean(r.quantity for r in rows),
}


@fuzzing()
@given(st.sampled_from(list(ASKED)), CONDITIONS)
async def test_a_confident_answer_is_the_right_one(firm, asked, conditions):  # noqa: F811
    question = asked.format(" ".join(words for words, _ in conditions))
    rows = [row for row in ORDERS if all(holds(row) for _, holds in conditions)]
    finding = await firm.ask(question)
    if finding.value and finding.confidence >= 0.5:
        number = float(re.sub("[$,]", "", finding.value))
        assert number == pytest.approx(ASKED[asked](rows), abs=0.006), (question, finding.note)


WORDS = """how|many|orders|tickets|trips|staff|total|average|median|most|least|top|second|share|of
|per|by|which|each|not|or|and|between|over|at least|than|more|late|North|customer|amount|quantity
|rating|closed|opened|month|months|year|first|last|quarter|Q1|March|May|before|since|weekend|0|1|3
|39|2031|0.5|-|%|$|k|days|minutes|difference|distinct|'|"|;|多少|青禾|月"""
QUESTION = st.builds(
    "{} {}".format,
    st.sampled_from(["How many orders", "total amount", "Which customer", "tickets", ""]),
    soup(*(word.strip() for word in WORDS.split("|"))),
)


@fuzzing(100)
@given(QUESTION)
@example("How many orders in the first 0 months of 2031")
@example("How many orders with an amount over " + "9" * 400)
async def test_any_question_is_answered_or_declined(firm, question):  # noqa: F811
    finding = await firm.ask(question)
    assert finding.value is None or (finding.supports and finding.note.startswith("SELECT"))


@pytest.mark.parametrize("day", ["39 March 2031", "30 February 2031", "March 0"])
async def test_a_day_that_does_not_exist_is_not_counted(firm, day):  # noqa: F811
    assert (await firm.ask(f"How many orders on {day}?")).value is None
