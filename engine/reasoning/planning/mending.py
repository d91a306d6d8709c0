"""Faults of a plan line that plain code can mend, which is far cheaper than planning again."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from manyhop.engine.documents.dates import MONTH_NAME
from manyhop.engine.reasoning.planning.grammar import OPTIONS, PlanError, escaped
from manyhop.engine.reasoning.types import REFERENCE
from manyhop.engine.retrieval.terms import fold
from manyhop.engine.verification.entities import proper_names

_WORD = re.compile(r"\w+")
_NAME_WORD = r"(?<![\w#])(?:[A-ZÀ-ÞĀ-Ž]|\d)\w*"
_NAME = re.compile(rf"{_NAME_WORD}(?:(?:-|\.? ){_NAME_WORD})*")
_NEAR = 72
MONTH = re.compile(MONTH_NAME, re.IGNORECASE)

_FOR_NAME = re.compile(
    r"(?:Who is|What(?: is|'s) the (?:full )?name of) #\d\??|What(?: is|'s) #\d's (?:full )?name\??"
)
_PERSON = re.compile(r"\b(?:he|she|him|his|her)\b")
_THING = re.compile(r"(?:(?<=is )|(?<=was )|(?<=are )|(?<=were ))(?:it|they)\b(?=(?: \w+ed)?\W*$)")

# Writing prose takes many times as long as a look-up, so the question has to ask for it.
_OPEN_ENDED = re.compile(
    r"\b(?:why|how(?! (?:many|much|long|often|old|far|big|soon|quickly))|explain|describe|summar\w+"
    r"|overview|outline|reasons?|factors|drivers|tell me|about|happened|compare|differ\w*|pros"
    r"|risks|process|procedure|steps|polic(?:y|ies)|rules|main|key|story|background|going on"
    r"|should|walk|rundown|recap|gist)\b",
    re.IGNORECASE,
)

# Only comparatives can show that the direction is wrong; any word of its own clears an operator.
_EARLY = ("earlier|older|sooner|soonest", "first|earliest|oldest|before|longer|longest")
_LATE = ("later|younger|newer", "last|latest|youngest|newest|after|recent|recently")
_LARGE = ("larger|bigger|higher|longer", "more|most|largest|biggest|highest|longest|greater")
_SMALL = ("smaller|fewer|lower|shorter|cheaper", "less|least|smallest|fewest|lowest|shortest")
_OPPOSITES = (
    {"earliest": _EARLY, "latest": _LATE},
    {"oldest": _EARLY, "youngest": _LATE},
    {"largest": _LARGE, "smallest": _SMALL},
)


def mended(line: str, earlier: Sequence[str], question: str) -> str:
    """Raises PlanError for a pronoun that nothing explains."""
    word, _, text = line.strip().partition(" ")
    # `test` compares only figures; `same` and `differ` compare names too.
    if word == "test" and re.fullmatch(r"#\d+ *=+ *#\d+", text):
        word = "differ" if re.search(r"\bdiffer", question, re.IGNORECASE) else "same"
        text = " ".join(re.findall(r"#\d+", text))
    if not re.search(r"[^\W\d]", text):
        return f"{_direction(word, question)} {text}"
    # Documents give a person's date of birth, which stays true, rather than an age.
    if (age := re.fullmatch(r"How (?:old|young) is (\[.+\])\?", text)) and question[
        :3
    ].lower() == "who":
        word, text = "date", f"When was {age[1]} born?"
    if word == "explain" and question.isascii() and not _OPEN_ENDED.search(question):
        word = "text"
    return f"{word} {_referenced(snapped(text, question), earlier)}"


def only_asks_for_name(line: str, earlier: Sequence[str]) -> bool:
    """A last step for "name, please". The step before it gives a name already."""
    match = _FOR_NAME.fullmatch(line.partition(" ")[2])
    return bool(match and f"#{len(earlier)}" in line and re.match(r"person |\w+ Who ", earlier[-1]))


def snapped(text: str, question: str) -> str:
    """A small model miscopies rare names, so near misses get the question's spelling back."""
    known = {fold(word) for word in _WORD.findall(question)}

    def is_known(word: str) -> bool:
        is_mended_typo = word.islower() and any(OSA.distance(word, each) == 1 for each in known)
        return fold(word) in known or is_mended_typo or bool(MONTH.fullmatch(word))

    def snap(copy: str) -> str:
        if REFERENCE.search(copy) or all(map(is_known, _WORD.findall(copy))):
            return copy
        return _nearest(copy, question, text) or _NAME.sub(snap_part, copy)

    def snap_part(name: re.Match[str]) -> str:
        return _WORD.sub(
            lambda w: w[0] if is_known(w[0]) else _nearest(w[0], question, text) or w[0],
            name[0],
        )

    def snap_piece(match: re.Match[str]) -> str:
        if match[1] is not None:
            return f"[{'|'.join(snap(option.strip()) for option in match[1].split('|'))}]"
        return snap(match[0])

    # The first word has its capital whatever it is.
    first = re.match(r"[A-Z][a-z]*\b", text)
    start = first.end() if first else 0
    return text[:start] + re.sub(f"{OPTIONS.pattern}|{_NAME.pattern}", snap_piece, text[start:])


