"""What `how many` asks for: a number of rows, of different values, or the sum of a column."""

from dataclasses import replace

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.query import Aggregate, Condition, Field, Query
from manyhop.engine.tables.reading import INFERRED
from manyhop.engine.tables.subjects import Subjects
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    LIGHT,
    MONEY,
    Cue,
    is_function,
    is_plain,
    keys,
    name_words,
    stem,
    synonyms,
)

_DURATION = frozenset(keys(vocabulary.DURATION))
_LABELS = frozenset(keys("name id code no number ref"))
_IN_UNITS = rf"(?<=\S )(?:in |by |_ )(?:units|pieces|items|quantity|{'|'.join(UNITS)})$"


def _is_countable(subjects: Subjects, at: int) -> bool:
    """Whether `how many` of this can be a column's sum."""
    reading, frame = subjects.reading, subjects.frame
    word, links = reading.words[at], reading.links[at]
    if word.key in MONEY or word.key in _DURATION:
        return word.low in (*UNITS, "pounds", "dollars", "euros") or any(
            weight == 1 and frame.is_tally(column) for column, weight in links.items()
        )
    is_priced = (
        MONEY.intersection(frame.column_keys[c]) or frame.currency(c)
        for c in links
        if frame.is_measure(c)
    )
    if all(is_priced) and word.low.endswith("s"):
        return False
    # `Qty Returned` counts what the returns held.
    done = (name for column in links for name in name_words(column.name) if name != word.low)
    return not any(name.endswith("ed") and stem(name) == word.key for name in done) or (
        not word.low.endswith("s")
    )


def are_timed(subjects: Subjects, run: list[int]) -> bool:
    """`Turns` are rows, although a column gives a turn's minutes. So are `delays`, if any."""
    reading, noun = subjects.reading, run[-1]
    timed = [
        column
        for column, weight in reading.links[noun].items()
        if weight == 1 and (unit := subjects.frame.unit(column)) and unit.dimension == "time"
    ]
    low = reading.low(noun)
    if len(timed) != 1 or not low.endswith("s") or low in UNITS:
        return False
    reading.use(timed[0], [noun])
    if timed[0] in subjects.frame.has_blanks or 0 in subjects.frame.values[timed[0]]:
        reading.conditions.append(Condition(Field(timed[0]), "filled", at=noun))
    return True


def is_whole_measure(subjects: Subjects, run: list[int]) -> bool:
    """In a table of hours, `how many hours` is a sum although the word is in its title."""
    named = tuple(subjects.reading.words[at].key for at in run)
    unit = bool(run) and subjects.reading.low(run[-1]) in UNITS
    return any(
        subjects.frame.is_measure(column) and (name == named or (unit and named[-1] in name))
        for column, name in subjects.frame.column_keys.items()
    )


def _tally(subjects: Subjects, start: int) -> Field | None:
    """`Tyre Qty` for `how many tyres`, and `spots_missed` for `how many spots did we miss`."""
    reading, frame = subjects.reading, subjects.frame
    words = reading.words[start : start + 4]
    noun = next((word.key for word in words if word.low.endswith("s")), None)
    asked = {"quantiti", *(word.key for word in reading.words[start:])}
    for column, name in frame.column_keys.items():
        is_named = len(name) == 2 and noun in name and asked.issuperset(name)
        is_done = any(w.endswith("ed") and stem(w) == noun for w in name_words(column.name))
        if is_named and not is_done and frame.is_tally(column) and column not in reading.used:
            reading.use(column, range(start, len(reading.words)))
            return Field(column)
    return None


