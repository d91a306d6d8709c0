"""Columns that a question names as a property: late (yes or no), with a discount, not shipped."""

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import Reading
from manyhop.engine.tables.words import LIGHT, is_function, keys, stem

_OWNING = ("with", "have", "has", "had", "got", "no", "without", "missing")
_DENIED = r"(?:is|are|was|were) (?:not|never) \w+$"
_OPPOSITES = [(keys(one), keys(other)) for one, other in vocabulary.OPPOSITES]
_OPPOSITES += [(other, one) for one, other in _OPPOSITES]


def _sense(reading: Reading, at: int, column: Column) -> bool | None:
    """Whether the word names the column or its opposite; None if neither."""
    word, name = reading.words[at], reading.frame.column_keys[column]
    if word.key in name:
        # Every delivery is not a short delivery.
        is_slight = is_function(word) or word.low in vocabulary.STRUCTURE_WORDS
        is_slight = (
            is_slight or reading.is_vague(at) or (word.key in LIGHT and reading.low(at - 1) == "we")
        )
        # Nor are any hours after hours.
        is_shared = len(reading.links[at]) > 1 and not set(name) <= {w.key for w in reading.words}
        if is_shared and reading.frame.true_values(column) and not word.low.endswith("ed"):
            return None
        return None if is_slight and (word.key,) != name else True
    if 1.0 in reading.links[at].values():
        return None
    if word.low.startswith("un") and stem(word.low[2:]) in name:
        return False
    opposed = (set(other) <= set(name) for one, other in _OPPOSITES if one == (word.key,))
    return False if reading.frame.true_values(column) and any(opposed) else None


def _is_filled(reading: Reading, at: int, column: Column) -> bool:
    """`How many patients were screened` is a sum, and `how many orders were discounted` not."""
    frame, low = reading.frame, reading.low(at)
    rows = (n for n in reading.free(range(at + 2)) if n in reading.titled or reading.is_vague(n))
    is_counted = any(reading.low(n).endswith("s") for n in rows) or any(
        word.low in ("often", "times", "frequently") for word in reading.words
    )
    is_sparse = column in frame.has_blanks or 0 in frame.values[column]
    is_event = column.type == "date" and low.endswith(("ed", "paid"))
    is_owned = reading.low(at - 1 - (reading.low(at - 1) in ("a", "an", "any"))) in _OWNING
    is_owned = is_owned and frame.column_keys[column][0] != "no"  # no_shows
    is_state = low.endswith("ed") or low in ("late", "early", "short", "overdue")
    return (
        is_sparse
        and (is_counted or not frame.is_tally(column))
        and (is_event or is_owned or (is_state and is_counted))
    )


def link_flags(reading: Reading) -> None:
    frame = reading.frame
    for at in range(len(reading.words)):
        for column in frame.columns if at not in reading.taken | reading.titled else ():
            if column in reading.used or (sense := _sense(reading, at, column)) is None:
                continue
            yes = frame.true_values(column)
            if not yes and not _is_filled(reading, at, column):
                continue
            denied = next((c for c in reading.find(_DENIED) if c.start == at + 1), None)
            if denied:
                reading.take(denied.start, denied.end)
            is_off = any(cue.end == at for cue in reading.find("off|out of"))
            is_off = is_off and "off" not in frame.column_keys[column]
            is_missing = is_off or bool(denied or reading.cue("missing"))
            test = "in" if yes else "filled"
            reading.conditions.append(Condition(Field(column), test, yes, sense == is_missing, at))  # type: ignore[arg-type]
            name, earlier = frame.column_keys[column], reading.free(range(at - 2, at))
            reading.use(column, reading.phrase(at, 1))
            # The whole name: a first visit. "No" is a negation, also before `PO No`.
            reading.taken.update(
                n
                for n in earlier
                if reading.words[n].key in name and (reading.low(n) != "no" or name[0] == "no")
            )
            reading.take(at, at + 1)
            break
