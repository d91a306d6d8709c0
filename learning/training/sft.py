"""Supervised fine-tuning of the planner."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from manyhop.engine.errors import TooLarge
from manyhop.engine.progress import Progress
from manyhop.learning.training import lora
from manyhop.learning.training.plans import Example

_MAX_TOKENS = 1024
_IGNORED = -100


class Trained(NamedTuple):
    model: Any
    tokenizer: Any
    tokens: int
    loss: float


class _PlanTrainer(SFTTrainer):  # type: ignore[misc]
    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """Scores the vocabulary only where a plan's token is predicted, in one product."""
        inner = self.accelerator.unwrap_model(model).get_base_model()
        targets = inputs["labels"][:, 1:]
        wanted = targets != _IGNORED
        with self.accelerator.autocast():
            # Padding is on the right, where causal attention never looks, so it needs no mask.
            states = inner.get_decoder()(inputs["input_ids"][:, :-1], use_cache=False)[0]
            logits = inner.get_output_embeddings()(states[wanted])
        loss = torch.nn.functional.cross_entropy(logits.float(), targets[wanted], reduction="sum")
        return loss / (num_items_in_batch or wanted.sum())


def train(
    examples: Sequence[Example], recipe: lora.Recipe, out: Path, progress: Progress
) -> Trained:
    """Writes a PEFT adapter to `out`. Run again after an interruption, it resumes."""
    model, tokenizer = lora.load(recipe)
    rows = _batched([_row(example, tokenizer) for example in examples], recipe)
    config = SFTConfig(
        **lora.arguments(recipe, out, rows),
        train_sampling_strategy="sequential",
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    trainer = _PlanTrainer(
        model,
        config,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
    )
    loss = lora.fit(trainer, out, progress)
    return Trained(model, tokenizer, sum(len(row["labels"]) for row in rows) * recipe.epochs, loss)


def encoded(tokenizer: Any, prompt: str, plan: str) -> tuple[list[int], list[int]]:
    """The prompt is encoded alone, as it is in use. Raises TooLarge."""
    asked, written = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, plan))
    if len(asked) + len(written) >= _MAX_TOKENS:
        raise TooLarge(f"the example {prompt[:70]!r} has over {_MAX_TOKENS} tokens")
    return asked, [*written, tokenizer.eos_token_id]


def _row(example: Example, tokenizer: Any) -> dict[str, list[int]]:
    prompt, plan = encoded(tokenizer, example.prompt, example.completion)
    return {"input_ids": prompt + plan, "labels": [_IGNORED] * len(prompt) + plan}


def _batched(rows: list[dict[str, list[int]]], recipe: lora.Recipe) -> list[dict[str, list[int]]]:
    """Rows of one length go together, so that there is no padding, in batches of random order."""
    rows = sorted(rows, key=lambda row: len(row["labels"]))
    whole = len(rows) - len(rows) % recipe.batch_size
    batches = [rows[at : at + recipe.batch_size] for at in range(0, whole, recipe.batch_size)]
    random.Random(recipe.seed).shuffle(batches)
    return [row for batch in batches for row in batch] + rows[whole:]
