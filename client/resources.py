"""What the routes for jobs, logs, documents and keys send and receive."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from manyhop.client.types import Event, Request

Role = Literal["read", "write", "admin"]


class JobHandle(BaseModel):
    """A job that has not ended."""

    job_id: str
    status: Literal["running"] = "running"


class JobSummary(BaseModel):
    job_id: str
    question: str
    collection: str
    owner: str
    status: str = Field(description="An Answer's status, or running, failed or cancelled")
    created_at: datetime


class JobList(BaseModel):
    jobs: list[JobSummary]


class Feedback(Request):
    rating: Literal["up", "down"]
    answer: str | None = Field(None, max_length=2000, pattern=r"^[^\x00]*$")
    """The right answer."""


class Trace(BaseModel):
    job_id: str
    status: str = Field(description="An Answer's status, or running, failed or cancelled")
    events: list[Event]
    policy_violations_total: int


class LogRow(BaseModel):
    """An event without its data, so with no text of any question or document."""

    id: int
    timestamp: datetime
    job_id: str
    agent_id: str
    event_type: str
    input_hash: str | None
    output_hash: str | None
    latency_ms: float | None
    token_count: int | None
    policy_violation: str | None


class LogPage(BaseModel):
    rows: list[LogRow]
    next: int | None = Field(description="The `offset` of the next page, if there is one")


class Collections(BaseModel):
    collections: list[str]


class KeyRequest(Request):
    name: str
    role: Role = "read"
    groups: list[str] = Field(default_factory=list, max_length=1000)


class NewKey(BaseModel):
    name: str
    key: str = Field(description="Shown this once")


class Identity(BaseModel):
    name: str
    role: Role
    groups: list[str] | None
    """None on a server with no keys, whose operator sees everything."""


class KeyInfo(Identity):
    created_at: datetime
    revoked_at: datetime | None
