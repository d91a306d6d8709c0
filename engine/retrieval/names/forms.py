"""The forms that names take: of people, jobs, firms and abbreviations."""

import re
from collections.abc import Iterator

from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.mentions import CODE, PHRASE, WORD
from manyhop.engine.retrieval.names.phrases import words
from manyhop.engine.retrieval.terms import STOP_WORDS

JOB = (
    r"(?:head|chief|director|manager|officer|lead|leader|president|chair(?:man|woman|person)?"
    r"|secretary|treasurer|controller|counsel|supervisor|superintendent|co-?ordinator|engineer"
    r"|administrator|executive|partner|principal|dean|registrar|analyst|architect|accountant"
    r"|adviser|advisor|specialist|inspector|warden|clerk|consultant|technician|c[efiot]o|s?vp)"
)
HAS_JOB = re.compile(rf"\b{JOB}\b", re.IGNORECASE)
_HONORIFICS = ("Dr", "Mr", "Mrs", "Ms", "Prof")
PERSON = (
    rf"(?:(?:{'|'.join(_HONORIFICS)})\.? )?(?P<person>{WORD}(?: (?:van |von |de )?{WORD}){{1,2}})"
)
_IS_PERSON = re.compile(PERSON)
IS_CODE = re.compile(rf"{CODE}|[A-Z]{{2,6}}")
IS_PHRASE = re.compile(PHRASE)
SUFFIX = r",? (?:Ltd|Limited|Inc|LLC|LLP|PLC|plc|GmbH|AG|Corp|Corporation|Co|SA|BV|Pty)"
AFFIX = re.compile(
    r"^(?:M[VSTY]|M/V|SS|RV|HMS|USS|Dr\.?|Prof\.?|Project|Scheme|Programme) (?=[A-Z])"
    rf"|{SUFFIX}\.?$"
)
_PREMISES = re.compile(
    r" (?:Quarry|Mine|Plant|Works|Factory|Mill|Depot|Warehouse|Station|Terminal|Office|Branch|Site"
    r"|Cent(?:re|er)|House|Building|Campus|Farm|Store|Hospital|Clinic|School|Hotel)$"
)
NICKNAME = r"[\"“](?:[Tt]he )?(?P<nickname>[A-Z][\w'’ -]{2,24})[\"”]"


def is_person(text: str) -> bool:
    return bool(_IS_PERSON.fullmatch(text)) and not (HAS_JOB.search(text) or AFFIX.search(text))


def parts_of(person: str) -> Iterator[Entry]:
    """A first name and a surname. Whether they are unique is known only to the whole index."""
    if match := _IS_PERSON.fullmatch(person):
        first, *_, last = match["person"].split()
        if first not in _HONORIFICS:
            yield from (Entry(p, "short", match["person"]) for p in (first, last) if len(p) > 2)


def shortened(name: str) -> Iterator[Entry]:
    """Tolliver, of Tolliver Chute. Whether it is unique is known only to the whole index."""
    first, _, rest = name.partition(" ")
    if rest and len(first) > 4 and first.isalpha() and IS_PHRASE.fullmatch(name):
        yield Entry(first, "short", name)


def without_kind(name: str) -> str:
    """A glossary says Cold Raike Quarry of what others call Cold Raike."""
    return short if " " in (short := _PREMISES.sub("", name)) else name


def abbreviated(short: str, text: str) -> str:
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
