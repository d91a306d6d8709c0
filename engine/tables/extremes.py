"""Superlatives: the largest value, which group has the most, the top three."""

from typing import Literal

from manyhop.engine.reasoning.numerals import NUMBER_WORDS
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.counts import are_timed, counted_part, is_rows, is_whole_measure
from manyhop.engine.tables.query import Aggregate, Field, Query
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, SETTLED, Reading
from manyhop.engine.tables.subjects import Subjects
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import EXCEPTIONS, Cue, is_plain, keys

_HIGH = (
    "most|highest|largest|biggest|greatest|longest|top|maximum|max|busiest|heaviest|costliest"
    "|priciest|dearest|commonest|slowest|farthest|furthest|oldest|peak|best|worst|main|leading"
)
_LOW = (
    "least|lowest|smallest|fewest|shortest|bottom|minimum|min|quietest|lightest|cheapest|rarest"
    "|fastest|quickest|youngest"
)
_NTH = {"second": 2, "third": 3, "fourth": 4, "fifth": 5}
_FEW = rf"\d\d?|{'|'.join(list(NUMBER_WORDS)[2:])}"
EXTREME = (
    rf"(?:(?P<nth>{'|'.join(_NTH)}) |(?P<few>{_FEW}) )?"
    r"(?:(?P<date>earliest|soonest|first|latest|newest|most recent(?:ly)?)"
    rf"|(?P<high>{_HIGH})|(?P<low>{_LOW}))(?: (?P<top>{_FEW}))?"
    r"(?: (?P<how>common(?:ly)?|frequent(?:ly)?|often|popular|expensive|costly))?"
)
_OF_MONEY = frozenset(keys("owe take bring earn"))
_MERITS = frozenset(keys("score rating satisfaction feedback sales revenue margin yield output"))
_OF_AGE = ("oldest", "youngest", "newest")
_OF_SIZE = ("largest", "biggest", "smallest")
_BEGINNINGS, _SIZES = frozenset(keys(vocabulary.BEGINNINGS)), frozenset(keys(vocabulary.SIZES))
_OF_FREQUENCY = "busiest quietest commonest rarest main leading"
_OF_ONE_ROW = (
    "largest biggest longest heaviest costliest priciest dearest slowest farthest furthest oldest "
    "smallest shortest lightest cheapest fastest quickest youngest maximum minimum max min peak"
)


def _ranked_by(
    subjects: Subjects, cue: Cue, word: str, often: bool, needed: bool, after: list[int]
) -> Field | None:
    reading, frame = subjects.reading, subjects.frame
    dates = [c for c in frame.columns if c.type == "date" or frame.is_year(c)]
    aged = word in ("oldest", "youngest") and not reading.ranked([cue.end - 1], frame.is_measure)
    asked = ((at, UNITS.get(reading.low(at))) for at in reading.free())
    units = [at for at, u in asked if u and u.dimension == "time" and reading.low(at - 1) == "in"]
    if word == "latest" and (lateness := reading.column(units, frame.is_measure, titled=False)):
        return Field(lateness)  # the latest that a van has been, in minutes
    if cue.match["date"] or aged:
        named = reading.column(reading.free(), dates.__contains__, titled=False)
        if not dates:
            reading.doubt(0, "the table has no dates")
        return Field(named or dates[0]) if dates else None
    if word in ("most", "fewest") and after and are_timed(subjects, after):
        return None
    rows = bool(after) and all(at in reading.titled for at in after)
    if word in ("most", "fewest", "least") and rows and not cue.match["how"]:
        sales = reading.words[after[-1]].key == "sale"
        if not sales and not is_whole_measure(subjects, after):
            # Whoever handled the most calls did not spend the longest on them.
            return subjects.measure(reading.free(range(cue.end, len(reading.words))))
        return subjects.implied_measure()
    if often:
        is_by = (at for at in reading.free() if cue.match["how"] != "often" or at > cue.start)
        return subjects.measure(is_by)
    if needed or word not in ("most", "fewest", "least", "top", "bottom"):
        found = subjects.implied_measure()
        if found is None:
            reading.doubt(0, f"no column says what is {word}")
        return found
    is_money = (not after or reading.low(cue.end) in ("at", "in")) and any(
        each.key in _OF_MONEY for each in reading.words[: cue.start]
    )
    found = subjects.implied_measure() if is_money else subjects.measure()
    is_chosen = any(condition.field.column.type != "date" for condition in reading.conditions)
    has_noun = after or reading.titled or reading.low(cue.end).endswith("s")
    if not (found or is_chosen or has_noun or word == "top"):
        reading.doubt(0, f"nothing says what it has the {word} of")
    return found


