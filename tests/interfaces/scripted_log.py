"""A scripted job log with a doubted step, a correction that overturns it, and a pruned branch."""

from datetime import UTC, datetime

from manyhop.client.types import Event, Query
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as e
from manyhop.engine.reasoning.types import Finding, Step
from manyhop.serving.streaming import frame
from tests.service.scripted import QUESTION

PLAN = (
    Step(id=1, kind="lookup", text="Who directed Glass Harbor?"),
    Step(id=2, kind="lookup", text="Where was #1 born?", depends_on=(1,)),
)


def _started(attempt, step_id, text):
    kind = "lookup" if step_id else "direct"
    return e.StepStarted(attempt=attempt, step_id=step_id, kind=kind, text=text)


def _found(attempt, step_id, value, confidence):
    finding = Finding(value=value, confidence=confidence)
    verdict = "accepted" if confidence > 0.5 else "doubtful"
    return {"attempt": attempt, "step_id": step_id, "finding": finding, "verdict": verdict}


_LIMITS = {"deadline_s": 9, "max_steps": 9, "context_budget": 999}
_LOG = [
    e.JobStarted(query=Query(query=QUESTION), owner="reader", scope=Scope(), **_LIMITS),
    e.StageStarted(attempt=1, stage="plan"),
    _started(2, 0, QUESTION),
    e.Plan(attempt=1, steps=PLAN),
    _started(3, 1, PLAN[0].text),
    e.StepVerified(**_found(3, 1, "Pavel Danek", 0.35)),
    e.CorrectionStarted(attempt=4, step_id=1, remedy="rewrite"),
    _started(5, 2, "Where was Pavel Danek born?"),
    e.StepPruned(step_id=0, reason="nothing supports it"),
    e.CorrectionFinished(
        **_found(4, 1, "Ines Moravec", 0.9), remedy="rewrite", result="overturned"
    ),
    e.StepInvalidated(step_id=2, cause=1),
    _started(6, 2, "Where was Ines Moravec born?"),
    e.StepVerified(**_found(6, 2, "Brno", 0.9)),
    e.JobComplete(job_id="j", status="answered", answer="Brno", explanation="", confidence=0.9),
]

CORRECTED_JOB = [
    Event(
        id=n,
        job_id="scripted",
        event_type=event.event_type,
        timestamp=datetime.fromtimestamp(n / 20, UTC),
        agent_id="coordinator",
        data=event.model_dump(mode="json"),
    )
    for n, event in enumerate(_LOG, 1)
]


def as_stream(events):
    return "".join(map(frame, events))
