"""Plans, answers and tables for a terminal. All outside text passes through `printable`."""

import datetime
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from manyhop.client.types import Answer, Event, Hit, StepReport
from manyhop.engine.reasoning.types import DIRECT, PLANNER
from manyhop.serving.chat_text import STATUS_LABELS
from manyhop.serving.cli.common import one_line, printable

_MARKS = {
    "waiting": ("·", "dim"),
    "accepted": ("✓", "green"),
    "doubtful": ("?", "yellow"),
    "pruned": ("✗", "red"),
    "skipped": ("–", "dim"),
}
_SPINNERS = {"running": Spinner("dots", style="cyan"), "correcting": Spinner("arc", style="yellow")}


def _cell(value: object) -> Text:
    if isinstance(value, datetime.datetime):
        value = f"{value.astimezone():%Y-%m-%d %H:%M}"
    return Text(one_line(str(value)), overflow="fold")


def grid(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def _wording(step: StepReport) -> str:
    """Only a formula reads well with its values filled in; other operators are just named."""
    if step.id == DIRECT:
        return "direct search"
    word = step.text.partition(" ")[0]
    return one_line(word if step.kind == "operator" and word not in ("calc", "test") else step.text)


def plan(steps: Iterable[StepReport]) -> Table:
    """A line for each step, the direct branch last."""
    table = Table.grid(padding=(0, 1))
    for step in sorted(steps, key=lambda step: (step.id == DIRECT, step.id)):
        sign, colour = _MARKS.get(step.state, ("·", "yellow"))
        line = Text(_wording(step), overflow="fold")
        if step.depends_on:
            line.append(f" (after {', '.join(map(str, step.depends_on))})", "dim")
        if step.answer is not None:
            value = Text(one_line(step.answer), f"bold {colour}")
            value.truncate(100, overflow="ellipsis")
            line.append(" → ").append(value).append(f" {step.confidence:.0%}", "dim")
        if step.state not in ("accepted", "waiting", "running"):
            line.append(f" {one_line(step.state)}", colour)
        number = Text("" if step.id == DIRECT else str(step.id), "dim")
        table.add_row(" ", _SPINNERS.get(step.state) or Text(sign, colour), number, line)
    return table


def _place(source: str, location: str) -> str:
    return one_line(", ".join(filter(None, (source, location))))


def result(answer: Answer) -> Group:
    """The plan as it ended, the answer, and the quotes."""
    headline = Text(style="bold green" if answer.status == "answered" else "bold yellow")
    headline.append("Answer" if answer.status == "answered" else STATUS_LABELS[answer.status])
    if answer.answer is not None:
        headline.append(f": {printable(answer.answer)}")
    parts: list[RenderableType] = [plan(answer.steps), Text(), headline]
    if answer.explanation != answer.answer:
        parts.append(Text(printable(answer.explanation)))
    for citation in answer.citations:
        parts.append(Text(f"[{citation.n}] {_place(citation.source, citation.location)}", "cyan"))
        parts.append(Padding.indent(Text(f"“{one_line(citation.quote)}”", "italic"), 4))
    parts += [Text(f"Note: {one_line(warning)}", "yellow") for warning in answer.warnings]
    facts = [f"{answer.usage.duration_ms / 1000:.2f} s", f"job {one_line(answer.job_id)}"]
    if answer.answer is not None:
        facts.insert(0, f"{answer.confidence:.0%} confidence")
    if answer.degraded:
        facts.append("planning failed, so one search answered")
    return Group(*parts, Text(" · ".join(facts), "dim"))


def passages(hits: Sequence[Hit]) -> RenderableType:
    parts: list[RenderableType] = []
    for rank, hit in enumerate(hits, 1):
        title = Text(f"{rank}. {_place(hit.source, hit.location)}", "cyan")
        parts.append(title.append(f"  {hit.score:.2f}", "dim"))
        parts.append(Padding.indent(Text(one_line(hit.text)), 3))
    return Group(*parts) if parts else Text("No passages found.")


class LivePlan:
    """A running job's steps, folded from its events."""

    def __init__(self) -> None:
        self._steps: dict[int, StepReport] = {}

    def apply(self, event: Event) -> None:
        data = event.data
        match event.event_type:
            case "plan_partial" | "plan" | "steps_added":
                for step in data["steps"]:
                    started = step["id"] in self._steps
                    fields = ("depends_on",) if started else ("depends_on", "kind", "text")
                    self._change(step["id"], **{field: step[field] for field in fields})
            case "step_started":
                self._change(data["step_id"], state="running", text=data["text"])
            case "step_verified" | "correction_finished":
                finding, verdict = data["finding"], data["verdict"]
                state = "pruned" if verdict == "rejected" else verdict
                value, confidence = finding["value"], finding["confidence"]
                self._change(data["step_id"], state=state, answer=value, confidence=confidence)
            case "correction_started":
                self._change(data["step_id"], state="correcting")
            case "correction_cancelled":
                self._change(data["step_id"], state="doubtful")
            case "step_invalidated":
                self._change(data["step_id"], state="waiting", answer=None)
            case "step_pruned" | "step_skipped" if data["step_id"] != PLANNER:
                self._change(data["step_id"], state=event.event_type.removeprefix("step_"))

    def _change(self, id: int, **changes: object) -> None:
        step = self._steps.get(id) or StepReport(
            id=id, kind="", text="", depends_on=[], answer=None, confidence=0, state="waiting"
        )
        self._steps[id] = step.model_copy(update=changes)

    def __rich__(self) -> RenderableType:
        # Drawn from another thread, hence the copy.
        steps = list(self._steps.values())
        return plan(steps) if steps else _SPINNERS["running"]
