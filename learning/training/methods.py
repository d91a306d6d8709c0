"""Runs one training, whatever its method, and scores it before and after."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from datasets import disable_progress_bars
from transformers.utils import logging

from manyhop.engine.progress import Progress
from manyhop.engine.store.trained_models import ModelCard
from manyhop.learning.training import dpo, lora, prm, scoring, sft
from manyhop.learning.training.artifact import Training, model_id, write_card
from manyhop.learning.training.inputs import Pair

_SCORED = 48
"""Of the training pairs: enough to show that the margin moved."""

Margins = Callable[[Any, Any, Sequence[Pair]], list[float]]


def train(training: Training, out: Path, progress: Progress) -> ModelCard:
    """Writes the model's folder. Run again after an interruption, it resumes."""
    disable_progress_bars()
    logging.disable_progress_bar()
    os.environ.setdefault("TQDM_DISABLE", "1")  # TRL has no other switch for its own.
    progress("Preparing the model", 0, None)
    settings = dict(training.settings)
    beta = settings.pop("beta", 0.0)
    recipe = lora.Recipe(training.base, training.adapter, **settings)
    margins: Margins = prm.margins if training.method == "prm" else dpo.margins
    parent = model_id(training.adapter) if training.adapter else None
    scores: dict[str, float] = {}
    if training.pairs:
        model, tokenizer = (prm.load if training.method == "prm" else lora.load)(recipe)
        scores |= _scored(training, margins, model, tokenizer, "before")
    if training.method == "sft":
        model, tokenizer, scores["tokens"], loss = sft.train(
            training.examples, recipe, out, progress
        )
    elif training.method == "dpo":
        for pair in training.pairs:  # TRL would take one of any length.
            sft.encoded(tokenizer, pair.prompt, max(pair.chosen, pair.rejected, key=len))
        loss = dpo.train(model, tokenizer, training.pairs, recipe, beta, out, progress)
    else:
        loss = prm.train(model, tokenizer, training.pairs, recipe, out, progress)
    progress("Scoring", 0, None)
    scores |= {"loss": loss} | _scored(training, margins, model, tokenizer, "after")
    if gold := training.held_out_examples:
        plans = scoring.write_plans(model, tokenizer, [example.prompt for example in gold])
        scores |= {f"held_out_{name}": value for name, value in scoring.score(plans, gold)}
    return write_card(training, parent, scores, out)


def _scored(
    training: Training, margins: Margins, model: Any, tokenizer: Any, when: str
) -> dict[str, float]:
    scores = {}
    for prefix, pairs in (("", training.pairs[:_SCORED]), ("held_out_", training.held_out_pairs)):
        if pairs:
            found = margins(model, tokenizer, pairs)
            scores[f"{prefix}margin_{when}"] = fmean(found)
            scores[f"{prefix}accuracy_{when}"] = fmean(margin > 0 for margin in found)
    return scores
