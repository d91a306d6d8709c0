"""Trained adapters. They live in the store, since that is the one thing every replica reaches."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from manyhop.engine.errors import NotFound
from manyhop.engine.records import Record
from manyhop.engine.store.database import metadata
from manyhop.engine.store.job_tables import upsert

trained_models = sa.Table(
    "trained_models",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("card", sa.JSON, nullable=False),
    sa.Column("config", sa.LargeBinary, nullable=False),
    sa.Column("weights", sa.LargeBinary, nullable=False),
    sa.Column("examples", sa.LargeBinary, nullable=False),
)

CARD = "model.json"
FILES = {
    "config": "adapter_config.json",
    "weights": "adapter_model.safetensors",
    "examples": "examples.jsonl",
}
"""What a model's folder holds besides its card, by column."""

Method = Literal["sft", "dpo", "prm"]


class ModelCard(Record):
    id: str
    """A digest of the adapter, so other weights are always another version."""
    method: Method
    base: str
    parent: str | None
    """The id of the adapter that training went on from."""
    created_at: datetime
    inputs: tuple[str, ...]
    examples: int
    settings: dict[str, Any]
    scores: dict[str, float]

    @property
    def setting(self) -> str:
        """The one that makes it live."""
        return "planner.reward_model" if self.method == "prm" else "planner.adapter"


class ModelStore:
    """Models are only ever added, so any release can be rolled back to. Every method blocks."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def add(self, card: ModelCard, folder: Path) -> None:
        row = {
            "id": card.id,
            "created_at": card.created_at.timestamp(),
            "card": card.model_dump(mode="json"),
            **{column: (folder / name).read_bytes() for column, name in FILES.items()},
        }
        with self._database.begin() as connection:
            connection.execute(upsert(self._database, trained_models).on_conflict_do_nothing(), row)

    def cards(self) -> list[ModelCard]:
        """Newest first."""
        wanted = sa.select(trained_models.c.card).order_by(trained_models.c.created_at.desc())
        with self._database.connect() as connection:
            return [ModelCard(**card) for card in connection.scalars(wanted)]

    def export(self, id: str, folder: Path) -> None:
        """Writes the folder as it was added. Raises NotFound."""
        with self._database.connect() as connection:
            row = connection.execute(
                trained_models.select().where(trained_models.c.id == id)
            ).first()
        if row is None:
            raise NotFound(f"the store has no trained model {id}; see `manyhop train models`")
        folder.mkdir(parents=True, exist_ok=True)
        for column, name in FILES.items():
            (folder / name).write_bytes(getattr(row, column))
        (folder / CARD).write_text(ModelCard(**row.card).model_dump_json(indent=2))
