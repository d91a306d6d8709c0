"""The values that a question names loosely: in part, in other words, by a property or misspelt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.query import Condition, Field
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, SETTLED, Reading
from manyhop.engine.tables.values import add_value, is_novel
from manyhop.engine.tables.words import LIGHT, Keys, is_function, root, same_values, stem, synonyms

_REACH = 3
"""How far apart the words of one value may stand."""
_MENTIONING = r"(?:mention|contain)(?:s|ed|ing)?(?: the word)?"


def _content(phrase: Keys) -> set[str]:
    return {root(key) for key in phrase if key not in vocabulary.FUNCTION_WORDS}


def _overlaps(reading: Reading, at: int, phrases: Sequence[Keys]) -> dict[Keys, list[int]]:
    """The phrases that share most words with the question around this one, and those words."""
    near = reading.free(range(at - _REACH, at + _REACH + 1))
    roots = {n: root(reading.words[n].key) for n in near if not is_function(reading.words[n])}
    found = {}
    for phrase in phrases:
        content = _content(phrase)
        nearest = {roots[n]: n for n in sorted(roots, key=lambda n: -abs(n - at))}
        found[phrase] = sorted(n for key, n in nearest.items() if key in content)

    def merit(phrase: Keys) -> tuple[int, bool]:
        return len(found[phrase]), len(found[phrase]) == len(_content(phrase))

    best = max(map(merit, found), default=None)
    return {phrase: words for phrase, words in found.items() if words and merit(phrase) == best}


def _link_text(reading: Reading, cells: Sequence[Cell], words: list[int]) -> None:
    """Any of the notes that have the words."""
    column, stated = cells[0].column, reading.stated(words[0], words[-1] + 1)
    found = [cell.value for cell in cells if cell.column == column]
    reading.taken.update(words)
    reading.use(column)
    reading.doubt(INFERRED)
    condition = Condition(Field(column), "in", tuple(found), at=words[0])
    containing = {v for v in reading.frame.values[column] if stated.lower() in str(v).lower()}
    if len(found) > 5 and stated.isascii() and containing == set(found):
        condition = replace(condition, test="contains", values=(stated,))  # easier to read
    reading.conditions.append(condition)


def _link_part(
    reading: Reading, found: dict[Keys, list[int]], index: Mapping[Keys, list[Cell]]
) -> None:
    frame, words = reading.frame, next(iter(found.values()))
    cells = [cell for phrase in found for cell in index[phrase]]
    stated = reading.stated(words[0], words[-1] + 1)
    is_text = min(map(len, found)) > 3 and len(found) > 1 and not cells[0].passage_id
    if reading.cue(_MENTIONING) or is_text:
        return _link_text(reading, cells, words)
    # A column of categories is likelier to be meant than one of free text.
    fewest = min(len(frame.values[cell.column]) for cell in cells)
    cells = [cell for cell in cells if len(frame.values[cell.column]) <= 2 * fewest]
    matches = list(dict.fromkeys(cell.value for cell in cells))
    if len(matches) > 1 and len(found) > 1:
        reading.doubt(DOUBTFUL, f"{stated!r} matches several values: {', '.join(matches[:5])}")
    reading.doubt(SETTLED if index is frame.phrases else INFERRED)
    if all(len(words) < len(_content(phrase)) for phrase in found):
        reading.partial.update(words)
    return add_value(reading, cells, words)


def _is_object(reading: Reading, at: int) -> bool:
    """A word that is usually idle counts after a preposition: refused for labels."""
    is_led = reading.low(at - 1) in ("for", "about", "into", "to")
    is_led = is_led or (reading.low(at) == "lost" and at not in reading.titled)
    return is_led and reading.words[at].key in LIGHT and 1.0 not in reading.links[at].values()


def _could_be_value(reading: Reading, at: int) -> bool:
    is_general = reading.is_vague(at) or root(reading.words[at].key) in reading.frame.described
    return (is_novel(reading, at) or _is_object(reading, at)) and not is_general


def _is_telling(reading: Reading, at: int, words: list[int], phrase: Keys, cell: Cell) -> bool:
    """Whether these words of a value, around this one, are enough to stand for it."""
    word, share = reading.words[at], len(words) / max(1, len(_content(phrase)))
    if len(words) > 1:
        is_own = reading.low(at - 1) in ("not", "no") or not reading.links[at]
        return _could_be_value(reading, at) or (share == 1 and is_own)
    if word.text.islower():
        # "Kite for haulage" does not add Brindlow Haulage.
        is_further = cell.column in reading.used and reading.low(at - 1) not in ("or", "and")
        is_remark = phrase not in reading.frame.phrases and share < 0.5 and phrase[-1] != word.key
        # One word of a long description is not its name: a home equity line of credit.
        is_described = cell.passage_id and share < 0.34 and phrase[-1] != word.key
        is_party = word.low in vocabulary.PARTIES or "person" in synonyms(word.key)
        is_described = is_described and (is_party or not reading.frame.is_kind(cell.column))
        # Students are not the Student Union.
        is_name = cell.spelling.istitle() and not reading.frame.is_kind(cell.column)
        is_name = is_name and not reading.frame.is_people(cell.column)  # devis tickets
        is_plural = word.low.endswith("s") and word.low not in cell.spelling.lower()
        is_described = is_described or (is_name and is_plural and phrase[-1] != word.key)
        if is_further or is_remark or is_described or reading.frame.is_noun(word.key):
            return False
    is_slight = (
        len(word.key) < 3 + (share == 1)
        or (reading.links[at] and not _is_object(reading, at))
        or word.key.isdigit()
    )
    return not is_slight and _could_be_value(reading, at)


def _link_parts(reading: Reading) -> None:
    """The longest overlap first, and a value's own words before those of its properties."""
    frame = reading.frame
    while True:
        options = []
        for at, index in product(reading.free(), (frame.phrases, frame.attributes)):
            if is_function(word := reading.words[at]):
                continue
            phrases = [p for p in frame.phrases_with.get(root(word.key), ()) if p in index]
            spelt = [
                p for p in phrases if word.text.istitle() and word.text in index[p][0].spelling
            ]
            found = _overlaps(reading, at, spelt or phrases)
            phrase = next(iter(found), None)
            if phrase and _is_telling(reading, at, found[phrase], phrase, index[phrase][0]):
                options.append(((len(found[phrase]), index is frame.phrases), found, index))
        if not options:
            return
        _, found, index = max(options, key=lambda option: option[0])
        _link_part(reading, found, index)


