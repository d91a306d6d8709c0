"""The cell values that a question names: exactly, by an alias, in part or misspelt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rapidfuzz import fuzz, process

from manyhop.engine.documents.dates import MONTHS
from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Reading
from manyhop.engine.tables.words import Keys, is_function, is_plain, keys, same_values, stem

_LONGEST = 12
_DIRECTIONS = {"from": "from origin source departure sender start", "to": "to destination arrival"}
_MENTIONING = r"(?:mention|contain)(?:s|ed|ing)?(?: the word)?"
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
    if any(cell.column in reading.links[at] for at in reading.free([start - 1])):
        return not is_function(words[0]) or words[0].text == cell.spelling or len(words) > 1
    if all(word.text[0].isdigit() for word in words):
        return len(words) > 1 or len(words[0].text) > 4
    written = [word.text for word in words] == cell.spelling.split()
    if all(map(is_function, words)) or all(w.low in vocabulary.STRUCTURE_WORDS for w in words):
        return written and start > 0 and not cell.spelling.islower() and cell.spelling != "I"
    if len(words) == 1 and (start in reading.titled or is_plain(words[0])):
        return words[0].low == cell.spelling.lower()  # "orders" is not the status "ordered"
    return True


def _add(reading: Reading, cells: Sequence[Cell], start: int, end: int) -> None:
    columns = list(dict.fromkeys(cell.column for cell in cells))
    lead = reading.low(start - 1 - (reading.low(start - 1) == "the"))
    direction = set(keys(_DIRECTIONS.get(lead, "")))
    directed = [c for c in columns if direction & set(reading.frame.column_keys[c])]
    reading.take(start, end)
    for at in range(start, end):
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
    reading.evidence += end - start
    chosen = [cell for cell in cells if cell.column == column]
    reading.cells += chosen
    values = tuple(dict.fromkeys(cell.value for cell in chosen))
    reading.conditions.append(Condition(Field(column), "in", values, at=start))


def link_exact_values(reading: Reading) -> None:
    frame = reading.frame
    names = set(frame.column_keys.values())
    reserved: set[int] = set()
    for start, end in _runs(reading):
        phrase = _keys(reading, start, end)
        if phrase in names and len(phrase) > 1:
            reserved.update(range(start, end))
        cells = [c for c in frame.phrases.get(phrase, ()) if _is_meant(reading, c, start, end)]
        if cells and reserved.isdisjoint(range(start, end)):
            typed = reading.text[reading.words[start].start :].lower()
            # A+ and A- have the same words.
            literal = [c for c in cells if typed.startswith(c.spelling.lower())]
            longest = max((len(cell.spelling) for cell in literal), default=0)
            if any(cell.spelling.endswith(("+", "-", "#")) for cell in cells):
                cells = [cell for cell in literal if len(cell.spelling) == longest] or cells
            _add(reading, cells, start, end)


def _is_novel(reading: Reading, at: int) -> bool:
    word = reading.words[at]
    if word.low in vocabulary.CUE_WORDS or reading.low(at - 1) in ("which", "per", "each"):
        return False
    return not (is_plain(word) or at in reading.titled or 1.0 in reading.links[at].values())


def _link_part(reading: Reading, start: int, end: int) -> None:
    frame, phrase = reading.frame, _keys(reading, start, end)
    wholes = [
        whole
        for whole in frame.phrases_with.get(phrase[0], ())
        if any(whole[at : at + len(phrase)] == phrase for at in range(len(whole)))
    ]
    cells = [cell for whole in wholes for cell in frame.phrases[whole]]
    if not cells:
        return
    stated = reading.stated(start, end)
    searching = reading.cue(_MENTIONING)
    if searching or (min(map(len, wholes)) > 3 and len(wholes) > 1):
        column = cells[0].column
        found = [cell.value for cell in cells if cell.column == column]
        reading.take(start, end)
        reading.use(column)
        reading.doubt(INFERRED)
        condition = Condition(Field(column), "in", tuple(found), at=start)
        containing = {v for v in frame.values[column] if stated.lower() in str(v).lower()}
        if len(found) > 5 and stated.isascii() and containing == set(found):
            condition = replace(condition, test="contains", values=(stated,))  # easier to read
        reading.conditions.append(condition)
        return
    # A column of categories is likelier to be meant than one of free text.
    fewest = min(len(frame.values[cell.column]) for cell in cells)
    cells = [cell for cell in cells if len(frame.values[cell.column]) <= 2 * fewest]
    matches = list(dict.fromkeys(cell.value for cell in cells))
    if len(matches) > 1:
        reading.doubt(DOUBTFUL, f"{stated!r} matches several values: {', '.join(matches[:5])}")
    reading.doubt(0.8)
    _add(reading, cells, start, end)


def link_loose_values(reading: Reading) -> None:
    """For the words that nothing else has explained."""
    frame = reading.frame
    for start, end in _runs(reading):
        words = reading.words[start:end]
        if end - start == 1 and (hint := reading.hints.get(words[0].key)) and hint.cell:
            reading.doubt(hint.confidence, f"read {words[0].text!r} as {hint.cell.value}")
            _add(reading, [hint.cell], start, end)
        elif _is_novel(reading, start) and _is_novel(reading, end - 1):
            vague = len(words) == 1 and (len(words[0].text) < 3 or bool(reading.links[start]))
            if not vague and not all(word.text[0].isdigit() for word in words):
                _link_part(reading, start, end)
    for at in reading.free():
        word = reading.words[at]
        if not _is_novel(reading, at) or reading.links[at] or word.key in reading.hints:
            continue
        if cells := [c for key in same_values(word.key) for c in frame.phrases.get((key,), ())]:
            reading.doubt(INFERRED, f"read {word.text!r} as {cells[0].value}")
            _add(reading, cells, at, at + 1)
        elif word.low.startswith("un") and (cells := frame.phrases.get((stem(word.low[2:]),), [])):
            _add(reading, cells, at, at + 1)
            reading.conditions[-1] = replace(reading.conditions[-1], negated=True)
            reading.doubt(INFERRED)


def respelt(reading: Reading) -> str:
    """The question with each unexplained word replaced by the table's nearly identical one."""
    frame, text = reading.frame, reading.text
    if not reading.unexplained():
        return text
    known = {*frame.phrases_with, *frame.title_keys}
    known.update(key for name in frame.column_keys.values() for key in name)
    for at in reversed(reading.unexplained()):
        word = reading.words[at]
        if len(word.key) < 5 or not word.key.isalpha() or word.key in known:
            continue
        near = [key for key in known if key[0] == word.key[0] and key[:3] not in MONTHS]
        found = process.extract(word.key, near, scorer=fuzz.ratio, score_cutoff=82, limit=2)
        if len(found) == 1 or (found and found[0][1] > found[1][1]):
            text = text[: word.start] + found[0][0] + text[word.end :]
    return text