def _quantity(subjects: Subjects, start: int) -> Field | None:
    """`How many boards`, where boards are a value, is the quantity of their rows."""
    reading, frame = subjects.reading, subjects.frame
    spans = [
        span
        for column, span in reading.spans
        if span[0] <= start + 1 and synonyms("product").intersection(frame.column_keys[column])
    ]
    is_goods = any(reading.low(span[-1]).endswith("s") for span in spans)
    asked = {"quantiti", *(word.key for word in reading.words)}
    fitting = [
        column
        for column, name in frame.column_keys.items()
        if "quantiti" in name and asked.issuperset(name) and column not in reading.used
    ]
    if not is_goods or len(fitting) != 1 or not frame.is_tally(fitting[0]):
        return None
    reading.use(fitting[0], reading.free())
    reading.doubt(INFERRED)
    return Field(fitting[0])


def _measure_of_verb(subjects: Subjects, noun: int) -> Field | None:
    """In `how many patients were screened`, the verb names the column that counts the noun."""
    reading = subjects.reading
    asked = {reading.words[at].key for at in reading.free() if at not in reading.titled}
    named = [
        column
        for column, name in subjects.frame.column_keys.items()
        if subjects.frame.is_tally(column)
        and column not in reading.used
        and set(name) & asked
        and set(name) - LIGHT <= asked
    ]
    if len(named) != 1 or noun in reading.titled or reading.is_vague(noun):
        return None
    # In "organic stems", the column's name is the noun, and the word before it narrows it.
    nouns = (at for at in reading.free() if named[0] in reading.links[at])
    if not any(reading.low(at).endswith("s") and at > noun for at in nouns):
        reading.take(noun, noun + 1)
    return subjects.measure(reading.free())


def counted_part(subjects: Subjects, run: list[int]) -> list[int]:
    """`Unit trips` are trips, not units."""
    is_rows = (
        run and run[-1] in subjects.reading.titled and subjects.reading.low(run[-1])[-1] == "s"
    )
    return run[-1:] if is_rows else run


def is_rows(subjects: Subjects, run: list[int], counted: Field) -> bool:
    """Night shifts, or the shifts of a table of shifts, are rows and not kinds of shift."""
    reading, frame = subjects.reading, subjects.frame
    if any(c.field == counted and c.test == "in" and not c.negated for c in reading.conditions):
        return True
    # A flight's number comes round every day, and an order's does not.
    is_event = reading.is_vague(run[-1]) and frame.is_id(counted.column)
    if frame.true_values(counted.column) or (is_event and not frame.is_key(counted.column)):
        return True
    if not (counted.part or counted.lookup or _holds(subjects, counted.column, run)):
        return True
    is_titled = run[0] in reading.titled and reading.words[run[0]].key not in frame.qualifiers
    return is_titled and len(frame.values[counted.column]) <= frame.row_count / 10


def _holds(subjects: Subjects, column: Column, run: list[int]) -> bool:
    """Orders are not order dates, nor boats boat types, nor sales the sales reps."""
    words = [subjects.reading.words[at] for at in run]
    name = [key for key in subjects.frame.column_keys[column] if key not in _LABELS]
    if not name or any(subjects.reading.hint(at).column for at in run):
        return True
    said = {word.key for word in words}
    related = {key for word in words if word.key not in MONEY for key in synonyms(word.key)}
    return name[-1] in said | related or (column.type == "date" and "day" in said)


def _repeated_id(subjects: Subjects, run: list[int]) -> Column | None:
    """Where an order has several lines, `how many orders` counts their ids."""
    named = tuple(subjects.reading.words[at].key for at in run)
    for column, name in subjects.frame.column_keys.items():
        repeats = column not in subjects.frame.has_blanks and not subjects.frame.is_unique(column)
        if named and subjects.frame.is_id(column) and name[:-1] == named and repeats:
            return column
    return None


def having(subjects: Subjects, group: Field) -> Query:
    reading = subjects.reading
    assert reading.threshold is not None
    test, value, column = reading.threshold
    reading.threshold = None
    measure = Field(column) if column else None
    return Query("sum" if measure else "count", measure, group=group, having=(test, value))


def _counted(subjects: Subjects, counted: Field, group: Field | None) -> Query:
    if subjects.reading.threshold is None:
        return Query("distinct", counted, group=group)
    return replace(having(subjects, counted), across="count")


