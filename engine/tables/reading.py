"""A question as read against one table: which of its words name which columns."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from manyhop.engine.documents.dates import MONTHS
from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.links import EXACT, is_part_of_name, is_titled, links_of, short_form
from manyhop.engine.tables.query import Condition, Lookup
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    EXCEPTIONS,
    LIGHT,
    MONEY,
    NAMING,
    ROWS,
    Keys,
    Sentence,
    Word,
    is_function,
    is_plain,
    keys,
    root,
    stem,
)

DOUBTFUL = 0.25
"""Between the scheduler's default thresholds: a hint, but not an answer that stands alone."""
INFERRED = 0.7
SETTLED = 0.8

_STATES = frozenset(map(stem, vocabulary.STATES))
_UNMARKED = frozenset(keys("weight volume duration quantity amount value total name"))
_UNQUALIFYING = _UNMARKED | MONEY | LIGHT | NAMING | {"net"}
_TOWARDS_FILE = ("in", "on", "to", "by", "per", "from", "across", "at", "over")
_FILE = (
    rf"(?:{'|'.join(f'(?<={word} )' for word in _TOWARDS_FILE)}|^)(?:the |our )?"
    rf"(?:(?!(?:in|on|the|we|of|to) )\S+ ){{0,4}}?(?:{'|'.join(vocabulary.FILES)})"
)
_BEING = {"is", "are", "was", "were", "been", "still", "we"}


class Hint(NamedTuple):
    """What the documents or a model say about words that the table does not have."""

    cell: Cell | None = None
    column: Column | None = None
    lookup: Lookup | None = None
    confidence: float = INFERRED
    general: bool = False
    """The word is true of any row: a fault is a problem."""
    common: bool = False
    """The documents use the word throughout, as they do for what the organisation deals in."""


Hints = Mapping[Keys, Hint]


class Doubt(NamedTuple):
    confidence: float
    """The most that the answer can have. At 0 there is no answer."""
    reason: str = ""


class Threshold(NamedTuple):
    """On a group's count, or on its total of a column."""

    test: str
    value: float
    column: Column | None


