"""Where other documents may give another value for a fact that has just been read.

A correction is often one line among other news, in the first document's words rather than the
asker's. The reranker scores such a passage low, so single sentences are matched instead.
"""

import re
from collections.abc import Iterator

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.language import knows
from manyhop.engine.reasoning.findings import REPLACES, nearest_first
from manyhop.engine.reasoning.reading import Excerpt, Proposal
from manyhop.engine.reasoning.sentences import sentence_spans
from manyhop.engine.reasoning.types import AnswerType
from manyhop.engine.reasoning.values import parse_date, parse_quantity
from manyhop.engine.retrieval.ranking import Ranked, Ranking, in_terms_of
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import aboutness, namesakes, proper_names, term_set
from manyhop.engine.verification.signals import coverage

_LEANS = re.compile(r"^(?:It|Its|They|This|That|He|She|His|Her)\b| (?:there|his|her|its) ")
_READ = 2
_SEARCHED = 8
_LEAST_LIKENESS = 0.45
_NEAR = 3.0
"""A passage within this many logits of the first is read whole."""


async def rival_excerpts(
    question: str,
    expects: AnswerType,
    best: Proposal,
    ranking: Ranking,
    scope: Scope,
    services: Services,
) -> list[Excerpt]:
    """The sentences or rows of other documents that are most like the one that gave `best`."""
    is_typed = expects in ("date", "number")
    # An encyclopedia's entry is the authority on what it is named after.
    if best.hit.titled and not best.passage.subject:
        return [Excerpt((h,), h.query) for h in ranking.hits if h.titled and h is not best.hit][:1]
    # A question that says "Lee" may mean either of two, even within one document.
    twins = [
        Excerpt((hit,), hit.query)
        for hit in ranking.hits
        if hit.merit >= best.hit.merit - _NEAR
        and namesakes(
            best.excerpt.query, nearest_first(best), f"{hit.passage.text} ; {hit.passage.context}"
        )
    ]
    if any(twin.hits[0].passage.document_id != best.passage.document_id for twin in twins):
        return twins[:_READ]
    said = best.header or " ".join(best.sentence.replace(best.value, " ").split()[:40])
    passages, rarity = [hit.passage for hit in ranking.hits], ranking.found.rarity
    if is_typed:
        found = await services.retriever.search(f"{question} {said}", scope, _SEARCHED)
        passages += [candidate.passage for candidate in found.candidates]
        rarity = found.rarity | rarity
    languages = services.settings.models.reader.languages
    near = [hit.passage for hit in ranking.hits if hit.merit >= best.hit.merit - _NEAR]
    scored = []
    for passage in dict.fromkeys(passages):
        if passage.document_id == best.passage.document_id or not knows(languages, passage.text):
            continue
        query, aliases = in_terms_of(question, ranking.found.names, passage.in_context)
        is_near = passage in near
        for piece in _pieces(passage):
            if not _has_other_value(piece.text, best.value, expects) or _lacks_column(piece, best):
                continue
            likeness = coverage(query, f"{passage.title} {piece.text}", rarity)
            if is_typed:
                likeness += coverage(said, piece.text, rarity)
                likeness += 0.2 * bool(REPLACES.search(piece.text))
            likeness += 0.2 * is_near
            read = passage if is_near else piece
            if likeness >= _LEAST_LIKENESS and not aboutness(query, read.in_context).wrong_entity:
                scored.append((likeness, Ranked(read, query, aliases, best.hit.logit - 1)))
    hits = dict.fromkeys(hit for _, hit in sorted(scored, key=lambda pair: -pair[0]))
    return twins[:_READ] + [Excerpt((hit,), hit.query) for hit in hits][: _READ if is_typed else 1]


def _lacks_column(row: Passage, best: Proposal) -> bool:
    """A thing has rows in many tables, and few of them hold the same fact."""
    if not row.cells or not best.header:
        return False
    return not any(term_set(header) & term_set(best.header) for header, _ in row.cells)


def _pieces(passage: Passage) -> Iterator[Passage]:
    """Each sentence; with the one before it, if that may be what names its subject."""
    spans = () if passage.cells else sentence_spans(passage.text)
    if len(spans) < 2:
        yield passage
        return
    for n, (start, end) in enumerate(spans):
        sentence = passage.text[start:end]
        leans = n and (_LEANS.search(sentence) or REPLACES.search(sentence))
        start = spans[n - 1][0] if leans else start
        yield passage.model_copy(update={"text": passage.text[start:end]})


def _has_other_value(text: str, value: str, expects: AnswerType) -> bool:
    rest = text.replace(value, " ")
    if expects == "date":
        return bool(parse_date(rest) or re.search(r"\d:\d\d|\d ?[ap]\.?m\b", rest))
    if expects == "number":
        return parse_quantity(rest) is not None
    return rest == text and expects != "text" and bool(proper_names(text.partition(" ")[2]))
