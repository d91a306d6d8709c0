"""The explain step: the generator writes from passages, and only supported sentences are kept."""

import re
from collections.abc import Sequence
from contextlib import aclosing

from manyhop.engine.coordination.events import AgentToken
from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.budget import Part, fit
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.reasoning.sentences import sentence_spans
from manyhop.engine.reasoning.support import (
    CITATION_MARK,
    Sentence,
    check_claims,
    quoted,
    sentences_of,
    shared,
)
from manyhop.engine.reasoning.types import Claim, Finding, Task
from manyhop.engine.retrieval.ranking import Ranked, Ranking, search
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import aboutness, term_set

_PASSAGES = 5
_REPLY_TOKENS = 160
# Of the reranker's relevance: below the first a passage is not shown to the generator, and from
# the second its own sentences may stand in for a reply that nothing supports.
_RELEVANT, _QUOTABLE = 0.002, 0.5
_DECLINES = re.compile(r"^not stated|\b(?:passages?|text|context) (?:do|does)(?: not|n't)\b", re.I)
# An item's number is no figure of the passages, and "The steps are:" claims nothing.
_LIST_FORM = re.compile(
    r"^ *(?:[-*•]|\d{1,2}[.)]) +|(?:^|(?<=\. )|(?<=。))[^\n.。]*[:：] *$", re.MULTILINE
)


async def explain(task: Task, services: Services) -> Finding:
    ranking = await search(task.text, task.scope, services, _PASSAGES)
    hits = relevant(ranking, services)
    passages = {hit.passage.id: sentences_of(hit.passage) for hit in hits}
    finding = Finding(
        error="retrieval",
        evidence=documents_of(hit.passage for hit in (*hits, *ranking.hits)),
        warnings=ranking.warnings,
    )
    if not hits:
        return finding
    written = await _write(task, passages, services)
    evidence = [sentence for sentences in passages.values() for sentence in sentences]
    evidence += _earlier_quotes(task)
    claims = await check_claims(written, evidence, services, mend=True)
    if not any(claim.supports for claim in claims) and hits[0].score >= _QUOTABLE:
        closest = _closest(task.text, passages[hits[0].passage.id])
        claims += map(quoted, closest)
    return with_claims(finding.model_copy(update={"signals": {"relevance": hits[0].score}}), claims)


def relevant(ranking: Ranking, services: Services) -> list[Ranked]:
    """A query here may start with any word ("Describe ..."), so that capital is no name's."""
    margin = services.settings.reasoning.read_margin
    return [
        hit
        for hit in ranking.hits
        if hit.score >= _RELEVANT and hit.merit >= ranking.hits[0].merit - margin
        if not aboutness(hit.query[:1].lower() + hit.query[1:], hit.passage.in_context).wrong_entity
        if sentences_of(hit.passage) and not _is_superseded(hit, ranking.hits)
    ]


def _is_superseded(hit: Ranked, hits: Sequence[Ranked]) -> bool:
    """Another document says that it replaces this one, and the query does not name this one."""
    old = hit.passage
    says_so = rf"\b(?:supersedes|replaces) (?:the )?\W?{re.escape(old.title)}(?!\w)"
    return any(
        re.search(says_so, new.in_context, re.IGNORECASE)
        and not (old.date and new.date and new.date < old.date)
        and not set() < term_set(old.title) - term_set(new.title) <= term_set(hit.query)
        for new in (each.passage for each in hits)
        if new.document_id != old.document_id
    )


def with_claims(finding: Finding, claims: Sequence[Claim]) -> Finding:
    """The finding whose value is the supported claims, and whose supports are theirs alone."""
    kept = [claim for claim in claims if claim.supports]
    support = sum(claim.confidence for claim in kept) / max(len(kept), 1)
    changes = {
        "value": " ".join(claim.text for claim in kept) or None,
        "confidence": support * finding.signals.get("relevance", 1.0) ** 0.25,
        "supports": tuple(dict.fromkeys(each for claim in kept for each in claim.supports)),
        "claims": tuple(claims),
        "error": "reading",
    }
    return finding.model_copy(update=changes)


async def _write(task: Task, passages: dict[str, list[Sentence]], services: Services) -> list[str]:
    """The reply's whole sentences. Its citation numbers are dropped: entailment decides those."""

    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        material = "\n\n".join(part.text for part in parts)
        return (
            Message(role="system", content=services.prompts["explain"]),
            Message(role="user", content=f"Passages:\n{material}\n\nQuestion: {task.text}"),
        )

    best, *others = (
        Part(id, _prose(sentences), _prose(_closest(task.text, sentences)))
        for id, sentences in passages.items()
    )
    fitted = await fit(build, [best, *_earlier_steps(task), *others], _REPLY_TOKENS, services)
    request = Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens)
    reply, was_cut = "", False
    async with aclosing(services.generator.generate(request)) as pieces:
        async for piece in pieces:
            reply, was_cut = reply + piece.text, piece.finish == "length"
            if piece.text:
                services.job.record(AgentToken(token=piece.text))
    reply = _LIST_FORM.sub("\n\n", CITATION_MARK.sub("", reply))
    sentences = [" ".join(reply[a:b].split()) for a, b in sentence_spans(reply)]
    if was_cut and sentences and sentences[-1][-1:] not in ".!?。！？":
        sentences.pop()
    return [s for s in dict.fromkeys(sentences) if len(s) > 3 and not _DECLINES.search(s)]


def _prose(sentences: Sequence[Sentence]) -> str:
    return " ".join((sentences[0].context, *(sentence.text for sentence in sentences))).strip()


def _closest(question: str, sentences: Sequence[Sentence]) -> list[Sentence]:
    best = sorted(sentences, key=lambda sentence: -shared(question, sentence.text))[:2]
    return [sentence for sentence in sentences if sentence in best]


def _earlier_steps(task: Task) -> list[Part]:
    parts = []
    for solved in task.inputs:
        if solved.finding and solved.finding.value:
            exact = f"{solved.step.text} {solved.finding.value}"
            quotes = (support.quote for support in solved.finding.supports)
            parts.append(Part(f"step {solved.step.id}", " ".join((f"{exact}.", *quotes)), exact))
    return parts


def _earlier_quotes(task: Task) -> list[Sentence]:
    supports = (s for solved in task.inputs if solved.finding for s in solved.finding.supports)
    return [Sentence("", " ".join(support.quote.split()), support) for support in supports]
