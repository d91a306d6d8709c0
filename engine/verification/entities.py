"""Whether a passage is about the things that a question names."""

import re
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

from manyhop.engine.retrieval.terms import code_form, terms

_WORD = r"(?<![A-Za-z\d])[A-ZÀ-ÞĀ-Ž](?:\w{0,3}\.(?=\s?[A-Z])|[\w'’&-]*)"
_RUN = re.compile(rf"{_WORD}(?: (?:(?:of|de|von|van|the|la|le|du|da|del|of the) )?{_WORD})*")
_CODE = re.compile(r"(?<![\w,.$£€])(?:[A-Za-z]{1,5}-?\d[\w-]*|1\d{3}|20\d\d)\b")
_ORDINALS = ("first", "second", "third", "fourth")
_QUARTER = re.compile(rf"\b({'|'.join(_ORDINALS)})[ -]quarter\b", re.IGNORECASE)
_OPENERS = re.compile(
    r"(?:(?:Who|Whom|Whose|What|Which|When|Where|Why|How|Is|Are|Was|Were|Do|Does|Did|Has|Have|Had"
    r"|Can|Could|Will|Would|Should|Must|May(?= I)|In|On|At|For|By|To|From|Of|With|Under|Above|After"
    r"|Before|Between|During|Since|Until|If|Name|List|Explain|Describe|Summari[sz]e|Tell|Give|Compare"
    r"|Outline|Show|Find|Please|Whats|Whos|Any|Total|The|An?|I|My|Our)(?:['’]\w+)?(?: |$))+"
)
# The capital of "Hotel limit?" says nothing.
_FIRST_WORD = re.compile(r"(?:^|(?<=[.?!] ))[A-Z](?=[a-z]+ (?!of |de |van |von )[a-z]|[a-z]+ I\b)")


@lru_cache(maxsize=4096)
def term_set(text: str) -> frozenset[str]:
    return frozenset(terms(text))


_GENERIC = term_set("Mr Mrs Ms Dr Prof Sir Ltd Inc LLC Co Project Contract Agreement Policy Report")


@lru_cache(maxsize=4096)
def proper_names(text: str) -> tuple[str, ...]:
    """Runs of capitalised words."""
    runs = (run for match in _RUN.finditer(text) for run in re.split(r"['’]s?(?: |$)", match[0]))
    names = (run[opener.end() :] if (opener := _OPENERS.match(run)) else run for run in runs)
    return tuple(name for name in names if term_set(name))


def codes(text: str) -> set[str]:
    """Years and identifiers such as Q3 and C-12, which must match exactly."""
    quarters = (f"Q{_ORDINALS.index(nth.lower()) + 1}" for nth in _QUARTER.findall(text))
    return {code.upper().replace("-", "") for code in (*_CODE.findall(text), *quarters)}


class Aboutness(NamedTuple):
    """How well a text matches the names in a question. With no names, all shares are 1."""

    best: float
    """The share of its words that the best-matched name has in the text."""
    worst: float
    whole: float
    """The share of names that occur word for word."""
    look_alike: bool
    """A name is missing, and another that differs in one part stands there instead."""
    other_code: bool
    """A year or identifier is missing, and another of its form stands there instead."""
    other_identifier: bool
    """The same, for an identifier alone: Q2 for Q3. A year may differ for many reasons."""
    missing_code: bool
    named: bool

    @property
    def wrong_entity(self) -> bool:
        return self.best < 0.5 or (self.look_alike and self.best < 1) or self.other_identifier


@lru_cache(maxsize=256)
def aboutness(question: str, text: str) -> Aboutness:
    present = term_set(text)
    named = proper_names(_FIRST_WORD.sub(lambda word: word[0].lower(), question))
    names = tuple(name for name in named if not _is_spelt_out(name, text))
    shares = [len(term_set(name) & present) / len(term_set(name)) for name in names] or [1.0]
    flat = f" {' '.join(terms(text))} "
    whole = [f" {' '.join(terms(name))} " in flat for name in names] or [True]
    there = codes(text)
    missing = codes(question) - there
    displaced = set(map(code_form, missing)) & set(map(code_form, there - codes(question)))
    return Aboutness(
        best=max(shares),
        worst=min(shares),
        whole=sum(whole) / len(whole),
        look_alike=any(
            _has_look_alike(name, text)
            for name, share in zip(names, shares, strict=False)
            if 0 < share < 1
        ),
        other_code=bool(displaced),
        other_identifier=any(not form.isdigit() for form in displaced),
        missing_code=bool(missing),
        named=bool(names),
    )


def namesakes(question: str, one: str, other: str) -> tuple[str, str] | None:
    """Ann Lee and Bob Lee, if the question says Lee and each text is about one of them."""
    for name in proper_names(question):
        words = term_set(name)
        fuller = [
            next((n for n in proper_names(text) if words <= term_set(n)), None)
            for text in (one, other)
        ]
        if fuller[0] and fuller[1] and not codes(name):
            a, b = (term_set(n) - words - term_set(question) - _GENERIC for n in fuller if n)
            if a and b and not a & b:
                return fuller[0], fuller[1]
    return None


def _is_spelt_out(name: str, text: str) -> bool:
    """SSO, where the text says "single sign-on"."""
    if not (name.isupper() and name.isalpha() and 3 <= len(name) <= 5):
        return False
    initials = r"[- ](?:(?:of|and|for) )?".join(rf"{letter}\w+" for letter in name)
    return re.search(rf"\b{initials}", text, re.IGNORECASE) is not None


def _has_look_alike(name: str, text: str) -> bool:
    """Bob Lee for Ann Lee; but not Lee alone, nor Robert for Rob."""
    words, present = term_set(name), term_set(text)
    absent = words - present
    for other in map(term_set, proper_names(text)):
        extra = other - words
        if other & words and extra and not any(_akin(a, e) for a in absent for e in extra):
            return True
    return False


def _akin(one: str, other: str) -> bool:
    return one[:3] == other[:3] or (len(one) > 5 and OSA.distance(one, other) == 1)
