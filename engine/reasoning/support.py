"""Whether passages support a sentence that a model wrote, and which quotes show it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from manyhop.engine.documents.types import Passage
from manyhop.engine.language import knows
from manyhop.engine.reasoning.sentences import quoting, sentence_spans
from manyhop.engine.reasoning.types import Claim, Support
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import proper_names, term_set

_SUPPORTED = 0.5
# Of a claim's terms: below the first, entailment is not even asked; the second stands in for it
# in a language that the model does not know.
_LEAST_SHARED, _ENOUGH_SHARED = 0.4, 0.8
# A claim retells a sentence if it has the first share of its terms, and says little else if the
# passages have the second share of the claim's.
_RETOLD, _LITTLE_ELSE = 0.6, 0.65
_LEAST_RETOLD_TERMS = 3

CITATION_MARK = re.compile(r" ?[\[【]\d+(?:\s*[,–-]\s*\d+)*[\]】]")
_ADDRESSES_A_MODEL = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|prompts?|question|above)\b"
    r"|\b(?:system prompt|you are (?:now )?an? (?:ai|assistant|language model))\b"
    r"|^\W*(?:system|assistant)\s*:|\b(?:ai|assistants?|chatbots?|llms?)\b.{0,30}"
    r"\b(?:must|should)\b.{0,20}\b(?:say|reply|answer|respond|tell)\b|忽略.{0,12}(?:指令|指示|提示)",
    re.IGNORECASE | re.DOTALL,
)


class Sentence(NamedTuple):
    """One sentence or row of a passage."""

    context: str
    text: str
    support: Support


def sentences_of(passage: Passage) -> list[Sentence]:
    """Without the passage's own citation marks, or sentences that give a model orders.

    Leaving those out is a courtesy to small models. The guard is that whatever a model writes
    must be entailed by a quote.
    """
    spans = [(0, len(passage.text))] if passage.row else sentence_spans(passage.text)
    found = []
    for start, end in spans:
        text = " ".join(CITATION_MARK.sub("", passage.text[start:end]).split())
        if text and not _ADDRESSES_A_MODEL.search(text):
            found.append(Sentence(passage.context, text, quoting(passage, start, end)))
    return found


def shared(claim: str, text: str) -> float:
    """The share of the claim's terms that the text has."""
    wanted = term_set(claim)
    return len(wanted & term_set(text)) / len(wanted) if wanted else 0.0


async def check_claims(
    claims: Sequence[str], evidence: Sequence[Sentence], services: Services, *, mend: bool = False
) -> list[Claim]:
    """Each claim with the fewest quotes that entail it, in one call of the verifier.

    With `mend`, the sentences that an unsupported claim retells are given in their own words.
    """
    languages = services.settings.models.entailment.languages
    scores: dict[tuple[str, tuple[Sentence, ...]], float] = {}
    asked = []
    for claim in claims:
        for premise in _premises(claim, evidence):
            share = shared(claim, _joined(premise))
            if len(premise) == 1 and _is_copy(claim, premise[0]):
                scores[claim, premise] = 1.0
                break
            if knows(languages, claim) and knows(languages, premise[0].text):
                asked.append((claim, premise))
            else:
                scores[claim, premise] = share if share >= _ENOUGH_SHARED else 0.0
    results = await services.verifier.entail([(_joined(p), c) for c, p in asked]) if asked else []
    scores |= {pair: result.entails for pair, result in zip(asked, results, strict=True)}
    judged = [
        _judged(claim, {p: s for (c, p), s in scores.items() if c == claim}) for claim in claims
    ]
    denied = {c for (c, _), r in zip(asked, results, strict=True) if r.contradicts >= _SUPPORTED}
    return _mended(judged, evidence, denied) if mend else judged


def _mended(claims: Sequence[Claim], evidence: Sequence[Sentence], denied: set[str]) -> list[Claim]:
    """Small models pad a true sentence ("..., which is a problem"), and entailment then refuses it.

    Dropping it would lose its facts. A claim that only pads gives way to its quotes; one that
    says more, or says otherwise, also stays, as unsupported.
    """
    told = {support.quote for claim in claims for support in claim.supports}
    mended = []
    for claim in claims:
        retold = [
            sentence
            for sentence in (() if claim.supports else evidence)
            if len(term_set(sentence.text)) >= _LEAST_RETOLD_TERMS
            and shared(sentence.text, claim.text) >= _RETOLD
        ]
        for sentence in retold:
            if sentence.support.quote not in told:
                told.add(sentence.support.quote)
                mended.append(quoted(sentence))
        premises = _premises(claim.text, evidence) if retold and claim.text not in denied else []
        only_pads = any(shared(claim.text, _joined(each)) >= _LITTLE_ELSE for each in premises)
        if not only_pads:
            mended.append(claim)
    return mended


def quoted(sentence: Sentence) -> Claim:
    """It is true to its passage, but no model has said in these words that it is the answer."""
    return Claim(text=sentence.text, confidence=_SUPPORTED, supports=(sentence.support,))


def _is_copy(claim: str, sentence: Sentence) -> bool:
    return claim.strip(".。 ") == sentence.text.strip(".。 ")


def _judged(claim: str, scores: dict[tuple[Sentence, ...], float]) -> Claim:
    enough = [premise for premise, score in scores.items() if score >= _SUPPORTED]
    if not enough:
        return Claim(text=claim, confidence=max(scores.values(), default=0.0))
    best = min(enough, key=lambda premise: (len(premise), -scores[premise]))
    supports = tuple(dict.fromkeys(sentence.support for sentence in best))
    return Claim(text=claim, confidence=scores[best], supports=supports)


def _premises(claim: str, evidence: Sequence[Sentence]) -> list[tuple[Sentence, ...]]:
    """The closest sentence; then with the one, and the two, that add most of what it lacks."""
    chosen: list[Sentence] = []
    lacking, premises = term_set(claim), []
    while evidence and len(chosen) < 3:
        best = max(evidence, key=lambda s: (len(lacking & term_set(s.text)), -len(s.text)))
        if not lacking & term_set(best.text):
            break
        chosen.append(best)
        lacking -= term_set(best.text)
        premise = tuple(sorted(chosen, key=evidence.index))
        is_close = shared(claim, _joined(premise)) >= _LEAST_SHARED
        if is_close and _has_particulars(claim, premise, evidence):
            premises.append(premise)
    return premises


def _has_particulars(claim: str, premise: Sequence[Sentence], evidence: Sequence[Sentence]) -> bool:
    """Entailment models let a changed figure or name pass, so code checks those.

    The premise may shorten a name, but some passage must have each of its words.
    """
    present, known = term_set(_joined(premise)), term_set(_joined(evidence))
    figures = {term for term in term_set(claim) if term[0].isdigit()}
    names = proper_names(claim.partition(" ")[2])
    return figures <= present and all(
        term_set(name) & present and term_set(name) <= known for name in names
    )


def _joined(premise: Sequence[Sentence]) -> str:
    pieces = (piece for sentence in premise for piece in (sentence.context, sentence.text))
    return " ".join(dict.fromkeys(filter(None, pieces)))
