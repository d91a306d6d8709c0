"""The thresholds that a question states: over 60 minutes, £500 or less, between 10 and 20."""

import re
from typing import Literal

from manyhop.engine.documents.types import Column
from manyhop.engine.reasoning.numerals import NUMBER_WORDS, SCALES
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import INFERRED, Reading, Threshold
from manyhop.engine.tables.units import UNITS

Test = Literal["<", "<=", ">", ">="]

_TESTS: dict[Test, str] = {
    ">=": r"at least|> =|no (?:less|fewer) than|(?:a )?minimum of",
    "<=": r"at most|< =|no more than|up to|within|(?:a )?maximum of",
    ">": r"(?:more|greater|higher|larger|bigger|longer|older|heavier|later|hotter|warmer"
    r"|dearer|slower) than|over|above|>|exceed(?:s|ed|ing)?|in excess of|beyond|after",
    "<": r"(?:less|fewer|lower|smaller|shorter|younger|lighter|cheaper|earlier|colder|cooler"
    r"|quicker|faster) than|under|below|<|before",
}
_ANY_TEST = "|".join(_TESTS.values())
_ORDERING = frozenset(re.findall("[a-z]+", _ANY_TEST))
_MULTIPLES = {word: n for word, n in SCALES.items() if word not in ("m", "b")}  # 5 m is metres
_SPAN = r"(?:second|minute|hour|day|week)"
_NUMBER = (
    rf"(?:[$£€¥] )?(?:\d[\d,.]*|{'|'.join(NUMBER_WORDS)}|(?:half )?an?(?= {_SPAN}))"
    rf"(?: (?:{'|'.join(_MULTIPLES)}))?"
)
_TRAILING = (
    r"(?:or|and) (?:(more|over|above|longer|higher|older|greater|up)"
    r"|less|fewer|under|below|lower|shorter)(?! than| [\d$£€])"
)


def _number(text: str) -> float:
    value = 1.0
    for word in text.split():
        if word[0].isdigit():
            value *= float(word.replace(",", ""))
        else:
            value *= ({"half": 0.5} | _MULTIPLES | NUMBER_WORDS).get(word, 1)
    return value


def _test(text: str) -> Test:
    return next(test for test, pattern in _TESTS.items() if re.fullmatch(pattern, text))


def _subject(reading: Reading, start: int, end: int) -> Column | None:
    """The numeric column that the number between these words is a value of."""

    asked = UNITS.get(reading.low(end))

    def numeric(column: Column) -> bool:
        own = reading.frame.unit(column)
        is_other = asked and own and asked.dimension != own.dimension
        is_other = is_other or (reading.frame.is_id(column) and reading.low(start) in _ORDERING)
        return column.type in ("integer", "number") and not is_other

    near = [*range(start, end), *reading.phrase(end, 1)[:2], *reading.before(start)]
    if reading.low(end + 1) == "to":  # three hours to respond
        near += reading.phrase(end + 2, 1)[:1]
    after = [at for at in reading.phrase(end, 1)[:1] if 1.0 in reading.links[at].values()]
    if len(reading.ranked(after, numeric, titled=False)) == 1 and reading.low(end + 1) != "to":
        near = [*range(start, end), *reading.phrase(end, 1)[:2]]
    return reading.column(near, numeric, titled=False)


def _only_measure(reading: Reading) -> Column | None:
    frame = reading.frame
    measures = list(filter(frame.is_measure, frame.columns))
    column = measures[0] if len(measures) == 1 else reading.column(reading.titled, frame.is_measure)
    if column:
        reading.doubt(INFERRED)
    return column


def _holding(reading: Reading, end: int, value: float) -> Column | None:
    """The column of a few sizes that has this one: `60 second` spots, `40s` yarn."""
    frame = reading.frame
    columns = [c for c in frame.columns if len(frame.values[c]) <= 12 and value in frame.values[c]]
    is_size = reading.low(end) in (*UNITS, "s", "inch") and not reading.low(end)[1:].endswith("s")
    if not is_size or len(columns) != 1:
        return None
    reading.take(end, end + 1)
    return columns[0]


