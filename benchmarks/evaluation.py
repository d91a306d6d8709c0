"""The harness's throughput beside a saturating HTTP client's, and what it costs a person.

    python -m benchmarks.evaluation [--models priority|in-order|real]

The service runs on a head and two worker nodes on loopback. By default this is a SIMULATION: two
coordinators, each with a scripted planner of two slots that serves by priority, as the embedded
runtime and vLLM do, or in order of arrival, as another server may. With `real`, one coordinator
runs the configured models over the demo's documents.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from manyhop.client import AsyncClient
from manyhop.cluster.launcher import loopback_nodes
from manyhop.engine.models import loading
from manyhop.engine.settings import load_settings
from manyhop.learning.evaluation.scoring import percentile
from manyhop.learning.evaluation.suites import builtin_cases, builtin_files
from manyhop.serving import demo
from manyhop.serving.server import running
from tests.service import scripted
from tests.service.postgres import free_port

_CLIENTS = 16
"""The harness's default too. As many answers are left out of each rate, while queues fill."""
_TIMED, _BY_A_PERSON, _PAUSE_S = 48, 20, 0.25


async def _seconds(client: AsyncClient, question: str) -> float:
    started = time.perf_counter()
    await client.ask(question, cache=False)
    return time.perf_counter() - started


async def _person(client: AsyncClient, questions: Sequence[str]) -> dict[str, float | None]:
    seconds = []
    for question in islice(cycle(questions), _BY_A_PERSON):
        await asyncio.sleep(_PAUSE_S)
        seconds.append(await _seconds(client, question))
    return {"p50": percentile(seconds, 50), "p95": percentile(seconds, 95), "most": max(seconds)}


async def _saturated(client: AsyncClient, questions: Sequence[str]) -> float:
    waiting, ends = islice(cycle(questions), _TIMED + 2 * _CLIENTS), []

    async def one_client() -> None:
        for question in waiting:
            await _seconds(client, question)
            ends.append(time.perf_counter())

    await asyncio.gather(*(one_client() for _ in range(_CLIENTS)))
    return _TIMED / (ends[_CLIENTS + _TIMED - 1] - ends[_CLIENTS - 1])


async def _progress(client: AsyncClient, run_id: str, least: int) -> tuple[int, float]:
    while (run := await client.run(run_id)).done < least:
        assert run.state == "running", run.error
        await asyncio.sleep(0.25)
    return run.done, time.perf_counter()


def _rate(earlier: tuple[int, float], later: tuple[int, float]) -> float:
    return (later[0] - earlier[0]) / (later[1] - earlier[1])


async def _measure(
    url: str, files: Sequence[tuple[str, bytes]], questions: Sequence[str]
) -> dict[str, Any]:
    async with AsyncClient(url, trust_env=False) as client:
        await client.upload(*files)
        await asyncio.gather(*(_seconds(client, question) for question in questions))
        alone = await _person(client, questions)
        by_http = await _saturated(client, questions)

        started = time.perf_counter()
        run = await client.evaluate([{"question": q} for q in islice(cycle(questions), 300)])
        _, first = await _progress(client, run.run_id, 1)
        filled = await _progress(client, run.run_id, _CLIENTS)
        timed = await _progress(client, run.run_id, filled[0] + _TIMED)
        meanwhile = await _person(client, questions)
        shared = await _progress(client, run.run_id, 0)
        assert (await client.cancel_run(run.run_id)).state == "cancelled", "it ended too soon"
    share, slowdown = _rate(filled, timed) / by_http, meanwhile["p95"] / alone["p95"]
    return {
        "http_per_s": by_http,
        "harness_per_s": _rate(filled, timed),
        "harness_beside_a_person_per_s": _rate(timed, shared),
        "first_result_s": first - started,
        "person_alone_s": alone,
        "person_meanwhile_s": meanwhile,
        "share": share,
        "p95_slowdown": slowdown,
        "load_average": os.getloadavg()[0],
        "met": share >= 0.9 and slowdown <= 2,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", choices=("priority", "in-order", "real"), default="priority")
    kind = parser.parse_args().models
    is_real = kind == "real"
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # For the scripted models.
    if is_real:
        models, files = loading, builtin_files(demo.DOCUMENTS)
        questions = [case.question for case in builtin_cases() if case.step_answers][:4]
    else:
        models = scripted.Models(
            plan_s=1, read_s=0.1, planner_slots=2, by_priority=kind == "priority"
        )
        files = [("films.jsonl", scripted.DOCUMENTS.encode())]
        questions = [scripted.question(film) for film in scripted.FILMS]
    cluster = {"layout": "compact", "coordinator": {"replicas": 1 if is_real else 2}}
    with tempfile.TemporaryDirectory() as folder, loopback_nodes(num_cpus=0) as nodes:
        for _ in range(2):
            nodes.add(free_port(), num_cpus=1)
        changes = {"cluster": cluster, "server": {"drain_s": 1}}
        settings = load_settings().confined_to(folder).changed(changes)
        with running(settings, port=0, address=nodes.address, models=models) as url:
            result = asyncio.run(_measure(url, files, questions))
            print(json.dumps({"models": kind, **result}), flush=True)
    raise SystemExit(not result["met"])


if __name__ == "__main__":
    main()
