"""Which waiting calls start now. A job has its own group of slots, so it cannot starve others."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Job
from manyhop.engine.coordination.readiness import ready_steps, urgency
from manyhop.engine.coordination.settings import SchedulerSettings
from manyhop.engine.coordination.state import Node
from manyhop.engine.coordination.views import text_of


class _Wanted(NamedTuple):
    job: Job
    stage: ev.Stage
    node: Node | None = None

    def rank(self) -> tuple[int, bool, int, float]:
        """Evaluation last; before it, corrections that nothing waits for; else nearest the end."""
        state, can_wait = self.job.state, bool(self.node and self.node.usable)
        return state.request.priority, can_wait, urgency(state), state.started

    def started(self) -> ev.JobEvent:
        attempt = self.job.next_attempt
        if self.node is None:
            return ev.StageStarted(attempt=attempt, stage=self.stage)
        step = self.node.step
        if self.stage == "correction":
            remedy = self.node.remedies[0]
            return ev.CorrectionStarted(attempt=attempt, step_id=step.id, remedy=remedy)
        text = text_of(self.job.state, self.node)
        return ev.StepStarted(attempt=attempt, step_id=step.id, kind=step.kind, text=text)


def hand_out(
    asking: Iterable[Job],
    jobs: Collection[Job],
    settings: SchedulerSettings,
    now: float,
    person_left: float,
) -> set[str]:
    """Start what there is room for. Returns the jobs that must ask again when a call ends."""
    wanted = [each for job in asking for each in _wanted(job, settings, now)]
    if not wanted:
        return set()
    calls = [(job, call) for job in jobs for call in job.state.calls.values()]
    running = Counter(call.stage for _, call in calls)
    most = {"step": settings.max_total_steps, "correction": settings.max_corrections}
    # Encoders know no priorities, and no call is taken back, so evaluation must leave room ahead.
    people_ask = now < person_left + settings.evaluation_yields_s or any(
        not job.state.request.priority for job in jobs
    )
    evaluating = sum(job.state.request.priority > 0 for job, _ in calls)
    held_up = set()
    for each in sorted(wanted, key=_Wanted.rank) if len(wanted) > 1 else wanted:
        job, is_evaluation = each.job, each.job.state.request.priority > 0
        is_full = each.stage in most and running[each.stage] >= most[each.stage]
        if is_full or (is_evaluation and people_ask and evaluating >= settings.evaluation_calls):
            held_up.add(job.id)
            continue
        job.now = now
        job.emit(each.started())
        running[each.stage] += 1
        evaluating += is_evaluation
    return held_up


def _wanted(job: Job, settings: SchedulerSettings, now: float) -> Iterator[_Wanted]:
    state = job.state
    if state.cut is not None:
        return
    if state.planning:
        stage: ev.Stage = "plan" if state.ready else "prepare"
        if state.stages[stage].is_due(now):
            yield _Wanted(job, stage)
    free = settings.max_running_steps - sum(call.stage == "step" for call in state.calls.values())
    if free > 0:
        due = [node for node in ready_steps(job) if node.tries.is_due(now)]
        yield from (_Wanted(job, "step", node) for node in due[:free])
    for node in state.nodes.values():
        if node.correcting and node.tries.is_due(now):
            yield _Wanted(job, "correction", node)
