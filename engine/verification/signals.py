"""What the verifier observes of a proposed answer, grouped into its three signals."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manyhop.engine.reasoning.reading import Excerpt, Proposal
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import AnswerType
from manyhop.engine.reasoning.values import parse_date, parse_quantity
from manyhop.engine.verification.answer_types import NAMED, has_wrong_unit, type_fit
from manyhop.engine.verification.entities import aboutness, term_set

Features = dict[str, float]
"""Each name starts with its signal: `retrieval.`, `consistency.` or `logic.`."""

_ASKS_FOR_AVERAGE = re.compile(r"\b(?:average|avg)\b", re.IGNORECASE)
_AVERAGE = re.compile(
    r"averag|avg|\b(?:ave?|mean|typical\w*|usual\w*|normally|about|around|roughly)\b", re.IGNORECASE
)
_FRAME = term_set("will must name called get")


class Asked(NamedTuple):
    """A step, as far as the verifier needs it."""

    text: str
    expects: AnswerType
    rarity: Mapping[str, float]
    ancestors: tuple[str, ...] = ()
    """The answers that the step was built on."""


def content_terms(text: str) -> frozenset[str]:
    return term_set(text) - _FRAME


def observe(asked: Asked, proposals: Sequence[Proposal]) -> list[Features]:
    """The features of each proposal, some of them relative to the others."""
    return [
        {
            f"{signal}.{name}": float(value)
            for signal, features in (
                ("retrieval", _retrieval(asked, proposal, proposals)),
                ("consistency", _consistency(asked, proposal, proposals)),
                ("logic", _logic(asked, proposal)),
            )
            for name, value in features.items()
        }
        for proposal in proposals
    ]


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def coverage(query: str, text: str, rarity: Mapping[str, float]) -> float:
    """The share of the query's terms that the text has, rare ones counting most."""
    weights = {term: 0.1 + rarity.get(term, 0.6) for term in content_terms(query)}
    present = term_set(text)
    return sum(w for term, w in weights.items() if term in present) / (sum(weights.values()) or 1)


def _retrieval(asked: Asked, own: Proposal, everyone: Sequence[Proposal]) -> Features:
    leaders = [p for p in everyone if p.lag == 0] or [own]
    differing = [
        p.hit.merit
        for p in leaders
        if p.passage.id != own.passage.id and not same_value(p.value, own.value, asked.expects)
    ]
    covered = coverage(own.excerpt.query, own.excerpt.text, asked.rarity)
    best = max(coverage(p.excerpt.query, p.excerpt.text, asked.rarity) for p in leaders)
    absent = content_terms(own.excerpt.query) - term_set(own.excerpt.text)
    return {
        "relevance": own.hit.logit / 5,
        "irrelevance": _clip(-own.hit.logit, 0, 12) / 5,
        "behind": (max(p.hit.merit for p in everyone) - own.hit.merit) / 5,
        "lead": _clip(own.hit.merit - max(differing, default=-99), -6, 6) / 5,
        "titled": own.hit.titled,
        "other_titled": not own.hit.titled and any(p.hit.titled for p in everyone),
        "coverage": covered,
        "coverage_behind": max(best - covered, 0),
        "rarest_absent": max((asked.rarity.get(term, 0.6) for term in absent), default=0),
        "second_of_pair": own.hit is not own.excerpt.hits[0],
        "link": own.excerpt.link,
        "pair_relevance": max(hit.logit for hit in own.excerpt.hits) / 5,
    }


def _share(part: str, whole: str) -> float:
    wanted = content_terms(part)
    return len(wanted & term_set(whole)) / (len(wanted) or 1)


def _titled_alike(excerpt: Excerpt) -> bool:
    first, last = excerpt.hits[0].passage, excerpt.hits[-1].passage
    return first.document_id != last.document_id and _share(first.title, last.title) >= 0.5


def _twins(excerpt: Excerpt) -> bool:
    """Two documents of one kind, such as two contracts: what one says is no fact of the other."""
    return _titled_alike(excerpt) and any(hit.passage.headings for hit in excerpt.hits)


def _names_row(query: str, own: Proposal) -> bool:
    return any(_share(cell, query) >= 0.5 for _, cell in own.passage.cells if cell != own.value)


def _is_one_case(query: str, own: Proposal) -> bool:
    """An average is asked for, and this is one entry of a log, or a target."""
    is_asked = _ASKS_FOR_AVERAGE.search(query) and parse_quantity(own.value)
    return bool(is_asked) and not _AVERAGE.search(own.passage.in_context)