class Reading(Sentence):
    def __init__(self, text: str, frame: Frame, hints: Hints) -> None:
        super().__init__(text)
        self.frame, self.hints = frame, hints
        self.conditions: list[Condition] = []
        self.threshold: Threshold | None = None
        self.doubts: list[Doubt] = []
        self.words = [self._in_short(word) for word in self.words]
        self.masked = {at for at in range(len(self.words)) if is_part_of_name(self, at, frame)}
        self.cells: list[Cell] = []
        """The values that the question names."""
        self.spans: list[tuple[Column, list[int]]] = []
        """The words that state each of those values."""
        self.naming: dict[int, Column] = {}
        """The words that have been used up as the name of a column."""
        self.partial: set[int] = set()
        """Those of them that are only a part of a value."""
        self.general = {phrase[0] for phrase, hint in hints.items() if hint.general}
        self.common = {phrase[0] for phrase, hint in hints.items() if hint.common}
        self.unknown_heads: list[int] = []
        """Nouns that are asked about, but that name no column."""
        self.used: set[Column] = set()
        self.evidence = 0.0
        """How many words have been found in the table, counting a synonym as half."""
        self.links = [
            {c: EXACT} if (c := self.hint(at).column) else links_of(self, at, frame)
            for at in range(len(self.words))
        ]
        """For each word, the columns that it may name. Emptied once the word has been used."""
        self.titled = {
            at for at, links in enumerate(self.links) if is_titled(self, at, links, frame)
        }
        """The words that name the table or its rows."""
        self.filed = self._file_words()
        """The words that name the file: in the `pager export`."""

    def _in_short(self, word: Word) -> Word:
        """With the key under which the headers have it."""
        if whole := self.frame.long_words.get(word.key):
            return word._replace(key=whole)
        if short := short_form(word, self, self.frame):
            self.doubt(INFERRED, f"took {short!r} in a header to mean {word.text!r}")
            return word._replace(key=stem(short))
        return word

    def _file_words(self) -> set[int]:
        for cue in self.find(_FILE) if self.frame.is_data else ():
            words = [at for at in range(cue.start, cue.end) if not is_function(self.words[at])]
            if cue.start == 0 and self.low(0) not in ("the", "our") and set(words) - self.titled:
                continue
            own = [at for at in words[:-1] if self._is_in_title(at)]
            is_bare = len(words) == 1 and self.low(cue.start) in ("the", "our")
            if set(own) - self.numerals() or (words[-1] in self.titled and (own or is_bare)):
                self.titled.update(own, words[-1:])
                dated = {at for at in words if at in self.numerals() or self.low(at)[:3] in MONTHS}
                self.taken.update({*own, words[-1]} - dated)
                return set(words)
        return set()

    def _is_in_title(self, at: int) -> bool:
        key = self.words[at].key
        return at in self.titled or any(
            len(own) > 3 and key.startswith(own) for own in self.frame.title_keys
        )

    def hint(self, at: int) -> Hint:
        return self.hints.get((self.words[at].key,), Hint())

    def is_vague(self, at: int) -> bool:
        """Whether it is a noun for the rows of any table."""
        key = stem(self.low(at))
        return (key in ROWS or key.endswith("load")) and not self.low(at).endswith("ed")

    def doubt(self, confidence: float, reason: str = "") -> None:
        self.doubts.append(Doubt(confidence, reason))

    def ranked(
        self, among: Iterable[int], fits: Callable[[Column], bool], titled: bool = True
    ) -> list[tuple[float, Column]]:
        """The fitting columns that these words name, best first."""
        among = [at for at in among if 0 <= at < len(self.words)]
        asked = {word.key for word in self.words}
        implied = _UNMARKED.union(self.frame.title_keys)
        scores = []
        for column, name in self.frame.column_keys.items():
            found = {self.words[at].key: at for at in among if column in self.links[at]}
            if fits(column) and any(titled or at not in self.titled for at in found.values()):
                weights = [
                    self.links[at][column] * (0.4 if at in self.titled else 1)
                    for at in found.values()
                ]
                # `Weight (kg)` says no more than `kilos` does, and `Discarded (kg)` does.
                covered = [1 if key in asked else 0.5 * (key in implied) for key in name]
                # Nor are the damaged units meant, unless they are asked for.
                is_exception = not EXCEPTIONS.isdisjoint(set(name) - asked - implied)
                coverage = sum(covered) / max(1, len(name)) - 0.2 * is_exception
                strength = max(weights) + 0.5 * (sum(weights) - max(weights))
                scores.append((strength + 0.3 * coverage - 0.1 * self.frame.is_id(column), column))
        return sorted(scores, key=lambda scored: -scored[0])

    def qualifiers(self, column: Column) -> set[str]:
        """The words of its name that say what it measures, but that the question lacks."""
        own = set(self.frame.column_keys[column]) - _UNQUALIFYING
        return own - self.frame.title_keys - {word.key for word in self.words} - UNITS.keys()

    def column(
        self, among: Iterable[int], fits: Callable[[Column], bool], titled: bool = True
    ) -> Column | None:
        """The fitting column that these words name best. The words that name it are used up."""
        among = list(among)
        ranked = self.ranked(among, fits, titled)
        if not ranked:
            return None
        score, column = ranked[0]
        if len(ranked) > 1 and ranked[1][0] == score:
            column, rival = sorted((column, ranked[1][1]), key=self.frame.size, reverse=True)
            # A trade of over £1,000 is one of that value, and not of that commission.
            is_main = self.frame.size(column) > 10 * self.frame.size(rival) > 0
            is_main = is_main and not ranked[2:] and all(map(self.frame.currency, (column, rival)))
            reason = f"used the column {column.name}, but {rival.name} fits as well"
            self.doubt(INFERRED if is_main else DOUBTFUL, reason)
        if all(self.links[at].get(column) != EXACT for at in among if 0 <= at < len(self.words)):
            self.doubt(SETTLED)
        self.use(column, among)
        return column

    def use(self, column: Column, among: Iterable[int] = ()) -> None:
        self.used.add(column)
        for at in among:
            if 0 <= at < len(self.words) and column in self.links[at] and at not in self.titled:
                self.taken.add(at)
                self.naming[at] = column
                self.evidence += self.links[at][column]
                self.links[at] = {}

    def phrase(self, at: int, step: int) -> list[int]:
        """The run of free content words from here, forwards or backwards."""
        run = []
        while self.free([at]) and (self.links[at] or not is_function(self.words[at])):
            if self.low(at) in vocabulary.STRUCTURE_WORDS and not self.links[at]:
                break
            run.append(at)
            at += step
        return run

    def before(self, at: int) -> list[int]:
        """The phrase before a word, across a few small words such as `of` or `was`."""
        for back in range(at - 1, max(-1, at - 4), -1):
            if run := self.phrase(back, -1):
                return run[:3]
            if back in self.taken:
                break
        return []

    def numerals(self) -> set[int]:
        """The words of numbers and codes, which are in too many titles to identify a table."""
        return {at for at, w in enumerate(self.words) if w.key.isdigit() or w.key in ("h", "q")}

    def stated(self, start: int, end: int) -> str:
        return self.text[self.words[start].start : self.words[end - 1].end]

    def unexplained(self) -> list[int]:
        """The words that might choose among the rows, but that nothing in the query stands for."""

        def explained(at: int) -> bool:
            word = self.words[at]
            if at in self.titled:
                return True
            if word.low in vocabulary.STRUCTURE_WORDS:
                return False
            if word.low in vocabulary.EMPHASIS:
                return any(condition.at == at + 1 for condition in self.conditions)
            if (
                word.low.endswith("s")
                and root(word.key) in self.frame.left_out
                and not is_function(word)
                and not self.links[at]
            ):
                return False
            if word.low == "new" and not self.links[at]:
                # Every row was new once, but not every customer in it.
                return at + 1 not in self.naming and self.low(at - 1) not in _BEING
            if word.key in LIGHT and self.low(at + 1) == "off" and self.low(at + 2) != "the":
                return False  # called off, put off
            if self.low(at - 1) in _BEING:
                if word.low in ("out", "off", "down", "due") and self.low(at + 1) != "to":
                    return False
                if word.key in _STATES and all(column.type == "date" for column in self.used):
                    return False
            if is_plain(word) or not self.used.isdisjoint(self.links[at]):
                return True
            every = self.low(at - 1) in ("all", "any", "every", "across")
            return any(every or column.type == "date" for column in self.links[at])

        return [at for at in self.free() if not explained(at)]
