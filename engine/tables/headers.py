"""The words that a column's name stands for, as systems shorten them: `Net Amt`, `DLY_MIN`."""

import re
from collections.abc import Mapping, Sequence

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import Keys, is_general, name_words, stem

_SCALE = re.compile(r"\(?\b[01] ?(?:-|–|to) ?(?:5|10|100)\b\)?")
_DEGREES = re.compile(r"° ?[CF]\b")


def abbreviates(short: str, word: str) -> bool:
    """By its beginning (`rej`), its beginning and end (`recd`), or its consonants (`bkfst`)."""
    if not (short.isalpha() and short.isascii() and 3 <= len(short) <= len(word) - 2):
        return False
    letters = iter(word)
    is_skeleton = short[0] == word[0] and not re.search("[aeiou]", short[1:])
    is_skeleton = is_skeleton or (
        word.startswith(short[:-1]) and short[-1] == word[-1] and len(short) > 3
    )
    return word.startswith(short) or (is_skeleton and all(letter in letters for letter in short))


def may_be_short(word: str) -> bool:
    return (
        len(word) <= 5 and word not in UNITS and not is_general(max(stem(word), word[:3], key=len))
    )


def spelt_by_title(headers: Sequence[str], title: Sequence[str]) -> dict[str, str]:
    """In a file of volunteers' shifts, `Vol` is a volunteer and no volume."""
    return {
        short: stem(word)
        for short in headers
        for word in title
        if word.startswith(short) and abbreviates(short, word[:-1])
        if short in vocabulary.IRREGULAR or may_be_short(short)
    }


def header_keys(column: Column, long_words: Mapping[str, str]) -> Keys:
    name = _DEGREES.sub(" temperature", _SCALE.sub(" score", column.name))
    words = name_words(re.sub(r"#\W*$", " number", name))
    words = [
        word[:-1] if word[-1] == "s" and word[:-1] in vocabulary.IRREGULAR else word
        for word in words
    ]
    return tuple(dict.fromkeys(long_words.get(word) or stem(word) for word in words))
