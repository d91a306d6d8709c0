"""One question as a decision process: states, actions and a reward.

    environment = Environment.private(case, scope, services)
    state = await environment.step(environment.reset(), Action("plan", "person Who runs Tarn?"))
    state = await environment.step(state, Action("answer", state.answer or ""))
    environment.reward(state)

States are values, so a search can branch from any of them. A plan is run by the product's own
scheduler and stages.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from manyhop.client.evaluation import Case, StepCredit
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.cache import Caches
from manyhop.engine.coordination.journal import to_wire
from manyhop.engine.coordination.meter import Meter, TimedOut
from manyhop.engine.coordination.metered import metered
from manyhop.engine.coordination.rehearsal import rehearse
from manyhop.engine.coordination.stages import STAGES
from manyhop.engine.coordination.timeouts import Timeouts
from manyhop.engine.documents.types import Passage
from manyhop.engine.errors import BadInput, Overloaded, Unavailable
from manyhop.engine.reasoning.planning.grammar import PlanError, parse_plan
from manyhop.engine.reasoning.types import Draft, Finding, Outcome, Task
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services
from manyhop.learning.credit.assignment import assign
from manyhop.learning.credit.finished import Finished, finding_of
from manyhop.learning.credit.values import goal_met
from manyhop.learning.evaluation.dimensions import score_dimensions
from manyhop.learning.evaluation.harness import BACKGROUND, OWNER, query_of

_FIRST_PASSAGES, _LATER_PASSAGES, _RANKED = 3, 2, 5
_CACHE_ENTRIES = 4096
_MODELS = ("planner", "generator", "search", "reranker", "reader", "entailment", "reward model")
"""A search calls the embedder."""
_OUTAGES = (Unavailable.code, TimedOut.code, Overloaded.code)


@dataclass(frozen=True)
class Action:
    kind: Literal["plan", "search", "answer"]
    text: str
    """The plan's lines, the query, or the answer; empty for "not found"."""
    step: int | None = None
    """For a search: the step of the plan whose query it replaces."""
    plan: ev.Plan | None = None
    """For a plan that the planning stage has parsed and checked already."""
    reply: str = ""
    """All that a model wrote, where that is more than `text`."""


class Turn(NamedTuple):
    action: Action
    results: tuple[tuple[str, str], ...] = ()
    """Each query that the action led to, with a summary of what it found."""
    passages: tuple[Passage, ...] = ()
    """For a search outside any plan: the best passages that had not been seen."""
    runners_up: tuple[Passage, ...] = ()


@dataclass(frozen=True)
class State:
    question: str
    history: tuple[Turn, ...] = ()
    answer: str | None = None
    """The answer given, or until then the one that the plan's results support."""
    plan: ev.Plan | None = None
    job: Finished | None = None
    """The log of the plan as it now stands."""
    followed: frozenset[str] = frozenset()
    """The claims that were searched for."""
    unsupported: tuple[str, ...] = ()
    """The claims of the draft that lack support, and were not."""

    @property
    def is_final(self) -> bool:
        return bool(self.history) and self.history[-1].action.kind == "answer"


