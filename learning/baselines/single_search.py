"""Baselines that search once: one-shot RAG, and the extractive reader alone."""

from collections.abc import Iterable
from contextlib import aclosing
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services

PASSAGES = 5
_REPLY_TOKENS = 32
_INSTRUCTION = (
    "Answer the question from the passages. Reply with the answer alone: a name, a date, a "
    "number, a few words, or yes or no."
)
# Invented. Without them a small model answers in whole sentences, which F1 punishes.
_EXAMPLES = (
    (
        "Tin Lantern. Tin Lantern is a 1974 film directed by Orla Quist.\n"
        "Orla Quist. Orla Quist (1931-2008) was a director born in Bergen.",
        "Where was the director of Tin Lantern born?",
        "Bergen",
    ),
    (
        "Fees. The Ashgrove depot charges 40 dollars a pallet. The Wick depot charges 55 dollars.",
        "which depot is cheaper, wick or ashgrove",
        "Ashgrove",
    ),
)


class Attempt(NamedTuple):
    answer: str | None
    evidence: tuple[str, ...]
    """Ids of documents, best first."""
    limit_hit: bool = False
    """It ran out of turns or tokens."""
    error: str | None = None


def shown(passages: Iterable[Passage]) -> str:
    return "\n".join(" ".join(passage.in_context.split()) for passage in passages)


async def write(request: Generation, services: Services) -> tuple[str, bool]:
    """The reply, and whether it was cut short."""
    async with aclosing(services.generator.generate(request)) as stream:
        pieces = [piece async for piece in stream]
    return "".join(piece.text for piece in pieces).strip(), pieces[-1].finish == "length"


async def one_shot(question: str, scope: Scope, services: Services) -> Attempt:
    def asking(passages: str, asked: str) -> Message:
        return Message(role="user", content=f"{passages}\n\nQuestion: {asked}\nShort answer:")

    passages = [hit.passage for hit in (await search(question, scope, services, PASSAGES)).hits]
    prompt = [Message(role="system", content=_INSTRUCTION)]
    for text, asked, answer in _EXAMPLES:
        prompt += [asking(text, asked), Message(role="assistant", content=answer)]
    prompt.append(asking(shown(passages), question))
    request = Generation(prompt=tuple(prompt), max_tokens=_REPLY_TOKENS, stop=("\n",))
    reply, was_cut = await write(request, services)
    return Attempt(reply or None, documents_of(passages), was_cut)


async def reader_alone(question: str, scope: Scope, services: Services) -> Attempt:
    """The span that stands highest over "no answer" in any of the passages."""
    passages = [hit.passage for hit in (await search(question, scope, services, PASSAGES)).hits]
    texts = [passage.in_context for passage in passages]
    extractions = (
        await services.verifier.read([(question, text) for text in texts]) if texts else []
    )
    spans = [
        (span.logit - extraction.null_logit, text[span.start : span.end])
        for text, extraction in zip(texts, extractions, strict=True)
        for span in extraction.spans[:1]
    ]
    return Attempt(max(spans)[1] if spans else None, documents_of(passages))
