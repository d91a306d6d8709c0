"""What review has changed, or is trying out: the prompts and settings that a job pins."""

from collections.abc import Mapping
from typing import Any

from manyhop.engine.errors import BadInput
from manyhop.engine.prompts import Prompts
from manyhop.engine.records import Record
from manyhop.engine.settings import Settings

# Anything else is read once, when a replica starts.
_PER_JOB = ("reasoning.", "planner.", "tables.", "scheduler.soft", "scheduler.hard")


class Overrides(Record):
    prompts: dict[str, str] = {}
    settings: dict[str, Any] = {}
    """By dotted name, as in {"reasoning.read_depth": 2}."""

    def changed(self, prompts: Mapping[str, str], settings: Mapping[str, Any]) -> "Overrides":
        return Overrides(
            prompts={**self.prompts, **prompts}, settings={**self.settings, **settings}
        )

    def texts(self) -> Prompts:
        return Prompts(self.prompts)

    def applied(self, settings: Settings) -> Settings:
        """Raises BadInput for a setting that one job cannot have by itself."""
        changes: dict[str, dict[str, Any]] = {}
        for name, value in self.settings.items():
            if not name.startswith(_PER_JOB):
                raise BadInput(f"{name} cannot change while the service runs")
            section, _, key = name.partition(".")
            changes.setdefault(section, {})[key] = value
        return settings.changed(changes) if changes else settings
