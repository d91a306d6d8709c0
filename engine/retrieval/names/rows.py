"""Aliases that a table's row gives: in a staff list, a register or a key."""

import re
from collections.abc import Iterator

from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.forms import (
    AFFIX,
    HAS_JOB,
    IS_CODE,
    IS_PHRASE,
    NICKNAME,
    abbreviated,
    is_person,
    parts_of,
    shortened,
)
from manyhop.engine.retrieval.names.mentions import trimmed

Cells = tuple[tuple[str, str], ...]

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
_NICKNAME_HEADER = re.compile(
    r"\b(?:nickname|alias|(?:short|local|pet|code|cover|floor) name|known (?:\w+ )?as|aka"
    r"|call(?:ed| it))\b|简称|别名",
    re.I,
)
_ENDS_IN_NICKNAME = re.compile(rf",? \(?{NICKNAME}\)?$")
_BARE_KEY_HEADER = re.compile(r"code|id|no\.?|number|#|ref|tag|mark|account|asset|key", re.I)
"""These name no kind of thing, so the next column does."""
_THING_HEADER = re.compile(
    r"item|what(?: it is)?|equipment|machine|product|company|firm|brand|(?:sold|trading) as", re.I
)
_PEOPLE_HEADER = re.compile(r"\b(?:(?i:owner|driver|master|contact|by|who)|[A-Z]{2,3})\b")
_NOT_INITIALS = frozenset(
    ("HR", "IT", "UK", "US", "EU", "PO", "PC", "TV", "QA", "QC", "PR", "ID", "HQ", "AM", "PM", "OK")
)


def from_row(cells: Cells, *, is_data: bool) -> Iterator[Entry]:
    """A data file may be a log, or list so many people that any two letters are someone's."""
    cells = tuple((head.replace("_", " "), value.strip("*_ ")) for head, value in cells)
    for entry in _people(cells):
        yield entry
        if entry.kind == "role" and not is_data:
            yield from _initials(entry.other)
    if len(cells) < 2:
        return
    yield from _keyed(cells, is_data)
    for header, value in () if is_data else cells[2:]:
        is_named = header.casefold() in ("name", "description") and _is_label(value)
        if is_named and IS_CODE.fullmatch(cells[0][1]):
            yield Entry(cells[0][1], "code", value)
    for header, value in cells[1:]:
        if _NICKNAME_HEADER.search(header) and _is_label(value):
            yield Entry(trimmed(value), "short", cells[0][1])
        elif not is_data and (match := _ENDS_IN_NICKNAME.search(value)):
            yield Entry(match["nickname"], "short", cells[0][1])


def _people(cells: Cells) -> Iterator[Entry]:
    holders = [v for h, v in cells if _HOLDER_HEADER.search(h) and _could_hold(v)]
    holders = holders or [value for _, value in cells[:2] if is_person(value)]
    for header, value in cells:
        certain = not re.search("title", header, re.I) or HAS_JOB.search(value)
        is_held = header == cells[0][0] and any(h.casefold() == "holder" for h, _ in cells[1:2])
        if (_ROLE_HEADER.search(header) or is_held) and certain and _is_label(value):
            holders = [holder for holder in holders if holder != value]
            yield from (Entry(value, "role", holder) for holder in holders[:1])
    for header, value in cells:
        if HAS_JOB.search(header) and is_person(value):
            yield from parts_of(value)


def _initials(person: str) -> Iterator[Entry]:
    letters = "".join(word[0] for word in person.split() if word[0].isupper())
    if is_person(person) and len(letters) == 2 and letters not in _NOT_INITIALS:
        yield Entry(letters, "short", person)


def _keyed(cells: Cells, is_data: bool) -> Iterator[Entry]:
    for (header, code), (beside, name) in (cells[:2], cells[1::-1]):
        name = _ENDS_IN_NICKNAME.sub("", name)
        keyed = IS_CODE.fullmatch(code) or (_KEY_HEADER.search(header) and " " not in code)
        if not keyed or len(code) < 2 or not _is_label(name) or IS_CODE.fullmatch(name):
            continue
        # In a log, the value beside a record's id is a fact about it, not its name.
        names_it = _NAME_HEADER.search(beside) or _NICKNAME_HEADER.search(beside)
        codes_it = re.fullmatch(rf"(?:{re.escape(beside)} \w+|code|abbr\w*|acronym)", header, re.I)
        is_register = not is_data and _is_register(header, beside, name)
        if is_register and code.isdigit():
            code = f"{header if names_it else beside} {code}"  # Alone, 61 could be anything.
        if names_it or codes_it or is_register or len(cells) == 2 or AFFIX.search(name):
            yield Entry(code, "abbreviation" if abbreviated(code, name) else "code", name)
            yield from () if is_data else shortened(name)
            return


def _is_register(header: str, beside: str, name: str) -> bool:
    if HAS_JOB.search(beside) or _PEOPLE_HEADER.search(beside):
        return False
    is_named = IS_PHRASE.fullmatch(name) and _BARE_KEY_HEADER.fullmatch(header)
    return bool(is_named or _THING_HEADER.fullmatch(beside))


def _is_label(value: str) -> bool:
    return value[:1].isalpha() and len(value) <= 80 and len(value.split()) <= 8


def _could_hold(value: str) -> bool:
    return _is_label(value) and not HAS_JOB.search(value) and not IS_CODE.fullmatch(value)
