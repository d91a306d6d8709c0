"""Which steps may start, and which never will. Each waits only for its own inputs."""

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import for_each, views
from manyhop.engine.coordination.job import Job
from manyhop.engine.coordination.state import JobState, Node, is_look_up
from manyhop.engine.reasoning.planning.grammar import MAX_LINES
from manyhop.engine.reasoning.types import DIRECT, PLANNER


def settle_graph(job: Job) -> None:
    """Make every change that needs no call, until none is left."""
    state = job.state
    revision = -1
    while revision != state.revision:
        revision = state.revision
        for step_id in list(state.nodes):
            if step_id in state.nodes:
                _settle_node(job, state.nodes[step_id])
        if revision == state.revision:
            _skip_moot(job)


def _settle_node(job: Job, node: Node) -> None:
    step = node.step
    if step.id == DIRECT and node.status != "skipped" and (reason := _direct_is_barred(job)):
        job.emit(ev.StepSkipped(step_id=DIRECT, reason=reason))
    elif node.status == "done" and node.verdict == "rejected" and not node.correcting:
        job.emit(ev.StepPruned(step_id=step.id, reason=_why_pruned(node)))
    elif node.status == "waiting":
        _settle_waiting(job, node)


def _direct_is_barred(job: Job) -> str | None:
    if job.state.plan and not job.state.plan.steps:
        return None
    if job.state.plan and not job.policy.settings.scheduler.direct_branch:
        return "the direct branch is off"
    if job.state.plan and views.over_step_limit(job.state):
        return "it would get round the step limit"
    return None


def _why_pruned(node: Node) -> str:
    if node.finding is None:
        return "its call failed"
    return "nothing was found" if node.finding.value is None else "its value is too doubtful"


def _settle_waiting(job: Job, node: Node) -> None:
    state, step = job.state, node.step
    inputs = [state.nodes[n] for n in step.depends_on]
    lost = next((n for n in inputs if n.lost), None)
    if lost and step.kind != "operator":
        event = ev.StepPruned if lost.status == "pruned" else ev.StepSkipped
        job.emit(event(step_id=step.id, reason=f"it needs step {lost.step.id}"))
    elif step.kind == "for_each" and _inputs_are_in(state, node):
        if node.children is None:
            job.emit(for_each.spread(state, node, job.policy.settings.scheduler.max_fan_out))
        else:
            finding = for_each.gathered(state, node)
            verdict: ev.Verdict = "accepted" if finding.value else "rejected"
            job.emit(ev.StepVerified(attempt=0, step_id=step.id, finding=finding, verdict=verdict))


def _inputs_are_in(state: JobState, node: Node) -> bool:
    return all(state.nodes[n].usable or state.nodes[n].lost for n in node.needs)


def _skip_moot(job: Job) -> None:
    state, settings = job.state, job.policy.settings.scheduler
    if job.judged == state.revision or not settings.early_stop or state.cut is not None:
        return
    job.judged = state.revision
    # Under a tight step limit, only the plan shows whether the direct branch may answer.
    if state.planning and state.request.max_steps < MAX_LINES:
        return
    if not any(node.finding for node in state.nodes.values()):
        return
    reason = "it cannot change the answer"
    for step_id in sorted(job.policy.moot(views.outcome(state, settings.soft)), reverse=True):
        node = state.nodes.get(step_id)
        if node is None:
            if step_id == PLANNER and state.planning:
                job.emit(ev.StepSkipped(step_id=PLANNER, reason=reason))
        elif node.usable:
            for each in (step_id, *(node.children or ())):
                if state.nodes[each].correcting:
                    job.emit(ev.CorrectionCancelled(step_id=each))
        elif not node.lost:
            job.emit(ev.StepSkipped(step_id=step_id, reason=reason))


def ready_steps(job: Job) -> list[Node]:
    """Those whose inputs are in and that fit the step limit, in the order of the plan."""
    state = job.state
    allowed = state.request.max_steps - len(state.counted)
    direct_waits = state.plan is None and not job.policy.settings.scheduler.direct_branch
    ready = []
    for step_id, node in sorted(state.nodes.items()):
        if node.status != "waiting" or node.step.kind == "for_each":
            continue
        if (step_id == DIRECT and direct_waits) or not _inputs_are_in(state, node):
            continue
        if is_look_up(node.step) and step_id not in state.counted:
            allowed -= 1
            if allowed < 0:
                continue
        ready.append(node)
    return [node for node in ready if node.step.id != DIRECT or not _direct_is_held(job, ready)]


def _direct_is_held(job: Job, ready: list[Node]) -> bool:
    """Where it would take processor time from the plan, it waits to see whether it is needed."""
    state, settings = job.state, job.policy.settings.scheduler
    is_late = job.now - state.started > state.request.deadline_s / 4
    if not settings.direct_last or not settings.early_stop or is_late:
        return False
    # Beside a plan of one step it always runs, so waiting would only leave the cores idle.
    if state.has_one_step:
        return False
    busy = (node for node in state.nodes.values() if node.status == "running")
    kinds = {node.step.kind for node in (*busy, *ready)}
    return state.planning or bool(kinds & {"lookup", "operator"})


def urgency(state: JobState) -> int:
    """Lower goes first: evaluation last, and otherwise the job with the least left to do."""
    unfinished = sum(node.status in ("waiting", "running") for node in state.nodes.values())
    return 1000 * state.request.priority + unfinished + (MAX_LINES if state.planning else 0)
