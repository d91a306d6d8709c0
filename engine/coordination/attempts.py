"""One attempt at a stage: its typed input, taken from the job's state, and the caches around it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from manyhop.client.types import Query
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import views
from manyhop.engine.coordination.scheduler import Reply
from manyhop.engine.coordination.state import JobState
from manyhop.engine.reasoning.types import Draft, Finding, Outcome, Remedy, Step, Task
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings

Report = Callable[[ev.PlanPartial], None]


class Stages(NamedTuple):
    """The agents of a job. Only the coordinator calls them."""

    prepare: Callable[[Query, Scope, Services], Awaitable[ev.QuestionReady]]
    plan: Callable[[ev.QuestionReady, Services, Report], Awaitable[ev.Plan]]
    run_step: Callable[[Task, Services], Awaitable[Finding]]
    compose: Callable[[Outcome, Services], Awaitable[Draft]]
    remedies: Callable[[Step, Finding, Settings], tuple[Remedy, ...]]
    moot: Callable[[Outcome], set[int]]


def work_of(
    state: JobState, attempt: int, stages: Stages, services: Services, report: Report
) -> Callable[[], Awaitable[Reply]]:
    soft, ready = services.settings.scheduler.soft, state.ready
    match state.calls[attempt].stage:
        case "prepare":
            return partial(stages.prepare, state.request.query, state.request.scope, services)
        case "plan":
            assert ready
            plan = partial(stages.plan, ready, services, report)
            asked = ready.question, ready.tables, ready.route
            return partial(services.job.cached, "plan", asked, plan)
        case "compose":
            outcome = views.outcome(state, soft, views.limit(state))
            return partial(_compose, outcome, ready, stages, services)
        case _:
            task = views.task(state, soft, attempt)
            run = partial(stages.run_step, task, services)
            key = _step_key(task)
            return run if key is None else partial(services.job.cached, "step", key, run)


def _step_key(task: Task) -> object:
    """Operators cost nothing, explanations stream, and a user's tool may answer differently."""
    step = task.step
    if step.kind in ("operator", "explain", "tool"):
        return None
    if step.kind != "lookup" or task.remedy:
        return task
    values = [solved.finding and solved.finding.value for solved in task.inputs]
    # A step that is the whole question reranks more passages, so its finding may differ.
    return task.text, task.text == task.question, step.expects, step.label, values


async def _compose(
    outcome: Outcome, ready: ev.QuestionReady | None, stages: Stages, services: Services
) -> Draft | ev.IndexChanged:
    """A document that was deleted or restricted while the job ran may not be cited."""
    draft = await stages.compose(outcome, services)
    findings = (solved.finding for solved in outcome.steps if solved.finding)
    quoted = {s.passage_id: s.document_id for finding in findings for s in finding.quotes}
    # An objection to the question's premise is cited, and is no step's.
    quoted |= {citation.passage_id: citation.document_id for citation in draft.citations}
    if not quoted or not ready:
        return draft
    catalog = await services.retriever.catalog(outcome.scope)
    if catalog.version == ready.index_version:
        return draft
    passages = await services.retriever.passages(list(quoted), outcome.scope)
    present = {passage.id for passage in passages} | {table.id for table in catalog.tables}
    gone = {id: document for id, document in quoted.items() if id not in present}
    return ev.IndexChanged(index_version=catalog.version, withdrawn=gone) if gone else draft
