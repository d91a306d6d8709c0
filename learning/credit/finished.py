"""A finished job, as evaluation reads it from its log."""

from collections.abc import Sequence
from typing import TypeVar

from manyhop.client.types import Event
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import views
from manyhop.engine.coordination.journal import from_wire
from manyhop.engine.coordination.state import Node, fold
from manyhop.engine.reasoning.types import DIRECT, Finding

E = TypeVar("E", bound=ev.JobEvent)


class Finished:
    def __init__(self, log: Sequence[Event]) -> None:
        self.log = log
        self.id = log[0].job_id
        self._events = [from_wire(event) for event in log]
        self.state = fold(zip(self._events, (e.timestamp.timestamp() for e in log), strict=True))
        end = self.state.end
        self.answer = end if isinstance(end, ev.JobComplete) else None
        self.failure = end if isinstance(end, ev.JobFailed) else None

    def events(self, kind: type[E]) -> list[E]:
        return [event for event in self._events if type(event) is kind]

    def text(self, node: Node) -> str:
        return views.text_of(self.state, node)

    @property
    def ran(self) -> list[Node]:
        """The steps that gave a finding, in order."""
        return [node for _, node in sorted(self.state.nodes.items()) if node.finding]

    @property
    def relied_on(self) -> list[Node]:
        """The steps behind the answer."""
        ids = self.state.draft.relies_on if self.state.draft else ()
        return [node for node in self.ran if node.step.id in ids]

    @property
    def last(self) -> int:
        """The step that was meant to give the answer."""
        return DIRECT if self.state.goal is None else self.state.goal

    def distances(self, step_id: int) -> dict[int, int]:
        """The step and its ancestors, each with the number of edges back to it."""
        found = {step_id: 0} if step_id in self.state.nodes else {}
        waiting = list(found)
        for current in waiting:
            for need in self.state.nodes[current].needs:
                if need not in found:
                    found[need] = found[current] + 1
                    waiting.append(need)
        return found


def finding_of(node: Node) -> Finding:
    return node.finding or Finding()


def cited(node: Node) -> set[str]:
    return {support.document_id for support in finding_of(node).supports}
