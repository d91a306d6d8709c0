"""Reading with the generator: for other languages, and as a correction."""

import re
import unicodedata
from collections.abc import Sequence

from manyhop.engine.language import language_of
from manyhop.engine.models.protocols import Generation, Message, complete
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
# Invented. Without them a small model writes 张伟 as Zhang Wei, which no passage holds.
_CHINESE_EXAMPLES = (
    ("白鹭项目于2019年启动，由周敏主持，办公室设在苏州。", "白鹭项目的负责人是谁？", "周敏"),
    ("南湖书店每天九点开门，店内有图书三万册。", "南湖书店的电话是多少？", "Not stated."),
    ("远山公司总部位于昆明，主要生产茶叶。", "远山公司生产什么？", "茶叶"),
)
_CHINESE_TOPIC = re.compile(
    r"(?:请问|[在从])?+(?![^哪谁几什怎何多我这那]?[哪谁几什怎何多我这那])([\u3400-\u9fff]{2})"
)
"""A Chinese question opens with what it is about, and no capital marks that as a name."""


async def read_with_generator(
    task: Task, hits: Sequence[Ranked], proposals: Sequence[Proposal], services: Services
) -> list[Proposal]:
    """The proposals with the generator's among them. It counts only if a passage holds it."""
    hits = hits[:_PASSAGES]
    is_chinese = language_of(hits[0].passage.text) == "zh"
    opening = [Message(role="system", content=services.prompts["read"])]
    for passage, question, answer in _CHINESE_EXAMPLES if is_chinese else ():
        opening += [_asking(passage, question), Message(role="assistant", content=answer)]

    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        return (*opening, _asking("\n\n".join(part.text for part in parts), task.text))

    parts = [Part(hit.passage.id, hit.passage.in_context) for hit in hits]
    fitted = await fit(build, parts, _REPLY_TOKENS * (1 + is_chinese), services)
    request = Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens, stop=("\n",))
    reply = await complete(services.generator, request)
    value = trimmed(reply.strip("。"), task.text, task.step.expects)
    topic = _CHINESE_TOPIC.match(task.text) if is_chinese else None
    for hit in hits:
        if topic and not set(topic[1]) <= set(hit.passage.in_context):
            continue
        if value and (start := _folded(hit.passage.text).find(_folded(value))) >= 0:
            value = hit.passage.text[start : start + len(value)]
            own = Proposal(value, Excerpt((hit,), hit.query), hit, start, _MARGIN, 0.0)
            return _joined(own, proposals, task)
    return list(proposals)


def _asking(passages: str, question: str) -> Message:
    return Message(role="user", content=f"{passages}\n\nQuestion: {question}\nShort answer:")


def _folded(text: str) -> str:
    """Without case or width, and with every character in its place."""
    return "".join(unicodedata.normalize("NFKC", character).lower()[0] for character in text)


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
