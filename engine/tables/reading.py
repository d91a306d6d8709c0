"""A question as read against one table: which of its words name which columns."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from manyhop.engine.documents.dates import MONTHS
from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.headers import abbreviates
from manyhop.engine.tables.query import Condition, Lookup
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    EXCEPTIONS,
    LIGHT,
    ROWS,
    Keys,
    Sentence,
    is_doer,
    is_function,
    is_plain,
    keys,
    name_words,
    root,
    stem,
    synonyms,
)

DOUBTFUL = 0.25
"""Between the scheduler's default thresholds: a hint, but not an answer that stands alone."""
INFERRED = 0.7
SETTLED = 0.8

_EXACT, _SYNONYM = 1.0, 0.5
_NAMING = frozenset(map(stem, vocabulary.NAMING))
_STATES = frozenset(map(stem, vocabulary.STATES))
_UNMARKED = frozenset(keys("weight volume duration quantity amount value total name"))
_MONEY = frozenset(keys(f"{vocabulary.MONEY} net"))
_DEALING = frozenset(keys("buy order owe donate supply"))
_PARTIES = frozenset(map(stem, vocabulary.PARTIES))
_TOWARDS_FILE = ("in", "on", "to", "by", "per", "from", "across", "at", "over")
_FILE = (
    rf"(?:{'|'.join(f'(?<={word} )' for word in _TOWARDS_FILE)}|^)(?:the |our )?"
    rf"(?:(?!(?:in|on|the|we|of|to) )\S+ ){{0,4}}?(?:{'|'.join(vocabulary.FILES)})"
)
_BEING = {"is", "are", "was", "were", "been", "still", "we"}
_ASKING_FOR = ("which", "what", "top", "busiest", "per", "each", "by")
_ASKING = {"who", "whom", "whose", "where", "$", "£", "€", "¥"}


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
        self._read_abbreviations()
        self.masked = {at for at in range(len(self.words)) if self._is_part_of_name(at)}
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
        self.links = [self._links(at) for at in range(len(self.words))]
        """For each word, the columns that it may name. Emptied once the word has been used."""
        self.titled = {at for at in range(len(self.words)) if self._is_titled(at)}
        """The words that name the table or its rows."""
        self.filed = self._file_words()
        """The words that name the file: in the `pager export`."""

    def _read_abbreviations(self) -> None:
        """A word that the table has only in short is matched by that."""
        shorts = self.frame.short_words - {word.low for word in self.words}
        for at, word in enumerate(self.words):
            if whole := self.frame.long_words.get(word.key):
                self.words[at] = word._replace(key=whole)
                continue
            found = [short for short in shorts if abbreviates(short, word.low)]
            if len(found) == 1 and not (
                (is_plain(word) and len(word.low) < 8)
                or word.key in self.frame.keys
                or (word.key,) in self.frame.phrases
            ):
                self.words[at] = word._replace(key=stem(found[0]))
                self.doubt(INFERRED, f"took {found[0]!r} in a header to mean {word.text!r}")

    def _is_part_of_name(self, at: int) -> bool:
        if self.low(at) not in vocabulary.NAME_PARTS:
            return False
        said = [word.key for word in self.words[max(0, at - 1) : at + 2]]
        names = (pair for name in self.frame.column_keys.values() for pair in pairwise(name))
        is_titled = self.words[at].key in self.frame.title_keys and self.low(at + 1) != "of"
        return is_titled or not set(pairwise(said)).isdisjoint(
            p for p in names if self.words[at].key in p
        )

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

    def _links(self, at: int) -> dict[Column, float]:
        word = self.words[at]
        if hinted := self.hint(at).column:
            return {hinted: _EXACT}
        own = self.frame.column_keys
        if (
            is_function(word)
            and word.low not in _ASKING
            and (self.low(at - 1), word.low) != ("how", "far")
        ):
            named = [
                c for c in own if word.key in own[c] and word.low in ("due", "from", "to", "%")
            ]
            if alone := [c for c in own if own[c][:1] == (word.key,) and word.low == "overall"]:
                return dict.fromkeys(alone, _EXACT)
            return {c: _SYNONYM for c in named if word.low != "due" or self.low(at + 1) != "to"}
        # `Qty Returned` is not the returns.
        links = {
            column: _SYNONYM
            if word.low[:-1] + "ed" in name_words(column.name)
            and word.low[-1] == "s"
            and self.frame.is_measure(column)
            else _EXACT
            for column in own
            if word.key in own[column]
        }
        if word.low in ("units", "items"):  # They are not the unit price.
            links = {c: weight for c, weight in links.items() if _MONEY.isdisjoint(own[c])}
        for column, name in own.items():
            held, asked = self.frame.unit(column), UNITS.get(word.low)
            unit = (
                self.frame.currency(column)[-1:],
                stem(held.name if held else column.unit or " "),
            )
            asked = held if held and (held.name, word.low) == ("lb", "pounds") else asked
            if held and asked and held.dimension == asked.dimension:
                links.setdefault(column, _EXACT if held == asked else _SYNONYM)
            elif word.key in name:
                continue
            elif column.type != "text" and root(word.key) in map(root, name):
                links.setdefault(column, _SYNONYM)
            elif not synonyms(word.key).isdisjoint((*name, *unit)):
                # "Total" and "value" mean money only as a column's name.
                weight = _SYNONYM / (2 if word.low in ("total", "value") else 1)
                rate = "price" in name and not word.low.startswith(("expensive", "cheap", "cost"))
                is_far = word.low.startswith("long") and held and held.dimension != "time"
                # Sales are not a price, and a long shift is not one of many miles.
                links.setdefault(column, weight * (0.8 if rate or is_far else 1))
            elif (
                self.low(at - 1) in _ASKING_FOR
                and is_doer(word.low)
                and self.frame.is_people(column)
            ):
                links.setdefault(column, _SYNONYM)
        if word.low.removesuffix("s") in vocabulary.DOERS and _EXACT not in links.values():
            # An account has a name too, but it is no rep.
            people = dict.fromkeys(filter(self.frame.is_people, own), _SYNONYM)
            links = {column: weight / 2 for column, weight in links.items()} | people
        if word.low == "who" and (
            not links or any(w.key in _DEALING for w in self.words[at : at + 3])
        ):
            parties = (c for c in own if c.type == "text" and _PARTIES.intersection(own[c]))
            links = dict.fromkeys(parties, _SYNONYM) or links
        return links

    def _is_titled(self, at: int) -> bool:
        word = self.words[at]
        if is_function(word):
            return False
        if (
            self.low(at - 1) in _ASKING_FOR
            and is_doer(word.low)
            and any(map(self.frame.is_people, self.links[at]))
        ):
            return False  # a greenkeeper is no row of the greenkeeping log
        if not self.frame.title_keys.isdisjoint((word.key, word.low.removesuffix("s"))):
            return True
        if word.key == "sell" and "sale" in self.frame.title_keys and not self.links[at]:
            return True
        if len(word.key) > 3 and any(key[3:].endswith(word.key) for key in self.frame.title_keys):
            return True  # the shop, for `proshop`
        holding = self.frame.phrases_with.get(root(word.key), ())
        cells = (cell for phrase in holding[:20] for cell in self.frame.phrases.get(phrase, ()))
        if not self.links[at] and any(self.frame.is_kind(cell.column) for cell in cells):
            return False  # "breakdowns" are a cause of stops before they are the stops
        if root(word.key) in map(root, self.frame.title_keys) and not self.links[at]:
            return True
        if _EXACT in self.links[at].values():
            names = [self.frame.column_keys[c] for c in self.links[at] if self._labels(c)]
            things = all(word.key in name[:-1] and name[-1] not in _NAMING for name in names)
            if len(names) == len(self.links[at]) and things and word.low.endswith("s"):
                return True  # departures are the rows of a table with a departure site
            first = self.frame.columns[0]
            name = self.frame.column_keys[first]
            is_key = self.frame.is_unique(first) and self.frame.is_data
            if self.frame.is_id(first):
                return is_key and word.key in (name[:-1] or name)
            return is_key and first.type == "text" and name == (word.key,) != ("name",)
        is_free = word.low == "late" or all(
            column.type == "text" and weight < _EXACT for column, weight in self.links[at].items()
        )
        return is_free and not synonyms(word.key).isdisjoint(self.frame.title_keys)

    def _labels(self, column: Column) -> bool:
        return column.type == "text" and not self.frame.true_values(column)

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
        own = {
            key
            for key in self.frame.column_keys[column]
            if not (key in _UNMARKED or key in _MONEY or key in LIGHT or key in _NAMING)
        }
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
        if all(self.links[at].get(column) != _EXACT for at in among if 0 <= at < len(self.words)):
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
