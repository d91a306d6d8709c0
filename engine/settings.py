"""Settings: defaults, then a TOML file, then MANYHOP_* variables, then command-line options."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from manyhop.engine.coordination.settings import SchedulerSettings
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput
from manyhop.engine.evaluation_settings import EvaluationSettings
from manyhop.engine.models.settings import ModelSettings
from manyhop.engine.reasoning.planning.settings import PlannerSettings
from manyhop.engine.reasoning.settings import ReasoningSettings
from manyhop.engine.records import Section
from manyhop.engine.retrieval.settings import IndexSettings
from manyhop.engine.service_settings import ClusterSettings, ServerSettings
from manyhop.engine.store.settings import StoreSettings
from manyhop.engine.tables.settings import TableSettings

_PREFIX = "MANYHOP_"


class Settings(Section):
    data: Path = Path(".manyhop")
    """The folder of the index and the store."""
    models: ModelSettings = ModelSettings()
    documents: DocumentSettings = DocumentSettings()
    index: IndexSettings = IndexSettings()
    tables: TableSettings = TableSettings()
    planner: PlannerSettings = PlannerSettings()
    reasoning: ReasoningSettings = ReasoningSettings()
    scheduler: SchedulerSettings = SchedulerSettings()
    store: StoreSettings = StoreSettings()
    server: ServerSettings = ServerSettings()
    cluster: ClusterSettings = ClusterSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @property
    def store_file(self) -> Path:
        """SQLite's, which is the store unless `store.url` names another."""
        return self.data / "store.db"

    def has_store(self) -> bool:
        """Opening a store creates it, so whatever only reads asks this first."""
        return bool(self.store.url) or self.store_file.exists()

    def confined_to(self, folder: Path | str) -> "Settings":
        """With the store and the index in this folder, wherever the user keeps the real ones."""
        return self.changed({"data": folder, "store": {"url": None}, "index": {"url": None}})

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A validated copy, as in `settings.changed({"scheduler": {"soft": 0.5}})`."""
        try:
            return Settings.model_validate(
                _merged(self.model_dump(exclude_unset=True), changes, self)
            )
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                raise BadInput(f"unknown setting {key}") from None
            raise BadInput(f"setting {key}: {problem['msg']}") from None


def _merged(base: dict[str, Any], changes: Mapping[str, Any], current: Any) -> dict[str, Any]:
    """Changing one key of a section keeps the others, those that its default instance set too."""
    merged = dict(base)
    for key, value in changes.items():
        section = getattr(current, key, None)
        if isinstance(section, Section) and isinstance(value, Mapping):
            value = _merged(section.model_dump(exclude_unset=True), value, section)
        merged[key] = value
    return merged


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    """MANYHOP_SCHEDULER__SOFT=0.5 sets `soft` in `[scheduler]`. Lists are written as in TOML."""
    values: dict[str, Any] = {}
    for name, text in environment.items():
        if not name.startswith(_PREFIX) or name in ("MANYHOP_API_KEY", "MANYHOP_URL"):
            continue
        *sections, key = name.removeprefix(_PREFIX).lower().split("__")
        table = values
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = _parse(f"v = {text}", name)["v"] if text.startswith(("[", "{")) else text
    return values


def _parse(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{origin} is not valid TOML: {error}") from None


def load_settings(config: Path | None = None, data: Path | None = None) -> Settings:
    """Raises BadInput, naming the key, for an unknown setting or a value out of range."""
    settings = Settings()
    if config is not None:
        try:
            text = config.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise BadInput(f"cannot read {config}: {error}") from None
        settings = settings.changed(_parse(text, config))
    settings = settings.changed(_from_environment(os.environ))
    return settings.changed({"data": (data or settings.data).expanduser().absolute()})
