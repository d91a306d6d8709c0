"""Each job's own routing plan: which stages run, on what token budget, and what an error does."""

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.events import Spender, Stage
from manyhop.engine.coordination.job import Job
from manyhop.engine.coordination.settings import SchedulerSettings
from manyhop.engine.coordination.state import JobState
from manyhop.engine.reasoning.types import PLANNER

# Another attempt would fail in the same way.
LASTING = ("BAD_INPUT", "TOO_LARGE", "OVER_BUDGET", "NOT_FOUND", "CONFLICT", "TOOL_FAILED")
_ESSENTIAL = ("prepare", "compose")


def routing(state: JobState, settings: SchedulerSettings) -> ev.Routing:
    """Budgets are caps within the job's. Reading may not use up what synthesis will need."""
    left = max(state.request.context_budget - state.spent.total(), 0)
    budgets: dict[Spender, int] = {
        "prepare": state.request.context_budget,
        "plan": state.request.context_budget - state.spent["prepare"],
        "reading": left,
    }
    if any(node.step.kind == "explain" for node in state.nodes.values()):
        budgets |= {"reading": left // 4, "synthesis": left}
    budgets["compose"] = left
    names = list(budgets)
    return ev.Routing(
        stages=tuple(
            ev.RoutedStage(
                name=name,
                depends_on=tuple(names[max(n - 1, 0) : n]),
                budget_tokens=budgets[name],
                retries=settings.retries,
                on_error="abort" if name in _ESSENTIAL else "skip",
            )
            for n, name in enumerate(names)
        )
    )


def spender(state: JobState, attempt: int) -> Spender:
    call = state.calls[attempt]
    if call.stage == "step" or call.stage == "correction":
        kind = state.nodes[call.step_id or 0].step.kind
        return "synthesis" if kind == "explain" else "reading"
    return call.stage


def tokens_left(state: JobState, name: Spender) -> int:
    left = state.request.context_budget - state.spent.total()
    for stage in state.routing.stages if state.routing else ():
        if stage.name == name:
            left = min(left, stage.budget_tokens - state.spent[name])
    return max(left, 0)


def take_failure(job: Job, attempt: int, code: str, message: str) -> None:
    """Retry after a wait; then go on without the step, correction or plan, or abort the job."""
    state, settings = job.state, job.policy.settings.scheduler
    call = state.calls[attempt]
    failures = state.tries_of(call).failures
    failed = ev.CallFailed(
        attempt=attempt, stage=call.stage, step_id=call.step_id, error_code=code, message=message
    )
    if code not in LASTING and failures < _retries(call.stage, settings) and state.cut is None:
        wait_s = settings.retry_wait_s * 3**failures
        job.emit(ev.ToolRetry(**vars(failed), retry=failures + 1, wait_s=wait_s))
        return
    job.emit(failed)
    if call.stage == "plan":
        take_plan(job, ev.Plan(steps=(), problems=(message,), attempt=attempt))


def _retries(stage: Stage, settings: SchedulerSettings) -> int:
    return min(settings.retries, 1) if stage == "correction" else settings.retries


def fatal_fault(state: JobState) -> ev.CallFailed | None:
    return next((fault for fault in state.faults() if fault.stage in _ESSENTIAL), None)


def take_plan(job: Job, plan: ev.Plan | ev.PlanPartial) -> None:
    """A repair, or a second attempt, invalidates the steps that it changes and no others."""
    state = job.state
    new = {step.id: step for step in plan.steps}
    changed = [
        step_id
        for step_id, node in state.nodes.items()
        if node.parent is None and node.step.kind != "direct"
        if new.get(step_id) != node.step and (step_id in new or isinstance(plan, ev.Plan))
    ]
    job.invalidate([*changed, *(n for id in changed for n in state.descendants(id))], PLANNER)
    job.emit(plan)