def link_flags(reading: Reading) -> None:
    """Columns that are named as a property: late (yes or no), with a discount, not yet shipped."""
    frame = reading.frame
    for at in range(len(reading.words)):
        if at in reading.taken or at in reading.titled:
            continue
        low = reading.low(at)
        opposite = low.startswith("un") and not reading.links[at]
        key = stem(low[2:]) if opposite else reading.words[at].key
        lead = reading.low(at - 1 - (reading.low(at - 1) in ("a", "an", "any")))
        owned = lead in ("with", "have", "has", "had", "got", "no", "without", "missing")
        for column in frame.columns:
            if (
                key not in frame.column_keys[column]
                or column in reading.used
                or key in ("is", "has")
            ):
                continue
            sparse = column in frame.has_blanks or 0 in frame.values[column]
            event = column.type == "date" and low.endswith(("ed", "paid"))
            if yes := frame.true_values(column):
                condition = Condition(Field(column), "in", yes, opposite, at)
            elif sparse and (event or owned or low.endswith("ed")):
                missing = reading.cue("missing") is not None
                condition = Condition(Field(column), "filled", (), opposite or missing, at)
            else:
                continue
            reading.use(column, reading.phrase(at, 1))
            reading.take(at, at + 1)
            reading.conditions.append(condition)
            break


def _joined(reading: Reading, earlier: Condition, later: Condition, word: str) -> bool:
    return any(reading.low(at) == word for at in reading.free(range(earlier.at, later.at)))


def combine(reading: Reading) -> None:
    """Apply each negation to the condition after it, and merge alternatives."""
    merged: list[Condition] = []
    negations = list(reading.find(_NEGATION))
    for condition in sorted(reading.conditions, key=lambda condition: condition.at):
        previous = merged[-1] if merged else None
        for start, end, _ in negations:
            skipped = [
                at for at in reading.free(range(end, condition.at)) if _is_novel(reading, at)
            ]
            if start not in reading.taken and 0 <= condition.at - end <= 5 and not skipped:
                reading.take(start, end)
                reading.cue("yet")
                condition = replace(condition, negated=not condition.negated)
        choices = ("in", "between")
        same = previous and previous.field == condition.field and condition.test in choices
        if previous is None or (condition.negated and not previous.negated):
            merged.append(condition)
        elif same and previous.test == condition.test == "in":
            merged[-1] = replace(previous, values=previous.values + condition.values)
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
