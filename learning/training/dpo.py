"""Direct preference optimisation of the planner (Rafailov et al. 2023)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import DPOConfig, DPOTrainer

from manyhop.engine.progress import Progress
from manyhop.learning.training import lora
from manyhop.learning.training.inputs import Pair
from manyhop.learning.training.sft import encoded

_BATCH = 16
# Two plans share most of their tokens, and DPO alone may make both less likely.
_LOSSES = {"sigmoid": 1.0, "sft": 0.5}


def train(
    model: Any,
    tokenizer: Any,
    pairs: Sequence[Pair],
    recipe: lora.Recipe,
    beta: float,
    out: Path,
    progress: Progress,
) -> float:
    """The reference is the model as it starts. Returns the mean loss."""
    rows = [dict(zip(Pair._fields[:3], pair, strict=False)) for pair in pairs]
    config = DPOConfig(
        **lora.arguments(recipe, out, [*pairs, beta]),
        beta=beta,
        loss_type=list(_LOSSES),
        loss_weights=list(_LOSSES.values()),
        max_length=None,
        precompute_ref_log_probs=True,
    )
    trainer = DPOTrainer(
        model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer
    )
    # From a checkpoint that holds TRL's frozen copy too, transformers restores only the copy.
    if "ref" in model.peft_config:
        model.delete_adapter("ref")
    return lora.fit(trainer, out, progress)


def margins(model: Any, tokenizer: Any, pairs: Sequence[Pair]) -> list[float]:
    """How much likelier each chosen plan is than its rejected one, in nats. Raises TooLarge."""
    texts = list(dict.fromkeys((p.prompt, plan) for p in pairs for plan in (p.chosen, p.rejected)))
    rows = {text: encoded(tokenizer, *text) for text in texts}
    texts.sort(key=lambda text: sum(map(len, rows[text])))
    found: dict[tuple[str, str], float] = {}
    inner = model.eval().get_base_model()
    for at in range(0, len(texts), _BATCH):
        batch = texts[at : at + _BATCH]
        whole = [torch.tensor(rows[text][0] + rows[text][1]) for text in batch]
        ids = torch.nn.utils.rnn.pad_sequence(whole, batch_first=True).to(model.device)
        with torch.no_grad(), torch.autocast(model.device.type, torch.bfloat16):
            states = inner.get_decoder()(ids, use_cache=False)[0]
            for n, text in enumerate(batch):
                start, end = len(rows[text][0]), len(whole[n])
                logits = inner.get_output_embeddings()(states[n, start - 1 : end - 1]).float()
                loss = torch.nn.functional.cross_entropy(logits, ids[n, start:end], reduction="sum")
                found[text] = -float(loss)
    return [found[p.prompt, p.chosen] - found[p.prompt, p.rejected] for p in pairs]
