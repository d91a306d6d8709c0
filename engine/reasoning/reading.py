"""Reading passages for a question: the spans that might answer it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from manyhop.engine.documents.types import Passage
from manyhop.engine.models.protocols import Extraction
from manyhop.engine.reasoning.sentences import (
    quoting,
    quoting_mention,
    sentence_around,
    sentence_spans,
)
from manyhop.engine.reasoning.types import AnswerType, Support
from manyhop.engine.retrieval.ranking import Ranked
from manyhop.engine.services import Services
from manyhop.engine.verification.answer_types import trimmed

_SURE = 6.0
"""A span that leads "no answer" by this many logits ends the reading."""

_SPANS_PER_TEXT = 4
# The margin given to a cell of a row that the reader did not propose.
_UNREAD = -12.0
_CODE_GOES_ON = re.compile(r"(?:(?<=[A-Z])|(?<=[A-Z]-\d\d))(?:-\d+)+")
_BARE_AMOUNT = re.compile(r"(?!(?:19|20)\d\d$)[-$£€¥]*\d[\d,.]*")
_SCALE = re.compile(r"\b(thousand|million|billion)s\b|[$£€¥('’]000s?\b", re.IGNORECASE)


class Excerpt(NamedTuple):
    """What the reader sees at once: one passage, or a linked pair."""

    hits: tuple[Ranked, ...]
    query: str
    link: float = 0.0
    """How strongly the first passage of a pair points to the second, from 0 to 1."""

    @property
    def text(self) -> str:
        return " ".join(hit.passage.in_context for hit in self.hits)

    def locate(self, start: int) -> tuple[Ranked, int]:
        """The passage at an offset of `text`, and the offset in its `text`: negative in context."""
        for hit in self.hits:
            length = len(hit.passage.in_context)
            if start <= length:
                break
            start -= length + 1
        return hit, start - (length - len(hit.passage.text))


class Proposal(NamedTuple):
    """A span that might be the answer."""

    value: str
    excerpt: Excerpt
    hit: Ranked
    start: int
    """In the passage's text; negative for a span of its title, subject or headings."""
    margin: float
    """The reader's logit, less its logit for "no answer"."""
    lag: float
    """How far it is behind the best span of the same excerpt."""
    header: str | None = None
    """The column, if the span is a cell of a row."""

    @property
    def passage(self) -> Passage:
        return self.hit.passage

    @property
    def stated(self) -> str:
        """The value with the scale that its column or caption gives it, as "in thousands" does."""
        if self.header and _BARE_AMOUNT.fullmatch(self.value):
            for text in (self.header, *self.passage.headings[-1:]):
                if scale := _SCALE.search(text):
                    return f"{self.value} {(scale[1] or 'thousand').lower()}"
        return self.value

    @property
    def sentence(self) -> str:
        if self.passage.cells:
            return self.passage.text
        if self.start < 0:
            return self.passage.context
        return sentence_around(self.passage.text, self.start, self.start + len(self.value))

    @property
    def support(self) -> Support:
        if self.start < 0:
            return quoting_mention(self.passage, self.value)
        return quoting(self.passage, self.start, self.start + len(self.value))


async def read(
    excerpts: Sequence[Excerpt], expects: AnswerType, services: Services
) -> list[Proposal]:
    """The reader's few best spans of each excerpt, and every cell of a table row."""
    if not excerpts:
        return []
    pairs = [(excerpt.query, excerpt.text) for excerpt in excerpts]
    extractions = await services.job.cached("reading", pairs, lambda: services.verifier.read(pairs))
    return [
        proposal
        for excerpt, extraction in zip(excerpts, extractions, strict=True)
        for proposal in _proposals(excerpt, extraction, expects)
    ]


async def read_until_sure(
    excerpts: Sequence[Excerpt], expects: AnswerType, services: Services, sure: float = _SURE
) -> list[Proposal]:
    """One excerpt at a time, so that a correction finds in the cache those read before it."""
    proposals: list[Proposal] = []
    for excerpt in excerpts:
        proposals += await read([excerpt], expects, services)
        if any(proposal.margin >= sure for proposal in proposals):
            break
    return proposals


def _proposals(excerpt: Excerpt, extraction: Extraction, expects: AnswerType) -> list[Proposal]:
    text = excerpt.text
    found: dict[str, Proposal] = {}
    best = None
    for span in extraction.spans:
        hit, start = excerpt.locate(span.start)
        rest_of_code = _CODE_GOES_ON.match(text, span.end)
        end = rest_of_code.end() if rest_of_code else span.end
        raw, header = _cell(hit.passage, text[span.start : end], start)
        # A span that runs on into the next sentence joins two guesses.
        if expects != "list" and len(sentence_spans(raw)) > 1 and not re.search(r"[!?] ", raw):
            continue
        value = trimmed(raw, excerpt.query, expects)
        margin = span.logit - extraction.null_logit
        best = margin if best is None else best
        if re.search(r"\w", value) and len(found) < _SPANS_PER_TEXT:
            start += max(raw.find(value), 0)
            found.setdefault(
                value, Proposal(value, excerpt, hit, start, margin, best - margin, header)
            )
    if len(excerpt.hits) == 1:
        best = _UNREAD if best is None else best
        hit, margin = excerpt.hits[0], min(best - 4, _UNREAD)
        for header, cell in hit.passage.cells:
            if re.search(r"\w", value := trimmed(cell, excerpt.query, expects)):
                found.setdefault(
                    value, Proposal(value, excerpt, hit, 0, margin, best - margin, header)
                )
    return list(found.values())


def _cell(passage: Passage, span: str, start: int) -> tuple[str, str | None]:
    """A span that runs over a row's headers is cut back to the cell that it holds."""
    if start >= 0:
        if within := [cell for cell in passage.cells if span.strip() in cell[1]]:
            header, value = min(within, key=lambda cell: len(cell[1]))
            return value if len(value.split()) <= 4 else span, header
        if held := [cell for cell in passage.cells if cell[1] and cell[1] in span]:
            header, value = max(held, key=lambda cell: span.rfind(cell[1]) + len(cell[1]))
            return value, header
    return span, None
