"""A question as words, each of which must be accounted for before the question is answered."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from manyhop.engine.retrieval.terms import CJK, fold, token_terms
from manyhop.engine.tables import vocabulary

_WORD = re.compile(
    "|".join(sorted(vocabulary.CHINESE, key=len, reverse=True))
    + rf"|[{CJK}]|\d+(?:,\d{{3}})*(?:\.\d+)?|[^\W\d_{CJK}]+|[%$£€¥<>=]"
)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)")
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
    word = fold(word)
    word = vocabulary.IRREGULAR.get(word, word)
    if word[:1].isdigit():
        return word.replace(",", "")
    return (token_terms(word) or (word,))[0] if word.isascii() else word


def keys(text: str) -> Keys:
    return tuple(map(stem, _WORD.findall(unicodedata.normalize("NFKC", text))))


def name_keys(name: str) -> Keys:
    """Of a column's name or a title, however its words are joined."""
    parts = _WORD.findall(_CAMEL.sub(" ", unicodedata.normalize("NFKC", name)))
    return tuple(stem(part) for part in parts if part.lower() not in ("the", "of", "in", "a"))


LIGHT = frozenset(map(stem, vocabulary.LIGHT_WORDS))
_GROUPS = [frozenset(map(stem, group.split())) for group in vocabulary.SYNONYMS]


@lru_cache(maxsize=10_000)
def synonyms(key: str) -> frozenset[str]:
    return frozenset().union(*(group for group in _GROUPS if key in group))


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
        text = unicodedata.normalize("NFKC", text)
        self.text = re.sub(r"n['’]t\b", " not", text, flags=re.IGNORECASE)
        self.words = [
            Word(m[0], vocabulary.CHINESE.get(m[0], fold(m[0])), stem(m[0]), *m.span())
            for m in _WORD.finditer(self.text)
        ]
        self.taken: set[int] = set()
        """The words that something has explained."""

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
        lows = ["_" if at in self.taken else word.low for at, word in enumerate(self.words)]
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