def _abbreviating(word: str, frame: Frame) -> list[Cell]:
    """The code that no document explains, but that the word begins with: ELEC for electrical."""
    return [
        cell
        for length in range(3, len(word))
        for cell in frame.phrases.get((stem(word[:length]),), ())
        if cell.value == word[:length].upper() and (cell.column, cell.value) not in frame.names
    ]


def link_hinted_values(reading: Reading) -> None:
    for phrase, hint in reading.hints.items():
        for start in range(len(reading.words)) if hint.cell else ():
            words = reading.free(range(start, start + len(phrase)))
            if hint.cell and tuple(reading.words[at].key for at in words) == phrase:
                stated = reading.stated(start, start + len(phrase))
                reading.doubt(hint.confidence, f"read {stated!r} as {hint.cell.value}")
                add_value(reading, [hint.cell], words)


def link_loose_values(reading: Reading) -> None:
    """For the words that nothing else has explained."""
    frame = reading.frame
    _link_parts(reading)
    for at in reading.free():
        word = reading.words[at]
        if not is_novel(reading, at) or 1.0 in reading.links[at].values():
            continue
        same = [c for key in same_values(word.key) for c in frame.phrases.get((key,), ())]
        if cells := same or _abbreviating(word.low, frame):
            reading.doubt(INFERRED, f"read {word.text!r} as {cells[0].value}")
            add_value(reading, cells, [at])
        elif word.low.startswith("un") and (cells := frame.phrases.get((stem(word.low[2:]),), [])):
            add_value(reading, cells, [at])
            reading.conditions[-1] = replace(reading.conditions[-1], negated=True)
            reading.doubt(INFERRED)
