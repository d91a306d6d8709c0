"""Questions beside passages, labelled from gold facts: what the encoders are trained on."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manyhop.engine.access import OPERATOR
from manyhop.engine.documents.passages import row_sentence
from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.sentences import sentence_spans
from manyhop.engine.retrieval.protocol import Found, Retriever
from manyhop.engine.retrieval.ranking import in_terms_of
from manyhop.engine.verification.entities import aboutness, proper_names
from manyhop.engine.verification.signals import coverage
from manyhop.learning.verifier.gold import Fact, Gold, LabelledSet
from manyhop.learning.verifier.readings import Form, Reading, Stance

_DEPTH = 10
_MISSES = 3
_PAIRED = 0.25
_LOWER_CASE = 0.15


class _Near(NamedTuple):
    """What a search for a fact finds."""

    found: Found
    held: Passage | None
    missed: list[Passage]


async def readings(labelled: LabelledSet, retriever: Retriever) -> list[Reading]:
    """Each fact in its own passage and in near misses; each question in pairs of passages."""
    rng = random.Random(labelled.collection)
    made: list[Reading] = []
    for gold in labelled.questions:
        nears = []
        for fact in (*gold.facts, *gold.side_facts):
            nears.append(near := await _near(fact, gold, labelled.collection, retriever))
            made += _of_fact(fact, near, rng)
        if len(gold.facts) != 1:
            made += await _of_question(gold, nears, labelled.collection, retriever, rng)
        made += await candidates(gold, labelled.collection, retriever)
    return [_as_typed(reading, rng) for reading in dict.fromkeys(made)]


async def candidates(gold: Gold, collection: str, retriever: Retriever) -> list[Reading]:
    """What the direct branch has reranked for the question."""
    scope = OPERATOR.scope(collection)
    found = await retriever.search(gold.question, scope, _DEPTH)
    passages = [candidate.passage for candidate in found.candidates]
    if len(gold.facts) == 1:
        passages = passages[_MISSES + 1 : _MISSES + 4]
    else:
        passages += sum(await retriever.links([p.id for p in passages[:2]], scope), ())[:4]
    texts = dict.fromkeys(passage.in_context for passage in passages)
    return [
        Reading(in_terms_of(gold.question, found.names, t)[0], t, None, "neutral", "candidate")
        for t in texts
    ]


def _as_typed(reading: Reading, rng: random.Random) -> Reading:
    is_lower = rng.random() < _LOWER_CASE
    return reading._replace(question=reading.question.lower().rstrip("?")) if is_lower else reading


def _has(text: str, words: str) -> bool:
    return _pattern(words).search(text) is not None


def _pattern(words: str) -> re.Pattern[str]:
    flexible = r"[\s*]+".join(map(re.escape, words.replace("*", " ").split()))
    return re.compile(rf"(?<![^\W_])(?<!\d[.,]){flexible}(?![^\W_]|[.,]\d)", re.IGNORECASE)


async def _near(fact: Fact, gold: Gold, collection: str, retriever: Retriever) -> _Near:
    scope = OPERATOR.scope(collection)
    found = await retriever.search(fact.text, scope, _DEPTH)
    passages = [candidate.passage for candidate in found.candidates]
    held = _holder(fact, passages, found)
    if held is None and fact.quote:
        more = await retriever.search(f"{fact.quote} {fact.text}", scope, 2 * _DEPTH)
        held = _holder(fact, [candidate.passage for candidate in more.candidates], found)
    alike = [f for f in (*gold.facts, *gold.side_facts) if f.text == fact.text]
    signs = [sign for each in alike for sign in each.signs]
    missed = [p for p in passages if p != held and not any(_has(p.in_context, s) for s in signs)]
    return _Near(found, held, missed)


def _holder(fact: Fact, passages: Sequence[Passage], found: Found) -> Passage | None:
    def holds(passage: Passage) -> bool:
        text = passage.in_context
        is_stated = fact.is_yesno or not fact.answers or any(_has(text, a) for a in fact.answers)
        if fact.quote:
            return is_stated and _has(f"{text} {passage.row or ''}", fact.quote)
        question, _ = in_terms_of(fact.text, found.names, text)
        return bool(fact.answers) and is_stated and not aboutness(question, text).wrong_entity

    def nearness(passage: Passage) -> tuple[bool, float]:
        question, _ = in_terms_of(fact.text, found.names, passage.in_context)
        in_body = any(_has(passage.text, words) for words in fact.signs)
        return in_body, coverage(question, passage.in_context, found.rarity)

    sources = (p for p in passages if p.document_id in fact.documents and holds(p))
    return max(sources, key=nearness, default=None)


def _of_fact(fact: Fact, near: _Near, rng: random.Random) -> Iterator[Reading]:
    if near.held is None and (fact.answers or fact.quote):
        return

    def reading(stance: Stance, *passages: Passage, cut: bool = False) -> Reading:
        text = " ".join(passage.in_context for passage in passages)
        question, _ = in_terms_of(fact.text, near.found.names, text)
        span = None
        if stance == "entails" and not fact.is_yesno:
            own = next((p for p in passages if p == near.held), passages[0])
            span = _locate(fact, question, own, passages)
        form: Form = "yesno" if fact.is_yesno else "pair" if len(passages) > 1 else "passage"
        return Reading(question, text, span, stance, form, cut)

    misses = near.missed[: _MISSES + (near.held is None)]
    yield from (reading("neutral", passage) for passage in misses)
    denied = fact.answers[:1] == ("no",) if fact.is_yesno else not fact.answers
    stance: Stance = "contradicts" if denied else "entails"
    lacking: list[Passage] = []
    if near.held:
        yield reading(stance, near.held)
        # Without the deciding sentence it is the nearest of misses; without another, no different.
        for decides, shorter in _cuts(near.held, fact, rng):
            yield reading("neutral" if decides else stance, shorter, cut=True)
            lacking += [shorter] * decides
        yield from _claims(near.held, misses, rng)
    if fact.is_yesno or not misses:
        return
    if near.held and rng.random() < (2 * _PAIRED if denied else _PAIRED):
        yield reading(stance, *rng.sample([near.held, rng.choice(misses)], 2))
    # In a pair, one passage may have the subject and the other such a value, of something else.
    if near.held is None:
        yield from (reading("neutral", *rng.sample([misses[0], p], 2)) for p in misses[1:3])
    elif lacking and rng.random() < _PAIRED:
        yield reading("neutral", *rng.sample([lacking[0], misses[0]], 2), cut=True)
    elif len(misses) > 1 and rng.random() < _PAIRED / 2:
        yield reading("neutral", *misses[:2])


def _cuts(passage: Passage, fact: Fact, rng: random.Random) -> Iterator[tuple[bool, Passage]]:
    """The passage less a sentence or cell, and whether that was the one with the answer."""
    signs = fact.signs
    if passage.cells:
        signs = fact.answers
        key, *cells = passage.cells
        parts = [value for _, value in cells]
        rests = [row_sentence((key, *cells[:n], *cells[n + 1 :])) for n in range(len(cells))]
    else:
        spans = sentence_spans(passage.text)
        parts = [passage.text[a:b] for a, b in spans]
        rests = [(passage.text[:a] + passage.text[b:].lstrip()).strip() for a, b in spans]
    if len(parts) < 2:
        return
    deciding = [n for n, part in enumerate(parts) if any(_has(part, sign) for sign in signs)]
    if len(deciding) != 1:
        return
    without = passage.model_copy(update={"text": rests[deciding[0]]})
    # A denial or a yes is often said twice in other words, so only a value is cut.
    if fact.answers and not fact.is_yesno and not any(_has(without.in_context, s) for s in signs):
        yield True, without
    idle = [n for n, p in enumerate(parts) if n > deciding[0] and not coverage(fact.text, p, {})]
    if idle:
        yield False, passage.model_copy(update={"text": rests[rng.choice(idle)]})


def _claims(passage: Passage, others: Sequence[Passage], rng: random.Random) -> Iterator[Reading]:
    """Statements, so that the entailment model goes on judging those as well as questions."""
    spans = sentence_spans(passage.text)
    if passage.cells or not spans or not others or rng.random() > 0.15:
        return
    claim = passage.text[slice(*rng.choice(spans))]
    if not 5 <= len(claim.split()) <= 35:
        return
    yield Reading(claim, passage.in_context, None, "entails", "claim")
    if claim not in others[0].in_context:
        yield Reading(claim, others[0].in_context, None, "neutral", "claim")
    negated = re.sub(r"\b(is|are|was|were|will|must|can)\b(?! n)", r"\1 not", claim, count=1)
    names = proper_names(claim.partition(" ")[2])
    if negated != claim and not re.search(r"\b(?:if|when|who|that|which)\b", claim, re.I):
        yield Reading(negated, passage.in_context, None, "contradicts", "claim")
    elif names and (strange := [n for n in proper_names(others[0].text) if n not in passage.text]):
        swapped = claim.replace(rng.choice(names), rng.choice(strange), 1)
        yield Reading(swapped, passage.in_context, None, "neutral", "claim")


async def _of_question(
    gold: Gold, nears: Sequence[_Near], collection: str, retriever: Retriever, rng: random.Random
) -> list[Reading]:
    """The whole question over two passages, as the direct branch reads it."""
    whole = Fact(gold.question, gold.answers, gold.documents)
    if gold.status not in ("answered", "not_found") or gold.answers[:1] in (("yes",), ("no",)):
        return []
    nears = nears[: len(gold.facts)]
    sources = [near.held for near in nears if near.held]
    if not gold.facts:
        nears = [await _near(whole, gold, collection, retriever)]
        first = [c.passage for c in nears[0].found.candidates]
        first = [passage for passage in first if passage.document_id in gold.documents]
        linked = sum(await retriever.links([p.id for p in first], OPERATOR.scope(collection)), ())
        sources = [*first, *(p for p in linked if p.document_id in gold.documents)]
    pair = list(dict.fromkeys(sources))
    if not pair:
        return []

    def reading(*passages: Passage, span: tuple[int, int] | None = None) -> Reading:
        text = " ".join(passage.in_context for passage in passages)
        return Reading(gold.question, text, span, "entails" if span else "neutral", "pair")

    strays = [p for near in nears for p in near.missed[:2] if p not in pair]
    made = [reading(pair[0], rng.choice(strays))] if strays else []
    if len(others := list(dict.fromkeys(strays))) > 1:
        made.append(reading(*rng.sample(others, 2)))
    made = [m for m in made if not any(_has(m.text, answer) for answer in gold.answers)]
    if gold.is_computed:
        return [*made, reading(*pair[:2])]
    if len(pair) == 1:
        pair += strays[:1] * bool(gold.facts)
    if gold.status == "answered" and len(pair) == 2:
        for ordered in (pair, pair[::-1]):
            spans = (_locate(whole, gold.question, passage, ordered) for passage in pair[::-1])
            if span := next(filter(None, spans), None):
                made.append(reading(*ordered, span=span))
    return made


def _locate(
    fact: Fact, question: str, passage: Passage, among: Sequence[Passage]
) -> tuple[int, int] | None:
    """Of the places where an answer stands, the one amid most of the question's words."""
    text = passage.in_context
    body = len(text) - len(passage.text)
    start = sum(len(earlier.in_context) + 1 for earlier in among[: among.index(passage)])

    def nearness(span: tuple[int, int]) -> tuple[bool, float]:
        around = text[max(span[0] - 90, 0) : span[1] + 40]
        return span[0] >= body, coverage(f"{question} {fact.quote or ''}", around, {})

    for answer in fact.answers:
        if spans := [match.span() for match in _pattern(answer).finditer(text)]:
            begin, end = max(spans, key=nearness)
            return start + begin, start + end
    return None
