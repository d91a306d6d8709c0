"""Runs what is missing, then writes the figures, the tables and the chart.

manyhop is asked over HTTP, on Ray Serve. The service then stops, and the peers get the same
models and index inside this process, so they pay for neither Ray nor HTTP.
"""

import argparse
import asyncio
import json
import os
import platform
import sys
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import psutil

from benchmarks.headline import report, shim, systems
from benchmarks.headline.figures import figures
from benchmarks.headline.measuring import Question, Rows, Work, measure, measure_in_turns
from benchmarks.headline.options import interleaved, limit_of, parse, question_sets
from benchmarks.headline.simulation import simulation
from benchmarks.headline.systems import ABLATIONS, BASELINES, FRAMEWORKS
from manyhop.client import AsyncClient, ClientError
from manyhop.engine.access import OPERATOR
from manyhop.engine.coordination.coordinator import Coordinator
from manyhop.engine.coordination.stages import versions
from manyhop.engine.errors import BadInput, ManyhopError, NotFound
from manyhop.engine.local import Engine, open_engine
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings, load_settings
from manyhop.serving.server import running

# Room for eight agents' conversations, so that none loses its prefix to another.
_CACHE_TOKENS = 16_384


def _collections(work: Work) -> list[str]:
    return sorted({question.collection for question in (*work.alone, *work.together)})


async def _require_collections(settings: Settings, wanted: set[str], models: Any) -> None:
    known: list[str] = []
    if settings.has_store():
        async with open_engine(settings, models) as engine:
            known = await engine.library.collections(OPERATOR)
    if unknown := wanted - set(known):
        raise NotFound(f"{settings.data} has no collection {min(unknown)!r}; it has {known}")


async def _over_http(url: str, work: Work, rows: Rows) -> None:
    async with AsyncClient(url, trust_env=False) as client:
        system = systems.manyhop(
            lambda q: client.ask(q.query, collection=q.collection, cache=False)
        )
        await measure(system, work, rows, _collections(work))


async def _ablations(engine: Engine, todo: list[Work], rows: Rows) -> None:
    async with AsyncExitStack() as stack:
        variants = []
        for work in todo:
            settings = engine.services.settings.changed(ABLATIONS[work.name])
            coordinator = Coordinator(replace(engine.services, settings=settings), engine.database)
            stack.push_async_callback(coordinator.close)
            variants.append((systems.manyhop(partial(coordinator.answer, caller=OPERATOR)), work))
        await measure_in_turns(variants, rows, _collections(todo[0])[:1] if todo else [])


async def _in_process(
    settings: Settings, todo: list[Work], rows: Rows, options: argparse.Namespace, models: Any
) -> None:
    async with open_engine(settings, models) as engine:
        services = engine.services
        await engine.warm()
        if any(work.name != "reader" for work in todo):
            await services.generator.context_tokens()
        for collection in {name for work in todo for name in _collections(work)}:
            await BASELINES["reader"]("A first search", OPERATOR.scope(collection), services)
        await _ablations(engine, [work for work in todo if work.name in ABLATIONS], rows)
        for work in (work for work in todo if work.name not in ABLATIONS):
            async with AsyncExitStack() as stack:
                if work.name in FRAMEWORKS:
                    peer = shim.framework(work.name, options.python.absolute())
                    system = systems.counted(await stack.enter_async_context(peer), services)
                else:
                    system = systems.counted(BASELINES[work.name], services)
                # A framework's question takes too long to spend one on its prefix cache.
                warm_up = [] if work.name in FRAMEWORKS else _collections(work)[:1]
                await measure(system, work, rows, warm_up)


def _write(
    settings: Settings, rows: Rows, sets: list[list[Question]], options: argparse.Namespace
) -> None:
    alone = interleaved(sets)
    together = alone[: options.load_questions]
    names = [name for name in rows.systems() if rows.of(name, alone)]
    results = {
        "systems": {
            n: figures(n, "manyhop", rows, alone, together) for n in names if n not in ABLATIONS
        },
        "ablations": {
            n: figures(n, "full", rows, alone, together) for n in names if n in ABLATIONS
        },
        "simulation": simulation() if options.simulation else None,
        "questions": {"half": options.half, "answerable": options.answerable},
        "load_questions": len(together),
        "versions": versions(settings),
        "machine": {
            "platform": platform.platform(),
            "cores": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30),
            "generator": loading.chosen_generator(settings.models).backend,
        },
    }
    options.out.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    print(report.write(options.out))


def run(options: argparse.Namespace, models: Any = loading) -> None:
    settings = load_settings(options.config, options.data)
    cache_tokens = max(settings.models.generator.cache_tokens, _CACHE_TOKENS)
    generator = {"prefix_cache": True, "cache_tokens": cache_tokens}
    settings = settings.changed({"models": {"generator": generator}})
    sets = question_sets(options)
    if set(options.systems) & set(FRAMEWORKS) and not options.python.exists():
        raise BadInput(f"{options.python} is missing; `make bench` installs the frameworks there")
    asyncio.run(_require_collections(settings, {q.collection for q in interleaved(sets)}, models))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    rows = Rows(options.out.with_suffix(".rows.jsonl"), options.redo)
    together = interleaved(sets)[: options.load_questions]
    under_load = options.systems if options.load is None else options.load
    todo = []
    for name in (*options.systems, *options.ablations):
        alone = rows.missing(name, interleaved(sets, limit_of(name, options)))
        load = together if name in under_load and not rows.load(name, together) else []
        todo += [Work(name, alone, load)] if alone or load else []
    try:
        for work in (work for work in todo if work.name == "manyhop"):
            say = partial(print, file=sys.stderr)
            with running(settings, port=0, progress=say, models=models) as url:
                asyncio.run(_over_http(url, work, rows))
        if others := [work for work in todo if work.name != "manyhop"]:
            asyncio.run(_in_process(settings, others, rows, options, models))
    finally:
        _write(settings, rows, sets, options)


if __name__ == "__main__":
    try:
        run(parse())
    except (ManyhopError, ClientError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
