"""The capitalised phrases and codes of a passage, through which passages link."""

import re
from enum import IntEnum

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.names.phrases import key
from manyhop.engine.retrieval.terms import STOP_WORDS

_UPPER = "A-ZÀ-ÖØ-ÞĀ-ſА-ЯΑ-Ω"
WORD = rf"[{_UPPER}][^\W_]*(?:(?:-|['’](?!s\b))[^\W_]+)*"
"""One capitalised word, without a possessive ending."""
PHRASE = rf"{WORD}(?: (?:(?:of|for|de|del|da|di|van|von|der|la|le|al|&)(?: the)? )?{WORD}){{0,6}}"
CODE = r"[A-Z]{1,6}[-_/]?\d+[A-Z]?(?:[-_/][A-Z0-9]+)*|[A-Z]{2,6}(?:-[A-Z0-9]+)+"

_CODE = re.compile(rf"(?<![A-Za-z0-9])(?:{CODE})(?![A-Za-z0-9])")
_PHRASE = re.compile(rf"(?<![\w'’-]){PHRASE}")
_BRACKETED = re.compile(r"[《「“]([\u3400-\u9fff][^《》「」“”，。]{1,15})[》」”]")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n|•])[\s*_\"'“‘(#>-]*$")
_CALENDAR = frozenset(
    re.findall(
        r"\w+",
        """january february march april may june july august september october november december
        monday tuesday wednesday thursday friday saturday sunday""",
    )
)


class About(IntEnum):
    """How far a passage is about a name that it holds."""

    MENTIONS = 0
    OPENS_WITH = 1
    DEFINES = 2
    """The name is its heading or the key of its row, or is given an alias in it."""


def starts_sentence(text: str, start: int) -> bool:
    return _SENTENCE_START.search(text, max(0, start - 8), start) is not None


def codes(text: str) -> list[str]:
    return _CODE.findall(text)


def trimmed(phrase: str) -> str:
    """Without the words that only a sentence's start made capitals: "In Oslo" is "Oslo"."""
    first, _, rest = phrase.partition(" ")
    if first.lower() in STOP_WORDS and (len(first) == 1 or not first.isupper()):
        return trimmed(rest)
    return phrase


def proper_names(text: str, *, prose: bool) -> list[tuple[int, str]]:
    """With their offsets. In prose, a lone word that opens a sentence proves nothing."""
    found = [(match.start(), match[0]) for match in _CODE.finditer(text)]
    for match in _PHRASE.finditer(text):
        name = trimmed(match[0])
        if len(name) < 2 or name.lower() in _CALENDAR:
            continue
        lone = name == match[0] and " " not in name and not name.isupper()
        if not (prose and lone and starts_sentence(text, match.start())):
            found.append((match.start(), name))
    if not text.isascii():
        found += [(match.start(1), match[1]) for match in _BRACKETED.finditer(text)]
    return found


def mentions(passage: Passage) -> dict[int, About]:
    """The keys of the passage's names."""
    found: dict[int, About] = {}

    def note(name: str, about: About) -> None:
        found[key(name)] = max(about, found.get(key(name), about))

    if passage.cells:
        for column, (_, value) in enumerate(passage.cells):
            for _, name in proper_names(value, prose=len(value) > 60):
                keyed = column == 0 and name == value
                note(name, About.DEFINES if keyed else About.MENTIONS)
    else:
        for start, name in proper_names(passage.text, prose=True):
            note(name, About.OPENS_WITH if start < 5 else About.MENTIONS)
    for heading in (passage.title if passage.position == 0 else "", *passage.headings[-1:]):
        for _, name in proper_names(heading, prose=True):
            note(name, About.OPENS_WITH if passage.cells else About.DEFINES)
    return found
