"""Titles and aliases, by patterns that documents of any organisation use."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.names.mentions import CODE, PHRASE, WORD, codes, trimmed
from manyhop.engine.retrieval.names.phrases import MAX_WORDS, key, words
from manyhop.engine.retrieval.terms import STOP_WORDS

AliasKind = Literal["name", "abbreviation", "code", "role", "short"]


class Entry(NamedTuple):
    """A name that a passage gives, and what it says that the name stands for."""

    text: str
    kind: Literal["title"] | AliasKind
    other: str = ""
    other_kind: AliasKind = "name"


_JOB = (
    r"(?:head|chief|director|manager|officer|lead|leader|president|chair(?:man|woman|person)?"
    r"|secretary|treasurer|controller|counsel|supervisor|superintendent|co-?ordinator|engineer"
    r"|administrator|executive|partner|principal|dean|registrar|analyst|architect|accountant"
    r"|adviser|advisor|specialist|inspector|warden|clerk|consultant|technician|c[efiot]o|s?vp)"
)
_HAS_JOB = re.compile(rf"\b{_JOB}\b", re.IGNORECASE)
_HONORIFICS = ("Dr", "Mr", "Mrs", "Ms", "Prof")
_PERSON = (
    rf"(?:(?:{'|'.join(_HONORIFICS)})\.? )?(?P<person>{WORD}(?: (?:van |von |de )?{WORD}){{1,2}})"
)
_ROLE = rf"(?P<role>{PHRASE}|head of {WORD}|(?:(?<=the )|(?<=our )|(?<=its ))[a-z]+ {_JOB}\b)"
_THE = r"(?:(?i:the|our|its) )?(?:new |acting )?"
_HOLDS = [
    re.compile(
        rf"\b{_PERSON}(?:, | \(| [-–—] | is | (?:becomes|joins as|serves as) ){_THE}{_ROLE}"
    ),
    re.compile(rf"\b(?P<role>{PHRASE}|head of \w+)(?: is |: |, | \(| [-–—] ){_PERSON}"),
    re.compile(rf"\b(?i:the|our) (?P<role>[a-z]+ {_JOB})(?: is |, ){_PERSON}"),
]
_IS_PERSON = re.compile(_PERSON)
_IS_CODE = re.compile(rf"{CODE}|[A-Z]{{2,6}}")
_IS_PHRASE = re.compile(PHRASE)

_IN_BRACKETS = re.compile(r"[(（]([^()（）\n]{2,80})[)）]")
_PHRASE_BEFORE = re.compile(rf"\b({PHRASE}),? ?$")
_HAN_BEFORE = re.compile(r"(?:^|[，。；：、\s])([\u3400-\u9fff]{2,16})$")
_LAST_TOKEN = re.compile(r"([A-Za-z0-9&/-]+) ?$")
_DEFINED = re.compile(
    rf"(?:(?:hereinafter|hereafter|known as|referred to as|called),? )*"
    rf"(?:(?:the )?[\"“'‘]([^\"”'’]{{2,40}})[\"”'’]|the ({WORD}(?: {WORD})?))"
    r"|(?:以下)?简称[：“「]?([^“”「」，]{2,12})[”」]?"
)
_GLOSSARY = re.compile(
    r"(?:^|(?<=[.;] )|(?<=[-*•] ))[*_\"“]*([A-Z][A-Za-z0-9&/-]{1,11})[*_\"”]*"
    r"(?:[:：][*_]* ?| [-–—=] | (?:stands for|means|is short for) )"
    r"(?:the )?([^.,;:()\n]{3,80})",
    re.MULTILINE,
)
_SUFFIX = r",? (?:Ltd|Limited|Inc|LLC|LLP|PLC|plc|GmbH|AG|Corp|Corporation|Co|SA|BV|Pty)"
_SUFFIX_INSIDE = re.compile(rf"{_SUFFIX}(?= [a-z])")
_AFFIX = re.compile(
    r"^(?:M[VSTY]|M/V|SS|RV|HMS|USS|Dr\.?|Prof\.?|Project) (?=[A-Z])"
    rf"|{_SUFFIX}\.?$"
)
_HAS_AFFIX = re.compile(rf"\b{PHRASE}(?: plc)?")
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")

_NAME_HEADER = re.compile(
    r"\b(?:name|meaning|description|definition|title|stands for|full form)\b|名称|含义|姓名", re.I
)
_KEY_HEADER = re.compile(
    r"\b(?:code|id|abbr\w*|acronym|key|sku|ref|no|term)\b|代码|编号|缩写", re.I
)
_ROLE_HEADER = re.compile(r"\b(?:role|post|position|job|title|designation)\b|职[位务]|岗位", re.I)
_HOLDER_HEADER = re.compile(
    r"\b(?:name|holder|held by|who|person|employee|staff|contact|incumbent)\b|姓名|负责人", re.I
)
_NICKNAME_HEADER = re.compile(r"\b(?:nickname|alias|short name|known as|aka)\b|简称|别名", re.I)


def entries(passage: Passage) -> list[Entry]:
    """Both directions of every alias in the passage; and, for a first passage, its titles."""
    pairs = list(_from_row(passage.cells) if passage.cells else _from_prose(passage.text))
    pairs += _without_affixes(passage.text)
    pairs += [short for pair in pairs if pair.kind == "role" for short in _parts_of(pair.other)]
    found = list(_titles(passage.title)) if passage.position == 0 else []
    for pair in pairs:
        if key(pair.text) != key(pair.other):
            found += [pair, Entry(pair.other, pair.other_kind, pair.text, _kind(pair))]
    return [entry for entry in dict.fromkeys(found) if 0 < len(words(entry.text)) <= MAX_WORDS]


def bearers(text: str) -> set[tuple[int, int]]:
    """The keys of each first name and surname, with that of the whole name.

    These are too doubtful to be aliases, but they show that a short name has several bearers.
    """
    people = (trimmed(phrase) for phrase in _IS_PHRASE.findall(text) if " " in phrase)
    return {
        (key(part.text), key(part.other))
        for person in people
        if _is_person(person)
        for part in _parts_of(person)
    }


def _kind(entry: Entry) -> AliasKind:
    return "name" if entry.kind == "title" else entry.kind


def _titles(title: str) -> Iterator[Entry]:
    for text in (title, _QUALIFIER.sub("", title), *codes(title)):
        yield Entry(text, "title")


def _from_prose(text: str) -> Iterator[Entry]:
    for match in _IN_BRACKETS.finditer(text):
        yield from _bracketed(text[max(0, match.start() - 120) : match.start()], match[1].strip())
    for short, meaning in _GLOSSARY.findall(text):
        if _abbreviated(short, meaning):
            yield Entry(short, "abbreviation", meaning.strip("*_ "))
        elif _IS_CODE.fullmatch(short) and codes(short) and len(meaning.split()) <= 5:
            yield Entry(short, "code", meaning.strip("*_ "))
    if _HAS_JOB.search(text):
        for pattern in _HOLDS:
            for match in pattern.finditer(text):
                role, person = trimmed(match["role"]), trimmed(match["person"])
                if _HAS_JOB.search(role) and _is_person(person):
                    yield Entry(role, "role", person)


def _bracketed(before: str, inside: str) -> Iterator[Entry]:
    if meaning := _abbreviated(inside.strip('"“”'), before):
        yield Entry(inside.strip('"“”'), "abbreviation", meaning)
        return
    defined = _DEFINED.fullmatch(inside)
    if defined or codes(inside) == [inside]:
        named = _PHRASE_BEFORE.search(before) or _HAN_BEFORE.search(before)
        if named and (name := _company(trimmed(named[1]))):
            if defined:
                yield Entry(next(filter(None, defined.groups())), "short", name)
            else:
                yield Entry(inside, "code", name)
    elif last := _LAST_TOKEN.search(before[-16:]):
        if _abbreviated(last[1], inside) == inside:
            yield Entry(last[1], "abbreviation", inside)
        elif codes(last[1]) == [last[1]] and _IS_PHRASE.fullmatch(inside):
            yield Entry(last[1], "code", inside)


def _abbreviated(short: str, text: str) -> str:
    """The end of `text` that `short` abbreviates, if any (after Schwartz and Hearst, 2003).

    The letters must occur in order, the first at the start of a word.
    """
    letters = [letter for letter in short.removesuffix("s").lower() if letter.isalnum()]
    if " " in short or len(letters) > 10 or sum(map(str.isupper, short)) < 2:
        return ""
    found = words(text)[-min(len(letters) + 5, 2 * len(letters)) :]
    starts = [i for i in reversed(range(len(found))) if found[i].folded[:1] == letters[0]]
    for initials_only in (True, False):
        for first in starts:
            rest = iter("".join(w.folded[:1] if initials_only else w.folded for w in found[first:]))
            if found[first].folded not in STOP_WORDS and all(letter in rest for letter in letters):
                return text[found[first].start : found[-1].end]
    return ""


def _from_row(cells: tuple[tuple[str, str], ...]) -> Iterator[Entry]:
    cells = tuple((head.replace("_", " "), value.strip("*_ ")) for head, value in cells)
    holders = [v for h, v in cells if _HOLDER_HEADER.search(h) and _could_hold(v)]
    holders = holders or [value for _, value in cells[:2] if _is_person(value)]
    for header, value in cells:
        certain = not re.search("title", header, re.I) or _HAS_JOB.search(value)
        if _ROLE_HEADER.search(header) and certain and _is_label(value):
            holders = [holder for holder in holders if holder != value]
            yield from (Entry(value, "role", holder) for holder in holders[:1])
    for header, value in cells:
        if _HAS_JOB.search(header) and _is_person(value):
            yield from _parts_of(value)
    if len(cells) < 2:
        return
    for (header, code), (beside, name) in (cells[:2], cells[1::-1]):
        keyed = _IS_CODE.fullmatch(code) or (_KEY_HEADER.search(header) and " " not in code)
        if not keyed or len(code) < 2 or not _is_label(name) or _IS_CODE.fullmatch(name):
            continue
        # In a log, the value beside a record's id is a fact about it, not its name.
        names_it = _NAME_HEADER.search(beside) or _NICKNAME_HEADER.search(beside)
        codes_it = re.fullmatch(rf"(?:{re.escape(beside)} \w+|code|abbr\w*|acronym)", header, re.I)
        if names_it or codes_it or len(cells) == 2 or _AFFIX.search(name):
            yield Entry(code, "abbreviation" if _abbreviated(code, name) else "code", name)
            return
    for header, value in cells[1:]:
        if _NICKNAME_HEADER.search(header) and _is_label(value):
            yield Entry(trimmed(value), "short", cells[0][1])


def _company(phrase: str) -> str:
    """A legal suffix ends the name: "Norvik Ltd of Leeds" is "Norvik Ltd"."""
    match = _SUFFIX_INSIDE.search(phrase)
    return phrase[: match.end()] if match else phrase


def _is_label(value: str) -> bool:
    return value[:1].isalpha() and len(value) <= 80 and len(value.split()) <= 8


def _is_person(text: str) -> bool:
    return bool(_IS_PERSON.fullmatch(text)) and not (_HAS_JOB.search(text) or _AFFIX.search(text))


def _could_hold(value: str) -> bool:
    return _is_label(value) and not _HAS_JOB.search(value) and not _IS_CODE.fullmatch(value)


def _parts_of(person: str) -> Iterator[Entry]:
    """A first name and a surname. Whether they are unique is known only to the whole index."""
    if match := _IS_PERSON.fullmatch(person):
        first, *_, last = match["person"].split()
        if first not in _HONORIFICS:
            yield from (Entry(p, "short", match["person"]) for p in (first, last) if len(p) > 2)


def _without_affixes(text: str) -> Iterator[Entry]:
    for phrase in _HAS_AFFIX.findall(text):
        if " " in phrase and _AFFIX.search(name := _company(trimmed(phrase))):
            short = _AFFIX.sub("", name)
            if len(short) > 2 and not _HAS_JOB.search(short):
                yield Entry(short, "short", name)
