"""The days, months, quarters and years that a question names, as conditions on a date column."""

import calendar
import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from manyhop.engine.documents.dates import MONTH_NAME, find_dates, month_number
from manyhop.engine.documents.types import Column
from manyhop.engine.reasoning.numerals import NUMBER_WORDS
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Reading

WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": 0, "final": 0}
_YEAR = r"(?:19|20)\d\d"
_OF_YEAR = rf"(?: (?:of |in )?(?P<year>{_YEAR}))?"
_DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])(?: (?:st|nd|rd|th))?"
_MONTH = rf"(?P<month>{MONTH_NAME})"
_NTH = rf"(?P<nth>{'|'.join(_ORDINALS)}|[1-4] (?:st|nd|rd|th))"
_FIRST_DAY = rf"(?:(?<=between )|(?<=from )){_DAY}(?= (?:and|to) [0-3]?\d (?:\w\w )*{_MONTH})"
_PATTERNS = (
    rf"{_DAY} (?:of )?{_MONTH}{_OF_YEAR}",
    rf"{_MONTH} {_DAY}{_OF_YEAR}",
    rf"(?:(?P<year0>{_YEAR}) )?(?P<unit>q|h|quarter) (?P<nth>[1-4]){_OF_YEAR}",
    rf"{_NTH} (?P<unit>quarter|half)(?: of the year)?{_OF_YEAR}",
    rf"first (?P<months>[1-9]\d?|two|three|four|five|six|nine) months{_OF_YEAR}",
    rf"(?:(?P<year0>{_YEAR}) 年 )?(?:第 )?(?P<nth>[1-4一二三四上下]) (?P<unit>季 度|半 年)",
    r"(?P<month>1[0-2]|[1-9]) 月",
    rf"(?:month of )?{_MONTH}{_OF_YEAR}",
    rf"(?P<year>{_YEAR})(?: 年)?",
)
_THROUGH = re.compile(r"\s*(?:to|through|until|till|[-–至到])(?: the(?: end of)?)?\s*", re.I)
_WHOLE_YEAR = ((1, 1), (12, 31))
_SPANS = {
    "season": (12, range(1, 13)),
    "quarter": (3, range(1, 13)),
    "winter": (6, (11, 12, 1, 2, 3, 4)),
    "summer": (6, range(5, 11)),
}
"""How many months each may last, and which."""
_CHINESE_NTH = {"一": 1, "二": 2, "三": 3, "四": 4, "上": 1, "下": 2}
_OPEN_ENDS = {
    "before": "<", "after": ">", "since": ">=", "until": "<=", "till": "<=", "up to": "<=",
    "prior to": "<", "on or after": ">=", "on or before": "<=", "by the end of": "<=",
    "earlier than": "<", "later than": ">",
}  # fmt: skip


@dataclass(frozen=True)
class _Period:
    start: int
    end: int
    """The words that state it."""
    year: int | None
    first: tuple[int, int] = (1, 1)
    last: tuple[int, int] = (12, 31)

    def bounds(self, year: int) -> tuple[str, str]:
        month, day = self.last
        day = min(day, calendar.monthrange(year, month)[1])
        return f"{year}-{self.first[0]:02}-{self.first[1]:02}", f"{year}-{month:02}-{day:02}"


def _period(start: int, end: int, parts: dict[str, str | None]) -> _Period | None:
    year = int(found) if (found := parts.get("year") or parts.get("year0")) else None
    if month_name := parts.get("month"):
        month, day = month_number(month_name), int(parts.get("day") or 0)
        return _Period(start, end, year, (month, day or 1), (month, day or 31))
    if months := parts.get("months"):
        return _Period(
            start, end, year, last=(min(12, NUMBER_WORDS.get(months) or int(months)), 31)
        )
    if (nth := parts.get("nth")) and (unit := parts["unit"]):
        length = 3 if unit[0] in "q季" else 6
        number = int(nth[0]) if nth[0].isdigit() else (_ORDINALS | _CHINESE_NTH)[nth]
        if (number == 0 and year is None) or number * length > 12:
            return None  # "last quarter" depends on today's date
        last = number * length or 12
        return _Period(start, end, year, (last - length + 1, 1), (last, 31))
    return _Period(start, end, year)


