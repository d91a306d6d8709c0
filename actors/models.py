"""What every replica that holds a model does: load it, check it, measure it, close it."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from manyhop.actors.transport import Replica
from manyhop.engine.faults import log_as_json
from manyhop.engine.settings import Settings


class Loaders(Protocol):
    """Builds the models. It is `engine.models.loading`, except in tests and simulations."""

    def load_generator(self, settings: Settings) -> Any: ...

    def load_planner(self, settings: Settings) -> Any: ...

    def load_verifier(self, settings: Settings) -> Any: ...

    def load_embedder(self, settings: Settings) -> Any: ...


class ModelHost(Replica):
    def __init__(self, settings: Settings) -> None:
        log_as_json()
        self.settings = settings
        self.parts = {}
        self._models: dict[str, Any] = {}

    def hold(self, role: str, load: Callable[[Settings], Any]) -> Any:
        self._models[role] = load(self.settings)
        return self._models[role]

    async def check_health(self) -> None:
        """Serve replaces the replica when this raises or hangs: an engine can die under it."""
        for model in self._models.values():
            model.check_health()

    async def gauges(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for role, model in self._models.items():
            if hasattr(model, "in_flight"):
                found[f"manyhop_{role}_requests"] = model.in_flight
        # Not the planner's: an engine names its series the same in either role.
        return found | getattr(self._models.get("generator"), "metrics", dict)()

    async def __del__(self) -> None:
        """Serve awaits this before it stops the process."""
        while self._models:
            await asyncio.to_thread(self._models.popitem()[1].close)


class VerifierReplica(ModelHost):
    def __init__(self, settings: Settings, load: Callable[[Settings], Any]) -> None:
        super().__init__(settings)
        self.parts = {"verifier": self.hold("verifier", load)}