def _sums(subjects: Subjects, run: list[int]) -> Field | None:
    """The measure in `how many minutes`, which is a sum although it is worded as a count."""
    reading = subjects.reading
    if is_whole_measure(subjects, run):
        return subjects.measure(run, titled=True)
    if not run:
        return None
    days = reading.low(run[-1]) == "days" and 1.0 not in reading.links[run[-1]].values()
    if days and (reading.low(0) == "on" or reading.low(run[-1] + 1) in ("had", "saw", "with")):
        return None
    if run[-1] in reading.titled and reading.low(run[-1]).endswith("s"):
        return None
    if are_timed(subjects, run):
        return None
    # So many sales or returns are rows, although columns give their price or their size.
    nouns = [at for at in run if _is_countable(subjects, at)]
    return subjects.measure(nouns) if nouns else None


def _counted_noun(subjects: Subjects, cue: Cue) -> list[int]:
    """None, if a value has been taken from its place: how many `potholes` were reported."""
    reading = subjects.reading
    rest = reading.free(range(cue.end, len(reading.words)))
    if (
        cue.start
        and all(is_function(reading.words[at]) for at in rest)
        and cue.end not in reading.taken
    ):
        return subjects.head(0)  # "bugs that took a day to fix, count"
    at = cue.end
    while at in reading.taken and not reading.low(at).endswith("s"):
        at += 1
    follows = reading.phrase(at + 1, 1)[:1]
    is_noun = at in reading.taken and not any(reading.low(n).endswith("s") for n in follows)
    return [] if is_noun and reading.low(at) != "s" else subjects.head(cue.end)


def how_many(subjects: Subjects, cue: Cue, centre: Aggregate | None) -> Query | None:
    reading = subjects.reading
    distinct = reading.cue(r"different|distinct|unique")
    group = subjects.per()
    run = _counted_noun(subjects, cue)
    if cue.match[0] == "headcount" and (measure := subjects.measure([cue.start])):
        return total(subjects, measure, centre, group)
    unit = None if distinct else next(reading.find(_IN_UNITS), None)
    is_compared = unit and not reading.used.isdisjoint(reading.links[unit.end - 1])
    if unit and not is_compared and (measure := subjects.measure([unit.end - 1])):  # in units
        return total(subjects, measure, centre, group)
    if cue.match[0] == "how many" and not distinct and (measure := _tally(subjects, cue.end)):
        return total(subjects, measure, centre, group)
    if cue.match[0] == "how many" and not run and (measure := _quantity(subjects, cue.end)):
        return total(subjects, measure, centre, group)
    if cue.match[0].endswith(("times", "occasions", "often")):
        run = []
    elif not distinct and (measure := _sums(subjects, run)):
        return total(subjects, measure, centre, group)
    elif (
        counted := subjects.group(counted_part(subjects, run))
    ) and counted != subjects.row_label():
        if not distinct and not centre and is_rows(subjects, counted_part(subjects, run), counted):
            return Query("count", group=group)
        return None if centre else _counted(subjects, counted, group)
    elif counted is None and run and not is_plain(reading.words[run[0]]):
        if measure := _measure_of_verb(subjects, subjects.noun(run)):
            return total(subjects, measure, centre, group)
        reading.unknown_heads.append(subjects.noun(run))
    elif repeated := _repeated_id(subjects, run):
        return None if centre else _counted(subjects, Field(repeated), group)
    if centre:
        return Query("count", group=group, across="avg") if group and centre == "avg" else None
    return Query("count", group=group)


def total(
    subjects: Subjects, measure: Field, centre: Aggregate | None, group: Field | None
) -> Query:
    if centre == "avg" and group and group.column.type == "date" and subjects.adds(measure):
        return Query("sum", measure, group=group, across="avg")  # the average month's total
    return Query(centre or "sum", measure, group=group)