def _nearest(copy: str, question: str, text: str) -> str | None:
    words, length = list(_WORD.finditer(question)), len(_WORD.findall(copy))
    spans = (
        question[first.start() : last.end()]
        for n, first in enumerate(words)
        for last in words[n + max(length - 2, 0) : n + length + 1]
    )
    # What the line already has elsewhere was not what the model was copying here.
    folded = fold(copy)
    scored = ((fuzz.ratio(folded, fold(s)), s) for s in spans if not re.search(r"[|\[\]\n]", s))
    near = sorted({pair for pair in scored if pair[0] >= _NEAR}, reverse=True)
    best = next((span for _, span in near if not _holds(text, span, copy)), None)
    if best is None:
        return None
    if best.islower():
        # One changed letter may be a typo that the planner mended. Rare names tend to lose one.
        typed, mend = fold(best), fold(copy)
        is_kept = len(mend) > len(typed) or sorted(mend) == sorted(typed) or copy.islower()
        is_mended = OSA.distance(mend, typed) <= (is_kept or " " in copy)
        return copy if is_mended else escaped(_cased(best, copy))
    return escaped(best) + ")" * (best.count("(") - best.count(")"))


def _holds(text: str, span: str, copy: str) -> bool:
    rest = text.replace(copy, " ", 1)
    return re.search(rf"(?<!\w){re.escape(span)}(?!\w)", rest, re.IGNORECASE) is not None


def _cased(span: str, copy: str) -> str:
    if copy.isupper():
        return span.upper()
    return " ".join(word.capitalize() for word in span.split()) if copy[0].isupper() else span


def _referenced(text: str, earlier: Sequence[str]) -> str:
    """A pronoun with nothing in its own line to stand for means an earlier line's answer."""
    pronoun = _PERSON.search(text) or _THING.search(text)
    if not pronoun or not earlier or REFERENCE.search(text) or OPTIONS.search(text):
        return text
    if proper_names(text[: pronoun.start()]) or len(text[: pronoun.start()].split()) > 4:
        return text
    is_person = pronoun.re is _PERSON
    fitting = [n for n, line in enumerate(earlier, 1) if line.startswith("person ") == is_person]
    if not fitting:
        raise PlanError(f'line {len(earlier) + 1} says "{pronoun[0]}" where it needs a name or #n')
    owns = pronoun[0] == "his" or (pronoun[0] == "her" and text[pronoun.end() :].strip("? "))
    reference = f"#{fitting[-1]}" + ("'s" if owns else "")
    return text[: pronoun.start()] + reference + text[pronoun.end() :]


def _direction(operator: str, question: str) -> str:
    """Turns a comparison round if the question has only words for the other direction."""
    for pair in _OPPOSITES:
        if operator in pair:
            [other] = pair.keys() - {operator}
            own = re.search(rf"\b(?:{'|'.join(pair[operator])})\b", question, re.IGNORECASE)
            theirs = rf"\b(?:{pair[other][0]})\b(?=[,:]|\W*$| than| of)"
            superlative = rf"\b(?:{'|'.join(pair[other])})(?=[,:?]|$| between)"
            if not own and re.search(f"{theirs}|{superlative}", question):
                return other
    return operator
