"""Numbers as people write them: in digits with any locale's separators, or in English words."""

import re
from decimal import Decimal

_ONES = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_OTHERS = {"once": 1, "twice": 2, "duo": 2, "trio": 3, "quartet": 4, "quintet": 5}
NUMBER_WORDS = {word: n for n, word in enumerate(_ONES)} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS)
}
_VALUES = NUMBER_WORDS | _OTHERS | {"a": 1, "an": 1}
SCALES = {
    "dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3, "万": 10**4, "million": 10**6,
    "m": 10**6, "mn": 10**6, "亿": 10**8, "billion": 10**9, "b": 10**9, "bn": 10**9,
    "trillion": 10**12,
}  # fmt: skip

_LARGE = "(?:thousand|million|billion|trillion)"
SCALE_WORD = f"(?:dozen|hundred|{_LARGE})"
_SMALL = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES[1:10])})\b)?|{'|'.join(_ONES)})\b"
_GROUP = rf"(?:{_SMALL}|a(?= {SCALE_WORD}))(?: hundred(?: (?:and )?(?>{_SMALL})(?! hundred))?)?"
# "Two million and three million" is two numbers.
_AFTER_LARGE = rf"(?:and (?>{_SMALL})(?! {SCALE_WORD})|{_GROUP})"
WORDS = rf"(?ai:{_GROUP}(?: {_LARGE} {_AFTER_LARGE}){{0,4}}|half an?|dozen|{'|'.join(_OTHERS)})"
"""Without the last word of "two million", which may as well follow digits."""

# Longest first. A lone "1,234" or "1.234" is read the English way.
_DOTTED = r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,}(?!\d))"
_COMMAS = r"(?!0)(?:\d{1,3}|\d\d?(?:,\d\d)+)(?:,\d{3})+(?!\d)(?:\.\d+)?"
_SPACED = r"(?!0)\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?!\d)(?:[.,]\d+)?"
DIGITS = rf"(?:{_DOTTED}|{_COMMAS}|{_SPACED}|\d+(?:[.,]\d+)?|(?<![.)])\.\d+)"


def from_digits(digits: str) -> Decimal:
    """Of a match of DIGITS."""
    grouping = "[.]" if re.fullmatch(_DOTTED, digits) else r"[^\d.,]"
    grouping = "," if re.fullmatch(_COMMAS, digits) else grouping
    return Decimal(re.sub(grouping, "", digits).replace(",", "."))


def from_words(words: str) -> Decimal:
    """Of a match of WORDS, with the scale that follows it."""
    total, group = 0, 0
    parts = re.split("[- ]", words.lower())
    for word in parts:
        if word not in SCALES:
            group += _VALUES.get(word, 0)
        elif SCALES[word] < 1000:
            group = (group or 1) * SCALES[word]
        else:
            total, group = total + group * SCALES[word], 0
    return Decimal(total + group) / (2 if "half" in parts else 1)