def _add(
    reading: Reading, start: int, end: int, test: Test | Literal["in", "between"], *values: float
) -> Threshold | None:
    counts_rows = end in reading.titled and reading.low(end).endswith("s")
    unit = UNITS.get(reading.low(end))
    if test not in ("in", "between") and counts_rows and not unit:
        reading.take(start, end)
        return Threshold(test, values[0], None)
    column = _holding(reading, end, values[0]) if test == "in" else None
    unit = None if column else unit
    column = column or _subject(reading, start, end)
    if column is None and test != "in" and not unit:
        column = _only_measure(reading)
    if column is None:
        return None
    reading.take(start, end)
    reading.use(column)
    if unit:
        values = tuple(value * unit.per(reading.frame.unit(column)) for value in values)
    if reading.frame.column_keys[column][-1:] == ("k",) and reading.low(end - 1) == "k":
        values = tuple(value / 1000 for value in values)
    if reading.low(end) in ("%", "percent"):
        reading.take(end, end + 1)
        if column.unit != "%" and all(abs(float(v)) <= 1 for v in reading.frame.values[column]):
            values = tuple(value / 100 for value in values)
    if test not in ("in", "between") and reading.cue(r"in total$|altogether$|overall$|total of"):
        return Threshold(test, values[0], column)
    if test in (">", ">=") and values[0] > max(map(float, reading.frame.values[column]), default=0):
        reading.evidence -= 1  # Another table may have such figures.
    reading.conditions.append(Condition(Field(column), test, values, at=start))
    return None


def _signed(reading: Reading, text: str, end: int) -> float:
    word = reading.words[end - 1]
    negative = re.search(r"(?:^|\s)[-−][$£€¥]?$", reading.text[: word.start])
    return -_number(text) if negative else _number(text)


def link_comparisons(reading: Reading) -> Threshold | None:
    """Add the conditions on rows, and return the one on groups if there is one."""
    found = []
    for start, end, match in list(reading.find(rf"between ({_NUMBER}) and ({_NUMBER})")):
        low, high = sorted((_number(match[1]), _number(match[2])))
        years = all(re.fullmatch(r"(?:19|20)\d\d", match[n]) for n in (1, 2))
        if not years and not re.match(
            r"jan|feb|mar|apr|may|ju|aug|sep|oct|nov|dec", reading.low(end)
        ):
            _add(reading, start, end, "between", low, high)
    for start, end, match in list(reading.find(rf"({_ANY_TEST}) ({_NUMBER})")):
        if not re.fullmatch(r"after|before|later than|earlier than", match[1]) and not (
            re.fullmatch(r"over|up to|within", match[1]) and _is_time(reading, match[2], end)
        ):
            found.append(
                _add(reading, start, end, _test(match[1]), _signed(reading, match[2], end))
            )
    for start, end, match in list(reading.find(rf"({_NUMBER})((?: \S+){{0,2}}?) {_TRAILING}")):
        stop = start + len(match[1].split())
        if not _is_time(reading, match[1], stop):
            reading.take(end - 2, end)
            stop = stop if match[2] else end  # four or more tickets
            found.append(_add(reading, start, stop, ">=" if match[3] else "<=", _number(match[1])))
    return next(filter(None, found), None)


def _is_time(reading: Reading, number: str, end: int) -> bool:
    named = reading.ranked(reading.phrase(end, 1)[:1], reading.frame.is_measure)
    return not named and bool(re.fullmatch(r"(?:19|20)\d\d", number))


def link_equalities(reading: Reading) -> None:
    """Once periods have their numbers: a rating of 5, floor 3, delivered after the due date."""
    for start, end, _ in list(reading.find(str(reading.frame.row_count))):
        if end in reading.titled:  # "of the 400 orders" restates the table's size
            reading.take(start, end)
    for start, end, match in list(reading.find(rf"(?:exactly |= |equal to )?({_NUMBER})")):
        ranking = reading.low(start - 1) in ("top", "bottom", "which", "the")
        if not ranking and match[1] not in ("one", "a", "an"):
            _add(reading, start, end, "in", _number(match[1]))
    for start, end, match in list(reading.find(rf"({_ANY_TEST})(?: the| their| its)?")):
        is_time = match[1] in ("before", "after")
        for kinds in (("date",), ("integer", "number"))[: 2 - is_time]:

            def fits(column: Column, kinds: tuple[str, ...] = kinds) -> bool:
                return column.type in kinds

            right = reading.ranked(reading.phrase(end, 1), fits, titled=False)
            left = reading.ranked(reading.before(start), fits) or reading.ranked(range(start), fits)
            left = [scored for scored in left if right and scored[1] != right[0][1]]
            if left and right:
                reading.use(right[0][1], reading.phrase(end, 1))
                reading.use(left[0][1], reading.before(start))
                reading.take(start, end)
                other = (Field(right[0][1]),)
                reading.conditions.append(
                    Condition(Field(left[0][1]), _test(match[1]), other, at=start)
                )
                break
