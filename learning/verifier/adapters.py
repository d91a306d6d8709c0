"""Adapting an encoder to steps, passages in context, table rows and near misses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manyhop.learning.training import lora
from manyhop.learning.verifier.readings import Reading, Role

_MAX_TOKENS = 384


def train(
    role: Role, examples: Sequence[Reading], recipe: lora.Recipe, out: Path, progress: lora.Progress
) -> float:
    """Writes a LoRA adapter for the role's model. Returns the mean loss."""
    from transformers import DataCollatorWithPadding, Trainer, TrainingArguments

    model, tokenizer = lora.load(recipe, "QUESTION_ANS" if role == "reader" else "SEQ_CLS")
    rows = encoded(role, examples, tokenizer, model.config)
    if role == "reranker":
        model.config.problem_type = "multi_label_classification"
    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            **lora.arguments(recipe, out, examples),
            train_sampling_strategy="group_by_length",
            label_names=["start_positions", "end_positions"] if role == "reader" else ["labels"],
        ),
        train_dataset=[row for row in rows if row],
        data_collator=DataCollatorWithPadding(tokenizer, pad_to_multiple_of=16),
    )
    return lora.fit(trainer, out, progress)


def encoded(
    role: Role, examples: Sequence[Reading], tokenizer: Any, config: Any
) -> list[dict[str, Any] | None]:
    """The model's input and label for each; None where the answer lies beyond the window."""
    pair = [e.question for e in examples], [e.text for e in examples]
    if role == "entailment":
        batch = tokenizer(*pair[::-1], truncation=True, max_length=_MAX_TOKENS)
    else:
        batch = tokenizer(*pair, truncation=True, max_length=_MAX_TOKENS)
    columns = {label.lower()[:6]: n for label, n in config.label2id.items()}

    def row(n: int, example: Reading) -> dict[str, Any] | None:
        inputs = {name: values[n] for name, values in batch.items()}
        if role == "reranker":
            return inputs | {"labels": [float(example.stance != "neutral")]}
        if role == "entailment":
            column = columns.get(example.stance[:6], 1 - columns["entail"])
            return inputs | {"labels": column}
        start = end = 0
        if example.answer:
            start = batch.char_to_token(n, example.answer[0], sequence_index=1)
            end = batch.char_to_token(n, example.answer[1] - 1, sequence_index=1)
        if start is None or end is None:
            return None
        return inputs | {"start_positions": start, "end_positions": end}

    return [row(n, example) for n, example in enumerate(examples)]