def _periods(reading: Reading) -> Iterator[_Period]:
    for start, end, match in list(reading.find(_FIRST_DAY)):
        reading.take(start, end)
        day = (month_number(match["month"]), int(match["day"]))
        yield _Period(start, end, None, day, day)
    for spelt in find_dates(reading.text):
        start, end = reading.covering(spelt.start, spelt.end)
        if len(reading.free(range(start, end))) < end - start:
            continue
        reading.take(start, end)
        if (date := spelt.read()) is None:
            text = reading.text[spelt.start : spelt.end]
            reading.doubt(0, f"{text} could be day first or month first; spell out the month")
            continue
        last = (date.month, date.day if spelt.has_day else 31)
        yield _Period(start, end, date.year, (date.month, date.day), last)
    for pattern in _PATTERNS:
        for start, end, match in list(reading.find(pattern)):
            modal = match[0] == "may" and reading.low(end) in ("i", "we", "be", "have")
            is_header = 1.0 in reading.links[start].values() and end == start + 1  # APR
            if is_header and reading.low(start - 1) not in ("in", "during", "since"):
                modal = modal or any(map(reading.frame.is_measure, reading.links[start]))
            if not modal and (period := _period(start, end, match.groupdict())):
                reading.take(start, end)
                yield period


def _date_column(reading: Reading, near: int) -> Column | None:
    frame = reading.frame

    def dated(column: Column) -> bool:
        return column.type == "date" or frame.is_year(column)

    columns = sorted(filter(dated, frame.columns), key=lambda column: column.type != "date")

    def may_name(at: int) -> bool:
        exact = [column for column, weight in reading.links[at].items() if weight == 1]
        return reading.low(at) != "days" and (not exact or any(map(dated, exact)))

    others = set(filter(may_name, reading.free()))
    named = reading.column(others.intersection(reading.before(near)), dated)
    named = named or reading.column(sorted(others), dated, titled=False)
    if named is None and sum(column.type == "date" for column in columns) > 1:
        reading.doubt(INFERRED, f"dates were taken from the column {columns[0].name}")
    return named or next(iter(columns), None)


def _range_start(reading: Reading, first: _Period, last: _Period) -> int | None:
    """The word at which the two periods begin to be stated as a range, if they are."""
    joint = reading.text[reading.words[first.end - 1].end : reading.words[last.start].start]
    if _THROUGH.fullmatch(joint):
        return first.start
    before = [at for at in (first.start - 1, first.start - 2) if reading.low(at) == "between"]
    return before[0] if before and last.start - first.end <= 2 else None


def _merged(reading: Reading, periods: list[_Period]) -> Iterator[tuple[_Period, _Period]]:
    """The first and last period of each range; a lone period is both."""
    years = [period for period in periods if period.year]
    if len(years) == 1 < len(periods) and (years[0].first, years[0].last) == _WHOLE_YEAR:
        # In "in 2031, how many in March", the year only qualifies the month.
        periods = [replace(p, year=years[0].year) for p in periods if p is not years[0]]
    while periods:
        first, *periods = periods
        last = first
        if periods and (start := _range_start(reading, first, periods[0])) is not None:
            last, *periods = periods
            reading.take(start, last.end)
        year = first.year or last.year or next((p.year for p in periods if p.year), None)
        wraps = first.first > last.first
        yield (
            replace(first, year=first.year or (year and year - wraps)),
            replace(last, year=last.year or (year and year + (wraps and bool(first.year)))),
        )


