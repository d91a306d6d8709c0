"""Aliases that running text and headings give."""

import re
from collections.abc import Iterator

from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.forms import (
    AFFIX,
    HAS_JOB,
    IS_CODE,
    IS_PHRASE,
    JOB,
    NICKNAME,
    PERSON,
    SUFFIX,
    abbreviated,
    is_person,
    shortened,
    without_kind,
)
from manyhop.engine.retrieval.names.mentions import CODE, PHRASE, WORD, codes, trimmed

_ROLE = rf"(?P<role>{PHRASE}|head of {WORD}|(?:(?<=the )|(?<=our )|(?<=its ))[a-z]+ {JOB}\b)"
_THE = r"(?:(?i:the|our|its) )?(?:new |acting )?"
_HOLDS = [
    re.compile(
        rf"\b{PERSON}(?: \([A-Z]{{2,4}}\))?"
        rf"(?:, | \(| [-–—] | is | (?:becomes|joins as|serves as) ){_THE}{_ROLE}"
    ),
    re.compile(rf"\b(?P<role>{PHRASE}|head of \w+)(?: is |: |, | \(| [-–—] ){PERSON}"),
    re.compile(rf"\b(?i:the|our) (?P<role>[a-z]+ {JOB})(?: is |, ){PERSON}"),
]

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
_MEANING = r"(?i:the |our )?(?P<meaning>[^\W\d][^.,;:()=\n]{2,50})(?=[.,;(\n]|$)"
_OPENING = r"(?:^|(?<=[.;] )|(?<=[-*•] )|(?<=\* ))[*_]*"
_TERMS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"{_OPENING}(?:The )?(?P<term>{PHRASE})[*_]* = {_MEANING}",
        rf"{_OPENING}The (?P<term>{PHRASE})[*_]*:[*_]* (?=[A-Z]){_MEANING}",
        rf"^[-*•] [*_]*(?P<term>[A-Z]{{2,3}})[*_]*:[*_]* (?=[a-z]){_MEANING}",
    )
]
_MOST_WORDS = 5
_SHORT = r"\b[A-Z][A-Za-z&]?[A-Z\d]{1,3}\b"
_DEFINING = re.compile(rf"{_SHORT} (?:is|means|stands for) [^.;\n]{{3,200}}")
_IN_SERIES = re.compile(
    rf"(?:^|, | and )(?P<term>{_SHORT}) (?:is |means |stands for )?(?:the |an? )?"
    rf"(?P<meaning>[^\W\d][^,]*?)(?=,| and {_SHORT} |$)"
)
_EMPHASISED = re.compile(
    rf"[*_](?:[Tt]he )?(?P<term>{PHRASE})[*_] (?:is|means) (?:our |the )?(?P<meaning>{PHRASE})"
)
_CALLED = [
    re.compile(rf"(?:\bcall(?:s|ed)? |(?<=[\"”] and )|(?<=[\"”], ))(?P<name>{CODE}) {NICKNAME}"),
    re.compile(
        rf"\b(?P<name>{CODE}|{PHRASE}),? \(?(?:is |are |also |better )*"
        rf"(?:known (?:\w+ ){{0,2}}as|nicknamed|called) {NICKNAME}"
    ),
    re.compile(rf"\b(?P<name>{CODE}|{PHRASE}) is (?:simply |just )?(?=[\"“][Tt]he ){NICKNAME}"),
]
_HEADED = re.compile(rf"(?P<code>{CODE})(?:[,:]| [-–—]|(?= .*\([\"“])) (?P<name>{PHRASE})(?= \(|$)")
"""With no mark after it, a code is mostly part of the name (Q3 Sales Report), unless a nickname
shows that a thing is meant."""
_CARD = re.compile(rf"[A-Z][a-z]+(?: [a-z]+)? (?P<code>{CODE}): (?P<name>{PHRASE})$")
_SUFFIX_INSIDE = re.compile(rf"{SUFFIX}(?= [a-z])")
_HAS_AFFIX = re.compile(rf"\b{PHRASE}(?: plc)?")


