"""The planning stage: a template, or one model call that gives the route and the plan."""

import asyncio
import math
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from manyhop.engine.coordination.events import Plan, PlanPartial, QuestionReady
from manyhop.engine.language import knows
from manyhop.engine.models.openai_generator import ConstraintIgnored
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.reasoning.planning.checks import PlanReader
from manyhop.engine.reasoning.planning.few_shot import few_shot_prompt
from manyhop.engine.reasoning.planning.grammar import PlanError, Route, grammar, planner_prompt
from manyhop.engine.reasoning.planning.templates import from_template, glossed
from manyhop.engine.reasoning.types import Step, Task
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import term_set

# The small planner was not trained to be told of its faults, so a second plan is sampled.
_SECOND_TRY = {"temperature": 0.7, "seed": 1}
# Much lower, a trained planner repeats its first choice; above 1, it writes nonsense.
_SAMPLING_TEMPERATURE = 0.85


@dataclass
class _Writer:
    """Has a model write plans for one question."""

    question: str
    tables: tuple[str, ...]
    services: Services
    route: Route | None = None
    """Once set, the model has no choice of route."""
    seed: int | None = None
    """If set, the plan is sampled."""
    complex_probability: float | None = None
    text: str = ""
    problems: list[str] = field(default_factory=list)

    @property
    def is_small(self) -> bool:
        settings = self.services.settings
        if settings.planner.model == "auto":
            return knows(settings.models.planner.languages, self.question)
        return settings.planner.model == "planner"

    async def write(self, report: Callable[[PlanReader], None], vary: bool = False) -> PlanReader:
        """Reports what it has read after each line. Raises PlanError."""
        model = self.services.planner if self.is_small else self.services.generator
        request = await self._request(vary)
        if self.seed is not None:
            sampling = {"temperature": _SAMPLING_TEMPERATURE, "seed": self.seed}
            request = request.model_copy(update=sampling)
        reader, self.text = PlanReader(self.question, self.tables), ""
        async with aclosing(model.generate(request)) as pieces:
            async for piece in pieces:
                if not self.text and self._takes_wrong_route(piece):
                    break
                self.text += piece.text
                if piece.finish == "length":
                    raise PlanError("the plan does not end")
                if reader.feed(piece.text):
                    report(reader)
            else:
                reader.finish()
                return reader
        return await self.write(report, vary)

    async def _request(self, vary: bool) -> Generation:
        regex, max_tokens = grammar(self.route), min(96 + len(self.question), 384)
        if self.is_small:
            prompt = planner_prompt(self.question, self.tables)
            adapter = self.services.settings.planner.adapter
            request = Generation(prompt=prompt, max_tokens=max_tokens, regex=regex, adapter=adapter)
            return request.model_copy(update=_SECOND_TRY) if vary else request
        rejected = (self.text, self.problems[-1]) if self.problems else None
        fitted = await few_shot_prompt(
            self.question, self.tables, rejected, max_tokens, self.services
        )
        return Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens, regex=regex)

    def _takes_wrong_route(self, first: Piece) -> bool:
        """Only the trained planner's first token is a probability of the route."""
        if first.logprob is None or not self.is_small or self.complex_probability is not None:
            return False
        if self.route is not None:
            return False
        splits, chosen = first.text.startswith("c"), math.exp(first.logprob)
        self.complex_probability = chosen if splits else 1 - chosen
        threshold = self.services.settings.planner.complex_threshold
        # The likelier route was written, so only a threshold that leans away from it can object.
        if splits and max(self.complex_probability, 0.5) < threshold:
            self.route = "simple"
        elif not splits and min(self.complex_probability, 0.5) >= threshold < 0.5:
            self.route = "complex"
        return self.route is not None


async def plan(
    ready: QuestionReady, services: Services, report: Callable[[PlanPartial], None]
) -> Plan:
    """A bad plan gets one repair. If that is bad too, the plan has no steps."""
    settings = services.settings.planner

    def final(steps: list[Step]) -> tuple[Step, ...]:
        return tuple(glossed(step, settings.glossary) for step in steps)

    if steps := from_template(ready.question, settings):
        return Plan(steps=final(steps), source="template")

    def dispatch(read: PlanReader) -> None:
        # A repair is shown whole, so that the steps it leaves alone keep running.
        if not writer.problems:
            report(PlanPartial(steps=final(read.steps), route=read.route))

    if ready.route:
        # The first plan stays if this one is turned down, so its step is left alone until then.
        second = await sampled_plan(ready, services, ready.route, None)
        return second or await plan(ready.model_copy(update={"route": None}), services, report)
    writer, reader = _Writer(ready.question, ready.tables, services), None
    while reader is None and len(writer.problems) < 2:
        try:
            reader = await writer.write(dispatch, vary=bool(writer.problems))
        except (PlanError, ConstraintIgnored) as error:
            writer.problems.append(str(error))
    return Plan(
        steps=final(reader.steps) if reader else (),
        route=reader.route if reader else None,
        complex_probability=writer.complex_probability,
        source="planner" if writer.is_small else "generator",
        text="\n".join(reader.lines) if reader else writer.text,
        problems=tuple(writer.problems),
    )


async def candidate_plans(
    ready: QuestionReady, services: Services, count: int, seed: int = 0
) -> list[Plan | None]:
    """The usual plan, then the other route's, then samples. Those turned down are None."""
    first = await plan(ready, services, lambda steps: None)
    if first.source == "template":
        return [first]
    other: Route = "simple" if first.route == "complex" else "complex"
    async with asyncio.TaskGroup() as group:
        # A plan of one line has few wordings, so the samples all go to the complex route.
        drawn = [
            group.create_task(
                sampled_plan(ready, services, "complex" if n else other, seed + n if n else None)
            )
            for n in range(count - 1)
        ]
    return [first, *(task.result() for task in drawn)]


async def sampled_plan(
    ready: QuestionReady, services: Services, route: Route | None, seed: int | None
) -> Plan | None:
    """One try, greedy if there is no seed. None if the checks turn it down."""
    writer = _Writer(ready.question, ready.tables, services, route, seed)
    try:
        reader = await writer.write(lambda read: None)
    except (PlanError, ConstraintIgnored):
        return None
    return Plan(
        steps=tuple(glossed(step, services.settings.planner.glossary) for step in reader.steps),
        route=reader.route,
        source="planner" if writer.is_small else "generator",
        text="\n".join(reader.lines),
    )


async def reworded(task: Task, services: Services, seed: int | None = None) -> Step | None:
    """The step as the planner words it on a second go. None if it would search for the same."""
    writer = _Writer(task.text, (), services, "simple", seed)
    try:
        [step, *more] = (await writer.write(lambda read: None, vary=True)).steps
    except (PlanError, ConstraintIgnored):
        return None
    if more or step.kind != "lookup" or term_set(step.text) == term_set(task.text):
        return None
    return task.step.model_copy(update={"text": step.text})


async def rewordings(task: Task, services: Services, count: int) -> list[Step]:
    """Those of `count` tries that differ from the step and from each other."""
    async with asyncio.TaskGroup() as group:
        drawn = [group.create_task(reworded(task, services, n or None)) for n in range(count)]
    steps = filter(None, (each.result() for each in drawn))
    return list({term_set(step.text): step for step in steps}.values())
