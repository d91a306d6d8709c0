"""Reading with the generator: for other languages, and as a correction."""

from collections.abc import Sequence
from contextlib import aclosing

from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.budget import Part, fit
from manyhop.engine.reasoning.reading import Excerpt, Proposal
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import Task
from manyhop.engine.retrieval.ranking import Ranked
from manyhop.engine.services import Services
from manyhop.engine.verification.answer_types import trimmed

_REPLY_TOKENS = 24
_PASSAGES = 2
# On the reader's scale: what the generator's word is worth alone, and on top of the reader's.
_MARGIN = 3.0
_AGREEMENT = 4.0


async def read_with_generator(
    task: Task, hits: Sequence[Ranked], proposals: Sequence[Proposal], services: Services
) -> list[Proposal]:
    """The proposals with the generator's among them. It counts only if a passage holds it."""
    hits = hits[:_PASSAGES]

    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        passages = "\n\n".join(part.text for part in parts)
        return (
            Message(role="system", content=services.prompts["read"]),
            Message(role="user", content=f"{passages}\n\nQuestion: {task.text}\nShort answer:"),
        )

    parts = [Part(hit.passage.id, hit.passage.in_context) for hit in hits]
    fitted = await fit(build, parts, _REPLY_TOKENS, services)
    request = Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens, stop=("\n",))
    async with aclosing(services.generator.generate(request)) as pieces:
        reply = "".join([piece.text async for piece in pieces])
    value = trimmed(reply.strip("。"), task.text, task.step.expects)
    for hit in hits:
        if value and (start := hit.passage.text.lower().find(value.lower())) >= 0:
            value = hit.passage.text[start : start + len(value)]
            own = Proposal(value, Excerpt((hit,), hit.query), hit, start, _MARGIN, 0.0)
            return _joined(own, proposals, task)
    return list(proposals)


def _joined(own: Proposal, proposals: Sequence[Proposal], task: Task) -> list[Proposal]:
    same = [
        p
        for p in proposals
        if p.hit is own.hit and same_value(p.value, own.value, task.step.expects)
    ]
    if proposals:
        # A small generator answers even when the passage does not, so the reader's doubt stands.
        doubt = max((p.margin for p in same), default=-2 * _AGREEMENT)
        own = own._replace(margin=doubt + _AGREEMENT)
    return [own, *(p for p in proposals if p not in same)]
