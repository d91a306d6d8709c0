"""The roll-out of one question: a tree of sampled actions, pruned as it grows."""

import asyncio
from dataclasses import replace
from typing import Literal, NamedTuple

from pydantic import Field

from manyhop.client.evaluation import Case
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.hashing import digest
from manyhop.engine.overrides import Overrides
from manyhop.engine.reasoning.planning import best
from manyhop.engine.records import Record
from manyhop.engine.services import Services
from manyhop.learning.credit.assignment import job_credit
from manyhop.learning.credit.finished import finding_of
from manyhop.learning.credit.values import RIGHT
from manyhop.learning.gym import judge
from manyhop.learning.gym.environment import Action, Environment, State
from manyhop.learning.gym.policy import FollowUp, doubted

GAP = 0.04
"""Values closer than this are a tie."""
_UNEARNED = 0.1
"""Taken from a plan that failed, when the direct branch found the answer beside it."""


class Shape(Record):
    """How trees are grown."""

    candidates: int = Field(4, ge=2, le=16)
    depth: int = Field(3, ge=1, le=6)
    judge: Literal["outcomes", "generator"] = "outcomes"
    signal: Literal["credit", "reward"] = "credit"
    """What outcomes are ranked by. Credit adds the verifier's view of each step to the reward."""
    prune: Literal["all", "repeats", "none"] = "all"
    """`all` follows the best action until the answer is right; the others are for comparison."""
    seed: int = 0


class Episode(NamedTuple):
    case: Case
    overrides: Overrides
    shape: Shape


class Candidate(Record):
    kind: Literal["plan", "search", "answer"]
    text: str
    situation: str
    """The state as the reward model reads it."""
    asked: str | None = None
    """What the planner was asked, if it wrote this."""
    lines: tuple[str, ...] = ()
    """What it wrote."""
    results: tuple[tuple[str, str], ...] = ()
    """From here on, only for a candidate that was carried out."""
    answer: str | None = None
    reward: float | None = None
    value: float | None = None
    """What it was ranked by, unless a model judged."""
    prior: float | None = None
    """Its score in best-of-N before the reward model's."""


Decision = tuple[Candidate, ...]
"""The chosen candidate first."""


class RollOut(Record):
    id: str
    question: str
    case_version: str
    tables: tuple[str, ...] = ()
    solved: bool
    solved_unaided: bool | None
    """By the planner's first choice; None if that was not carried out."""
    by_plan: bool = False
    """The plan's own last step found the answer, and not only the direct branch."""
    decisions: tuple[Decision, ...] = ()
    """Empty unless the trajectory ends right."""
    calls: dict[str, int]


class _Branch(NamedTuple):
    number: int
    action: Action | None
    """None for a wasted draw, which leaves the state as it was."""
    state: State | None
    value: float | None = None


class _Path(NamedTuple):
    decisions: tuple[Decision, ...]
    end: State


async def roll_out(episode: Episode, services: Services) -> RollOut:
    """Every caller shares what is learnt, so it sees only documents that all may see."""
    case, overrides, shape = episode
    settings = overrides.applied(services.settings)
    services = replace(services, settings=settings, prompts=overrides.texts())
    scope = Scope(collection=case.collection or "default", groups=(), filter=case.filter)
    environment = Environment.private(case, scope, services)
    tree = _Tree(environment, shape)
    try:
        path = await tree.grow(environment.reset(), ())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    ready = await environment.ready()
    return RollOut(
        id=case.id,
        question=ready.question,
        case_version=digest(case),
        tables=ready.tables,
        solved=path is not None,
        solved_unaided=tree.solved_unaided,
        by_plan=path is not None and _is_by_plan(environment, path.end),
        decisions=path.decisions if path else (),
        calls=environment.calls,
    )


def _is_by_plan(environment: Environment, state: State) -> bool:
    goal = state.job.state.goal if state.job else None
    return any(c.step_id == goal and (c.goal or 0) >= RIGHT for c in environment.credits(state))


