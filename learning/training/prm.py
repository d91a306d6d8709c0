"""The process reward model: a cross-encoder over a state and an action, with a pairwise loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import RewardConfig, RewardTrainer

from manyhop.engine.errors import BadInput
from manyhop.engine.models.encoders import REWARD_TOKENS
from manyhop.engine.progress import Progress
from manyhop.learning.training import lora
from manyhop.learning.training.inputs import Pair

_BATCH = 32
_NEW_HEAD = 0.1
_CENTRING = 0.01


def load(recipe: lora.Recipe) -> tuple[Any, Any]:
    """A new model's rewards start near zero, so best-of-N begins as the verifier's choice."""
    model, tokenizer = lora.load(recipe, "SEQ_CLS")
    if model.config.num_labels != 1 or tokenizer.sep_token_id is None:
        raise BadInput(f"{recipe.base} is not a cross-encoder with one output, as a reranker is")
    for name, weights in model.named_parameters():
        if weights.requires_grad and "modules_to_save" in name:
            is_new_output = recipe.adapter is None and len(weights) == 1
            weights.data = weights.data.float() * (_NEW_HEAD if is_new_output else 1)
    return model, tokenizer


def _encoded(tokenizer: Any, state: str, action: str) -> list[int]:
    options = {"truncation": True, "max_length": REWARD_TOKENS, "split_special_tokens": True}
    return list(tokenizer(state, action, **options)["input_ids"])


def _with_segments(inputs: dict[str, Any], model: Any, tokenizer: Any) -> dict[str, Any]:
    """TRL's batches have none, but the model gets them when it is served."""
    if getattr(model.config, "type_vocab_size", 0) < 2:
        return inputs
    ends = (inputs["input_ids"] == tokenizer.sep_token_id).long()
    is_action = (ends.cumsum(1) - ends > 0).long()
    return {**inputs, "token_type_ids": is_action * inputs["attention_mask"]}


class _PairTrainer(RewardTrainer):  # type: ignore[misc]
    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **named: Any) -> Any:
        inputs = _with_segments(inputs, self.model, self.processing_class)
        return super().compute_loss(model, inputs, *arguments, **named)


def train(
    model: Any,
    tokenizer: Any,
    pairs: Sequence[Pair],
    recipe: lora.Recipe,
    out: Path,
    progress: Progress,
) -> float:
    """Bradley-Terry: -log sigmoid(chosen - rejected - margin). Returns the mean loss."""
    rows = [
        {
            "chosen_ids": _encoded(tokenizer, pair.prompt, pair.chosen),
            "rejected_ids": _encoded(tokenizer, pair.prompt, pair.rejected),
            "margin": pair.margin,
        }
        for pair in pairs
    ]
    config = RewardConfig(
        **lora.arguments(recipe, out, rows), max_length=None, center_rewards_coefficient=_CENTRING
    )
    trainer = _PairTrainer(
        model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer
    )
    return lora.fit(trainer, out, progress)


def margins(model: Any, tokenizer: Any, pairs: Sequence[Pair]) -> list[float]:
    """Each chosen action's lead in best-of-N: the model's, and the prior's that the pair gives."""
    rows = [_encoded(tokenizer, p.prompt, text) for p in pairs for text in (p.chosen, p.rejected)]
    rewards: list[float] = []
    model.eval()
    for at in range(0, len(rows), _BATCH):
        batch = tokenizer.pad({"input_ids": rows[at : at + _BATCH]}, return_tensors="pt")
        inputs = _with_segments(dict(batch.to(model.device)), model, tokenizer)
        with torch.no_grad(), torch.autocast(model.device.type, torch.bfloat16):
            rewards += model(**inputs).logits[:, 0].float().tolist()
    return [a - b - p.margin for p, a, b in zip(pairs, rewards[::2], rewards[1::2], strict=True)]
