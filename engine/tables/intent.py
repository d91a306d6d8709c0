"""What a question asks to have computed, once its conditions are known."""

from dataclasses import replace
from typing import Literal

from manyhop.engine.tables import comparisons, flags, loose, periods, values
from manyhop.engine.tables.counts import having, how_many, total
from manyhop.engine.tables.extremes import EXTREME, ranking
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.query import Aggregate, Field, Query
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Hints, Reading
from manyhop.engine.tables.subjects import Subjects
from manyhop.engine.tables.words import Cue

_VERB = r"is|are|was|were|has|have|had|came|come|comes|went|go|goes|did|does|do|that|which"


def _listing(subjects: Subjects, group: Field | None) -> Query | None:
    reading = subjects.reading
    if reading.cue(r"^(?:is|are|was|were) there"):
        return Query("count")
    wanted = subjects.wanted()
    if wanted and reading.threshold:
        return having(subjects, wanted)
    if wanted:
        return Query("list", wanted)
    if measure := subjects.measure():
        if not subjects.adds(measure) and not group:
            return Query("list", measure)
        reading.doubt(0.8)
        return Query("sum", measure, group=group)
    if group:
        return Query("count", group=group)
    named = reading.column(reading.free(), lambda c: c not in reading.used, titled=False)
    if named:
        return Query("list", Field(named))
    # "Orders still open at the yard?"
    is_terse = not any(reading.find("what|whats|which|who|where|when|why|how|^(?:is|are|do|did)"))
    of_rows = any(reading.low(at).endswith("s") for at in reading.titled - reading.filed)
    if is_terse and of_rows and reading.conditions and not reading.unexplained():
        reading.doubt(INFERRED)
        return Query("count")
    return None


def _aggregate(subjects: Subjects, centre: Aggregate | None) -> Query | None:
    reading = subjects.reading
    counting = reading.cue(
        r"how many(?: times| occasions)?|how often|(?:number|count|no) of(?: times)?|(?:head)?count"
    )
    summing = reading.cue(r"total|sum|how much|how long|how far")
    summing = summing or (None if centre else reading.cue("altogether|combined"))
    if summing:
        reading.cue("total")
    if counting:
        return how_many(subjects, counting, centre)
    group = subjects.per()
    if not summing and not centre:
        return _listing(subjects, group)
    if summing and summing.match[0] in ("how long", "how far"):
        fitting = reading.links[summing.end - 1]
        measure = subjects.implied_measure()
        return (
            total(subjects, measure, centre, group)
            if measure and measure.column in fitting
            else None
        )
    if measure := subjects.implied_measure():
        return total(subjects, measure, centre, group)
    of_rows = summing and summing.match[0] == "total" and summing.end in reading.titled
    return Query("count", group=group) if of_rows and not centre else None


def _share(subjects: Subjects, cue: Cue, extreme: Cue | None) -> Query | None:
    """`What share of [the whole] is [the part]`."""
    reading = subjects.reading
    reading.cue("total")
    group = subjects.wanted() if extreme else subjects.per()
    verb = next((c.start for c in reading.find(_VERB) if c.start > cue.end), None)
    conditions = reading.conditions
    part = [c for c in conditions if verb is not None and c.at > verb] or conditions
    undated = [c for c in part if c.field.column.type != "date" or c.test not in ("between", "in")]
    part = undated or part
    if cue.match[0] == "rate":  # the failure rate of [the whole]
        part = [condition for condition in conditions if condition.at < cue.start][-1:]
    elif verb is None and len(part) > 1:
        reading.doubt(DOUBTFUL, "it is unclear what the share is a share of")
        part = part[-1:]
    if not part:
        return None
    measure = subjects.measure(reading.free())
    reading.conditions = [condition for condition in conditions if condition not in part]
    query = Query("sum" if measure else "count", measure, share=tuple(part), group=group)
    return replace(query, order="ASC" if extreme.match["low"] else "DESC") if extreme else query


def _parse(subjects: Subjects) -> Query | None:
    reading = subjects.reading
    share = next(
        reading.find(r"percent(?:age)?|share|proportion|fraction|what %|(?<=_ )rate"), None
    )
    if share and 1.0 in reading.links[share.end - 1].values() and reading.low(share.end) != "of":
        share = None  # the name of a column
    if reading.cue("by how m(?:uch|any)"):
        return None  # a change takes two queries
    if reading.cue(r"how many (?:more|fewer)|how much (?:more|less)|difference"):
        reading.cue("than|between")
        group, measure = subjects.options(), subjects.measure()
        query = Query("sum" if measure else "count", measure, group=group, across="gap")
        return query if group else None
    reading.cue(r"(?:in |grand )total(?! \w)")
    for cue in list(reading.find(r"quantity(?= is how many)")):
        if cue.start - 1 in reading.titled:  # 订单数量 is the number of orders
            reading.take(cue.start, cue.end)
            reading.links[cue.start] = {}
    average = reading.cue(r"(?:on )?(?:average|avg|mean|typical)|median")
    centre: Aggregate | None = average and ("median" if "median" in average.match[0] else "avg")
    if subjects.options() and (more := reading.cue(r"more|higher|larger|(fewer|less|lower)")):
        subjects.wanted()
        measure = subjects.measure()
        order: Literal["ASC", "DESC"] = "ASC" if more.match[1] else "DESC"
        aggregate = centre or ("sum" if measure else "count")
        return Query(aggregate, measure, group=subjects.options(), order=order)
    extreme = reading.cue(EXTREME)
    if share:
        reading.take(share.start, share.end)
        return _share(subjects, share, extreme)
    if extreme:
        return ranking(subjects, extreme, centre)
    return _aggregate(subjects, centre)


def interpret(text: str, frame: Frame, hints: Hints) -> tuple[Reading, Query | None]:
    """The query that the question asks of this table, and how its words were accounted for."""
    reading = Reading(text, frame, hints)
    loose.link_hinted_values(reading)
    values.link_exact_values(reading)
    reading.threshold = comparisons.link_comparisons(reading)
    periods.link_periods(reading)
    comparisons.link_equalities(reading)
    flags.link_flags(reading)
    loose.link_loose_values(reading)
    values.combine(reading)
    subjects = Subjects(reading)
    query = _parse(subjects)
    if reading.threshold:
        reading.doubt(0, "a threshold in the question could not be applied")
    if query is None:
        return reading, None
    for field in filter(None, (query.measure, query.group)):
        reading.use(field.column, reading.free())
    is_one = any(
        c.test == "in"
        and len(c.values) == 1
        and not c.negated
        and frame.is_unique(c.field.column)
        and c.field.column in frame.columns[:2]
        for c in reading.conditions
    )
    if is_one and query.aggregate == "count" and frame.row_count > 2 and reading.low(0) == "how":
        reading.doubt(DOUBTFUL, "the question is about one row, so it is no count of rows")
    return reading, replace(query, where=tuple(reading.conditions), scale=subjects.scale)