class _Tree:
    def __init__(self, environment: Environment, shape: Shape) -> None:
        self._environment, self._shape = environment, shape
        self._policy = FollowUp()
        self._tried: set[object] = set()
        self.solved_unaided: bool | None = None

    async def grow(self, state: State, place: tuple[int, ...]) -> _Path | None:
        """The first way from here to a right answer, trying the best-ranked actions first."""
        shape, is_pruned = self._shape, self._shape.prune == "all"
        is_right = bool(state.history) and self._environment.reward(state) >= RIGHT
        found = _Path((), state) if is_right else None
        # A model that judges decides for itself when to stop.
        has_won = is_right and is_pruned and shape.judge == "outcomes"
        if has_won or state.is_final or len(place) == shape.depth:
            return found
        if shape.judge != "outcomes":
            found = None
        # Seeded by its place, so a pruned tree is part of the full one.
        seed = int(digest((shape.seed, state.question, place))[:7], 16)
        drawn = await self._policy.candidates(self._environment, state, shape.candidates, seed)
        branches = await self._ranked(state, self._kept(state, drawn), seed)
        for branch in branches[: 1 if is_pruned else None]:
            if branch.action and not branch.state:
                branch = branch._replace(state=await self._environment.step(state, branch.action))
            rest = await self.grow(branch.state or state, (*place, branch.number))
            if rest and not found:
                others = (other for other in branches if other.number != branch.number)
                decision = tuple(self._candidate(state, b) for b in (branch, *others) if b.action)
                made = (decision,) if branch.action else ()
                found = _Path((*made, *rest.decisions), rest.end)
        return found

    def _kept(self, state: State, drawn: list[Action | None]) -> list[_Branch]:
        """What has been tried leads where it led before."""
        branches = [_Branch(n, action, None) for n, action in enumerate(drawn)]
        if self._shape.prune != "none":
            tried = self._tried if self._shape.prune == "all" else set[object]()
            new = []
            for branch in branches:
                if (action := branch.action) is None:
                    continue
                key = action.plan.steps if action.plan else (state.plan, action.step, action.text)
                if key not in tried:
                    tried.add(key)
                    new.append(branch)
            branches = new
        if self._shape.judge != "outcomes" and state.answer is not None:
            branches.append(_Branch(len(drawn), Action("answer", state.answer), None))
        return branches or [_Branch(0, None, None)]

    async def _ranked(self, state: State, branches: list[_Branch], seed: int) -> list[_Branch]:
        environment = self._environment
        wasted = [branch for branch in branches if not branch.action]
        real = [(branch, branch.action) for branch in branches if branch.action]
        if self._shape.judge != "outcomes":
            order = await judge.ranking(state, [a for _, a in real], environment.services, seed)
            return [*(real[n][0] for n in order), *wasted]
        async with asyncio.TaskGroup() as group:
            steps = [group.create_task(environment.step(state, action)) for _, action in real]
        run = [
            branch._replace(state=step.result(), value=self._value(step.result()))
            for (branch, _), step in zip(real, steps, strict=True)
        ]
        if not state.history and run:
            self.solved_unaided = environment.reward(steps[0].result()) >= RIGHT

        def merit(branch: _Branch) -> tuple[bool, float]:
            """On a tie the planner keeps its habit, or training would only add noise."""
            is_right = environment.reward(branch.state or state) >= RIGHT
            return is_right, (branch.value or 0) + GAP * (not state.history and not branch.number)

        return [*sorted(run, key=merit, reverse=True), *wasted]

    def _value(self, state: State) -> float:
        reward = self._environment.reward(state)
        if self._shape.signal == "reward":
            return reward
        is_unearned = reward >= RIGHT and not _is_by_plan(self._environment, state)
        return job_credit(self._environment.credits(state), reward) - _UNEARNED * is_unearned

    def _candidate(self, state: State, branch: _Branch) -> Candidate:
        action, after = branch.action, branch.state
        assert action
        job = (after or state).job
        question = job.state.ready.question if job and job.state.ready else state.question
        task = next(
            (t for t in doubted(self._environment, state) if t.step.id == action.step), None
        )
        fields: dict[str, object] = {"situation": best.situation(question, task)}
        if task:
            fields |= {"asked": task.text, "lines": (f"{task.step.expects} {action.text}",)}
        elif action.kind == "plan" and action.text:
            fields |= {"asked": question, "lines": action.text.split("\n")}
        if after and after.job:
            end = after.job.state.end
            confidence = end.confidence if isinstance(end, ev.JobComplete) else 0.0
            if task:
                confidence = finding_of(after.job.state.nodes[task.step.id]).confidence
            is_first = not state.history and not branch.number
            fields |= {
                "results": after.history[-1].results,
                "answer": after.answer,
                "reward": self._environment.reward(after),
                "value": branch.value,
                "prior": best.Option(action.text, confidence, is_first).prior,
            }
        return Candidate.model_validate({"kind": action.kind, "text": action.text, **fields})
