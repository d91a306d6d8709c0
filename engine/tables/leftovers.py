"""Whether a word that the query has no place for could have chosen among the rows.

`How much coal did the Heron burn` needs nothing for `burn`, but `how many orders were refunded`
is not the number of orders. The two are told apart by the word's place in the sentence, by what
the documents say of the table, and by whether a column is left that the word could select on.
"""

import re

from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.query import Query
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, SETTLED, Doubt, Reading
from manyhop.engine.tables.syntax import (
    ARTICLES,
    BEING,
    QUANTIFIERS,
    TOWARDS_CAUSE,
    is_active,
    is_counted,
    is_done,
    is_head,
    is_name,
    is_participle,
    is_verb,
    takes_cause,
    word_before,
)
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import EXCEPTIONS, is_function, is_plain, keys, root, synonyms

_KINDRED = [frozenset(keys(group)) for group in vocabulary.KINDRED]
MISHAPS = frozenset[str]().union(*_KINDRED)


def is_kindred(reading: Reading, at: int) -> bool:
    """`Broke down`, in a log of stoppages."""
    own = {*reading.frame.title_keys}
    own.update(
        key for c in reading.used if c.type != "text" for key in reading.frame.column_keys[c]
    )
    return any(reading.words[at].key in group and group & own for group in _KINDRED)


def _mention(reading: Reading, at: int, query: Query) -> float:
    """A column is named but not used. That selects nothing if all its cells are filled."""
    frame = reading.frame
    if at + 1 in reading.naming and not is_verb(reading, at):
        is_measure = any(frame.is_measure(c) and w == 1 for c, w in reading.links[at].items())
        if is_measure and reading.qualifiers(reading.naming[at + 1]):
            return 0  # there are labour hours, but only a cost of parts
    for column in reading.links[at]:
        is_full = column not in frame.has_blanks and 0 not in frame.values[column]
        # The average customer's spend is not the average order's.
        is_idle = column.type == "text" and (
            query.aggregate != "avg" or word_before(reading, at) != ""
        )
        if (
            not is_full
            or not (is_idle or is_verb(reading, at))
            or (
                reading.low(at - 1) in QUANTIFIERS
                and at + 1 not in {*reading.naming, *reading.titled}
            )
        ):
            return DOUBTFUL
    return INFERRED


def _noun(reading: Reading, at: int, query: Query) -> float:
    frame, word = reading.frame, reading.words[at]
    counts_it = at in reading.unknown_heads and query.aggregate == "count"
    if not word.low.endswith("s") and any(at + 1 in span for _, span in reading.spans):
        return 0  # it narrows the value that follows: serious injuries
    if counts_it and word.low in UNITS:
        return 0  # miles are no rows
    tallies = [c for c in frame.columns if frame.is_tally(c) and c not in reading.used]
    rows = {*reading.titled, *filter(reading.is_vague, reading.free())} - reading.filed
    rows_apart = any(reading.low(n).endswith("s") for n in rows)
    is_person = "person" in synonyms(word.key) | {word.key}
    if counts_it and tallies and (is_person or rows_apart) and not reading.is_vague(at):
        return DOUBTFUL  # the patients in a table of sessions are in some column
    if reading.is_vague(at) or (is_person and query.measure):
        return SETTLED
    is_classifier = any(at - 1 in span for _, span in reading.spans) and word.key not in MISHAPS
    if word.key in reading.general or (is_classifier and not counts_it):
        return INFERRED
    open_columns = [column for column in frame.categories if column not in reading.used]
    is_free = not any(frame.is_kind(column) or frame.is_coded(column) for column in open_columns)
    is_closed = any(map(frame.is_kind, reading.used)) or (is_free and counts_it)
    is_common = word.key in reading.common and not any(
        frame.is_coded(column) and frame.is_kind(column) for column in open_columns
    )
    return INFERRED if is_closed or is_common else DOUBTFUL * (at in reading.unknown_heads)


