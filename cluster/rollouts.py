"""Roll-outs on Ray Data. Each worker runs the scheduler itself, on the service's models."""

from typing import Any

from ray import serve

from manyhop.actors.generator import RemoteGenerator
from manyhop.actors.transport import Remote
from manyhop.cluster.application import NAME
from manyhop.cluster.evaluation import EvaluationWorker
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.learning.gym.tree import Episode, RollOut, roll_out


class RollOutWorker(EvaluationWorker):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        deployed = serve.status().applications[NAME].deployments

        def handle(role: str) -> Any:
            """A role with no deployment of its own lives in the coordinator."""
            return serve.get_deployment_handle(role if role in deployed else "coordinator", NAME)

        verifier: Any = Remote(handle("verifier"), "verifier")
        retriever: Any = Remote(handle("retriever"), "retriever")
        generator, planner = (RemoteGenerator(handle(r), r) for r in ("generator", "planner"))
        self._services = Services(settings, generator, planner, verifier, retriever)

    async def work(self, trial: Episode) -> RollOut:
        return await roll_out(trial, self._services)
