"""Jobs that outlive their connection, and the log of every job. All are read from the store."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from pydantic import AfterValidator

from manyhop.client import types
from manyhop.client.resources import (
    Feedback,
    JobHandle,
    JobList,
    JobSummary,
    LogPage,
    LogRow,
    Trace,
)
from manyhop.engine.errors import Conflict
from manyhop.engine.store.jobs import Job
from manyhop.serving.dependencies import Offset, Reader, Served
from manyhop.serving.streaming import EventStream, frames

router = APIRouter(tags=["Jobs"])

Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
EventId = Annotated[int | None, Header(ge=0, lt=2**31)]


class JobFailed(Conflict):
    """The request was fine, and asking again will not help, so this is no 5xx."""


def _status(job: Job) -> str:
    return job.answer.status if job.answer else job.state


@router.post("/jobs", status_code=202)
async def submit(
    query: types.Query, response: Response, backend: Served, caller: Reader
) -> JobHandle:
    """Start a job. Once accepted it is in the store, and ends even if its coordinator dies."""
    job_id = await backend.coordinator.submit(query, caller)
    response.headers["Location"] = f"/jobs/{job_id}"
    return JobHandle(job_id=job_id)


@router.get("/jobs")
def recent(
    backend: Served,
    caller: Reader,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Offset = 0,
) -> JobList:
    """The caller's jobs, or everyone's for an admin, newest first."""
    summaries = [
        JobSummary(
            job_id=job.id,
            status=_status(job),
            **job.model_dump(include={"question", "collection", "owner", "created_at"}),
        )
        for job in backend.jobs.recent(caller, limit, offset)
    ]
    return JobList(jobs=summaries)


@router.get("/jobs/{job_id}", responses={202: {"model": JobHandle}})
def read(
    job_id: str, response: Response, backend: Served, caller: Reader
) -> types.Answer | JobHandle:
    """The Answer; 202 until there is one; 409 with the job's own error if it failed."""
    job = backend.jobs.job(job_id, caller)
    if job.error:
        failure = JobFailed(job.error.message)
        failure.code = job.error.error_code
        raise failure
    if job.answer:
        return job.answer
    response.status_code = 202
    return JobHandle(job_id=job_id)


@router.delete("/jobs/{job_id}", status_code=202)
def cancel(job_id: str, backend: Served, caller: Reader) -> dict[str, str]:
    """Ask the job to stop, which takes about a second. One that has ended stays as it is."""
    job = backend.jobs.job(job_id, caller)
    if job.state == "running":
        backend.jobs.request_cancel(job_id)
    return {"job_id": job_id, "status": "cancelling" if job.state == "running" else _status(job)}


@router.get("/jobs/{job_id}/events", response_class=EventStream)
async def events(
    job_id: str, backend: Served, caller: Reader, last_event_id: EventId = None
) -> Response:
    """Replay the events after `Last-Event-ID`, then follow. Disconnecting cancels nothing."""
    job = await asyncio.to_thread(backend.jobs.job, job_id, caller)
    after = last_event_id or 0
    if job.state != "running" and after >= job.last_event:
        return Response(status_code=204)  # This is what stops a browser from reconnecting.
    return EventStream(frames(backend.jobs.follow(job_id, after)))


@router.post("/jobs/{job_id}/feedback")
def rate(job_id: str, feedback: Feedback, backend: Served, caller: Reader) -> Feedback:
    """Replaces any earlier feedback on the job."""
    if backend.jobs.job(job_id, caller).answer is None:
        raise Conflict("the job has no answer to rate")
    backend.jobs.add_feedback(job_id, feedback.rating == "up", feedback.answer)
    return feedback


@router.get("/trace/{job_id}")
def trace(job_id: str, backend: Served, caller: Reader) -> Trace:
    """Everything that happened in the job, in order."""
    job = backend.jobs.job(job_id, caller)
    log = backend.jobs.events(job_id)
    violations = sum(event.policy_violation is not None for event in log)
    return Trace(job_id=job_id, status=_status(job), events=log, policy_violations_total=violations)


@router.get("/logs")
def logs(
    backend: Served,
    caller: Reader,
    job_id: str | None = None,
    agent_id: str | None = None,
    event_type: str | None = None,
    violations_only: bool = False,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Offset = 0,
) -> LogPage:
    """Rows of the jobs that the caller may see, oldest first. A time with no zone is UTC."""
    found = backend.jobs.logs(
        caller,
        job_id=job_id,
        agent_id=agent_id,
        event_type=event_type,
        violations_only=violations_only,
        since=since,
        until=until,
        limit=limit + 1,
        offset=offset,
    )
    rows = [LogRow.model_validate(event, from_attributes=True) for event in found[:limit]]
    return LogPage(rows=rows, next=offset + limit if len(found) > limit else None)
