"""Adapting an encoder to steps, passages in context, table rows and near misses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manyhop.engine.progress import Progress
from manyhop.learning.training import lora
from manyhop.learning.verifier.readings import Reading, Role

_MAX_TOKENS = 384
_RELEVANT = 8.0
"""A logit that the base reranker gives to a plain answer."""


def train(
    role: Role, examples: Sequence[Reading], recipe: lora.Recipe, out: Path, progress: Progress
) -> float:
    """Writes a LoRA adapter for the role's model. Returns the mean loss."""
    from transformers import DataCollatorWithPadding, Trainer, TrainingArguments

    model, tokenizer = lora.load(recipe, "QUESTION_ANS" if role == "reader" else "SEQ_CLS")
    rows = [row for row in encoded(role, examples, tokenizer, model.config) if row]
    collate = DataCollatorWithPadding(tokenizer, pad_to_multiple_of=16)
    if role == "reranker":
        model.config.problem_type = "regression"
        rows = _distilled(rows, recipe.base, collate)
    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            **lora.arguments(recipe, out, examples),
            train_sampling_strategy="group_by_length",
            label_names=["start_positions", "end_positions"] if role == "reader" else ["labels"],
        ),
        train_dataset=rows,
        data_collator=collate,
    )
    return lora.fit(trainer, out, progress)


def _distilled(rows: list[dict[str, Any]], base: str, collate: Any) -> list[dict[str, Any]]:
    """The whole base model's logits become the targets, raised for passages known to be relevant.

    That keeps the scale on which search's margins and the verifier's weights were fitted.
    """
    import torch

    teacher, _ = lora.load(lora.Recipe(base), "SEQ_CLS")
    teacher = teacher.unload().eval().to("cuda" if torch.cuda.is_available() else "cpu")
    rows = sorted(rows, key=lambda row: len(row["input_ids"]))
    size = 512 if teacher.device.type == "cuda" else 8
    for at in range(0, len(rows), size):
        batch = collate(rows[at : at + size]).to(teacher.device)
        relevant = batch.pop("labels")
        with torch.no_grad():
            logits = teacher(**batch).logits[:, 0].float()
        targets = logits + relevant * (_RELEVANT - logits).clamp(min=0) / 3
        for row, target in zip(rows[at : at + size], targets.tolist(), strict=True):
            row["labels"] = target
    return rows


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
            return inputs | {"labels": float(example.stance != "neutral")}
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
