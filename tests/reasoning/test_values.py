from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.reasoning.arithmetic import calculate
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.values import Quantity, for_period_asked, parse_date, parse_quantity
from manyhop.engine.verification.answer_types import has_wrong_unit

seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("5 September 1875", (1875, 9, 5)),
        ("born January 13, 1956 in Ohio", (1956, 1, 13)),
        ("2025-03-04", (2025, 3, 4)),
        ("2025年3月4日", (2025, 3, 4)),
        ("23/04/2024", (2024, 4, 23)),
        ("04/23/2024", (2024, 4, 23)),
        ("01/02/2024", (2024, None, None)),
        ("the 3rd of Sept. 2020", (2020, 9, 3)),
        ("spring 2028", (2028, None, None)),
        ("19 May", (None, 5, 19)),
        ("44 BC", (-44, None, None)),
    ],
)
def test_dates_are_read_as_far_as_they_are_stated(text, parts):
    assert parse_date(text)[:3] == parts


@pytest.mark.parametrize("text", ["£1,950", "12%", "room B204", "nobody"])
def test_other_things_are_not_dates(text):
    assert parse_date(text) is None


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("£186,000 a year", "£186,000"),
        ("$4.2 million", "$4.2 million"),
        ("€1.5m", "€1,500,000"),
        ("4.5 m", "4.5 m"),
        ("twenty-five days", "25 days"),
        ("47p per mile", "£0.47"),
        ("3,5 per cent", "3.5%"),
        ("13:30", "13.5 hours"),
        ("62 cars", "62"),
        ("H11 carries 62", "62"),
        ("-4", "-4"),
    ],
)
def test_quantities_keep_their_currency_and_unit(text, written):
    assert str(parse_quantity(text)) == written


@seeded
@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["", "£", "$"]))
def test_a_written_quantity_reads_back_the_same(amount, currency):
    read = parse_quantity(str(Quantity(amount, currency)))
    assert (read.amount, read.currency) == (amount, currency)


@seeded
@given(st.text("0123456789,.:-/ £%mkMayBCtwo()*+e"))
def test_any_text_is_read_or_refused_without_a_crash(text):
    for found in (parse_date(text), parse_quantity(text)):
        assert found is None or text[slice(*found.span)]
    try:
        assert calculate(text).is_finite()
    except ValueError as error:
        assert str(error)


def test_a_price_is_given_for_the_period_that_was_asked():
    sentence = "A robot rents for $2,800 a month."
    assert for_period_asked("$2,800", sentence, "What is the yearly rent?")[0] == "$33,600"
    assert for_period_asked("$2,800", sentence, "What is the monthly rent?") is None
    assert for_period_asked("$2,800", "A robot costs $2,800.", "What is the yearly rent?") is None


def test_arithmetic_is_exact_and_runs_no_code():
    assert calculate("(0.1 + 0.2) * -10") == Decimal(-3)
    for expression in ("__import__('os')", "9**9**9", "1/0", "1e999", "True + 1"):
        with pytest.raises(ValueError):
            calculate(expression)


@pytest.mark.parametrize(
    ("one", "other", "expects", "same"),
    [
        ("1984", "3 May 1984", "date", True),
        ("3 May 1984", "4 May 1984", "date", False),
        ("two weeks", "14 days", "number", True),
        ("£5", "$5", "number", False),
        ("Lee", "Ann Lee", "person", True),
        ("Bob Lee", "Ann Lee", "person", False),
        ("American", "the United States", "place", True),
        ("Italian", "Italy", "text", True),
        ("Austria", "Australia", "place", False),
    ],
)
def test_answers_are_the_same_as_far_as_both_are_stated(one, other, expects, same):
    assert same_value(one, other, expects) is same


@pytest.mark.parametrize(
    ("value", "question", "is_wrong"),
    [
        ("5 hours", "How much does the call-out cost?", True),
        ("£40 an hour", "How much does the call-out cost?", False),
        ("30 days", "What is the notice for a price change?", False),
        ("£900", "How long did the repair take?", True),
        ("12", "How long did the repair take?", False),
    ],
)
def test_a_time_is_no_price_and_a_price_no_time(value, question, is_wrong):
    assert has_wrong_unit(value, question) == is_wrong


@pytest.mark.parametrize("text", ["R450,000", "Rs 450,000", "KSh450,000"])
def test_a_currency_in_letters_keeps_all_its_digits(text):
    assert (parse_quantity(text).amount, str(parse_quantity(text))) == (450_000, text)
