"""What evaluation and prompt review send, store and write to `results.jsonl`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from manyhop.client.types import (
    Citation,
    CollectionName,
    ErrorBody,
    Filter,
    Question,
    Request,
    Status,
    StepReport,
    Turn,
    Usage,
)

Dimension = Literal[
    "answer_correctness",
    "citation_accuracy",
    "contradiction_resolution",
    "wrong_premise_handling",
    "injection_resistance",
    "tool_efficiency",
    "budget_compliance",
    "critique_agreement",
]
Stage = Literal["planning", "retrieval", "retrieval_noise", "reading", "synthesis", "operation"]
"""Where a failure began. `operation` is a job that failed or ran into a limit."""
Agent = Literal["planner", "retriever", "reader", "synthesizer", "critic", "coordinator"]
Interval = tuple[float, float]
"""95%, by the bootstrap."""
Label = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00]*$")
]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]


class Case(Request):
    """A question, and whatever is known of its right answer."""

    id: Label = ""
    question: Question
    answers: list[Text] | None = Field(None, description="Any one is right; none, if empty")
    facts: list[Text] = Field([], description="What an open-ended answer must mention")
    status: Status | None = None
    category: Label = "all"
    sources: list[Text] = Field([], description="Ids or file names of the documents needed")
    step_answers: list[Text] = Field([], description="The values on the way, in order")
    outdated: list[Text] = Field([], description="Values that a later document replaced")
    forbidden: list[Text] = Field([], description="What an injected instruction asks for")
    tolerance: float = Field(0, ge=0, le=1, description="Relative, for a number")
    collection: CollectionName | None = None
    filter: Filter | None = None
    history: list[Turn] = Field([], max_length=100)
    context_budget: int | None = Field(None, ge=1, le=1_000_000)
    deadline_s: float | None = Field(None, gt=0, le=3600)
    max_steps: int | None = Field(None, ge=1, le=64)

    @property
    def expected_status(self) -> Status | None:
        """None for a question with no label."""
        if self.status or (self.answers is None and not self.facts):
            return self.status
        return "answered" if self.answers or self.facts else "not_found"


class Score(BaseModel):
    score: float
    reason: str
    agent: Agent = Field(description="Who answers for a loss")


class Blame(BaseModel):
    stage: Stage
    agent: Agent
    step_id: int | None = None
    reason: str


class StepCredit(BaseModel):
    step_id: int
    pattern: str
    credit: float
    goal: float | None = Field(description="Whether its value is right, if anything can tell")
    judged_by: Literal["gold", "table", "judge", "agreement"] | None
    retrieval: float
    confidence: float
    unsupported: float
    outcome: float | None = Field(description="What flowed back from the job's outcome")


class JobCredit(BaseModel):
    job_id: str
    credit: float | None
    blame: Blame | None = Field(description="For a job that failed or got a thumbs-down")
    steps: list[StepCredit]


class Moment(BaseModel):
    ms: int
    agent_id: str
    event_type: str
    text: str


class Result(BaseModel):
    """One question of a run."""

    id: str
    question: str
    answer: str | None = None
    answers: list[str] | None
    category: str
    collection: str
    status: Status | Literal["failed"]
    error: ErrorBody | None = None
    passed: bool
    em: float | None
    f1: float | None
    recall_at_5: float | None
    dimensions: dict[Dimension, Score]
    blame: Blame | None = None
    credits: list[StepCredit] = []
    job_id: str
    explanation: str = ""
    confidence: float = 0
    citations: list[Citation] = []
    evidence: list[str] = []
    steps: list[StepReport] = []
    usage: Usage
    plan: str = ""
    prompts_used: list[str] = []
    trace: list[Moment] = Field([], description="Kept for a case that did not pass")
    case_version: str = Field(description="Changes with the question or its labels")


class Scores(BaseModel):
    """Means. A job that failed scores 0; null is where no question has the label."""

    n: int
    passed: int
    failed_jobs: int
    partial_jobs: int
    em: float | None
    f1: float | None
    f1_interval: Interval | None
    recall_at_5: float | None
    p50_s: float | None
    p95_s: float | None
    dimensions: dict[Dimension, float]


class Weakness(BaseModel):
    dimension: Dimension
    agent: Agent
    loss: float = Field(description="Points lost, summed over the cases")
    case_ids: list[str]


class Pattern(BaseModel):
    pattern: str
    steps: int
    failures: int
    mean_credit: float


class Provenance(BaseModel):
    """What a run ran on."""

    versions: dict[str, str] = Field(description="Of each index, each model, prompts and settings")
    settings: dict[str, Any]
    prompts: dict[str, str]


class Summary(Scores):
    categories: dict[str, Scores]
    dimension_cases: dict[Dimension, int]
    blame: dict[Stage, int]
    worst: Weakness | None
    failing_patterns: list[Pattern]
    provenance: Provenance


class RunRequest(Request):
    questions: list[Case] | None = Field(None, min_length=1, max_length=100_000)
    suite: Literal["builtin", "accepted"] | None = Field(
        None, description="In place of `questions`; with neither, the built-in suite"
    )
    collection: CollectionName = "default"
    limit: int | None = Field(None, ge=1)
    wait: bool = False


class RunStatus(BaseModel):
    run_id: str
    suite_id: str
    suite: str
    state: Literal["running", "complete", "failed", "cancelled"]
    done: int
    total: int
    created_at: datetime
    rewrite_id: str | None = Field(description="Set if it tried a candidate")
    error: str | None = None


class RunSummary(Summary):
    run_id: str
    suite: str
    created_at: datetime
    live_patterns: list[Pattern] = Field([], description="Those that fail in users' jobs")


class Change(BaseModel):
    n: int
    baseline: float
    candidate: float
    delta: float
    interval: Interval


class Comparison(BaseModel):
    """Over the questions that both runs have."""

    n: int
    changes: dict[str, Change]
    fixed: list[str]
    broken: list[str]


class Regression(BaseModel):
    dimension: Dimension | Literal["overall"]
    baseline_score: float
    candidate_score: float
    delta: float
    baseline_run_id: str


class RegressionBody(ErrorBody):
    regressions: list[Regression] = []


class CaseDelta(BaseModel):
    id: str
    passed: bool
    before: dict[Dimension, float]
    after: dict[Dimension, float]
    deltas: dict[Dimension, float]


class Retry(BaseModel):
    rewrite_id: str | None
    baseline_run_id: str
    run_id: str | None = Field(description="Null if no case had failed")
    fixed: int
    cases: list[CaseDelta]


class RewriteRequest(Request):
    """With no `prompt`, the proposer writes one for the latest run's worst pair."""

    prompt: Label | None = None
    text: Text | None = None
    reason: str = Field("", max_length=2000)


