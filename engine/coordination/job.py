"""A job under the scheduler, and the instructions that its events give rise to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.state import JobState
from manyhop.engine.reasoning.types import PLANNER, Finding, Outcome, Remedy, Step
from manyhop.engine.settings import Settings


class Log(NamedTuple):
    """Append this to the job's log."""

    job_id: str
    id: int
    at: float
    event: ev.JobEvent
    subject: str
    """The text of the step that it is about, or else the question."""
    latency_s: float | None = None
    """Of the attempt, or the job, that the event ends."""


class Start(NamedTuple):
    job_id: str
    attempt: int


class Cancel(NamedTuple):
    job_id: str
    attempt: int


Instruction = Log | Start | Cancel


class Policy(NamedTuple):
    """What decisions rest on besides the state. Both functions are pure."""

    settings: Settings
    remedies: Callable[[Step, Finding, Settings], tuple[Remedy, ...]]
    moot: Callable[[Outcome], set[int]]


@dataclass
class Job:
    id: str
    state: JobState
    policy: Policy
    out: list[Instruction]
    """Shared by all jobs of the scheduler."""
    now: float
    judged: int = -1
    """The last revision that `moot` was asked about."""

    def emit(self, event: ev.JobEvent) -> None:
        """Every decision is an event. Calls start and stop as the fold says that they do."""
        state = self.state
        before = dict(state.calls)
        state.apply(event, self.now)
        own = getattr(event, "attempt", None)
        latency_s = None
        for attempt, call in before.items():
            if attempt == own and attempt not in state.calls:
                latency_s = self.now - call.started
            elif attempt not in state.calls:
                self.out.append(Cancel(self.id, attempt))
        if event is state.end:
            latency_s = self.now - state.started
        node = state.nodes.get(getattr(event, "step_id", PLANNER))
        subject = node.step.text if node else state.request.query.query
        self.out.append(Log(self.id, state.last_event, self.now, event, subject, latency_s))
        if own in state.calls and own not in before:
            self.out.append(Start(self.id, own))

    @property
    def next_attempt(self) -> int:
        return self.state.last_attempt + 1

    def invalidate(self, step_ids: list[int], cause: int) -> None:
        """The farthest first, so that no prefix of the log has a step outlive its inputs."""
        nodes = self.state.nodes
        order = {n: (nodes[n].parent or n, nodes[n].parent is None) for n in step_ids}
        for step_id in sorted(order, key=order.__getitem__, reverse=True):
            node = nodes.get(step_id)
            if node and (
                node.status != "waiting" or (node.children and cause not in node.children)
            ):
                self.emit(ev.StepInvalidated(step_id=step_id, cause=cause))
