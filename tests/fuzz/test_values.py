"""Values are written as people write them, and must read back as what was meant."""

import calendar
from decimal import Decimal
from fractions import Fraction
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from manyhop.engine.reasoning.arithmetic import calculate
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import AnswerType, Formula, Reducer
from manyhop.engine.reasoning.values import parse_date, parse_quantity
from tests.fuzz.budget import fuzzing, soup
from tests.reasoning.test_operators import operate

VALUE = soup(
    *"0 1 12 31 99 500 2024 ٣ ９ , . : - − / % £ $ € EUR US k m bn million hundred and".split(),
    *"two ſix twenty dozen half May ſep Sept. BC century 3rd 年 月 万".split(),
    *"hours ms km p pm yes no".split(),
    "9" * 40,
    max_size=7,
)
ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen".split()
ONES += "fourteen fifteen sixteen seventeen eighteen nineteen".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()


def spelt(n, joint):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if n >= size:
            rest = f"{joint if n % size < 100 else ' '}{spelt(n % size, joint)}" if n % size else ""
            return f"{spelt(n // size, joint)} {name}{rest}"
    return ONES[n] if n < 20 else TENS[n // 10 - 2] + (f"-{ONES[n % 10]}" if n % 10 else "")


@fuzzing()
@given(st.integers(0, 10**9 - 1), st.sampled_from([" ", " and "]))
@example(250, " and ")
@example(200_000, " ")
def test_a_number_in_words_is_read_whole(n, joint):
    assert parse_quantity(f"about {spelt(n, joint)} staff").amount == n


@fuzzing()
@given(
    st.decimals(-(10**10), 10**10, places=2),
    st.sampled_from([",.", ".,", " ,", "\u00a0,", "\u202f,", "'.", " ."]),
    st.sampled_from(["{s}{n}", "{s}€{n}", "€{s}{n}", "EUR {s}{n}", "{s}{n} €", "{s}{n} euros"]),
)
@example(Decimal("1234.56"), ".,", "{s}{n} €")
def test_an_amount_is_read_in_any_locales_digits(amount, marks, form):
    digits = f"{abs(amount):,f}".translate(str.maketrans(",.", marks))
    read = parse_quantity(form.format(s="-" * (amount < 0), n=digits))
    assert (read.amount, read.dimension) == (amount, "" if form == "{s}{n}" else "€")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("two dozen", "24"),
        ("five six-seater vans", "5"),
        ("half a million", "500,000"),
        ("a hundred days", "100 days"),
        ("two and a half hours", "2.5 hours"),
        ("2 1/2 hours", "2.5 hours"),
        ("1 hour 30 minutes", "90 minutes"),
        ("2 years and 6 months", "30 months"),
        ("$1.2 trillion", "$1.2 trillion"),
        ("$4.2B", "$4,200,000,000"),
        ("3.5万", "35,000"),
        ("1.234.567", "1,234,567"),
        ("12,34,567", "1,234,567"),
        ("0,125", "0.125"),
        (".5%", "0.5%"),
        ("5 p.m.", "17 hours"),
        ("5:30 p.m.", "17.5 hours"),
        ("12am", "0 hours"),
    ],
)
def test_amounts_that_were_misread(text, written):
    assert str(parse_quantity(text)) == written


@fuzzing()
@given(
    st.dates().filter(lambda day: day.year >= 1000),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%d-%b-%Y", "%Y年%m月%d日", "%b. %d %Y"]),
    st.sampled_from(["{}", "on {}.", "({})", "Monday, {} at 09:30"]),
)
def test_a_date_is_read_in_any_spelling(day, spelling, around):
    assert parse_date(around.format(f"{day:{spelling}}"))[:3] == (day.year, day.month, day.day)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("5-May-24", (2024, 5, 5)),
        ("2025年3月", (2025, 3, None)),
        ("2024-19-39", (2024, None, None)),
        ("31 February 2024", (2024, 2, None)),
    ],
)
def test_dates_that_were_misread(text, parts):
    assert parse_date(text)[:3] == parts


@fuzzing(150)
@given(VALUE)
@example("ſix ſep")
@example("9" * 40)
def test_whatever_is_read_is_a_real_value(text):
    if date := parse_date(text):
        assert text[slice(*date.span)] and date.month in (None, *range(1, 13))
        assert date.day is None or 1 <= date.day <= calendar.monthrange(2000, date.month)[1]
    if quantity := parse_quantity(text):
        assert text[slice(*quantity.span)] and str(quantity)


