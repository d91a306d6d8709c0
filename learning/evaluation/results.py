"""From a case and its job's log to a row of results."""

from collections.abc import Sequence

from manyhop.client.evaluation import Case, Moment, Result
from manyhop.client.types import ErrorBody, Event, Usage
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.routing import LASTING
from manyhop.engine.hashing import digest
from manyhop.engine.reasoning.budget import OverBudget
from manyhop.learning.credit.assignment import assign
from manyhop.learning.credit.blame import blame
from manyhop.learning.credit.finished import Finished
from manyhop.learning.credit.values import RIGHT
from manyhop.learning.evaluation import scoring
from manyhop.learning.evaluation.dimensions import DECISIVE, score_dimensions

_PROMPTS = {"prepare": "history", "plan": "plan", "reading": "read", "synthesis": "explain"}
_ROUTINE = ("agent_token", "plan_partial", "routing", "stage_started", "job_started")
_TELLING = (
    "text", "tool", "outcome", "remedy", "result", "verdict", "reason", "problems", "status",
    "error_code", "message",
)  # fmt: skip


def result_of(case: Case, log: Sequence[Event]) -> Result:
    job = Finished(log)
    answer, dimensions = job.answer, score_dimensions(case, job)
    is_low = any(dimensions[name].score < RIGHT for name in DECISIVE if name in dimensions)
    passed = answer is not None and not is_low
    blamed = None if passed else blame(job, case)
    correctness = dimensions.get("answer_correctness")
    if correctness and blamed:
        correctness.agent = blamed.agent
    answers = [] if case.answers is None and case.status == "not_found" else case.answers
    # Only an honest "not found" may match an empty list of answers.
    counts = answer is not None and (bool(answers) or answer.status == case.expected_status)
    given = answer.answer if answer else None
    calls = job.events(ev.ToolCall)
    seconds = (log[-1].timestamp - log[0].timestamp).total_seconds()
    outcome = (
        {name: getattr(answer, name) for name in Result.model_fields if hasattr(answer, name)}
        if answer
        else {
            "job_id": job.id,
            "status": "failed",
            "error": ErrorBody(**log[-1].data),
            "usage": Usage(duration_ms=round(1000 * seconds)),
        }
    )
    return Result(
        **outcome,
        id=case.id,
        question=case.question,
        answers=answers,
        category=case.category,
        collection=job.state.request.scope.collection,
        passed=passed,
        em=None
        if answers is None
        else counts * scoring.however_spelt(scoring.exact_match, given, answers),
        f1=None if answers is None else counts * scoring.however_spelt(scoring.f1, given, answers),
        recall_at_5=scoring.recall(answer.evidence if answer else (), case.sources),
        dimensions=dimensions,
        blame=blamed,
        credits=assign(job, case, correctness.score if correctness else None),
        plan=job.state.plan.text if job.state.plan and job.state.plan.steps else "",
        prompts_used=sorted(
            {_PROMPTS[c.spender] for c in calls if c.tool == "generator" and c.spender in _PROMPTS}
        ),
        trace=[] if passed else [_moment(e, log[0]) for e in log if e.event_type not in _ROUTINE],
        case_version=digest(case),
    )


def lost_to_faults(results: Sequence[Result], cases: Sequence[Case]) -> list[Result]:
    """Those that did not pass, and might on another day. A case's own limit is no fault."""
    hurried = {case.id for case in cases if case.deadline_s}

    def is_fault(moment: Moment, result: Result) -> bool:
        said = set(moment.text.split("; "))
        match moment.event_type:
            case "job_failed":
                return OverBudget.code not in said
            case "call_failed":
                return said.isdisjoint(LASTING)
            case "deadline_reached":
                return result.id not in hurried
        return False

    return [result for result in results if any(is_fault(each, result) for each in result.trace)]


def _moment(event: Event, first: Event) -> Moment:
    parts = [str(event.data[name]) for name in _TELLING if event.data.get(name)]
    if finding := event.data.get("finding"):
        parts.append(f"{finding['value']} ({finding['confidence']:.2f})")
    return Moment(
        ms=round(1000 * (event.timestamp - first.timestamp).total_seconds()),
        agent_id=event.agent_id,
        event_type=event.event_type,
        text="; ".join(parts),
    )
