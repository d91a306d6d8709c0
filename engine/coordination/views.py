"""What stages are shown of a job. They never see its state or each other."""

from collections.abc import Iterable

from manyhop.engine.coordination.state import FIRST_CHILD, JobState, Node, is_look_up
from manyhop.engine.reasoning.types import DIRECT, Outcome, Solved, StepState, Support, Task

# These answer with one of their inputs, so the others' doubts do not carry over.
_CHOOSERS = ("which", "any")


def solved(state: JobState, soft: float, step_ids: Iterable[int]) -> list[Solved]:
    """The steps as they stand, each confidence capped by its ancestors'."""
    capped: dict[int, float] = {}

    def confidence(node: Node) -> float:
        if node.step.id not in capped:
            inputs = [confidence(n) for id in node.needs if (n := state.nodes[id]).usable]
            cap = (max if node.step.operator in _CHOOSERS else min)(inputs, default=1.0)
            capped[node.step.id] = min(cap, node.finding.confidence if node.finding else 0.0)
        return capped[node.step.id]

    def view(node: Node) -> Solved:
        finding = node.finding
        if finding and confidence(node) < finding.confidence:
            finding = finding.model_copy(update={"confidence": confidence(node)})
        shown: StepState
        if node.usable:
            shown = "accepted" if confidence(node) >= soft else "doubtful"
        elif node.status == "done":
            shown = "running" if node.correcting else "pruned"
        else:
            shown = "running" if node.children and node.status == "waiting" else node.status
        return Solved(step=node.step, state=shown, finding=finding, correcting=node.correcting)

    return [view(state.nodes[step_id]) for step_id in step_ids]


def task(state: JobState, soft: float, attempt: int) -> Task:
    call = state.calls[attempt]
    assert state.ready and call.step_id is not None
    node = state.nodes[call.step_id]
    inputs = solved(state, soft, node.step.depends_on)
    if node.member:
        narrowed = {"value": node.member.value, "items": ()}
        inputs = [
            s.model_copy(update={"finding": s.finding.model_copy(update=narrowed)})
            if s.finding and node.member in s.finding.items
            else s
            for s in inputs
        ]
    return Task(
        question=state.ready.question,
        scope=state.request.scope,
        step=node.step,
        inputs=tuple(inputs),
        remedy=call.remedy,
        doubted=node.finding if call.remedy else None,
    )


def outcome(state: JobState, soft: float, limit: str | None = None) -> Outcome:
    shown = sorted(n for n in state.nodes if n < FIRST_CHILD)
    return Outcome(
        question=state.ready.question if state.ready else state.request.query.query,
        scope=state.request.scope,
        steps=tuple(solved(state, soft, shown)),
        goal=state.goal,
        limit=limit,
        planning=state.planning,
        reopened=bool(state.ready and state.ready.route),
        follow_ups=tuple(n for round in state.follow_ups for n in round),
    )


def text_of(state: JobState, node: Node) -> str:
    """The step's text with the answers known so far."""
    inputs = (state.nodes[n] for n in node.step.depends_on)
    return node.step.resolved(
        {n.step.id: n.finding.value for n in inputs if n.usable and n.finding}
    )


def supports_of(node: Node) -> tuple[Support, ...]:
    return node.finding.quotes if node.finding else ()


def over_step_limit(state: JobState) -> bool:
    """The plan needs more look-ups than the job may make."""
    waiting = [
        n for n, node in state.nodes.items() if node.status == "waiting" and is_look_up(node.step)
    ]
    return len(state.counted.union(waiting)) > state.request.max_steps


def limit(state: JobState) -> str | None:
    """What kept the job from finishing its plan, in words."""
    if state.cut:
        return f"the deadline of {state.request.deadline_s:g} s was reached"
    if over_step_limit(state):
        steps = state.request.max_steps
        return f"the limit of {steps} {'step' if steps == 1 else 'steps'} was reached"
    for step_id, node in state.nodes.items():
        fault = node.tries.fault
        if fault and fault.stage == "step" and (step_id != DIRECT or state.goal is None):
            return f"step {step_id} failed: {fault.message}"
        if node.left_out and node.children:
            return f"the limit of {len(node.children)} look-ups for one list was reached"
    return None
