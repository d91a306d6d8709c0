"""The coordinator as a deployment, and how a gateway reaches it."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from manyhop.actors.generator import RemoteGenerator, Served
from manyhop.actors.models import Loaders
from manyhop.actors.retriever import IndexHost
from manyhop.actors.transport import Remote, ReplicaLost, within
from manyhop.client.types import Answer, Event, Query, SearchRequest, SearchResponse
from manyhop.engine.access import Caller
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database

_ATTEMPTS = 4
_RESTART_S = 60.0
"""How long a call waits for a coordinator to exist."""


class CoordinatorReplica(IndexHost):
    _draining = False

    async def __init__(  # type: ignore[misc]
        self, settings: Settings, models: Loaders, handles: Mapping[str, Any], shards: list[Any]
    ) -> None:
        """A role that has no handle is loaded here."""
        from manyhop.engine.coordination.coordinator import Coordinator

        super().__init__(settings)
        database = open_database(settings)
        planner: Any
        verifier: Any
        retriever: Any
        if "planner" in handles:
            planner = RemoteGenerator(handles["planner"], "planner")
        else:
            planner = self.hold("planner", models.load_planner)
            self.parts["planner"] = Served(planner)  # For roll-outs, as is the verifier below.
        if "verifier" in handles:
            verifier = Remote(handles["verifier"], "verifier")
        else:
            verifier = self.parts["verifier"] = self.hold("verifier", models.load_verifier)
        if "retriever" in handles:
            retriever = Remote(handles["retriever"], "retriever")
        else:
            retriever = self.hold_index(database, models, shards)
        generator = RemoteGenerator(handles["generator"], "generator")
        coordinator = Coordinator(
            Services(settings, generator, planner, verifier, retriever), database
        )
        await coordinator.start()
        self.parts["coordinator"] = coordinator

    async def ready(self) -> bool:
        return not self._draining

    async def drain(self) -> None:
        """Refuse new jobs, and wait for those admitted."""
        self._draining = True
        await self.parts["coordinator"].drain(self.settings.server.drain_s)

    async def check_health(self) -> None:
        self.parts["coordinator"].check_health()
        await super().check_health()

    async def gauges(self) -> dict[str, float]:
        return await super().gauges() | {"manyhop_jobs_active": self.parts["coordinator"].load}

    async def record_autoscaling_stats(self) -> dict[str, float]:
        """A job from /jobs is no request once submitted, so Serve's own count would miss it."""
        return {"jobs": self.parts["coordinator"].load}

    async def __del__(self) -> None:
        if "coordinator" in self.parts:
            if not self._draining:
                await self.drain()
            await self.parts.pop("coordinator").close()
        await super().__del__()


class RemoteCoordinator:
    """Hides the death of a replica: given the same job id, another follows the job to its end."""

    def __init__(self, handle: Any, settings: Settings) -> None:
        self._remote = Remote(handle, "coordinator")
        self._deadline_s = settings.scheduler.deadline_s

    async def submit(self, query: Query, caller: Caller, priority: int = 0) -> str:
        job_id = uuid.uuid4().hex
        await self._surviving(_RESTART_S, "submit", query, caller, priority, job_id)
        return job_id

    async def answer(self, query: Query, caller: Caller, priority: int = 0) -> Answer:
        wait_s = (query.deadline_s or self._deadline_s) + _RESTART_S
        job_id = uuid.uuid4().hex
        answer: Answer = await self._surviving(wait_s, "answer", query, caller, priority, job_id)
        return answer

    async def search(self, request: SearchRequest, caller: Caller) -> SearchResponse:
        response: SearchResponse = await self._surviving(_RESTART_S, "search", request, caller)
        return response

    async def stream(
        self, query: Query, caller: Caller, priority: int = 0
    ) -> AsyncGenerator[list[Event], None]:
        job_id, last = uuid.uuid4().hex, 0
        for attempts_left in reversed(range(_ATTEMPTS)):
            stream = self._remote.streamed("stream", query, caller, priority, job_id)
            try:
                async with aclosing(stream) as batches:
                    async with within(_RESTART_S, "coordinator"):
                        batch = await anext(batches)
                    while batch is not None:
                        if fresh := [event for event in batch if event.id > last]:
                            last = fresh[-1].id
                            yield fresh
                        batch = await anext(batches, None)
                return
            except ReplicaLost:
                if not attempts_left:
                    raise

    async def _surviving(self, wait_s: float, method: str, *args: Any) -> Any:
        async with within(wait_s, "coordinator"):
            for _ in range(_ATTEMPTS - 1):
                try:
                    return await getattr(self._remote, method)(*args)
                except ReplicaLost:
                    await asyncio.sleep(0.1)
            return await getattr(self._remote, method)(*args)
