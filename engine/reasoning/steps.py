"""Runs one attempt at a step, whatever its kind."""

from manyhop.engine.reasoning.direct import answer_directly
from manyhop.engine.reasoning.lookup import look_up
from manyhop.engine.reasoning.operators import run_operator
from manyhop.engine.reasoning.synthesis import explain
from manyhop.engine.reasoning.types import ErrorType, Finding, Remedy, Step, Task
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.tables.step import RANKS, computed_or_read

_REMEDIES: dict[ErrorType, tuple[Remedy, ...]] = {
    "retrieval": ("rewrite", "replan"),
    "reading": ("rewrite", "reread"),
    "dependency": ("rewrite", "replan"),
}


async def run_step(task: Task, services: Services) -> Finding:
    match task.step.kind:
        case "direct":
            return await answer_directly(task, services)
        case "operator":
            return run_operator(task)
        case "explain":
            return await explain(task, services)
        # The direct branch does this for the whole question, but not for a step of it.
        case "lookup" if task.step.expects != "list" and (task.inputs or RANKS.search(task.text)):
            return await computed_or_read(task, services, look_up)
        case _:
            return await look_up(task, services)


def remedies(step: Step, finding: Finding, settings: Settings) -> tuple[Remedy, ...]:
    """The corrections worth trying on a doubted finding, cheapest first."""
    if step.kind != "lookup" or step.expects == "yesno":
        return ()
    fitting = _REMEDIES[finding.error or "retrieval"]
    return tuple(remedy for remedy in fitting if remedy in settings.reasoning.remedies)
