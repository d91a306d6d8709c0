"""The HTTP application as a deployment. It holds no state, so any replica takes any request."""

import asyncio
from collections.abc import Mapping
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from manyhop.actors.coordinator import RemoteCoordinator
from manyhop.actors.transport import Remote, within
from manyhop.cluster.evaluation import cluster_learning
from manyhop.engine.errors import Unavailable
from manyhop.engine.faults import log_as_json
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.serving.backend import Backend
from manyhop.serving.demo import DOCUMENTS
from manyhop.serving.metrics import Snapshot

_PROBE_S = 3.0
# A job goes on without these: it skips the remedy, falls back to one search, or warns.
_OPTIONAL = ("generator", "planner", "shard")


class _Replicas:
    def __init__(self, handles: Mapping[str, Any]) -> None:
        self._handles = handles

    async def require_ready(self) -> None:
        needed = [name for name in self._handles if not name.startswith(_OPTIONAL)]
        await asyncio.gather(*map(self._require, needed))

    async def _require(self, name: str) -> None:
        async with within(_PROBE_S, name):
            ready = await Remote(self._handles[name], name).takes_work()
        if not ready:
            raise Unavailable("the server is shutting down")

    async def snapshot(self) -> Snapshot:
        measured = await asyncio.gather(*map(self._gauges, self._handles.values()))
        return dict(zip(self._handles, measured, strict=True))

    async def _gauges(self, handle: Any) -> list[dict[str, float]]:
        """A scrape matters most when something is down, so silence is not an error."""
        try:
            replies = await handle.broadcast("gauges").results_async(
                timeout_s=_PROBE_S, return_exceptions=True
            )
        except (TimeoutError, RayError, RayServeException):
            return []
        return [reply for reply in replies if isinstance(reply, dict)]


@serve.ingress()
class Gateway:
    def __init__(self, settings: Settings, handles: Mapping[str, Any]) -> None:
        log_as_json()
        index = handles.get("retriever", handles["coordinator"])
        library: Any = Remote(index, "library")
        retriever: Any = Remote(index, "retriever")
        coordinator = RemoteCoordinator(handles["coordinator"], settings)
        database = open_database(settings)
        learning = cluster_learning(settings, database, handles, DOCUMENTS)
        self._backend = Backend(
            settings, database, coordinator, library, retriever, _Replicas(handles), learning
        )

    def __serve_build_asgi_app__(self) -> Any:
        # Not at the top: the process that deploys this class has no use for the routes.
        from manyhop.serving.app import create_app

        return create_app(self._backend, self._backend.settings)