def _consistency(asked: Asked, own: Proposal, everyone: Sequence[Proposal]) -> Features:
    query = own.excerpt.query
    about = aboutness(query, own.excerpt.text)
    near = aboutness(query, own.sentence)
    own_about = aboutness(query, own.passage.in_context)
    agreeing = {
        p.passage.id
        for p in everyone
        if p.lag == 0 and same_value(p.value, own.value, asked.expects)
    }
    rivals = [
        p.margin
        for p in everyone
        if p.excerpt is own.excerpt and not same_value(p.value, own.value, asked.expects)
    ]
    header_asked = _share(own.header or "", query)
    other_headers = (
        _share(header, query) for header, cell in own.passage.cells if _share(cell, query) < 0.5
    )
    return {
        "margin": _clip(own.margin, -15, 15) / 5,
        "doubt": _clip(own.margin, -15, 0) / 5,
        "sure": _clip(own.margin, -3, 3) / 3,
        "lag": _clip(own.lag, 0, 12) / 5,
        "first": own.lag == 0,
        "clear": _clip(own.margin - max(rivals, default=-99), 0, 8) / 5,
        "behind": _clip(max(p.margin for p in everyone) - own.margin, 0, 15) / 5,
        "agreement": min(len(agreeing - {own.passage.id}), 2),
        "sentence_coverage": coverage(query, own.sentence, asked.rarity),
        "best_name": about.best,
        "worst_name": about.worst,
        "whole_names": about.whole,
        "no_name": not about.named,
        "look_alike": about.look_alike,
        "wrong_entity": about.wrong_entity
        or (own_about.look_alike and _twins(own.excerpt))
        or (own_about.other_identifier and _titled_alike(own.excerpt))
        or _is_one_case(query, own),
        "own_look_alike": own_about.look_alike or own_about.other_identifier,
        "twins": _twins(own.excerpt),
        "row_subject": any(
            _share(cell, query) >= 0.5 for _, cell in own.passage.cells[:2] if cell != own.value
        ),
        "other_code": about.other_code,
        "missing_code": about.missing_code,
        "near_name": near.worst,
        "near_look_alike": near.look_alike or near.other_code,
        "title_asked": _share(own.passage.title, query),
        "by_alias": bool(own.hit.aliases),
        "in_context": own.start < 0,
        "in_subject": own.start < 0 and own.value in own.passage.subject,
        "row": bool(own.passage.cells),
        "row_margin": bool(own.passage.cells) * _clip(own.margin, -15, 15) / 5,
        "header_asked": header_asked,
        "other_header_asked": max(max(other_headers, default=0) - header_asked, 0),
        "other_row": bool(own.passage.cells) and not _names_row(query, own),
    }


def _is_label(own: Proposal) -> bool:
    """A heading, a column's header or a field's name, which readers mistake for names."""
    passage = own.passage
    if own.value in (*passage.headings, *dict(passage.cells)):
        return True
    has_fields = bool(passage.subject) and not passage.cells
    return has_fields and " " not in own.value and f"{own.value}:" in passage.in_context


def _logic(asked: Asked, own: Proposal) -> Features:
    words = term_set(own.value)
    echo = len(words & (term_set(asked.text) | term_set(own.excerpt.query))) / (len(words) or 1)
    is_choice = bool(re.search(r"\bor\b", asked.text))
    fit = type_fit(own.value, asked.expects)
    is_misfit = has_wrong_unit(own.value, asked.text)
    title = term_set(own.passage.title)
    is_title = bool(words and title) and (words <= title or title <= words)
    return {
        "wrong_type": fit == 0 or (asked.expects == "number" and is_misfit),
        "vague_type": fit == 0.5,
        "echo": 0 if is_choice else echo,
        "all_echo": echo == 1 and not is_choice,
        "chosen": echo == 1 and is_choice,
        "repeats_ancestor": any(same_value(own.value, a, "name") for a in asked.ancestors),
        "length": min(len(own.value.split()), 12) / 6,
        "long_name": asked.expects in NAMED and len(own.value.split()) > 5,
        "is_title": is_title and echo < 1 and not own.passage.subject,
        "is_long_document_title": is_title and bool(own.passage.subject),
        "is_label": _is_label(own),
        "person_unlike": asked.expects == "person"
        and not re.fullmatch(r"[^\W\d_a-z]\D+", own.value),
        "bare_year": asked.expects == "number" and bool(re.fullmatch(r"(?:19|20)\d\d", own.value)),
        "full_date": bool((date := parse_date(own.value)) and date.day) and asked.expects == "date",
        "dependent": bool(asked.ancestors),
        "typed": asked.expects in ("date", "number"),
        "untyped": asked.expects in ("text", "list"),
    }
