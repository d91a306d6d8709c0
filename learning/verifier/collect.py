"""Labelled steps from the logs of real jobs, run with caches off."""

from collections.abc import Sequence
from typing import Literal

from manyhop.client.types import Answer, Event, Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.coordination.coordinator import Coordinator
from manyhop.engine.reasoning.direct import judge_pairs, linked_pairs
from manyhop.engine.reasoning.lookup import judge, search_for
from manyhop.engine.reasoning.premises import objections
from manyhop.engine.reasoning.types import DIRECT, Finding, Solved, Step, Task
from manyhop.engine.records import Record
from manyhop.engine.retrieval.ranking import Ranking
from manyhop.engine.services import Services
from manyhop.engine.verification.answer_types import asked_type
from manyhop.engine.verification.entities import term_set
from manyhop.engine.verification.model import Branch, Verdict
from manyhop.engine.verification.signals import Features
from manyhop.learning.evaluation.scoring import f1
from manyhop.learning.verifier.gold import Fact, Gold

Fate = Literal["accepted", "corrected", "pruned"]

_EVALUATION_PRIORITY = 1
# A step is a gold step if they share this much of their terms.
_SAME_STEP = 0.45


class Option(Record):
    """One proposed answer, and how right it is, from 0 to 1."""

    value: str
    sentence: str
    features: Features
    label: float
    answer: int = 0
    """Options that say the same thing share this number."""


class LabelledStep(Record):
    branch: Branch
    text: str
    options: tuple[Option, ...]
    fate: Fate = "accepted"
    swapped: bool = False
    """Its own passages were taken away, so that every option is wrong."""


class LabelledJob(Record):
    collection: str
    id: str
    right: bool
    complex_probability: float | None
    hops: int
    """By the gold plan; 0 if there is none."""
    steps: tuple[LabelledStep, ...]
    version: str = ""
    """A digest of the question, its documents and the models."""


async def label_job(
    gold: Gold, collection: str, coordinator: Coordinator, services: Services
) -> LabelledJob:
    """Runs the question, and labels each step by its own gold answer, not the job's outcome."""
    query = Query(query=gold.question, collection=collection, cache=False)
    events = [
        e
        async for batch in coordinator.stream(query, OPERATOR, _EVALUATION_PRIORITY)
        for e in batch
    ]
    answer = (
        Answer.model_validate(events[-1].data) if events[-1].event_type == "job_complete" else None
    )
    plan = next((e.data for e in reversed(events) if e.event_type == "plan"), {})
    steps = [Step.model_validate(step) for step in plan.get("steps", ())]
    values = {step.id: step.answer for step in answer.steps} if answer else {}
    scope = OPERATOR.scope(collection)
    labelled: list[LabelledStep] = []

    direct = Step(id=DIRECT, kind="direct", text=gold.question, expects=asked_type(gold.question))
    for step in (direct, *steps):
        inputs = tuple(
            Solved(step=steps[n - 1], state="accepted", finding=Finding(value=values.get(n)))
            for n in step.depends_on
        )
        task = Task(question=gold.question, scope=scope, step=step, inputs=inputs)
        if fact := _fact(task, gold, is_goal=step is direct or step is steps[-1]):
            labelled += await _label_step(task, fact, _fate(step.id, events), services)

    confidence = answer.confidence if answer and answer.status != "false_premise" else 0.0
    found = await objections(gold.question, confidence, scope, services)
    false = gold.status == "false_premise"
    options = tuple(
        Option(
            value="",
            sentence=o.hit.passage.text,
            features=o.features,
            label=false and o.hit.passage.document_id in gold.documents,
        )
        for o in found
    )
    labelled.append(LabelledStep(branch="premise", text=gold.question, options=options))
    return LabelledJob(
        collection=collection,
        id=gold.id,
        right=bool(answer and answer.answer and f1(answer.answer, gold.answers) >= 0.5),
        complex_probability=plan.get("complex_probability"),
        hops=len(gold.facts),
        steps=tuple(step for step in labelled if step.options),
    )


def _fate(step_id: int, events: Sequence[Event]) -> Fate:
    types = {event.event_type for event in events if event.data.get("step_id") == step_id}
    return (
        "pruned"
        if "step_pruned" in types
        else "corrected"
        if "correction_started" in types
        else "accepted"
    )


def _fact(task: Task, gold: Gold, *, is_goal: bool) -> Fact | None:
    """The gold fact that the step seeks; None if it is unknown, or the inputs are wrong."""
    if task.step.kind not in ("lookup", "direct") or task.step.expects == "yesno":
        return None
    given = [solved.finding.value for solved in task.inputs if solved.finding]
    if not all(given) or gold.status == "false_premise":
        return None
    if is_goal and gold.status == "not_found":
        return Fact(task.text, (), ())
    if gold.intermediate and not all(f1(value, gold.intermediate) >= 0.5 for value in given):
        return None
    if is_goal:
        return Fact(task.text, gold.answers, gold.documents)

    def overlap(fact: Fact) -> float:
        own, theirs = term_set(task.text), term_set(fact.text)
        return len(own & theirs) / (len(own | theirs) or 1)

    nearest = max(gold.facts, key=overlap, default=None)
    return nearest if nearest and overlap(nearest) >= _SAME_STEP else None


async def _label_step(task: Task, fact: Fact, fate: Fate, services: Services) -> list[LabelledStep]:
    # A corrected step is labelled as it was last read, with the passages that the correction added.
    if fate == "corrected":
        task = task.model_copy(update={"remedy": "rewrite"})
    ranking = await search_for(task, services)
    unrelated = tuple(h for h in ranking.hits if h.passage.document_id not in fact.documents)
    branch: Branch = "direct" if task.step.kind == "direct" else "lookup"

    async def options(ranking: Ranking, hidden: tuple[str, ...]) -> tuple[Option, ...]:
        if branch == "lookup":
            verdicts = await judge(task, ranking, services)
        else:
            pairs = await linked_pairs(task, ranking, services)
            pairs = [p for p in pairs if not any(h.passage.document_id in hidden for h in p.hits)]
            verdicts = await judge_pairs(task, ranking, pairs, services)
        return tuple([await _option(verdict, fact, task, services) for verdict in verdicts])

    steps = [
        LabelledStep(branch=branch, text=task.text, options=await options(ranking, ()), fate=fate)
    ]
    # One step in three is also shown without its passages, which is what teaches abstention.
    if fact.answers and sum(task.text.encode()) % 3 == 0:
        swapped = await options(ranking._replace(hits=unrelated), fact.documents)
        steps.append(LabelledStep(branch=branch, text=task.text, options=swapped, swapped=True))
    return steps


async def _option(verdict: Verdict, fact: Fact, task: Task, services: Services) -> Option:
    """A role or code is as right as the name that it stands for."""
    value = verdict.proposal.value
    (names,) = await services.retriever.names([value], task.scope)
    whole = [name for name in names if name.end - name.start >= len(value) - 4]
    forms = [value, *(alias.text for name in whole for alias in name.aliases)]
    # The right words in an unrelated document are a coincidence, not an answer.
    is_source = not fact.documents or verdict.proposal.passage.document_id in fact.documents
    label = max(f1(form, fact.answers) for form in forms) if fact.answers and is_source else 0.0
    sentence = verdict.proposal.sentence
    return Option(
        value=value,
        sentence=sentence,
        features=verdict.features,
        label=label,
        answer=verdict.answer,
    )