class Environment:
    def __init__(self, case: Case, scope: Scope, services: Services) -> None:
        self.case, self.scope, self.services = case, scope, services
        self.calls: Counter[str] = Counter()
        """Of each model, in a private environment."""
        self._query = query_of(case, collection=scope.collection)
        self._ready: ev.QuestionReady | None = None

    @classmethod
    def private(cls, case: Case, scope: Scope, services: Services) -> "Environment":
        """It reads no cache of the service's, and does each piece of its own work once."""
        environment, settings = cls(case, scope, services), services.settings.scheduler

        def count(note: ev.Note) -> None:
            if isinstance(note, ev.ToolCall) and not note.cached and note.tool in _MODELS:
                environment.calls[note.tool] += 1

        # Nobody waits for a roll-out, and a time-out would pass for a bad action.
        patient = dict.fromkeys(("timeout_s", "max_timeout_s"), settings.first_timeout_s)
        meter = Meter(
            Timeouts(settings.model_copy(update=patient)),
            Caches(_CACHE_ENTRIES),
            namespace="episode",
            log=count,
            unspent=lambda: case.context_budget or settings.context_budget,
            priority=BACKGROUND,
        )
        environment.services = metered(services, meter)
        return environment

    def reset(self) -> State:
        return State(self.case.question)

    async def ready(self) -> ev.QuestionReady:
        """The question as the planner gets it."""
        self._ready = self._ready or await STAGES.prepare(self._query, self.scope, self.services)
        return self._ready

    async def step(self, state: State, action: Action) -> State:
        """Raises BadInput for an action that the state does not allow, or Unavailable."""
        if state.is_final:
            raise BadInput("the question has been answered")
        if action.kind == "answer":
            history = (*state.history, Turn(action))
            return replace(state, history=history, answer=action.text or None)
        if action.kind == "plan":
            return await self._run(state, action, action.plan or _parsed(action.text), frozenset())
        if action.step is not None:
            return await self._run(state, action, _requeried(state.plan, action), state.followed)
        if state.plan and action.text in state.unsupported:
            return await self._run(state, action, state.plan, state.followed | {action.text})
        return await self._search(state, action)

    def reward(self, state: State) -> float:
        """How right the state's answer is, from 0 to 1, as evaluation would score it."""
        job = state.job
        if job and job.answer and job.answer.answer == state.answer:
            score = score_dimensions(self.case, job).get("answer_correctness")
            return score.score if score else 0.0
        if self.case.expected_status == "not_found":
            return float(state.answer is None)
        return goal_met(state.answer, self.case) or 0.0

    def credits(self, state: State) -> list[StepCredit]:
        return assign(state.job, self.case, self.reward(state)) if state.job else []

    async def _search(self, state: State, action: Action) -> State:
        seen = {passage.id for turn in state.history for passage in turn.passages}
        ranking = await search(action.text, self.scope, self.services, _RANKED)
        ranked = tuple(hit.passage for hit in ranking.hits)
        wanted = _LATER_PASSAGES if seen else _FIRST_PASSAGES
        new = tuple(passage for passage in ranked[:wanted] if passage.id not in seen)
        summary = " ".join(" ".join(passage.in_context for passage in new).split())
        turn = Turn(action, ((action.text, summary or "Nothing new."),), new, ranked)
        return replace(state, history=(*state.history, turn))

    async def _run(
        self, state: State, action: Action, plan: ev.Plan, followed: frozenset[str]
    ) -> State:
        """Runs the whole plan again. Only the steps that the action changed cost anything."""
        unsupported: tuple[str, ...] = ()

        async def compose(outcome: Outcome, services: Services) -> Draft:
            nonlocal unsupported
            draft = await services.job.cached(
                "draft", outcome, lambda: STAGES.compose(outcome, services)
            )
            claims = [s.text for s in draft.follow_up if s.kind == "claim"]
            unsupported = tuple(claim for claim in claims if claim not in followed)
            allowed = tuple(s for s in draft.follow_up if s.text not in unsupported)
            return draft.model_copy(update={"follow_up": allowed})

        async def run_step(task: Task, services: Services) -> Finding:
            return await services.job.cached("task", task, lambda: STAGES.run_step(task, services))

        settings, query = self.services.settings.scheduler, self._query
        request = ev.JobStarted(
            query=query,
            owner=OWNER,
            scope=self.scope,
            deadline_s=query.deadline_s or settings.deadline_s,
            max_steps=query.max_steps or settings.max_steps,
            context_budget=query.context_budget or settings.context_budget,
        )
        stages = STAGES._replace(compose=compose, run_step=run_step)
        rehearsed = await rehearse(request, await self.ready(), plan, stages, self.services)
        for fault in rehearsed.state.faults():
            if fault.error_code in _OUTAGES:
                raise Unavailable(fault.message)
        job = Finished([to_wire(entry) for entry in rehearsed.log])
        known = {result for turn in state.history for result in turn.results}
        results = ((job.text(node), finding_of(node).value or "Not found.") for node in job.ran)
        turn = Turn(action, tuple(result for result in results if result not in known))
        answer = job.answer.answer if job.answer else None
        return State(
            state.question, (*state.history, turn), answer, plan, job, followed, unsupported
        )


def _parsed(text: str) -> ev.Plan:
    try:
        return ev.Plan(steps=tuple(parse_plan(text)), text=text.strip())
    except PlanError as error:
        raise BadInput(f"that is no plan: {error}") from None


def _requeried(plan: ev.Plan | None, action: Action) -> ev.Plan:
    if not plan or all(step.id != action.step for step in plan.steps):
        raise BadInput(f"there is no step {action.step} to search for")
    steps = tuple(
        step.model_copy(update={"text": action.text}) if step.id == action.step else step
        for step in plan.steps
    )
    return plan.model_copy(update={"steps": steps})


class Policy(Protocol):
    async def act(self, environment: Environment, state: State) -> Action: ...


async def play(environment: Environment, policy: Policy) -> State:
    """The final state of one episode."""
    state = environment.reset()
    while not state.is_final:
        state = await environment.step(state, await policy.act(environment, state))
    return state
