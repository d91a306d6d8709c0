"""What every LoRA trainer shares: the model, the common arguments, resuming and saving."""

import hashlib
import shutil
from collections.abc import Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    TrainerCallback,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

from manyhop.engine.errors import BadInput
from manyhop.engine.models.files import download
from manyhop.engine.progress import Progress

_MODELS = {
    "CAUSAL_LM": AutoModelForCausalLM,
    "QUESTION_ANS": AutoModelForQuestionAnswering,
    "SEQ_CLS": AutoModelForSequenceClassification,
}


@dataclass(frozen=True)
class Recipe:
    base: str
    adapter: Path | None = None
    """An adapter to go on training, in place of a new one."""
    rank: int = 16
    learning_rate: float = 1e-3
    epochs: int = 1
    batch_size: int = 8
    checkpoint_steps: int = 50
    seed: int = 0
    layers: tuple[int, ...] = ()
    """If any are named, a new adapter drops the base's other layers."""


def load(recipe: Recipe, task: str = "CAUSAL_LM") -> tuple[Any, Any]:
    """The base with a trainable adapter, and its tokenizer. Raises BadInput."""
    set_seed(recipe.seed)
    if recipe.adapter and not (recipe.adapter / "adapter_config.json").is_file():
        raise BadInput(f"{recipe.adapter} is not an adapter: it has no adapter_config.json")
    # On a CPU, plain attention is several times faster than the fused kernel for short rows.
    attention = None if torch.cuda.is_available() else "eager"
    folder = download(recipe.base)
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        base = _MODELS[task].from_pretrained(
            folder, dtype=torch.bfloat16, attn_implementation=attention
        )
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot load the base model {recipe.base}: {error}") from error
    base.name_or_path = recipe.base  # The adapter records this; a cache's path is of no use there.
    if recipe.adapter is None:
        config = LoraConfig(
            r=recipe.rank,
            lora_alpha=2 * recipe.rank,
            target_modules="all-linear",
            # PEFT trains and saves the reader's head whole.
            exclude_modules=["qa_outputs"] if task == "QUESTION_ANS" else None,
            layer_replication=[(n, n + 1) for n in recipe.layers] or None,
            task_type=task,
        )
        model = get_peft_model(base, config)
    else:
        try:
            model = PeftModel.from_pretrained(base, recipe.adapter, is_trainable=True)
        except (RuntimeError, ValueError) as error:
            raise BadInput(f"{recipe.adapter} is not an adapter for {recipe.base}") from error
    for module in model.modules():
        # Autocast would only undo the adapter's cast of its input to 32 bits.
        if hasattr(module, "cast_input_dtype_enabled"):
            module.cast_input_dtype_enabled = False
    return model, tokenizer


def arguments(recipe: Recipe, out: Path, data: object) -> dict[str, Any]:
    """For any TRL config. Checkpoints are filed by recipe and data: only the same run resumes."""
    run = hashlib.sha256(repr((recipe, data)).encode()).hexdigest()[:12]
    return {
        "output_dir": str(out / f"checkpoints-{run}"),
        "learning_rate": recipe.learning_rate,
        # A warm-up's first step has a rate of 0, and may be all the steps that a few rows give.
        "warmup_steps": 0 if isinstance(data, Sized) and len(data) < 200 else 0.03,
        "num_train_epochs": recipe.epochs,
        "per_device_train_batch_size": recipe.batch_size,
        "gradient_accumulation_steps": 2,
        "gradient_checkpointing": False,
        "bf16": True,
        "use_cpu": not torch.cuda.is_available(),
        "save_steps": recipe.checkpoint_steps,
        "save_total_limit": 2,
        "logging_steps": 20,
        "disable_tqdm": True,
        "report_to": "none",
        "seed": recipe.seed,
    }


class _Reporter(TrainerCallback):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress("Training", state.global_step, state.max_steps)


def fit(trainer: Any, out: Path, progress: Progress) -> float:
    """Trains from the last checkpoint, if any, and saves the adapter. Returns the mean loss."""
    checkpoints = Path(trainer.args.output_dir)
    checkpoints.mkdir(parents=True, exist_ok=True)
    for checkpoint in checkpoints.glob("checkpoint-*"):
        if not (checkpoint / "trainer_state.json").exists():  # It is written last.
            shutil.rmtree(checkpoint)
    trainer.add_callback(_Reporter(progress))
    # Otherwise PEFT asks the hub, at each checkpoint, whether the vocabulary has changed.
    model = trainer.model
    model.save_pretrained = partial(model.save_pretrained, save_embedding_layers=False)
    result = trainer.train(resume_from_checkpoint=get_last_checkpoint(checkpoints))
    # Saved apart first, since PEFT also writes a README.md, over any that `out` has.
    model.to(torch.bfloat16).save_pretrained(checkpoints / "final")
    for file in (checkpoints / "final").glob("adapter_*"):
        file.replace(out / file.name)
    shutil.rmtree(checkpoints)
    return float(result.training_loss)
