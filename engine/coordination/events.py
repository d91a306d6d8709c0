"""What can happen to a job. Each class is one `event_type` of the log; its fields are the data.

An `attempt` numbers one call of a stage within its job, so that a late reply is known to be stale.
"""

import re
from typing import Any, ClassVar, Literal

from manyhop.client.types import Answer, Query
from manyhop.engine.access import Scope
from manyhop.engine.reasoning.planning.grammar import Route
from manyhop.engine.reasoning.types import Draft, Finding, Item, Remedy, Step
from manyhop.engine.records import Record

Stage = Literal["prepare", "plan", "step", "correction", "compose"]
Verdict = Literal["accepted", "doubtful", "rejected"]
Spender = Literal["prepare", "plan", "reading", "synthesis", "compose"]
"""The parts of a job that have a token budget each."""

EVENT_TYPES: dict[str, type["JobEvent"]] = {}


class JobEvent(Record):
    event_type: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.event_type = re.sub(r"(?<=.)([A-Z])", r"_\1", cls.__name__).lower()
        EVENT_TYPES[cls.event_type] = cls


class JobStarted(JobEvent):
    query: Query
    owner: str
    scope: Scope
    priority: int = 0
    deadline_s: float
    max_steps: int
    context_budget: int
    drafts: bool = False
    """Somebody may be watching, so a draft is worth composing while corrections run."""
    versions: dict[str, str] = {}
    """Of the models, the prompts and the settings."""
    prompts: dict[str, str] = {}
    settings: dict[str, Any] = {}
    """The prompts and settings that review has changed, or is trying out."""


class JobResumed(JobEvent):
    """Another coordinator took over. Whatever was running starts again."""

    lease: int


class StageStarted(JobEvent):
    attempt: int
    stage: Stage
    limit: str | None = None
    is_final: bool = True
    """False when composing a draft while corrections still run."""


class QuestionReady(JobEvent):
    question: str
    """Made to stand without the conversation's history."""
    index_version: str
    tables: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    route: Route | None = None
    """The route that the planner must take, once a plan has been reopened."""
    attempt: int = 0


class PlanReopened(JobEvent):
    """One look-up found no answer, so the question is planned again, in several steps."""


class PlanPartial(JobEvent):
    """The steps so far, which start at once. A simple route is told before its step."""

    steps: tuple[Step, ...]
    route: Route | None = None
    attempt: int = 0


class Compared(Record):
    """One of the plans that a thorough job tried."""

    text: str
    confidence: float
    score: float


class Plan(JobEvent):
    """The whole plan. Its last step answers the question; with no steps, the job is degraded."""

    steps: tuple[Step, ...]
    route: Route | None = None
    complex_probability: float | None = None
    source: Literal["planner", "generator", "template"] = "planner"
    text: str = ""
    problems: tuple[str, ...] = ()
    """What the checks found in each try that was turned down."""
    compared: tuple[Compared, ...] = ()
    attempt: int = 0


class RoutedStage(Record):
    name: Spender
    depends_on: tuple[Spender, ...]
    budget_tokens: int
    retries: int
    on_error: Literal["skip", "abort"]
    """Once the retries are spent."""


class Routing(JobEvent):
    stages: tuple[RoutedStage, ...]


class StepsAdded(JobEvent):
    """The look-ups of a for-each (`parent`), or a draft's follow-up steps."""

    steps: tuple[Step, ...]
    parent: int | None = None
    members: tuple[Item, ...] = ()
    left_out: int = 0


class StepStarted(JobEvent):
    attempt: int
    step_id: int
    kind: str
    text: str
    """With its references resolved."""


class StepVerified(JobEvent):
    attempt: int
    step_id: int
    finding: Finding
    verdict: Verdict
    remedies: tuple[Remedy, ...] = ()
    blocks: bool = False
    """Dependants wait while remedies remain."""


class CorrectionStarted(JobEvent):
    attempt: int
    step_id: int
    remedy: Remedy


class CorrectionFinished(StepVerified):
    """The verdict is on the finding that stands, which is the old one if `unchanged`."""

    remedy: Remedy
    result: Literal["overturned", "confirmed", "unchanged"]


class CorrectionCancelled(JobEvent):
    step_id: int


class StepInvalidated(JobEvent):
    step_id: int
    cause: int
    """The step that changed; the planner (-1) after a repair; itself if its source was deleted."""


class StepPruned(JobEvent):
    step_id: int
    reason: str


class StepSkipped(JobEvent):
    """The step, or the planner (-1), can no longer change the answer."""

    step_id: int
    reason: str


class CallFailed(JobEvent):
    attempt: int
    stage: Stage
    step_id: int | None = None
    error_code: str
    message: str


class ToolRetry(CallFailed):
    """The attempt is made again. With `tool`, only that tool is, on changed input."""

    retry: int
    wait_s: float = 0
    tool: str | None = None


class ToolCall(JobEvent):
    """One call of a model, the index, a cache or a tool."""

    tool: str
    outcome: Literal["ok", "empty", "malformed", "timeout", "error", "cancelled"] = "ok"
    accepted: bool = True
    cached: bool = False
    input_hash: str
    output_hash: str | None = None
    latency_ms: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    attempt: int = 0
    step_id: int | None = None
    spender: Spender = "reading"


class AgentToken(JobEvent):
    """Text as the generator writes it, not yet checked. A new attempt starts afresh."""

    token: str
    budget_remaining: int = 0
    attempt: int = 0
    step_id: int | None = None


class ContextTrimmed(JobEvent):
    """What a prompt had to leave out to fit."""

    limit_tokens: int
    prompt_tokens: int
    reply_tokens: int
    left_out: tuple[str, ...] = ()
    compressed: tuple[str, ...] = ()
    attempt: int = 0
    step_id: int | None = None


class PolicyViolation(JobEvent):
    policy: Literal["budget", "too_few_hops"]
    message: str
    overflow_tokens: int | None = None
    attempt: int = 0
    step_id: int | None = None


class IndexChanged(JobEvent):
    """Documents that the job quotes were deleted, replaced or restricted while it ran."""

    index_version: str
    withdrawn: dict[str, str]
    """Each passage's id, with its document's."""
    attempt: int = 0


class DeadlineReached(JobEvent):
    unfinished: tuple[int, ...]


class AnswerDraft(Draft, JobEvent):
    attempt: int


class JobComplete(Answer, JobEvent):
    pass


class JobFailed(JobEvent):
    error_code: str
    message: str


Note = ToolCall | ToolRetry | AgentToken | ContextTrimmed | PolicyViolation
"""What a stage reports as it works. The coordinator fills in the attempt and the step."""
