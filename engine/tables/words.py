"""A question as words, each of which must be accounted for before the question is answered."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from manyhop.engine.retrieval.terms import CJK, fold, token_terms
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.units import abbreviated

_WORD = re.compile(
    "|".join(sorted(vocabulary.CHINESE, key=len, reverse=True))
    + rf"|[{CJK}]|(?<![^\W_])[mM][23](?![^\W_])"
    + rf"|\d+(?:,\d{{3}})*(?:\.\d+)?|[^\W\d_{CJK}]+|[%$£€¥<>=]"
)
_CONTRACTED = re.compile(
    r"n['’]t\b|(?:(?<=\bwere|\bhave|\bdoes)|(?<=\bwas|\bhas|\bhad|\bdid|\bare))nt\b", re.I
)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)|(?<=[a-z]{3})(?=[A-Z]{2})")
Keys = tuple[str, ...]


class Word(NamedTuple):
    text: str
    low: str
    """What cue patterns see."""
    key: str
    """What is matched with a table's words."""
    start: int
    end: int


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    word = fold(word[:-1] if re.fullmatch("[A-Z]{2,}s", word) else word)  # RMAs
    word = vocabulary.IRREGULAR.get(word, word)
    if word[-1:].isdigit():
        return word.replace(",", "")
    return (token_terms(word) or (word,))[0] if word.isascii() else word


@lru_cache(maxsize=100_000)
def root(key: str) -> str:
    """What `stoppage` shares with `stop`, and `closure` with `closed`."""
    return re.sub(r"(?<=[a-z]{4})(?:(?<=(.))\1)?(?:ag|ur|er|i|e)$", "", key)


def _normal(text: str) -> str:
    return abbreviated(unicodedata.normalize("NFKC", text))


def keys(text: str) -> Keys:
    return tuple(map(stem, _WORD.findall(_normal(text))))


def name_words(name: str) -> list[str]:
    """Of a column's name or a title, however they are joined."""
    parts = map(str.lower, _WORD.findall(_CAMEL.sub(" ", _normal(name))))
    return [part for part in parts if part not in ("the", "of", "in", "a")]


def name_keys(name: str) -> Keys:
    return tuple(map(stem, name_words(name)))


LIGHT = frozenset(map(stem, vocabulary.LIGHT_WORDS))
ROWS = frozenset(map(stem, vocabulary.ROWS))
MONEY = frozenset(keys(vocabulary.MONEY))
NAMING = frozenset(map(stem, vocabulary.NAMING))
EXCEPTIONS = frozenset(keys(vocabulary.EXCEPTIONS))
_GROUPS = [frozenset(map(stem, group.split())) for group in vocabulary.SYNONYMS]


@lru_cache(maxsize=10_000)
def synonyms(key: str) -> frozenset[str]:
    return frozenset().union(*(group for group in _GROUPS if key in group))


def is_general(key: str) -> bool:
    """Whether the general vocabulary has it."""
    return key in LIGHT or key in vocabulary.FUNCTION_WORDS or bool(synonyms(key))


def is_doer(noun: str) -> bool:
    """Whether it names people by their work, as far as its form shows."""
    has_ending = re.fullmatch(r"[a-z]{3,}(?:er|or|ian|ist|ant)", noun)
    return noun in vocabulary.DOERS or bool(has_ending and noun not in vocabulary.NOT_DOERS)


def same_values(key: str) -> set[str]:
    groups = (set(keys(group)) for group in vocabulary.SAME_VALUES)
    return {other for group in groups if key in group for other in group}


def is_function(word: Word) -> bool:
    return word.low in vocabulary.FUNCTION_WORDS or word.low == "how many"


def is_plain(word: Word) -> bool:
    """Whether it cannot be a name or value unless something says so."""
    return is_function(word) or word.key in LIGHT or word.low in vocabulary.STRUCTURE_WORDS


class Cue(NamedTuple):
    """A pattern's match, from word `start` up to word `end`."""

    start: int
    end: int
    match: re.Match[str]


class Sentence:
    def __init__(self, text: str) -> None:
        self.text = _CONTRACTED.sub(" not", _normal(text))
        self.words = [
            Word(m[0], vocabulary.CHINESE.get(m[0], fold(m[0])), stem(m[0]), *m.span())
            for m in _WORD.finditer(self.text)
        ]
        self.taken: set[int] = set()
        """The words that something has explained."""
        self.masked: set[int] = set()
        """The words that no pattern may match."""

    def take(self, start: int, end: int) -> None:
        self.taken.update(range(start, end))

    def free(self, among: Iterable[int] | None = None) -> list[int]:
        among = range(len(self.words)) if among is None else among
        return [at for at in among if 0 <= at < len(self.words) and at not in self.taken]

    def low(self, at: int) -> str:
        return self.words[at].low if 0 <= at < len(self.words) else ""

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The words within a range of characters."""
        inside = [at for at, w in enumerate(self.words) if start < w.end and w.start < end]
        return (inside[0], inside[-1] + 1) if inside else (0, 0)

    def find(self, pattern: str) -> Iterator[Cue]:
        """Matches on whole words, in lower case and single spaced, with `_` for a taken word."""
        hidden = self.taken | self.masked
        lows = ["_" if at in hidden else word.low for at, word in enumerate(self.words)]
        starts = [0]
        for low in lows:
            starts.append(starts[-1] + len(low) + 1)
        for match in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)", " ".join(lows)):
            inside = [at for at in range(len(lows)) if match.start() <= starts[at] < match.end()]
            if inside:
                yield Cue(inside[0], inside[-1] + 1, match)

    def cue(self, pattern: str) -> Cue | None:
        """Take the first match."""
        found = next(self.find(pattern), None)
        if found:
            self.take(found.start, found.end)
        return found
