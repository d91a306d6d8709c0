"""How a job ends: when to compose, whether to search further, and the answer itself."""

from manyhop.client.types import StepReport, Usage
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import views
from manyhop.engine.coordination.job import Job
from manyhop.engine.coordination.readiness import ready_steps
from manyhop.engine.coordination.state import FIRST_CHILD, JobState, Node, is_look_up
from manyhop.engine.reasoning.planning.grammar import MAX_LINES
from manyhop.engine.reasoning.types import DIRECT, PLANNER, Draft


def conclude(job: Job) -> None:
    """Compose once no step is left to run, and complete once no correction is either."""
    state = job.state
    if not state.stages["compose"].is_due(job.now):
        return
    nodes = state.nodes.values()
    is_final = bool(state.cut) or not any(node.correcting for node in nodes)
    if not state.cut:
        if state.planning or any(_is_busy(node) for node in nodes) or ready_steps(job):
            return
        if not is_final and (not state.request.drafts or state.drafted >= 0):
            return
    if state.draft and state.drafted == state.revision and state.draft_is_final:
        if _may_need_splitting(job, state.draft):
            job.emit(ev.PlanReopened())
        elif not _follow_up(job, state.draft):
            complete(job, state.draft)
    elif (fault := next(state.faults(), None)) and not any(node.finding for node in nodes):
        job.emit(ev.JobFailed(error_code=fault.error_code, message=fault.message))
    else:
        attempt, limit = job.next_attempt, views.limit(state)
        job.emit(ev.StageStarted(attempt=attempt, stage="compose", limit=limit, is_final=is_final))


def _is_busy(node: Node) -> bool:
    return node.status == "running" or (node.correcting and not node.usable)


def _may_need_splitting(job: Job, draft: Draft) -> bool:
    """The planner doubted its choice of one look-up, and that found nothing."""
    state, plan = job.state, job.state.plan
    if draft.status != "not_found" or not plan or plan.route != "simple" or plan.compared:
        return False
    if not state.ready or state.ready.route or state.cut is not None or any(state.faults()):
        return False
    has_room = state.request.max_steps >= MAX_LINES
    return has_room and (plan.complex_probability or 0) > job.policy.settings.planner.split_above


def _follow_up(job: Job, draft: Draft) -> bool:
    """Add the steps that the draft asks for, while they are new and the last hop found news."""
    state = job.state
    rounds = job.policy.settings.scheduler.max_follow_ups
    if not draft.follow_up or not state.plan or views.limit(state) or state.cut is not None:
        return False
    if len(state.follow_ups) >= rounds or (state.follow_ups and not _last_hop_added(state)):
        return False
    asked = {node.step.text.casefold() for node in state.nodes.values()}
    new = {s.text.casefold(): s for s in draft.follow_up if s.text.casefold() not in asked}
    steps = [step for step in new.values() if state.nodes.keys() >= set(step.depends_on)]
    last = max(n for n in state.nodes if n < FIRST_CHILD)
    room = min(state.request.max_steps - len(state.counted), FIRST_CHILD - 1 - last)
    added = tuple(
        step.model_copy(update={"id": last + n}) for n, step in enumerate(steps[:room], 1)
    )
    if added:
        job.emit(ev.StepsAdded(steps=added))
    return bool(added)


def _last_hop_added(state: JobState) -> bool:
    known, found = set[str](), set[str]()
    for step_id, node in state.nodes.items():
        if node.usable:
            is_last = step_id in state.follow_ups[-1]
            (found if is_last else known).update(s.quote for s in views.supports_of(node))
    return bool(found - known)


def watch_deadline(job: Job) -> None:
    state = job.state
    if state.cut is None and job.now >= state.deadline:
        unfinished = [
            step_id
            for step_id, node in state.nodes.items()
            if node.status in ("waiting", "running") or node.correcting
        ]
        job.emit(ev.DeadlineReached(unfinished=(*[PLANNER] * state.planning, *unfinished)))
    if job.now >= state.deadline + job.policy.settings.scheduler.compose_grace_s:
        reason = f"Stopped early: the deadline of {state.request.deadline_s:g} s was reached."
        complete(job, Draft(status="partial", answer=None, explanation=reason, confidence=0))