def from_heading(heading: str) -> Iterator[Entry]:
    """As in `Cold Raike (CRK)`, `PH1, Gedling Sluice` and `Account A33: Tarn Homes`."""
    match = _HEADED.match(heading) or _CARD.match(heading)
    found = list(from_prose(heading[match.start("name") :] if match else heading))
    if match:
        found.append(Entry(match["code"], "code", match["name"]))
    for entry in found:
        yield from (entry, *shortened(entry.other))


def from_prose(text: str) -> Iterator[Entry]:
    for match in _IN_BRACKETS.finditer(text):
        yield from _bracketed(text[max(0, match.start() - 120) : match.start()], match[1].strip())
    for short, meaning in _GLOSSARY.findall(text):
        if abbreviated(short, meaning) and len(meaning.split()) <= 2 * len(short) + 2:
            yield Entry(short, "abbreviation", meaning.strip("*_ "))
        elif IS_CODE.fullmatch(short) and codes(short) and len(meaning.split()) <= 5:
            yield Entry(short, "code", meaning.strip("*_ "))
    yield from _terms(text)
    yield from _series(text)
    for match in _EMPHASISED.finditer(text) if "*" in text or "_" in text else ():
        yield Entry(match["term"], "short", match["meaning"])
    for pattern in _CALLED if '"' in text or "“" in text else ():
        for match in pattern.finditer(text):
            yield Entry(match["nickname"], "short", trimmed(match["name"]))
    if HAS_JOB.search(text):
        for pattern in _HOLDS:
            for match in pattern.finditer(text):
                role, person = trimmed(match["role"]), trimmed(match["person"])
                if HAS_JOB.search(role) and is_person(person):
                    yield Entry(role, "role", person)


def _terms(text: str) -> Iterator[Entry]:
    """A glossary's terms that abbreviate nothing: nicknames, and codes made of letters."""
    for pattern in _TERMS if "=" in text or ":" in text else ():
        for match in pattern.finditer(text):
            term, meaning = match["term"], match["meaning"].strip("*_ ")
            if len(meaning.split()) <= _MOST_WORDS and not abbreviated(term, meaning):
                yield Entry(term, "code", without_kind(meaning))


def _series(text: str) -> Iterator[Entry]:
    """As in "OK means complete, LT late and DM damaged". Alone, one must abbreviate its meaning."""
    for sentence in _DEFINING.findall(text):
        found = [m for m in _IN_SERIES.finditer(sentence) if len(m[2].split()) <= _MOST_WORDS]
        for term, meaning in (match.groups() for match in found):
            if abbreviated(term, meaning) == meaning:
                yield Entry(term, "abbreviation", meaning)
            elif len(found) > 2:
                yield Entry(term, "code", meaning)


def _bracketed(before: str, inside: str) -> Iterator[Entry]:
    if meaning := abbreviated(inside.strip('"“”'), before):
        yield Entry(inside.strip('"“”'), "abbreviation", meaning)
        return
    defined = _DEFINED.fullmatch(inside)
    if defined or codes(inside) == [inside]:
        named = _PHRASE_BEFORE.search(before) or _HAN_BEFORE.search(before)
        if named and (name := _company(trimmed(named[1]))):
            if defined:
                short = next(filter(None, defined.groups()))
                yield Entry(re.sub("^[Tt]he ", "", short), "short", name)
            else:
                yield Entry(inside, "code", name)
    elif last := _LAST_TOKEN.search(before[-16:]):
        if abbreviated(last[1], inside) == inside:
            yield Entry(last[1], "abbreviation", inside)
        elif codes(last[1]) == [last[1]] and IS_PHRASE.fullmatch(inside):
            yield Entry(last[1], "code", inside)


def _company(phrase: str) -> str:
    """A legal suffix ends the name: "Norvik Ltd of Leeds" is "Norvik Ltd"."""
    match = _SUFFIX_INSIDE.search(phrase)
    return phrase[: match.end()] if match else phrase


def without_affixes(text: str) -> Iterator[Entry]:
    for phrase in _HAS_AFFIX.findall(text):
        if " " in phrase and AFFIX.search(name := _company(trimmed(phrase))):
            short = AFFIX.sub("", name)
            if len(short) > 2 and not HAS_JOB.search(short):
                yield Entry(short, "short", name)