def _names_what_is_measured(reading: Reading, at: int, query: Query) -> bool:
    """`The average rating` is not the average of whatever a table without ratings has."""
    named = {column for n, column in reading.naming.items() if reading.low(n) != "total"}
    if query.measure is None or query.measure.column in named:
        return False
    if reading.low(at) in UNITS and not reading.links[at]:
        return True
    is_led = bool({"average", "avg", "total"} & {reading.low(at - 1), reading.low(at - 2)})
    is_quantity = synonyms(reading.words[at].key) or reading.low(at) in vocabulary.NOT_ADDITIVE
    return bool(is_led and is_quantity and not reading.links[at] and not reading.is_vague(at))


def _leans_on_condition(reading: Reading, at: int) -> bool:
    """Whether it only carries a condition: `children` under two, `asked` for the lunch room."""
    starts = {condition.at: condition for condition in reading.conditions}
    if (after := starts.get(at + 1)) and after.field.column.type != "text":
        is_year = reading.low(at + 1).isdigit() and after.field.column.type == "date"
        is_plural = reading.low(at).endswith(("s", "children", "people"))
        return is_year or (is_plural and after.test != "in" and at not in reading.unknown_heads)
    if reading.low(at).endswith(("s", "people")) and is_participle(reading, at + 1):
        # patients referred from Emergency
        is_led = reading.low(at + 2) in ("from", "to", "by", "with", "for")
        return (
            is_led and not {at + 3, at + 4}.isdisjoint(starts) and at not in reading.unknown_heads
        )
    if reading.low(at).endswith("ed") and word_before(reading, at) in BEING:
        return any(
            span[0] == at + 1 and reading.frame.is_kind(c) for c, span in reading.spans
        )  # rated critical
    if reading.low(at).endswith("ed"):
        if at - 1 in starts and reading.text[reading.words[at].start - 1] == "-":
            return True  # insurer-funded
        reach = at + 1
        while reading.low(reach) in ARTICLES | {"for", "in", "with"}:
            reach += 1
        return reach > at + 1 and reach in starts and starts[reach].field.column.type != "date"
    # December's checkouts, accident forms
    is_dated = at - 1 in reading.taken and any(
        start in (at - 1, at - 2) and one.field.column.type == "date"
        for start, one in starts.items()
    )
    is_last = not reading.free([at + 1]) or is_plain(reading.words[at + 1])
    is_ending = is_last and reading.low(at).endswith("s") and not is_name(reading, at)
    is_paper = at - 1 in reading.titled and reading.low(at) in ("forms", "reports", "slips")
    return is_paper or (is_ending and is_dated and at not in reading.unknown_heads)