@fuzzing()
@given(VALUE, VALUE, st.sampled_from(get_args(AnswerType)))
@example("May May", "May two", "text")
def test_sameness_is_reflexive_and_symmetric(one, other, expects):
    assert same_value(one, one, expects)
    assert same_value(one, other, expects) == same_value(other, one, expects)


def test_a_denial_is_not_the_same_as_what_it_denies():
    assert not same_value("approved", "not approved", "text")


def combined(parts):
    (left, x), sign, (right, y) = parts
    value = None if None in (x, y) or (sign == "/" and not y) else x + y
    if value is not None:
        value = x / y if sign == "/" else {"+": x + y, "-": x - y, "*": x * y}[sign]
    return f"({left} {sign} {right})", value


EXPRESSIONS = st.recursive(
    st.decimals(-999, 999, places=2).map(lambda n: (f"{n:f}", Fraction(n))),
    lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner).map(combined),
    max_leaves=4,
)


@fuzzing()
@given(EXPRESSIONS)
@example(("5 # + 2", None))
@example(("0 / (1 / 3)", 0))
def test_arithmetic_agrees_with_fractions(case):
    expression, value = case
    if value is None:
        with pytest.raises(ValueError):
            calculate(expression)
    else:
        assert float(calculate(expression)) == pytest.approx(float(value), abs=1e-12)


FORMULA = soup(*"#1 #2 #1 #2 + - * / ( ) < > = 0 2 100 1.5 #".split(), max_size=5).map(
    lambda text: "".join(c for c in f"#1 {text}" if c in "-+*/()<>=#0123456789. ")
)
LINE = st.one_of(
    st.sampled_from(get_args(Reducer)).map("{} #1".format),
    st.builds("{} {}".format, st.sampled_from(get_args(Formula)), FORMULA),
)


@fuzzing(200)
@given(st.sampled_from(["number", "date", "text", "yesno"]), LINE, VALUE | st.none(), VALUE)
@example("number", "sum #1", "9" * 40, "1")
@example("number", "test #1", "1", "1")
@example("date", "days #1", "1 May 2020", "1")
def test_an_operator_answers_or_says_what_was_unfit(expects, line, one, other):
    try:
        finding = operate(expects, line, one, other)
    except ValueError as refused:
        assert "not before it" in str(refused)
    else:
        assert "unpack" not in (finding.note or "")
        assert finding.value is not None or finding.error or line.startswith(("join", "which"))


MINUTES = {"minutes": 1, "hours": 60, "days": 1440, "weeks": 10080}
DURATION = st.tuples(st.integers(1, 400), st.sampled_from(list(MINUTES)))


@fuzzing()
@given(DURATION, DURATION)
@example((2, "hours"), (30, "minutes"))
def test_operators_convert_units(one, other):
    x, y = (count * MINUTES[unit] for count, unit in (one, other))

    def result(line):
        return operate("number", line, *(f"{n} {unit}" for n, unit in (one, other))).value

    def minutes(line):
        count, unit = result(line).replace(",", "").split()
        return float(count) * MINUTES[unit]

    assert result("largest #1") == ("A" if x > y else "B" if y > x else "A and B")
    assert result("test #1 <= #2") == ("yes" if x <= y else "no")
    assert (minutes("sum #1"), minutes("gap #1")) == (x + y, abs(x - y))
    assert minutes("calc (#1 + #2) / 2") == (x + y) / 2
    assert float(result("calc #1 / #2").replace(",", "")) == pytest.approx(x / y, abs=0.006)


@pytest.mark.parametrize(
    ("expects", "line", "values", "answer"),
    [
        ("date", "test #1 > 2000", ("3 May 2005",), "yes"),
        ("date", "calc #1 + 10", ("1990",), "2000"),
        ("date", "earliest #1", ("3 May", "1990"), None),
        ("number", "test #1 / 3 > 3.333", ("10",), "yes"),
        ("number", "sum #1", ("120 euros", "$30"), None),
        ("number", "sum #1", ("120 euros", "EUR 30"), "150 euros"),
        ("number", "calc (#1 + #2) / 2", ("£5", "$5"), None),
        ("number", "calc #1 * 60 + #2", ("2 hours", "30 minutes"), "150"),
        ("number", "largest #1", ("900 ms", "2 seconds"), "B"),
    ],
)
def test_operations_that_gave_a_wrong_answer(expects, line, values, answer):
    assert operate(expects, line, *values).value == answer
