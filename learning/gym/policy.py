"""The product's own policy: plan, follow up what the draft leaves unsupported, then answer."""

import asyncio

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination import views
from manyhop.engine.reasoning.planning import planner
from manyhop.engine.reasoning.types import Task
from manyhop.learning.credit.finished import finding_of
from manyhop.learning.gym.environment import Action, Environment, State


class FollowUp:
    """The ReSearch pattern: each claim that lacks support becomes the next query."""

    async def act(self, environment: Environment, state: State) -> Action:
        if state.plan is None:
            ready = await environment.ready()
            return _planned(await planner.plan(ready, environment.services, lambda steps: None))
        if state.unsupported:
            return Action("search", state.unsupported[0])
        return Action("answer", state.answer or "")

    async def candidates(
        self, environment: Environment, state: State, count: int, seed: int
    ) -> list[Action | None]:
        """`count` draws, which may repeat each other. One that the checks turn down is None.

        Once a plan has run, half of them are new plans. The others are queries: for the claims
        that lack support, and then for the look-ups, the least confident first.
        """
        ready, services = await environment.ready(), environment.services
        if state.plan is None:
            plans = await planner.candidate_plans(ready, services, count, seed)
            return [_planned(each) if each else None for each in plans]
        tasks = doubted(environment, state)

        async def draw(n: int) -> Action | None:
            turn, is_plan = divmod(n, 2)
            if not is_plan and turn < len(state.unsupported):
                return Action("search", state.unsupported[turn])
            if not is_plan and tasks:
                task = tasks[turn % len(tasks)]
                step = await planner.reworded(task, services, seed + n)
                return Action("search", step.text, step.id) if step else None
            plan = await planner.sampled_plan(ready, services, "complex", seed + n)
            return _planned(plan) if plan else None

        async with asyncio.TaskGroup() as group:
            drawn = [group.create_task(draw(n)) for n in range(count)]
        return [each.result() for each in drawn]


def _planned(plan: ev.Plan) -> Action:
    return Action("plan", plan.text if plan.steps else "", plan=plan)


def doubted(environment: Environment, state: State) -> list[Task]:
    """The plan's look-ups as a correction would get them, the least confident first."""
    if not state.job or not state.plan or not state.job.state.ready:
        return []
    job, soft = state.job.state, environment.services.settings.scheduler.soft
    assert job.ready
    nodes = [n for n in state.job.ran if n.step in state.plan.steps and n.step.kind == "lookup"]
    return [
        Task(
            question=job.ready.question,
            scope=environment.scope,
            step=node.step,
            inputs=tuple(views.solved(job, soft, node.step.depends_on)),
            remedy="replan",
            doubted=node.finding,
        )
        for node in sorted(nodes, key=lambda node: finding_of(node).confidence)
    ]