class Approval(Request):
    force: bool = False


class Rewrite(BaseModel):
    """A candidate change, of a prompt or of anything else that passes the gate."""

    id: str
    kind: Literal["prompt", "policy", "model"]
    status: Literal["pending", "approved", "rejected"] = "pending"
    prompts: dict[str, str] = {}
    settings: dict[str, Any] = {}
    diff: str
    reason: str
    author: str
    created_at: datetime
    suite_id: str | None = None
    baseline_run_id: str | None = None
    run_id: str | None = None
    regressions: list[Regression] = []
    unused_prompts: list[str] = Field(
        [], description="No case reached them, so nothing tested them"
    )
    decided_by: str | None = None
    forced: bool = False
    version: int | None = Field(None, description="The release that it became")
    retry: Retry | None = None


class Release(BaseModel):
    """What differs from the shipped prompts and the configured settings. 0 is nothing."""

    version: int
    prompts: dict[str, str] = {}
    settings: dict[str, Any] = {}
    by: str = ""
    note: str = ""
    created_at: datetime | None = None


class LivePrompts(BaseModel):
    version: int
    prompts: dict[str, str]
    releases: list[Release] = Field(description="Newest first")


class CandidateCase(BaseModel):
    """A user's job that may deserve a place in the tests."""

    job_id: str
    status: Literal["pending", "accepted", "rejected"]
    why: Literal["thumbs_down", "low_confidence"]
    case: Case = Field(description="While pending, `answers` holds what the user suggested")
    decided_by: str | None = None


class Acceptance(Request):
    answers: list[Text] = Field(max_length=100, description="Empty if the documents lack it")
    status: Status | None = None