def _condition(reading: Reading, first: _Period, last: _Period) -> Condition | None:
    frame = reading.frame
    test = "between"
    for start, end, match in list(
        reading.find(
            rf"({'|'.join(_OPEN_ENDS)})(?: the)?(?:(?<=since the) (?:start|beginning) of)?"
        )
    ):
        if end == first.start and first == last:
            test = _OPEN_ENDS[match[1]]
            reading.take(start, end)
            first = replace(first, start=start)
    if reading.low(last.end) in ("onwards", "onward"):
        test = ">="
        reading.take(last.end, last.end + 1)
    stated = reading.stated(first.start, last.end)
    column = _date_column(reading, first.start)
    whole_years = (first.first, last.last) == _WHOLE_YEAR
    if column is None or (column.type != "date" and not whole_years):
        if not all(w.key in frame.title_keys for w in reading.words[first.start : last.end]):
            problem = next((f" ({c.name}: {c.problem})" for c in frame.columns if c.problem), "")
            reading.doubt(0, f"the table has no dates to find {stated!r} by{problem}")
        return None
    reading.use(column)
    held = sorted(map(str, frame.values[column]))
    years = range(int(held[0][:4]), int(held[-1][:4]) + 1) if held else range(0)
    wraps = first.first > last.first
    spans = [
        (first.bounds(year)[0], last.bounds(last.year or year + wraps)[1])
        for year in ([first.year] if first.year else years)
    ]
    if column.type == "date" and test == "between":
        # Outside the months that the table covers, a count of 0 would be a false answer.
        spans = [s for s in spans if s[0][:7] <= held[-1][:7] and s[1][:7] >= held[0][:7]]
        if not spans:
            reading.doubt(0, f"the table covers {held[0]} to {held[-1]}, not {stated!r}")
            return None
    if len(spans) > 1:
        certainty = INFERRED if test == "between" else DOUBTFUL
        reading.doubt(certainty, f"{stated!r} has no year, and the table covers several")
    condition = None
    for low, high in spans[-30:] if test == "between" else spans[-1:]:
        bounds = (low, high) if column.type == "date" else (int(low[:4]), int(high[:4]))
        if test == "between":
            condition = Condition(Field(column), "between", bounds, False, first.start, condition)
        else:
            bound = bounds[test in (">", "<=")]
            condition = Condition(Field(column), test, (bound,), at=first.start)  # type: ignore[arg-type]
    return condition


def _link_whole_span(reading: Reading, column: Column) -> None:
    """`This winter` chooses nothing in a table that covers no more than one winter."""
    for start, end, match in list(reading.find(rf"(?:this|the|whole|all) ({'|'.join(_SPANS)})")):
        months = {str(day)[:7] for day in reading.frame.values[column]}
        most, within = _SPANS[match[1]]
        numbers = [12 * int(month[:4]) + int(month[5:]) for month in months]
        is_short = numbers and max(numbers) - min(numbers) < most
        if is_short and all(int(month[5:]) in within for month in months):
            reading.take(start, end)
            reading.doubt(INFERRED, f"took the {match[1]} to be all that the table covers")


def link_periods(reading: Reading) -> None:
    periods = sorted(_periods(reading), key=lambda period: period.start)
    for first, last in _merged(reading, periods):
        if condition := _condition(reading, first, last):
            reading.conditions.append(condition)
    dates = [c for c in reading.frame.columns if c.type == "date"]
    if reading.cue(r"(?:this|current) year|year to date|ytd"):
        years = {str(day)[:4] for column in dates[:1] for day in reading.frame.values[column]}
        if len(years) == 1:
            reading.doubt(INFERRED, f"took this year to be {years.pop()}, which the table covers")
        else:
            reading.doubt(0, "name the year")
    if not dates:
        return
    _link_whole_span(reading, dates[0])
    for start, end, match in list(reading.find(rf"({'|'.join(WEEKDAYS)}|weekend)s?|weekdays")):
        column = _date_column(reading, start)
        if column and column.type == "date":
            days = {"weekend": "06", None: "12345"}.get(match[1]) or str(WEEKDAYS.index(match[1]))
            reading.take(start, end)
            reading.conditions.append(
                Condition(Field(column, "weekday"), "in", tuple(days), at=start)
            )


def label(value: str, field: Field) -> str:
    """A group of dates as people name it."""
    if field.part == "weekday":
        return WEEKDAYS[int(value)].title()
    if field.part == "month":
        return datetime.date.fromisoformat(f"{value}-01").strftime("%B %Y")
    return value