def _places(reading: Reading, cue: Cue) -> tuple[int, int]:
    few = cue.match["few"] or cue.match["top"]
    if which := reading.cue(rf"(?<=which )(?:{_FEW})"):
        few = which.match[0]
    if few:
        return 1, NUMBER_WORDS.get(few) or int(few)
    place = _NTH.get(cue.match["nth"], 1)
    return place, place


def _property(subjects: Subjects, cue: Cue) -> Field | None:
    """What is asked of the extreme row: the cause of, or the passengers on, the longest delay."""
    reading = subjects.reading
    rest = range(cue.start, len(reading.words))
    ranked_by = reading.ranked(rest, subjects.frame.is_measure)
    if not ranked_by and not cue.match["date"]:
        return None
    own = {column for _, column in ranked_by}
    before = reading.free(range(cue.start))
    nouns = [at for at in before if not is_plain(reading.words[at]) or reading.low(at + 1) == "of"]
    nouns = [at for at in nouns if own.isdisjoint(reading.links[at])]
    asked = reading.column(nouns, lambda c: c not in own and c not in reading.used, titled=False)
    return Field(asked) if asked else None


def _named_after(subjects: Subjects, cue: Cue, after: list[int], often: bool) -> Field | None:
    """The group in `the most common cause`, `the top three customers`, `the cheapest order`."""
    reading = subjects.reading
    rows = bool(after) and all(at in reading.titled for at in after)
    if cue.match["few"] or cue.match["top"]:
        return subjects.group(after)
    if rows:
        priced = cue.match["how"] == "expensive" or cue.match["low"] == "cheapest"
        asks_price = reading.ranked(range(cue.start), subjects.frame.is_measure)
        is_figure = asks_price or reading.low(0) == "how" or reading.low(1) in ("did", "does")
        is_figure = is_figure or any(reading.find("how much"))
        return subjects.row_label() if priced and not is_figure else None
    if often:
        return subjects.asked_group(after)
    # "The value of the largest order" asks for a figure, as "the largest value" does.
    owning = [at - 1 for at in range(cue.start) if reading.low(at) == "of"]
    owning += [
        at for at in reading.free() if reading.low(at) in UNITS and reading.low(at - 1) == "in"
    ]
    is_figure = reading.ranked((*owning, *after), subjects.frame.is_measure)
    return None if is_figure else subjects.group(after)


def _is_logged(subjects: Subjects, group: Field, after: list[int]) -> bool:
    """`The oldest plant` is not the one that a log mentions first. `The oldest order` is."""
    reading, frame = subjects.reading, subjects.frame
    if after and after[-1] in reading.titled:
        return False
    return not frame.is_unique(group.column) or bool(frame.is_data and reading.unknown_heads)


def _own_measure(subjects: Subjects, cue: Cue, word: str, group: Field) -> Field | None:
    """For `which press is the oldest`: a register says so of the press, and a log does not."""
    reading, frame = subjects.reading, subjects.frame
    is_own = reading.low(cue.start - 2) in ("is", "was") and word in (*_OF_AGE, *_OF_SIZE)
    if not is_own or reading.ranked(reading.free(), frame.is_measure, titled=False):
        return None
    dated = [c for c in frame.columns if c.type == "date" or frame.is_year(c)]
    among = dated if word in _OF_AGE else list(filter(frame.is_measure, frame.columns))
    names = _BEGINNINGS if word in _OF_AGE else _SIZES
    fitting = [c for c in among if names & {*frame.column_keys[c], *keys(c.unit)}]
    if fitting and frame.is_unique(group.column):
        reading.use(fitting[0])
        reading.evidence += 2
        if reading.partial and not frame.is_data:  # a Concrete Director is no concrete plant
            reading.doubt(DOUBTFUL, "the question may not be about this table")
        reading.doubt(INFERRED if fitting[1:] else SETTLED, f"ranked by {fitting[0].name}")
        return Field(fitting[0])
    if not (frame.is_data and frame.is_unique(group.column)):
        reading.doubt(DOUBTFUL, f"no column gives a {group.column.name}'s own age or size")
        reading.evidence -= 2
    return None


