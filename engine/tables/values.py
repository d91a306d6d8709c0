"""The cell values and yes/no columns that a question names, and how its conditions combine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import DOUBTFUL, Reading
from manyhop.engine.tables.words import Keys, is_function, is_plain, keys, root

_LONGEST = 12
_DIRECTIONS = {"from": "from origin source departure sender start", "to": "to destination arrival"}
_NEGATION = (
    r"not|non|never|no|without|except|excluding|exclude|other than|apart from|outside|besides"
)


def _keys(reading: Reading, start: int, end: int) -> Keys:
    return tuple(word.key for word in reading.words[start:end])


def _runs(reading: Reading) -> Iterator[tuple[int, int]]:
    """Every run of words, longest first, that is still free when its turn comes."""
    count = len(reading.words)
    for length in range(min(_LONGEST, count), 0, -1):
        for start in range(count - length + 1):
            if reading.taken.isdisjoint(range(start, start + length)):
                yield start, start + length


def _beside(reading: Reading, start: int, end: int) -> list[int]:
    return [*reading.before(start), *reading.phrase(end, 1)[:2]]


def _is_meant(reading: Reading, cell: Cell, start: int, end: int) -> bool:
    """Grade A, the IT team and order 12 are values; `a`, `it` and 12 alone are not."""
    words = reading.words[start:end]
    numbered = reading.low(start - 1) in ("no", "number") and words[0].text[0].isdigit()
    if numbered and not reading.low(start - 2).endswith("s"):
        reading.take(start - 1, start)
        return True
    if any(cell.column in reading.links[at] for at in reading.free([start - 1])):
        return not is_function(words[0]) or words[0].text == cell.spelling or len(words) > 1
    if (
        is_function(words[0])
        and end < len(reading.words)
        and reading.links[end].get(cell.column) == 1
    ):
        return len(words[0].low) > 2 and words[0].low not in (
            "the",
            "all",
            "any",
            "each",
            "per",
        )  # the back shift
    if all(word.text[0].isdigit() for word in words):
        return len(words) > 1 or len(words[0].text) > 4
    is_code = len(words) == 1 and cell.spelling.isupper() and len(cell.spelling) < 4
    if is_code and cell.spelling not in (words[0].text.removesuffix("s"), words[0].text.upper()):
        return False  # "ops" is not the code OP
    is_short_name = len(words) == 1 and cell.passage_id and cell.spelling.istitle()
    if (
        is_short_name
        and words[0].low != cell.spelling.lower()
        and reading.frame.phrases_with[root(words[0].key)][2:]
    ):
        return False  # the Marlins are not Marlin, which is short for another club
    written = [word.text for word in words] == cell.spelling.split()
    if all(map(is_function, words)) or all(w.low in vocabulary.STRUCTURE_WORDS for w in words):
        return written and start > 0 and not cell.spelling.islower() and cell.spelling != "I"
    named = [column for column, weight in reading.links[start].items() if weight == 1]
    if len(words) == 1 and named and reading.low(start - 1) in ("which", "per", "each"):
        return False
    is_header = any(column.type != "text" for column in named)
    is_other = start in reading.titled or is_header or reading.is_vague(start)
    if len(words) == 1 and (is_other or is_plain(words[0])):
        if reading.is_vague(start) and not cell.spelling.lower().endswith("ed"):
            is_noun = start not in reading.titled and not reading.links[start]
            return is_noun or words[0].low == cell.spelling.lower()
        # "Orders" is not the status "ordered", but "falls" are of the kind "fall".
        plural = "" if is_other else "s"
        return words[0].low in (cell.spelling.lower(), cell.spelling.lower() + plural)
    return True


def add_value(reading: Reading, cells: Sequence[Cell], words: Sequence[int]) -> None:
    start, end = words[0], words[-1] + 1
    columns = list(dict.fromkeys(cell.column for cell in cells))
    lead = reading.low(start - 1 - (reading.low(start - 1) == "the"))
    direction = set(keys(_DIRECTIONS.get(lead, "")))
    directed = [c for c in columns if direction & set(reading.frame.column_keys[c])]
    reading.taken.update(words)
    for at in words:
        reading.links[at] = {}
    column: Column | None = directed[0] if len(directed) == 1 else None
    if len(columns) > 1:
        column = column or reading.column(_beside(reading, start, end), columns.__contains__)
        if column is None and len(reading.ranked(reading.free(), columns.__contains__)) == 1:
            column = reading.column(reading.free(), columns.__contains__)
    own = [cell.column for cell in cells if cell.spelling == cell.value]
    if column is None and len(set(own)) > 1:
        reading.doubt(DOUBTFUL, f"{cells[0].value} is in both {own[0].name} and {own[-1].name}")
    column = column or (own or columns)[0]
    reading.use(column, reading.free([start - 1, end]))
    reading.evidence += len(words)
    reading.spans.append((column, list(words)))
    chosen = [cell for cell in cells if cell.column == column]
    chosen = [cell for cell in chosen if cell.spelling == cell.value] or chosen
    reading.cells += chosen
    values = tuple(dict.fromkeys(cell.value for cell in chosen))
    reading.conditions.append(Condition(Field(column), "in", values, at=start))


def link_exact_values(reading: Reading) -> None:
    frame = reading.frame
    names = {name[:end] for name in frame.column_keys.values() for end in range(2, len(name) + 1)}
    reserved: set[int] = set()
    for start, end in _runs(reading):
        phrase = _keys(reading, start, end)
        if phrase in names and (
            phrase not in frame.phrases or phrase in frame.column_keys.values()
        ):
            reserved.update(range(start, end))
        cells = [c for c in frame.phrases.get(phrase, ()) if _is_meant(reading, c, start, end)]
        if cells and reserved.isdisjoint(range(start, end)):
            typed = reading.text[reading.words[start].start :].lower()
            # A+ and A- have the same words.
            literal = [c for c in cells if typed.startswith(c.spelling.lower())]
            longest = max((len(cell.spelling) for cell in literal), default=0)
            if any(cell.spelling.endswith(("+", "-", "#")) for cell in cells):
                cells = [cell for cell in literal if len(cell.spelling) == longest] or cells
            add_value(reading, cells, range(start, end))


def is_novel(reading: Reading, at: int) -> bool:
    word = reading.words[at]
    if word.low in vocabulary.CUE_WORDS or reading.low(at - 1) in ("which", "per", "each"):
        return False
    return not (is_plain(word) or at in reading.titled or 1.0 in reading.links[at].values())


def _joined(reading: Reading, earlier: Condition, later: Condition, word: str) -> bool:
    return any(reading.low(at) == word for at in reading.free(range(earlier.at, later.at)))


def combine(reading: Reading) -> None:
    """Apply each negation to the condition after it, and merge alternatives."""
    merged: list[Condition] = []
    negations = list(reading.find(_NEGATION))
    for condition in sorted(reading.conditions, key=lambda condition: condition.at):
        previous = merged[-1] if merged else None
        for start, end, _ in negations:
            skipped = [at for at in reading.free(range(end, condition.at)) if is_novel(reading, at)]
            skipped = [at for at in skipped if not reading.links[at]]
            if reading.low(start) == "no":  # no-shows, no answer
                skipped = [
                    n
                    for n in reading.free(range(end, condition.at))
                    if not is_function(reading.words[n])
                ]
            if start not in reading.taken and 0 <= condition.at - end <= 5 and not skipped:
                reading.take(start, end)
                reading.cue("yet")
                condition = replace(condition, negated=not condition.negated)
        choices = ("in", "between")
        same = previous and previous.field == condition.field and condition.test in choices
        if previous is None or (condition.negated and not previous.negated):
            merged.append(condition)
        elif (
            same
            and reading.low(condition.at - 1) == "to"
            and condition.test == "in"
            and reading.words[condition.at].key in reading.frame.column_keys[condition.field.column]
        ):
            continue  # "failed to settle", in a settlement status
        elif same and previous.test == condition.test == "in":
            merged[-1] = replace(
                previous, values=tuple(dict.fromkeys(previous.values + condition.values))
            )
        elif same and previous.negated:
            merged.append(replace(condition, negated=True))
        elif (same and previous.test in choices) or _joined(reading, previous, condition, "or"):
            merged[-1] = _or(previous, condition)
        else:
            merged.append(condition)
    reading.conditions = merged


def _or(first: Condition, second: Condition) -> Condition:
    rest = _or(first.alternative, second) if first.alternative else second
    return replace(first, alternative=rest)
