"""A job's state: a fold of its log. `apply` is the only thing that changes it.

The fold reads no setting and no clock, so any coordinator gets the same state from any prefix.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.events import Spender, Stage, Verdict
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.types import DIRECT, PLANNER, Finding, Item, Remedy, Step

FIRST_CHILD = 100
"""The look-ups of for-each step n are numbered from 100n + 1. Every other id is below 100."""


@dataclass(frozen=True, slots=True)
class Call:
    """An attempt whose reply is awaited."""

    stage: Stage
    started: float
    step_id: int | None = None
    remedy: Remedy | None = None
    is_final: bool = True


@dataclass(slots=True)
class Tries:
    """How the attempts at one piece of work stand."""

    attempt: int | None = None
    failures: int = 0
    not_before: float = 0
    fault: ev.CallFailed | None = None
    """Why it was given up."""

    def is_due(self, now: float) -> bool:
        return self.attempt is None and self.not_before <= now


@dataclass(slots=True)
class Node:
    step: Step
    parent: int | None = None
    member: Item | None = None
    status: Literal["waiting", "running", "done", "pruned", "skipped"] = "waiting"
    finding: Finding | None = None
    """With the step's own confidence, not yet capped by its ancestors'."""
    verdict: Verdict = "rejected"
    remedies: tuple[Remedy, ...] = ()
    """Those left to try, with the one that is running."""
    blocks: bool = False
    called_off: bool = False
    children: tuple[int, ...] | None = None
    left_out: int = 0
    tries: Tries = field(default_factory=Tries)

    @property
    def correcting(self) -> bool:
        return self.status == "done" and bool(self.remedies) and not self.called_off

    @property
    def usable(self) -> bool:
        """Dependants may go on with its value. That holds until an ancestor changes."""
        has_value = self.status == "done" and self.verdict != "rejected"
        return has_value and not (self.blocks and self.correcting)

    @property
    def lost(self) -> bool:
        return self.status in ("pruned", "skipped")

    @property
    def needs(self) -> tuple[int, ...]:
        return self.step.depends_on + (self.children or ())


@dataclass(slots=True)
class JobState:
    request: ev.JobStarted
    started: float
    last_event: int = 1
    last_attempt: int = 0
    calls: dict[int, Call] = field(default_factory=dict)
    stages: dict[Stage, Tries] = field(default_factory=lambda: defaultdict(Tries))
    ready: ev.QuestionReady | None = None
    plan: ev.Plan | None = None
    has_one_step: bool = False
    """The plan has, or will have once it is written."""
    planner_skipped: bool = False
    routing: ev.Routing | None = None
    nodes: dict[int, Node] = field(default_factory=dict)
    tried: set[tuple[int, Remedy]] = field(default_factory=set)
    """Kept apart from the nodes, so that recomputing a step gives it no second go."""
    counted: set[int] = field(default_factory=set)
    """The look-ups that have started, towards `max_steps`."""
    follow_ups: list[tuple[int, ...]] = field(default_factory=list)
    revision: int = 0
    """Rises whenever the composer would see something else."""
    draft: ev.AnswerDraft | None = None
    drafted: int = -1
    """The revision that the draft is of."""
    draft_is_final: bool = False
    cut: tuple[int, ...] | None = None
    """What was unfinished at the deadline."""
    withdrawn: set[str] = field(default_factory=set)
    """Documents that the log quotes, and that went away while the job ran."""
    violations: set[str] = field(default_factory=set)
    tokens: dict[str, tuple[int, int]] = field(default_factory=dict)
    spent: Counter[Spender] = field(default_factory=Counter)
    generator_calls: int = 0
    end: ev.JobComplete | ev.JobFailed | None = None

    @property
    def deadline(self) -> float:
        return self.started + self.request.deadline_s

    @property
    def planning(self) -> bool:
        return self.plan is None and not self.planner_skipped

    @property
    def goal(self) -> int | None:
        return self.plan.steps[-1].id if self.plan and self.plan.steps else None

    def descendants(self, step_id: int) -> list[int]:
        """Every step that rests on this one, nearest first."""
        found = [step_id]
        for current in found:
            found += [
                n for n, node in self.nodes.items() if current in node.needs and n not in found
            ]
        return found[1:]

    def apply(self, event: ev.JobEvent, at: float) -> None:
        self.last_event += 1
        match event:
            case ev.ToolCall():
                self._count(event)
            case ev.StepStarted():
                self._start(event.attempt, Call("step", at, event.step_id))
            case ev.StepVerified():
                self._verify(event)
            case ev.StageStarted():
                self._start(event.attempt, Call(event.stage, at, is_final=event.is_final))
            case ev.CorrectionStarted():
                self._start(event.attempt, Call("correction", at, event.step_id, event.remedy))
            case ev.CallFailed():
                self._fail(event, at)
            case ev.PolicyViolation():
                self.violations.add(event.policy)
            case ev.Routing():
                self.routing = event
            case ev.AnswerDraft():
                self.draft, self.drafted = event, self.revision
                self.draft_is_final = self._finish(event.attempt).is_final
            case ev.JobComplete() | ev.JobFailed():
                self._interrupt(self.calls)
                self.end = event
            case ev.JobResumed():
                self._interrupt(self.calls)
            case ev.DeadlineReached():
                self.cut = event.unfinished
                if event.unfinished:
                    self._interrupt(self.calls)
                    self._revise()
            case ev.AgentToken() | ev.ContextTrimmed():
                pass
            case _:
                self._change_graph(event)
                self._revise()

    def _change_graph(self, event: ev.JobEvent) -> None:
        match event:
            case ev.QuestionReady():
                self._finish(event.attempt)
                self.ready = event
                direct = Step(id=DIRECT, kind="direct", text=escaped(event.question))
                self.nodes[DIRECT] = Node(direct)
            case ev.PlanPartial():
                self._set_steps(event.steps)
                self.has_one_step = event.route == "simple"
            case ev.Plan():
                self._finish(event.attempt)
                self._set_steps(event.steps)
                for surplus in [n for n in self.nodes if len(event.steps) < n < FIRST_CHILD]:
                    self._remove(surplus)
                self.plan, self.has_one_step = event, len(event.steps) == 1
            case ev.PlanReopened() if self.ready:
                self.ready = self.ready.model_copy(update={"route": "complex"})
                self.plan, self.has_one_step, self.tried = None, False, set()
            case ev.StepsAdded():
                self._add_steps(event)
            case ev.StepInvalidated():
                node = self.nodes[event.step_id]
                self._reset(node, keep_children=event.cause in (node.children or ()))
                self._revive()
            case ev.StepPruned():
                self.nodes[event.step_id].status = "pruned"
            case ev.StepSkipped(step_id=step_id) if step_id == PLANNER:
                self._interrupt([self.stages["plan"].attempt])
                self.planner_skipped = True
            case ev.StepSkipped():
                self._reset(self.nodes[event.step_id]).status = "skipped"
            case ev.CorrectionCancelled():
                self._interrupt([self.nodes[event.step_id].tries.attempt])
                self.nodes[event.step_id].called_off = True
            case ev.IndexChanged() if self.ready:
                self.ready = self.ready.model_copy(update={"index_version": event.index_version})
                self.withdrawn.update(event.withdrawn.values())

    def tries_of(self, call: Call) -> Tries:
        return self.stages[call.stage] if call.step_id is None else self.nodes[call.step_id].tries

    def _start(self, attempt: int, call: Call) -> None:
        self.last_attempt = self.tries_of(call).attempt = attempt
        self.calls[attempt] = call
        if call.step_id is not None and call.remedy:
            self.tried.add((call.step_id, call.remedy))
        elif call.step_id is not None:
            node = self.nodes[call.step_id]
            node.status = "running"
            if is_look_up(node.step):
                self.counted.add(call.step_id)

    def _finish(self, attempt: int) -> Call:
        call = self.calls.pop(attempt)
        self.tries_of(call).attempt = None
        return call

    def _interrupt(self, attempts: Iterable[int | None]) -> None:
        """Forget these calls, as if they had never started."""
        for call in [self._finish(n) for n in list(attempts) if n is not None]:
            if call.step_id is not None and call.remedy:
                self.tried.discard((call.step_id, call.remedy))
            elif call.step_id is not None:
                self.nodes[call.step_id].status = "waiting"

    def _revise(self) -> None:
        self.revision += 1
        self._interrupt([self.stages["compose"].attempt])

    def _verify(self, event: ev.StepVerified) -> None:
        node = self.nodes[event.step_id]
        if event.attempt:  # A for-each gathers its look-ups without a call.
            self._finish(event.attempt)
        node.status, node.finding, node.verdict = "done", event.finding, event.verdict
        node.remedies, node.blocks, node.tries.failures = event.remedies, event.blocks, 0
        if isinstance(event, ev.CorrectionFinished) and event.result == "overturned":
            self._revive()
        self._revise()

    def _fail(self, event: ev.CallFailed, at: float) -> None:
        if isinstance(event, ev.ToolRetry):
            if event.tool is None:
                tries = self.tries_of(self.calls[event.attempt])
                tries.failures, tries.not_before = event.retry, at + event.wait_s
                self._interrupt([event.attempt])
        elif event.stage == "plan":
            self.stages["plan"].fault = event  # The empty plan that follows ends the call.
        else:
            call = self._finish(event.attempt)
            self.tries_of(call).fault, self.tries_of(call).failures = event, 0
            if call.step_id is not None:
                node = self.nodes[call.step_id]
                node.status, node.remedies = "done", node.remedies[1:]
                self._revise()

    def _count(self, call: ev.ToolCall) -> None:
        if call.input_tokens or call.output_tokens:
            read, written = self.tokens.get(call.tool, (0, 0))
            self.tokens[call.tool] = (read + call.input_tokens, written + call.output_tokens)
            if call.tool == "generator":
                self.generator_calls += 1
                self.spent[call.spender] += call.input_tokens + call.output_tokens

    def _set_steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.id not in self.nodes or self.nodes[step.id].step != step:
                self._remove(step.id)
                self.nodes[step.id] = Node(step)

    def _add_steps(self, event: ev.StepsAdded) -> None:
        ids = tuple(step.id for step in event.steps)
        for n, step in enumerate(event.steps):
            self.nodes[step.id] = Node(
                step, event.parent, event.members[n] if event.parent else None
            )
        if event.parent is None:
            self.follow_ups.append(ids)
        else:
            parent = self.nodes[event.parent]
            parent.children, parent.left_out = ids, event.left_out

    def _reset(self, node: Node, keep_children: bool = False) -> Node:
        if node.tries.attempt is not None:
            self._finish(node.tries.attempt)
        fresh = self.nodes[node.step.id] = Node(node.step, node.parent, node.member)
        if keep_children:
            fresh.children, fresh.left_out = node.children, node.left_out
        elif node.children:
            for child in node.children:
                self._remove(child)
        return fresh

    def _remove(self, step_id: int) -> None:
        if step_id in self.nodes:
            self._reset(self.nodes[step_id])
            del self.nodes[step_id]

    def _revive(self) -> None:
        """Work was skipped on the strength of values that may just have changed."""
        self.planner_skipped = False
        for node in self.nodes.values():
            node.called_off = False
            if node.status == "skipped":
                node.status = "waiting"

    def faults(self) -> Iterator[ev.CallFailed]:
        """The failures that still stand."""
        every = (*(node.tries for node in self.nodes.values()), *self.stages.values())
        return (tries.fault for tries in every if tries.fault)


def is_look_up(step: Step) -> bool:
    """Whether the step counts towards `max_steps`."""
    return step.kind not in ("operator", "for_each", "direct")


def fold(log: Iterable[tuple[ev.JobEvent, float]]) -> JobState:
    """The state after these events, each with its time. The first is `job_started`."""
    (first, started), *rest = log
    assert isinstance(first, ev.JobStarted)
    state = JobState(first, started)
    for event, at in rest:
        state.apply(event, at)
    return state
