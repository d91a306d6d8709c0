"""The product's own stages, joined up for the coordinator."""

from manyhop.client.types import Hit, Query, SearchRequest, SearchResponse
from manyhop.engine.access import Scope
from manyhop.engine.coordination.attempts import Stages
from manyhop.engine.coordination.events import QuestionReady
from manyhop.engine.errors import ManyhopError
from manyhop.engine.faults import presentable
from manyhop.engine.hashing import digest
from manyhop.engine.models.files import identity
from manyhop.engine.models.loading import chosen_encoder, chosen_generator, chosen_planner
from manyhop.engine.reasoning import follow_up, steps
from manyhop.engine.reasoning.compose import compose
from manyhop.engine.reasoning.history import standalone
from manyhop.engine.reasoning.planning.best import replanned
from manyhop.engine.reasoning.planning.planner import plan
from manyhop.engine.reasoning.types import DIRECT, Draft, Finding, Outcome, Task
from manyhop.engine.reasoning.vote import moot
from manyhop.engine.retrieval import ranking
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.tables.step import likely_tables
from manyhop.engine.tools.step import run_tool


async def _prepare(query: Query, scope: Scope, services: Services) -> QuestionReady:
    catalog = await services.retriever.catalog(scope)
    question, warnings = await standalone(query.query, query.history, services)
    return QuestionReady(
        question=question,
        index_version=catalog.version,
        tables=likely_tables(question, catalog),
        warnings=warnings,
    )


async def _run_step(task: Task, services: Services) -> Finding:
    if task.step.kind in ("tool", "table"):
        return await run_tool(task, services)
    if task.step.kind == "claim":
        return await follow_up.look_for_support(task, services)
    if task.remedy == "replan":
        return await replanned(task, services, steps.run_step)
    return await steps.run_step(task, services)


async def _compose(outcome: Outcome, services: Services) -> Draft:
    outcome = follow_up.with_supported_claims(outcome)
    try:
        draft = await compose(outcome, services)
    except ManyhopError:
        raise  # Another attempt may work, and the caller can be told the cause.
    except Exception as error:
        # With a limit and no goal, the composer calls no model and lists the facts found.
        planned = tuple(solved for solved in outcome.steps if solved.step.id != DIRECT)
        limit = f"composing the answer failed ({presentable(error)})"
        facts = outcome.model_copy(update={"steps": planned, "goal": None, "limit": limit})
        return await compose(facts, services)
    further = (*draft.follow_up, *follow_up.steps_for_claims(outcome, draft))
    return draft.model_copy(update={"follow_up": further})


STAGES = Stages(_prepare, plan, _run_step, _compose, steps.remedies, moot)


def versions(settings: Settings) -> dict[str, str]:
    """What a job pins, besides its prompts and its index."""
    models = settings.models
    chosen = {
        "embedder": models.embedder,
        "reranker": chosen_encoder(models, "reranker"),
        "reader": chosen_encoder(models, "reader"),
        "entailment": chosen_encoder(models, "entailment"),
        "planner": chosen_planner(models),
        "generator": chosen_generator(models),
    }
    behaviour = (models, settings.planner, settings.reasoning, settings.scheduler, settings.tables)
    return {role: identity(model) for role, model in chosen.items()} | {
        "settings": digest(behaviour)
    }


async def search(request: SearchRequest, scope: Scope, services: Services) -> SearchResponse:
    found = await ranking.search(request.query, scope, services, request.k)
    shown = {"document_id", "source", "title", "location", "text"}
    hits = [
        Hit(**hit.passage.model_dump(include=shown), passage_id=hit.passage.id, score=hit.score)
        for hit in found.hits
    ]
    return SearchResponse(hits=hits, warnings=list(found.warnings))
