"""An amount in a question, and the band that holds it: £60,000 is in "£25,001 to £100,000".

Encoders cannot compare figures, so they are asked about the band in the document's own words.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.values import Quantity, quantities
from manyhop.engine.retrieval.ranking import Ranked, Ranking, rerank, search
from manyhop.engine.services import Services

_PROSE_BANDS = 3
_ENDLESS = Decimal("Infinity")
_SPANNING = re.compile(r" ?(?:to|up to|[-–—]) ?| (?:and|but) (?:up to|under|below|less than) ")
_BEFORE = re.compile(
    r"(?:(?P<most>up to(?: and including)?|not? more than|at most|≤)"
    r"|(?P<under>under|below|less than|<)|(?P<least>at least|≥)"
    r"|(?P<over>over|above|more than|exceeding|>)|(?P<between>between)) ?$",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r" (?:or|and) (?:(?P<most>less|under|below)|(?P<least>more|over|above))\b|(?P<plus>\+)"
)


class Band(NamedTuple):
    words: str
    low: Decimal
    high: Decimal
    holds: bool

    @property
    def width(self) -> tuple[bool, Decimal, Decimal]:
        """Of the bands that hold an amount, the narrowest has the least."""
        return self.low == -_ENDLESS or self.high == _ENDLESS, self.high, -self.low


def bands(text: str, amount: Quantity) -> Iterator[Band]:
    """The text's bands of the amount's kind. One end of a band may leave its unit to the other."""
    found, size = quantities(text), amount.amount * amount.size
    ends: set[Quantity] = set()
    for first, second in pairwise(found):
        joint, before = text[first.span[1] : second.span[0]], _BEFORE.search(text[: first.span[0]])
        unit = first if first.dimension else second
        is_span = _SPANNING.fullmatch(joint) or (joint == " and " and before and before["between"])
        if is_span and {first.dimension, second.dimension} - {""} == {amount.dimension}:
            low, high = (q.amount * (q if q.dimension else unit).size for q in (first, second))
            is_open = bool(before and before["over"]) and size == low
            words = text[before.start() if before else first.span[0] : second.span[1]]
            ends |= {first, second}
            if low < high:
                yield Band(words, low, high, low <= size <= high and not is_open)
    for each in found:
        cue = _BEFORE.search(text[: each.span[0]]) or _AFTER.match(text, each.span[1])
        if cue and each not in ends and each.dimension == amount.dimension:
            limit = each.amount * each.size
            words = text[min(cue.start(), each.span[0]) : max(cue.end(), each.span[1])]
            is_at = size == limit and cue.lastgroup not in ("under", "over")
            if cue.lastgroup in ("most", "under"):
                yield Band(words, -_ENDLESS, limit, size < limit or is_at)
            elif cue.lastgroup != "between":
                yield Band(words, limit, _ENDLESS, size > limit or is_at)


def _asked_amount(question: str) -> Quantity | None:
    """The question's one amount with a unit, unless it is itself the end of a band."""
    measured = [quantity for quantity in quantities(question) if quantity.dimension]
    return measured[0] if len(measured) == 1 and not any(bands(question, measured[0])) else None


def _scale(passage: Passage, amount: Quantity) -> list[Band]:
    """A limit or two in prose are seldom what the question is about."""
    found = list(bands(passage.text, amount))
    return found if passage.cells or len(found) >= _PROSE_BANDS else []


def is_row_of_scale(question: str, passage: Passage) -> bool:
    """Only `search_in_bands` can tell which of these to read."""
    amount = _asked_amount(question) if passage.cells else None
    return bool(amount and _scale(passage, amount))


def _table(passage: Passage) -> object:
    return (passage.document_id, passage.headings) if passage.cells else passage.id


async def search_in_bands(
    question: str, scope: Scope, services: Services, *, is_step: bool = False
) -> Ranking:
    """A search whose passages are asked about the band that holds the question's amount.

    A table's rows for other bands are left out.
    """
    depth, amount = services.settings.reasoning.rerank_depth, _asked_amount(question)
    if not amount:
        return await search(question, scope, services, depth, is_step=is_step)
    # Only figures tell a scale's rows apart, so all must be found.
    ranking = await search(question, scope, services, 2 * depth)
    found = {hit: _scale(hit.passage, amount) for hit in ranking.hits}
    narrowest: dict[object, Band] = {}
    for hit, own in found.items():
        for band in (band for band in own if band.holds):
            other = narrowest.get(_table(hit.passage), band)
            narrowest[_table(hit.passage)] = min(other, band, key=lambda band: band.width)
    hits: list[Ranked] = []
    for hit, own in found.items():
        if (chosen := narrowest.get(_table(hit.passage))) and chosen in own:
            words = chosen.words[0].lower() + chosen.words[1:]
            query = question[: amount.span[0]] + words + question[amount.span[1] :]
            hits += await rerank(query, (), [hit.passage], services)
        elif not (own and hit.passage.cells):
            hits.append(hit)
    return ranking._replace(hits=tuple(sorted(hits, key=lambda hit: -hit.merit))[:depth])
