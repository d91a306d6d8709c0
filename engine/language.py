"""Whether a model knows the language of a text, so that others can bypass it."""

import re
from collections.abc import Collection
from typing import Literal

Language = Literal["en", "zh", "other"]

HAN = r"\u3400-\u9fff\uf900-\ufaff"
"""Chinese characters, for use inside a character class."""

_HAN = re.compile(f"[{HAN}]")
_LATIN_WORD = re.compile(r"[A-Za-z\u00c0-\u024f]+")
_OTHER_WORD = re.compile(rf"[^\W\d_A-Za-z\u00c0-\u024f{HAN}]+")


def language_of(text: str) -> Language:
    """The language by its script. A foreign name in English prose does not change it."""
    if text.isascii():
        return "en"
    words: dict[Language, float] = {
        "en": len(_LATIN_WORD.findall(text)),
        "zh": len(_HAN.findall(text)),
        "other": len(_OTHER_WORD.findall(text)),
    }
    return max(words, key=words.__getitem__)


def knows(languages: Collection[str], text: str) -> bool:
    """Whether a model with these languages ("*" is all) may score the text."""
    return "*" in languages or language_of(text) in languages
