"""Questions and searches that last as long as their connection."""

from fastapi import APIRouter, Request

from manyhop.client.types import Answer, Query, SearchRequest, SearchResponse
from manyhop.serving.dependencies import Reader, Served
from manyhop.serving.streaming import EventStream, frames, started, until_disconnected

router = APIRouter(tags=["Questions"])


@router.post("/query")
async def ask(query: Query, request: Request, backend: Served, caller: Reader) -> Answer:
    """Answer a question. Disconnecting cancels the job."""
    return await until_disconnected(request, backend.coordinator.answer(query, caller))


@router.post("/query/stream", response_class=EventStream)
async def ask_streaming(query: Query, backend: Served, caller: Reader) -> EventStream:
    """The job's events as they happen. Disconnecting cancels the job."""
    return EventStream(frames(await started(backend.coordinator.stream(query, caller))))


@router.post("/search")
async def search(
    wanted: SearchRequest, request: Request, backend: Served, caller: Reader
) -> SearchResponse:
    """The best passages for a query, with no answer."""
    return await until_disconnected(request, backend.coordinator.search(wanted, caller))
