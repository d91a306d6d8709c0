"""Adapting the reader to steps, passages in context, table rows and look-alike entities."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manyhop.engine.access import OPERATOR
from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.retrieval.ranking import in_terms_of
from manyhop.engine.verification.entities import aboutness
from manyhop.engine.verification.signals import coverage
from manyhop.learning.training import lora
from manyhop.learning.verifier.gold import Fact, Gold, LabelledSet

_DEPTH = 12
_MAX_TOKENS = 384


class Reading(NamedTuple):
    question: str
    text: str
    answer: tuple[int, int] | None
    """Character offsets; None if the text does not hold the answer."""


async def readings(labelled: LabelledSet, retriever: Retriever) -> list[Reading]:
    """Each gold fact in its own passage and in a near miss; each question in its passage pair."""
    rng = random.Random(0)
    found: list[Reading] = []
    for gold in labelled.questions:
        sources: list[Passage] = []
        asked = Fact(gold.question, gold.answers, gold.documents)
        for fact in gold.facts or [asked] * (gold.status == "answered"):
            held, missed = await _near(fact, labelled.collection, retriever)
            sources += [passage for passage, _ in held]
            if gold.facts:
                found += [reading for _, reading in held[:1]]
                found += rng.sample(
                    missed[:3], min(len(missed), 1 if held else 2 * (not fact.answers))
                )
        found += await _paired(gold, sources, labelled.collection, retriever)
    return list(dict.fromkeys(found))


async def _near(
    fact: Fact, collection: str, retriever: Retriever
) -> tuple[list[tuple[Passage, Reading]], list[Reading]]:
    """What a search for the fact finds: the passage that holds it, and those that do not."""
    found = await retriever.search(fact.text, OPERATOR.scope(collection), _DEPTH)
    held, missed = [], []
    for passage in (candidate.passage for candidate in found.candidates):
        text = passage.in_context
        question, _ = in_terms_of(fact.text, found.names, text)
        span = _locate(fact.answers, question, text, len(text) - len(passage.text))
        is_source = passage.document_id in fact.documents
        if span and is_source and not aboutness(question, text).wrong_entity:
            held.append((passage, Reading(question, text, span)))
        elif not span:
            missed.append(Reading(question, text, None))
    held.sort(key=lambda pair: -coverage(pair[1].question, pair[1].text, found.rarity))
    return held[:1], missed


async def _paired(
    gold: Gold, sources: list[Passage], collection: str, retriever: Retriever
) -> list[Reading]:
    """The whole question over its two passages, as the direct branch reads it."""
    if gold.status != "answered" or (gold.facts and len(gold.facts) != 2):
        return []
    if not gold.facts:
        scope = OPERATOR.scope(collection)
        found = await retriever.search(gold.question, scope, _DEPTH)
        first = [c.passage for c in found.candidates if c.passage.document_id in gold.documents]
        linked = sum(await retriever.links([p.id for p in first], scope), ())
        sources = [*first, *(p for p in linked if p.document_id in gold.documents)]
    pair = list(dict.fromkeys(sources))[:2]
    text = " ".join(passage.in_context for passage in pair)
    span = _locate(gold.answers, gold.question, text, 0)
    return [Reading(gold.question, text, span)] if span and len(pair) == 2 else []


def _locate(answers: Sequence[str], question: str, text: str, body: int) -> tuple[int, int] | None:
    """Of the places where an answer stands, the one amid most of the question's words."""

    def nearness(span: tuple[int, int]) -> tuple[bool, float]:
        return span[0] >= body, coverage(question, text[max(span[0] - 90, 0) : span[1] + 40], {})

    for answer in answers:
        pattern = rf"(?<!\w){re.escape(answer)}(?!\w)"
        if spans := [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]:
            return max(spans, key=nearness)
    return None


def train(examples: Sequence[Reading], base: str, out: Path, progress: lora.Progress) -> float:
    """Writes a LoRA adapter for an extractive reader. Returns the mean loss."""
    from transformers import DataCollatorWithPadding, Trainer, TrainingArguments

    recipe = lora.Recipe(base=base, rank=8, learning_rate=4e-4, batch_size=4)
    model, tokenizer = lora.load(recipe, "QUESTION_ANS")
    rows = [row for example in examples if (row := _encoded(example, tokenizer))]
    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            **lora.arguments(recipe, out, examples),
            train_sampling_strategy="group_by_length",
            label_names=["start_positions", "end_positions"],
        ),
        train_dataset=rows,
        data_collator=DataCollatorWithPadding(tokenizer, pad_to_multiple_of=16),
    )
    return lora.fit(trainer, out, progress)


def _encoded(example: Reading, tokenizer: Any) -> dict[str, Any] | None:
    encoded = tokenizer(
        example.question, example.text, truncation="only_second", max_length=_MAX_TOKENS
    )
    start = end = 0
    if example.answer:
        start = encoded.char_to_token(example.answer[0], sequence_index=1)
        end = encoded.char_to_token(example.answer[1] - 1, sequence_index=1)
    if start is None or end is None:
        return None
    return {**encoded, "start_positions": start, "end_positions": end}
