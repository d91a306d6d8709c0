"""What callers send and receive."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints

MAX_QUESTION_CHARS = 2000

Question = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION_CHARS)
]
CollectionName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Scalar = str | int | FiniteFloat | bool
Filter = dict[str, Scalar | list[Scalar]]
"""Metadata that a document must have: every key matches, and a list means any of its values."""

Status = Literal["answered", "partial", "not_found", "false_premise", "conflict"]


class Request(BaseModel):
    """A misspelt field is an error, never dropped."""

    # With any bound, pydantic decodes each text, and so refuses half a surrogate pair, which
    # JSON can spell and no store or tokenizer takes.
    model_config = ConfigDict(extra="forbid", frozen=True, str_min_length=0)


class Turn(Request):
    role: Literal["user", "assistant"]
    content: str = Field(max_length=20_000)


class Query(Request):
    query: Question
    collection: CollectionName = "default"
    filter: Filter | None = None
    history: list[Turn] = Field(default_factory=list, max_length=100)
    context_budget: int | None = Field(None, ge=1, le=1_000_000, description="Generator tokens")
    deadline_s: float | None = Field(None, gt=0, le=3600)
    max_steps: int | None = Field(None, ge=1, le=64)
    cache: bool = True
    thorough: bool = Field(False, description="Try several plans and keep the best; slower")


class SearchRequest(Request):
    query: Question
    k: int = Field(5, ge=1, le=100)
    collection: CollectionName = "default"
    filter: Filter | None = None
    cache: bool = True


class Hit(BaseModel):
    document_id: str
    passage_id: str
    source: str
    title: str
    location: str
    text: str
    score: float


class SearchResponse(BaseModel):
    hits: list[Hit]
    warnings: list[str] = []


class Citation(BaseModel):
    n: int
    document_id: str
    passage_id: str = ""
    source: str
    location: str
    quote: str = Field(description="Verbatim from the document")


class StepReport(BaseModel):
    id: int
    kind: str
    text: str
    depends_on: list[int]
    answer: str | None
    confidence: float
    state: str


class Usage(BaseModel):
    generator_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    duration_ms: int = 0
    model_tokens: dict[str, tuple[int, int]] = Field({}, description="In and out, by model role")


class Answer(BaseModel):
    job_id: str
    status: Status
    answer: str | None
    explanation: str
    confidence: float
    citations: list[Citation] = []
    evidence: list[str] = Field([], description="Ids of the documents relied on, best first")
    steps: list[StepReport] = []
    usage: Usage = Usage()
    degraded: bool = Field(False, description="Planning failed, so one search answered")
    warnings: list[str] = []


class Event(BaseModel):
    """One entry of a job's log. `id` rises within the job."""

    id: int
    job_id: str
    event_type: str
    timestamp: datetime
    agent_id: str
    data: dict[str, Any]
    input_hash: str | None = None
    output_hash: str | None = None
    latency_ms: float | None = None
    token_count: int | None = None
    policy_violation: str | None = None

    @property
    def is_last(self) -> bool:
        return self.event_type in ("job_complete", "job_failed")


class ErrorBody(BaseModel):
    error_code: str
    message: str
