"""Whether two answers say the same thing."""

import re
from functools import lru_cache
from os.path import commonprefix

from manyhop.engine.reasoning.types import AnswerType
from manyhop.engine.reasoning.values import in_one_unit, parse_date, parse_quantity
from manyhop.engine.retrieval.terms import terms

# Countries whose names and adjectives differ too much for a shared beginning to show them.
_COUNTRIES = {
    "american": r"united states(?: of america)?|u\.s\.(?:a\.)?|usa|(?-i:US)|america",
    "british": r"united kingdom|(?-i:UK)|(?:great )?britain|england|english|scotland|scottish"
    r"|wales|welsh",
    "dutch": "netherlands|holland",
    "french": "france",
    "spanish": "spain",
    "danish": "denmark",
    "swiss": "switzerland",
    "polish": "poland",
    "finnish": "finland",
    "irish": "ireland",
    "filipino": "philippines?",
    "thai": "thailand",
    "norwegian": "norway",
}
_COUNTRY = re.compile(
    "|".join(rf"(?P<{name}>\b(?:{forms})(?!\w))" for name, forms in _COUNTRIES.items()), re.I
)
_DENIAL = re.compile(r"\b(?:not|non|never|cannot)\b|n['’]t\b", re.IGNORECASE)


@lru_cache(maxsize=1024)
def _words(text: str) -> tuple[str, ...]:
    named = _COUNTRY.sub(lambda match: match.lastgroup or "", text)
    return tuple(terms(named)) or (text.casefold(),)


def _akin(one: str, other: str) -> bool:
    """Iran and Iranian, Italy and Italian; not Austria and Australia."""
    if one == other or one[:4] != other[:4] or not (one + other).isalpha():
        return one == other
    shorter, longer = sorted((len(one), len(other)))
    return len(commonprefix([one, other])) >= max(4, shorter - 2, longer - 3)


def shared_words(one: str, other: str) -> list[str]:
    """The words of the first answer, as written, that the second has too."""
    theirs = _words(other)
    return [
        word
        for word in re.findall(r"[\w'’]+", one)
        if any(_akin(term, their) for term in terms(word) for their in theirs)
    ]


@lru_cache(maxsize=2048)
def same_value(one: str, other: str, expects: AnswerType) -> bool:
    """Equal as far as both are stated: "1984" is "3 May 1984", and "Lee" is "Ann Lee"."""
    if expects == "date" and (a := parse_date(one)) and (b := parse_date(other)):
        return a.parts_shared_with(b) == b.parts_shared_with(a) != ()
    if expects == "number" and (x := parse_quantity(one)) and (y := parse_quantity(other)):
        both = in_one_unit([x, y])
        return both is not None and both[0].amount == both[1].amount
    if expects == "text" and bool(_DENIAL.search(one)) != bool(_DENIAL.search(other)):
        return False
    ours, theirs = _words(one), _words(other)
    return any(
        all(any(_akin(word, each) for each in more) for word in set(fewer) - set(more))
        if expects in ("place", "text")
        else set(fewer) <= set(more)
        for fewer, more in ((ours, theirs), (theirs, ours))
        if len(fewer) <= len(more)
    )