def _confidence(reading: Reading, at: int, query: Query) -> float:
    frame, word = reading.frame, reading.words[at]
    lead = word_before(reading, at)
    if word.key in EXCEPTIONS and reading.low(at + 1) == "after" and not is_kindred(reading, at):
        return 0  # reopened after being closed
    if word.low == "after" and takes_cause(reading, at - 1):
        return SETTLED
    if word.low in vocabulary.STRUCTURE_WORDS or not word.text.isascii():
        return DOUBTFUL * (at in reading.unknown_heads)
    if at in reading.unknown_heads and not is_counted(reading, at):
        return DOUBTFUL  # what is asked for has to be a column
    if root(word.key) in frame.described:
        return SETTLED
    if is_name(reading, at) or is_function(word):
        return DOUBTFUL * bool(reading.links[at] or at in reading.unknown_heads)
    if _names_what_is_measured(reading, at, query):
        return 0
    if at in reading.filed or takes_cause(reading, at):
        return SETTLED
    is_predicate = lead in BEING or lead in ("by", "to", "about", "with", "for")
    if is_kindred(reading, at) and (query.measure or not is_predicate):
        return INFERRED if word.low.endswith("s") or lead in TOWARDS_CAUSE else SETTLED
    if reading.links[at]:
        return _mention(reading, at, query)
    is_written = word.key == "write" and reading.low(at + 1) != "off" and is_done(reading, at)
    if (word.key in EXCEPTIONS and not is_written) or re.fullmatch(
        r"(?:un|mis|over|non)\w{3,}[^s]", word.low
    ):
        return 0
    holding = frame.phrases_with.get(root(word.key), ())
    columns = {cell.column for phrase in holding for cell in frame.phrases.get(phrase, ())}
    is_trade = bool(columns & reading.used) and not any(map(frame.is_kind, columns))
    if (frame.is_noun(word.key) or is_trade) and at not in reading.unknown_heads:
        return INFERRED  # it says what a column holds: pools, haulage
    is_valued = at + 1 in reading.naming or any(at + 1 == span[0] for _, span in reading.spans)
    is_valued = is_valued or reading.low(at + 1) in ("value", "amount")
    is_adjective = word.low.endswith("ed") and lead in (
        "on",
        "of",
        "for",
        "many",
        "average",
        "total",
    )
    if is_valued and is_adjective:
        return 0  # furnished flats, the insured value
    if at + 1 in reading.naming and word.key in reading.common and not is_participle(reading, at):
        # Technician minutes are minutes, but the labour cost is not the parts cost.
        is_other = frame.is_measure(named := reading.naming[at + 1]) and reading.qualifiers(named)
        return INFERRED * (not is_predicate and not is_other)
    is_any = reading.low(at - 1) in ("a", "an") and reading.low(at + 1) in ("was", "had", "has")
    is_row = lead == "per" and query.aggregate == "avg" and word.low not in (*UNITS, "head")
    if (is_any or is_row) and "person" not in synonyms(word.key):
        return INFERRED  # how often a patient was kept waiting; the average per fill-up
    is_usual = word.key in reading.general and at + 1 in {*reading.titled, *reading.naming}
    if is_usual and at + 1 in reading.naming and frame.is_measure(reading.naming[at + 1]):
        is_usual = False
    if is_usual or _leans_on_condition(reading, at):
        return INFERRED
    if is_active(reading, at) and at not in reading.unknown_heads:
        return INFERRED
    if root(word.key) in frame.left_out and not reading.is_vague(at):
        return 0
    is_last = at + 1 not in reading.naming
    is_after = is_last and query.measure and reading.naming.get(at - 1) == query.measure.column
    if is_after and reading.low(at - 1) != "to" and not reading.low(at - 1).endswith("est"):
        return INFERRED * (word.low in vocabulary.USES or is_verb(reading, at))
    if lead == "across" and reading.low(at - 1) in ARTICLES:
        return INFERRED  # across the farm
    if is_head(reading, at) or (
        reading.is_vague(at) and not is_predicate and at + 1 not in reading.titled
    ):
        return _noun(reading, at, query)
    if reading.low(at - 1) == "to" and at - 2 not in reading.titled and _measured(reading):
        return INFERRED if reading.low(at - 2) not in ("due", "down") else 0  # two hours to fix
    if is_participle(reading, at) and at + 1 not in reading.titled:
        # Alone, as in "were gift-wrapped", it is the very thing that is asked about.
        is_placed = any(condition.at > at for condition in reading.conditions)
        return INFERRED * bool(query.measure or (is_placed and word.key in reading.common))
    return 0


def _measured(reading: Reading) -> bool:
    return any(unit and unit.dimension == "time" for unit in map(reading.frame.unit, reading.used))


def leftovers(reading: Reading, query: Query | None) -> dict[int, Doubt]:
    """For each word that nothing in the query stands for, how far the result can be trusted."""
    doubts = {}
    for at in dict.fromkeys((*reading.unknown_heads, *reading.unexplained())):
        text = reading.words[at].text
        confidence = _confidence(reading, at, query or Query("count"))
        if confidence <= DOUBTFUL:
            doubts[at] = Doubt(confidence, f"nothing in the table stands for {text!r}")
        elif confidence < SETTLED:
            doubts[at] = Doubt(confidence, f"took {text!r} to apply to every row")
        else:
            doubts[at] = Doubt(confidence)
    return doubts
