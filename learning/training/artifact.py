"""A trained model as a folder: its adapter, the examples that made it, and a card."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from manyhop.engine.errors import BadInput
from manyhop.engine.models.files import identity
from manyhop.engine.models.settings import ModelChoice
from manyhop.engine.store.trained_models import CARD, FILES, Method, ModelCard
from manyhop.learning.training.inputs import Pair
from manyhop.learning.training.plans import Example


@dataclass(frozen=True)
class Training:
    """All that one run needs, so that it can be sent to another machine."""

    method: Method
    base: str
    adapter: Path | None
    settings: dict[str, Any]
    """Fields of `lora.Recipe`, and DPO's `beta`."""
    inputs: tuple[str, ...]
    examples: tuple[Example, ...] = ()
    held_out_examples: tuple[Example, ...] = ()
    pairs: tuple[Pair, ...] = ()
    """What `dpo` and `prm` train on. `sft` only reports their margin."""
    held_out_pairs: tuple[Pair, ...] = ()


def model_id(adapter: Path) -> str:
    """Raises BadInput if the folder is no adapter."""
    return identity(ModelChoice(name="", adapter=adapter)).removeprefix("+")


def write_card(
    training: Training, parent: str | None, scores: dict[str, float], out: Path
) -> ModelCard:
    rows: list[dict[str, Any]] = [pair._asdict() for pair in training.pairs]
    if training.method == "sft":
        rows = [{"prompt": e.prompt, "completion": e.completion} for e in training.examples]
    (out / FILES["examples"]).write_text("".join(json.dumps(row) + "\n" for row in rows))
    card = ModelCard(
        id=model_id(out),
        method=training.method,
        base=training.base,
        parent=parent,
        created_at=datetime.now(UTC),
        inputs=training.inputs,
        examples=len(rows),
        settings=training.settings,
        scores=scores,
    )
    (out / CARD).write_text(card.model_dump_json(indent=2), encoding="utf-8")
    return card


def read_card(folder: Path) -> ModelCard:
    """Raises BadInput unless the folder is whole, and its card is of these very weights."""
    try:
        card = ModelCard.model_validate_json((folder / CARD).read_bytes())
        (folder / FILES["examples"]).stat()
    except (OSError, ValidationError):
        raise BadInput(f"{folder} is not the --out of `manyhop train sft`, dpo or prm") from None
    if card.id != model_id(folder):
        raise BadInput(f"the adapter in {folder} has changed since its {CARD} was written")
    return card
