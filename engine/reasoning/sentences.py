"""Sentences of a passage, and quotes made of them."""

import re
from functools import lru_cache

from manyhop.engine.documents.splitting import LIST_MARK, sentences
from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.types import Support

_NEW_ITEM = re.compile(rf"\n\s*(?=\n|{LIST_MARK}|[A-Z][\w ]{{0,24}}: )")


@lru_cache(maxsize=2048)
def sentence_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Where each sentence, list item or header field starts and ends."""
    spans, end = [], 0
    for item in _NEW_ITEM.split(text):
        for sentence in sentences(item):
            start = text.index(sentence, end)
            end = start + len(sentence)
            spans.append((start, end))
    return tuple(spans)


def sentence_around(text: str, start: int, end: int) -> str:
    """The whole sentences that the characters from start to end touch."""
    touched = [(a, b) for a, b in sentence_spans(text) if a < max(end, start + 1) and b > start]
    return text[touched[0][0] : touched[-1][1]] if touched else text[start:end]


def quoting(passage: Passage, start: int = 0, end: int = 0) -> Support:
    """A citation of the sentences around a span of `passage.text`, or of the row."""
    return Support(
        document_id=passage.document_id,
        passage_id=passage.id,
        source=passage.source,
        location=passage.location,
        quote=passage.row or sentence_around(passage.text, start, end),
        date=passage.date,
        is_row=bool(passage.cells),
    )


def quoting_mention(passage: Passage, phrase: str) -> Support:
    """A citation of the sentence that mentions the phrase, or else of the first."""
    start = passage.text.casefold().find(phrase.casefold())
    return quoting(passage, start, start + len(phrase)) if start >= 0 else quoting(passage)
