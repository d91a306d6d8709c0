"""Best-of-N: what the reward model is shown, and how its score joins the verifier's."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from manyhop.engine.language import knows
from manyhop.engine.reasoning.planning.planner import rewordings
from manyhop.engine.reasoning.types import Finding, Step, Task
from manyhop.engine.services import Services

_FLOOR = 0.05
"""Keeps the logarithm of no confidence finite."""
_FIRST_CHOICE = 0.3
"""The lead that a sample needs over the plan that the planner would have written anyway."""


class Option(NamedTuple):
    text: str
    confidence: float
    """The verifier's, in what the action led to."""
    is_first_choice: bool = False

    @property
    def prior(self) -> float:
        """Its score with no reward model. One is trained on what this gets wrong."""
        return math.log(_FLOOR + self.confidence) + _FIRST_CHOICE * self.is_first_choice


def situation(question: str, task: Task | None = None) -> str:
    """The state before a plan; or before a new query for `task`, with the results so far."""
    lines = [f"Question: {question}"]
    if task:
        found = [(solved.step.text, solved.finding) for solved in task.inputs]
        for query, finding in (*found, (task.text, task.doubted)):
            lines.append(f"{query} {(finding and finding.value) or 'Not found.'}")
    return "\n".join(lines) + "\n"


async def scores(state: str, options: Sequence[Option], services: Services) -> list[float]:
    """Higher is better."""
    settings, rewards = services.settings, [0.0] * len(options)
    model = settings.planner.reward_model
    if model and len(options) > 1 and knows(settings.models.planner.languages, state):
        pairs = [(state, option.text) for option in options]
        rewards = [each.logit for each in await services.verifier.reward(model, pairs)]
    return [option.prior + reward for option, reward in zip(options, rewards, strict=True)]


async def replanned(
    task: Task, services: Services, run: Callable[[Task, Services], Awaitable[Finding]]
) -> Finding:
    """The correction that rewords a step. With a reward model, it takes the best of N wordings."""
    settings = services.settings.planner
    count = settings.candidates if settings.reward_model or settings.thorough else 1
    steps = await rewordings(task, services, count)
    if not steps:
        return Finding(error="retrieval")

    async def found(step: Step) -> Finding:
        return await run(task.model_copy(update={"step": step}), services)

    async with asyncio.TaskGroup() as group:
        runs = [group.create_task(found(step)) for step in steps]
    findings = [each.result() for each in runs]
    options = [Option(s.text, f.confidence) for s, f in zip(steps, findings, strict=True)]
    scored = await scores(situation(task.question, task), options, services)
    return findings[scored.index(max(scored))]
