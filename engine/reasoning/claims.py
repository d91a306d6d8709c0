"""What passages say to a question's claim, by the entailment model, and yes-or-no look-ups.

The shipped adapter takes the question itself as the hypothesis.
"""

import math
from collections.abc import Sequence

from manyhop.engine.documents.types import Passage
from manyhop.engine.language import knows
from manyhop.engine.models.protocols import Entailment
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.reasoning.sentences import quoting, sentence_spans
from manyhop.engine.reasoning.types import Finding, Support, Task
from manyhop.engine.retrieval.ranking import Ranked, Ranking
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import aboutness, term_set
from manyhop.engine.verification.signals import coverage

_PASSAGES = 2
_SENTENCES = 4
_MARGIN = 4.0


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))


def judgeable(hits: Sequence[Ranked], services: Services) -> list[Ranked]:
    """Those that the entailment model can read, and that are near enough to the best to matter."""
    languages = services.settings.models.entailment.languages
    known = [hit for hit in hits if knows(languages, hit.passage.text)]
    return [hit for hit in known if hit.merit >= known[0].merit - _MARGIN]


async def stances(hits: Sequence[Ranked], services: Services) -> list[Entailment]:
    pairs = [(hit.passage.in_context, hit.query) for hit in hits]
    return await services.verifier.entail(pairs) if pairs else []


async def deciding_quote(hit: Ranked, *, denies: bool, services: Services) -> Support:
    """Of the passage's sentences, the one that most bears the query out, or most denies it."""
    passage = hit.passage
    spans = sorted(
        sentence_spans(passage.text),
        key=lambda s: -coverage(hit.query, passage.text[slice(*s)], {}),
    )[:_SENTENCES]
    if passage.cells or len(spans) < 2:
        return quoting(passage, *next(iter(spans), ()))
    pairs = [(f"{passage.context} {passage.text[slice(*span)]}", hit.query) for span in spans]
    weights = [
        r.contradicts if denies else r.entails for r in await services.verifier.entail(pairs)
    ]
    return quoting(passage, *spans[weights.index(max(weights))])


def _is_topic(subject: str, passage: Passage) -> bool:
    """A row, or a section that is headed by the subject; not a mention in passing."""
    return bool(passage.cells) or term_set(subject) <= term_set(passage.context)


async def check_claim(task: Task, ranking: Ranking, services: Services) -> Finding:
    """ "no" is sure if a passage contradicts the claim, and weak if the passages only omit it."""
    subject = task.step.label
    hits = [
        hit
        for hit in ranking.hits
        if not aboutness(subject or hit.query, hit.passage.in_context).wrong_entity
    ]
    titled = [hit for hit in hits if hit.titled]
    hits = judgeable(titled or hits, services)[:_PASSAGES]
    evidence = documents_of(hit.passage for hit in (*hits, *ranking.hits))
    if not hits:
        return Finding(error="retrieval", evidence=evidence, warnings=ranking.warnings)
    results = await stances(hits, services)
    hit, result = min(zip(hits, results, strict=True), key=lambda pair: pair[1].neutral)
    is_yes = result.entails > max(result.contradicts, 0.25 * result.neutral)
    # A document that is about the subject, and is silent, counts a little towards "no".
    is_own = hit.titled or (subject and _is_topic(subject, hit.passage))
    silence = (0.4 if is_own else 0.05) * result.neutral
    return Finding(
        value="yes" if is_yes else "no",
        confidence=result.entails if is_yes else result.contradicts + silence,
        error="reading",
        supports=(await deciding_quote(hit, denies=not is_yes, services=services),),
        evidence=evidence,
        signals={"entails": result.entails, "contradicts": result.contradicts},
        warnings=ranking.warnings,
    )
