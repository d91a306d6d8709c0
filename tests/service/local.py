"""The routes' backend over an engine in this process, with no Ray."""

from manyhop.learning.service import local_learning
from manyhop.serving.backend import Backend
from manyhop.serving.demo import DOCUMENTS


class OneProcess:
    def __init__(self, coordinator):
        self._coordinator = coordinator

    async def require_ready(self):
        self._coordinator.check_health()

    async def snapshot(self):
        return {"coordinator": [{"manyhop_jobs_active": self._coordinator.load}]}


def local_backend(engine):
    return Backend(
        engine.settings,
        engine.database,
        engine.coordinator,
        engine.library,
        engine.services.retriever,
        OneProcess(engine.coordinator),
        local_learning(engine, DOCUMENTS),
    )
