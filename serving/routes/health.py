"""Alive, able to answer, and how it is going."""

import asyncio

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from manyhop.serving.dependencies import Reader, Served
from manyhop.serving.metrics import exposition

router = APIRouter(tags=["Operation"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
async def ready(backend: Served) -> dict[str, str]:
    """503 while draining, or if the store or a deployment that every question needs is down."""
    await asyncio.to_thread(backend.keys.required)
    await backend.replicas.require_ready()
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
async def metrics(backend: Served, _: Reader) -> Response:
    """For Prometheus: the whole cluster's, from any replica."""
    await backend.refusals.flush()
    totals, running, snapshot = await asyncio.gather(
        asyncio.to_thread(backend.jobs.counters),
        asyncio.to_thread(backend.jobs.running),
        backend.replicas.snapshot(),
    )
    capacity = backend.settings.scheduler.max_jobs * len(snapshot["coordinator"])
    text = exposition(totals, snapshot, running, capacity)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