def complete(job: Job, draft: Draft) -> None:
    state = job.state
    hops = _hops(state)
    if state.plan and state.plan.steps and state.plan.route == "complex" and hops < 2:
        message = f"the question was routed as multi-hop, and ended after {hops} of at least 2 hops"
        if "too_few_hops" not in state.violations:
            job.emit(ev.PolicyViolation(policy="too_few_hops", message=message))
    draft = _honest(state, draft)
    faults = [f"{_named(fault)} failed: {fault.message}" for fault in state.faults()]
    read, written = state.tokens.get("generator", (0, 0))
    job.emit(
        ev.JobComplete(
            job_id=job.id,
            status=draft.status,
            answer=draft.answer,
            explanation=draft.explanation,
            confidence=draft.confidence,
            citations=list(draft.citations),
            evidence=list(draft.evidence),
            steps=_reports(state, job.policy.settings.scheduler.soft),
            usage=Usage(
                generator_calls=state.generator_calls,
                prompt_tokens=read,
                completion_tokens=written,
                duration_ms=round(1000 * (job.now - state.started)),
                model_tokens=dict(state.tokens),
            ),
            degraded=state.plan is not None and not state.plan.steps,
            warnings=[*(state.ready.warnings if state.ready else ()), *draft.warnings, *faults],
        )
    )


def _hops(state: JobState) -> int:
    """Look-ups that gave a value, or the documents that the direct branch joined if more."""
    usable = [node for node in state.nodes.values() if node.usable]
    direct = {s.document_id for n in usable if n.step.id == DIRECT for s in views.supports_of(n)}
    return max(sum(is_look_up(node.step) for node in usable), len(direct))


def _named(fault: ev.CallFailed) -> str:
    if fault.step_id is None:
        return "planning" if fault.stage == "plan" else fault.stage
    return f"{'a correction of ' * (fault.stage == 'correction')}step {fault.step_id}"


def _honest(state: JobState, draft: Draft) -> Draft:
    """Unfinished work never passes for "not found", nor half a result for an answer."""
    if draft.status == "not_found":
        failures = (f"{_named(fault)} failed: {fault.message}" for fault in state.faults())
        cause = views.limit(state) or next(failures, None)
        explanation = f"Stopped early: {cause}. Nothing found until then answers the question."
    elif draft.status == "answered":
        relied = (state.nodes[n] for n in draft.relies_on if n in state.nodes)
        cause = next(filter(None, (_shortfall(state, node) for node in relied)), None)
        explanation = f"Incomplete: {cause}. {draft.explanation}"
    else:
        return draft
    if cause is None:
        return draft
    return draft.model_copy(update={"status": "partial", "explanation": explanation})


def _shortfall(state: JobState, node: Node) -> str | None:
    """Why the step's value is not the whole of what was asked."""
    children = node.children or ()
    inputs = (state.nodes[n] for n in node.needs)
    has_failed_input = any(each.finding is None and each.tries.fault for each in inputs)
    if node.left_out or has_failed_input or {node.step.id, *children} & set(state.cut or ()):
        return views.limit(state)
    missing = [state.nodes[n].step.label or "" for n in children if not state.nodes[n].usable]
    if missing and node.step.expects != "yesno":
        return f"nothing was found for {', '.join(missing)}"
    return None


def _reports(state: JobState, soft: float) -> list[StepReport]:
    """The direct branch comes last, so that the list starts with the plan."""
    order = sorted(state.nodes, key=lambda n: (n == DIRECT, state.nodes[n].parent or n, n))
    return [
        StepReport(
            id=each.step.id,
            kind=each.step.kind,
            text=views.text_of(state, state.nodes[each.step.id]),
            depends_on=list(each.step.depends_on),
            answer=each.finding.value if each.finding and each.state != "pruned" else None,
            confidence=each.finding.confidence if each.finding else 0.0,
            state="skipped" if each.state in ("waiting", "running") else each.state,
        )
        for each in views.solved(state, soft, order)
    ]