def ranking(subjects: Subjects, cue: Cue, centre: Aggregate | None) -> Query | None:
    reading, frame, match = subjects.reading, subjects.frame, cue.match
    word = match["high"] or match["low"] or match["date"]
    often = match["how"] not in (None, "expensive", "costly") or word in _OF_FREQUENCY.split()
    places = _places(reading, cue)
    asks_number = reading.cue(r"^how (?:many|much)")
    counting = reading.cue(r"how many|(?:number|count) of|often|times|frequently")
    summing = reading.cue(r"total|overall|combined|altogether|cumulative")
    single = reading.cue(r"single|individual")
    after = subjects.head(cue.end)

    group = subjects.wanted() or _property(subjects, cue)
    group = group or _named_after(subjects, cue, after, often) or subjects.options()
    per = None if group else subjects.per()
    needed = bool(centre or single or not (group or per))
    measure = group and _own_measure(subjects, cue, word, group)
    measure = measure or _ranked_by(subjects, cue, word, often or bool(counting), needed, after)
    if word in _OF_AGE and group and _is_logged(subjects, group, after):
        reading.doubt(0, f"the date of a row is not the age of its {group.column.name}")
    low = bool(match["low"]) or word in ("earliest", "soonest", "first")
    if measure and not frame.is_measure(measure.column):
        low = low != (word in ("oldest", "youngest"))  # the oldest has the lowest date
    if measure and word in ("best", "worst"):
        name = frame.column_keys[measure.column]
        unit = frame.unit(measure.column)
        is_bad = not EXCEPTIONS.isdisjoint(name) or bool(unit and unit.dimension == "time")
        low = is_bad == (word == "best") and (is_bad or not _MERITS.isdisjoint(name))
    by_row: Literal["min", "max"] = "min" if low else "max"

    if group is None or group == measure:
        if places[0] > 1 or not (measure or per):
            return None
        if per:
            return Query(
                centre or ("sum" if measure else "count"), measure, group=per, across=by_row
            )
        if places == (1, 1):
            return None if centre else Query(by_row, measure)
        group = subjects.row_label()
    if asks_number and not frame.is_measure(group.column):
        across = by_row if places == (1, 1) and measure is None else None
        return Query("count", group=group, across=across) if across else None

    aggregate: Aggregate = centre or ("sum" if measure else "count")
    if measure and not (centre or summing or counting):
        # The largest cost is a total, and the largest order is one row.
        amount = word in _OF_SIZE and not reading.titled & {*after[-1:]}
        last = after[-1] + 1 if after else cue.end
        amount = amount or (word in _OF_SIZE and last in reading.naming)  # biggest ticket charges
        one_row = (
            word in _OF_AGE
            or (word in _OF_ONE_ROW.split() and not amount)
            or match["how"]
            or match["date"]
        )
        if single or one_row or frame.is_measure(group.column) or not subjects.adds(measure):
            aggregate = by_row
        has_rows = not (frame.is_unique(group.column) or frame.is_measure(group.column))
        if aggregate == by_row and word in ("best", "worst") and has_rows and not single:
            aggregate = "avg"  # the best rated hotel is not that of the one best rating
    if aggregate == "count" and frame.is_unique(group.column) and not group.part:
        reading.doubt(0, f"every row has its own {group.column.name}, so none has the {word}")
    is_most = word in ("most", "fewest", "least") or counting
    run = [] if measure or not is_most else counted_part(subjects, subjects.head(cue.end))
    others = subjects.group(run)
    if (
        others
        and not is_rows(subjects, run, others)
        and others not in (group, subjects.row_label())
    ):
        aggregate, measure = "distinct", others
    return Query(aggregate, measure, group=group, order="ASC" if low else "DESC", places=places)
