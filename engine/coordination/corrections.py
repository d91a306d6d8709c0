"""What a finding's confidence leads to: acceptance, correction, or recomputing what rests on it."""

from typing import Any

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Job
from manyhop.engine.coordination.state import Node
from manyhop.engine.coordination.views import supports_of
from manyhop.engine.reasoning.types import Finding


def take_finding(job: Job, attempt: int, finding: Finding) -> None:
    call = job.state.calls[attempt]
    assert call.step_id is not None
    node = job.state.nodes[call.step_id]
    if call.remedy is None:
        job.emit(ev.StepVerified(attempt=attempt, **_judged(job, node, finding)))
        return
    old, result = node.finding or Finding(), "unchanged"
    if finding.value is not None and (old.value is None or finding.confidence > old.confidence):
        result = "confirmed" if _values(finding) == _values(old) else "overturned"
    if result == "overturned":
        job.invalidate(job.state.descendants(call.step_id), call.step_id)
    stands = _judged(job, node, old if result == "unchanged" else finding)
    job.emit(ev.CorrectionFinished(attempt=attempt, remedy=call.remedy, result=result, **stands))


def take_index_change(job: Job, change: ev.IndexChanged) -> None:
    """Look again wherever a step quotes something that is gone."""
    state = job.state
    for step_id in sorted(state.nodes):
        node = state.nodes.get(step_id)
        if node and any(s.passage_id in change.withdrawn for s in supports_of(node)):
            job.invalidate([step_id, *state.descendants(step_id)], step_id)
    job.emit(change)


def _values(finding: Finding) -> list[str]:
    values = (finding.value or "", *(item.value for item in finding.items))
    return [" ".join(value.casefold().split()) for value in values]


def _judged(job: Job, node: Node, finding: Finding) -> dict[str, Any]:
    """By the step's own confidence: correcting it cannot lift a doubt that it inherited."""
    settings, step = job.policy.settings.scheduler, node.step
    judged = {"step_id": step.id, "finding": finding}
    if finding.value is not None and finding.confidence >= settings.soft:
        return judged | {"verdict": "accepted"}
    weak = finding.value is None or finding.confidence < settings.hard
    rejected = finding.value is None or (weak and settings.pruning)
    remedies = job.policy.remedies(step, finding, job.policy.settings)
    return judged | {
        "verdict": "rejected" if rejected else "doubtful",
        "remedies": tuple(r for r in remedies if (step.id, r) not in job.state.tried),
        "blocks": weak or not settings.background_correction,
    }
