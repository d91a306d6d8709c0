"""Yes-or-no look-ups: the question as a claim, tested against the best passages by entailment."""

import re

from manyhop.engine.language import knows
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.reasoning.sentences import quoting, sentence_spans
from manyhop.engine.reasoning.types import Finding, Task
from manyhop.engine.retrieval.ranking import Ranked, Ranking
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import aboutness, proper_names
from manyhop.engine.verification.signals import coverage

_AUXILIARY = re.compile(
    r"(is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|must|may) (.+)", re.I
)
_PASSAGES = 2


def as_claim(question: str, subject: str | None = None) -> str:
    """ "Is Brno a city?" as "Brno is a city." Entailment models bear a missing verb ending."""
    question = question.strip(" ?")
    if not (match := _AUXILIARY.fullmatch(question)):
        return question + "."
    verb, rest = match[1].lower(), match[2]
    subjects = [name for name in (subject, *proper_names(rest)) if name and name in rest]
    if opening := re.match(r"(?:I|we|you|there|it|they)\b", rest, re.I):
        end = opening.end()
    elif subjects and not rest[: rest.index(subjects[0])].count(" ") > 2:
        end = rest.index(subjects[0]) + len(subjects[0])
    else:
        end = 0
    if not end or verb in ("do", "does", "did") or rest[end : end + 1] in ("'", "’"):
        return f"{rest[0].upper()}{rest[1:]}."
    return f"{rest[0].upper()}{rest[1:end]} {verb}{rest[end:]}."


def closest_sentence(hit: Ranked, rarity: dict[str, float]) -> tuple[int, int]:
    """The span of the passage's sentence that has most of the query's terms."""
    text = hit.passage.text
    spans = sentence_spans(text) or ((0, len(text)),)
    return max(spans, key=lambda span: coverage(hit.query, text[slice(*span)], rarity))


async def check_claim(task: Task, ranking: Ranking, services: Services) -> Finding:
    """ "no" is sure if a passage contradicts the claim, and weak if the passages only omit it."""
    languages = services.settings.models.entailment.languages
    subject = task.step.label
    hits = [
        hit
        for hit in ranking.hits
        if knows(languages, hit.passage.text)
        and not aboutness(subject or hit.query, hit.passage.in_context).wrong_entity
    ]
    hits = sorted(hits, key=lambda hit: not hit.titled)[:_PASSAGES]
    hits = [hit for hit in hits if hit.titled == hits[0].titled]
    evidence = documents_of(hit.passage for hit in (*hits, *ranking.hits))
    if not hits:
        return Finding(error="retrieval", evidence=evidence, warnings=ranking.warnings)
    spans = [closest_sentence(hit, ranking.found.rarity) for hit in hits]
    pairs = [
        (f"{hit.passage.context} {hit.passage.text[slice(*span)]}", as_claim(hit.query, subject))
        for hit, span in zip(hits, spans, strict=True)
    ]
    results = await services.verifier.entail(pairs)
    best = max(range(len(hits)), key=lambda n: results[n].entails)
    covered = coverage(hits[best].query, pairs[best][0], ranking.found.rarity)
    # A sentence with every term of the claim, that does not contradict it, states it.
    entails = max(results[best].entails, (1 - results[best].contradicts) * covered**3)
    if entails < 0.5:
        best = 0
    result, relevance = results[best], max(hits[best].score, 0.6 * hits[best].titled)
    sure = entails if entails >= 0.5 else result.contradicts + 0.5 * result.neutral
    return Finding(
        value="yes" if entails >= 0.5 else "no",
        confidence=sure * relevance**0.5,
        error="reading",
        supports=(quoting(hits[best].passage, *spans[best]),),
        evidence=evidence,
        signals={"entails": entails, "contradicts": result.contradicts},
        warnings=ranking.warnings,
    )
