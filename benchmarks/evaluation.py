"""A SIMULATION: the harness's throughput beside an HTTP client's, and what it costs a person.

    python -m benchmarks.evaluation [--questions N]

Ray Serve, Ray Data and the engine are real. The models are scripted: the planner takes a fixed
time and has a few slots, which stand for a GPU's capacity.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path

from manyhop.client import AsyncClient
from manyhop.engine.settings import Settings
from manyhop.learning.evaluation.scoring import percentile
from manyhop.serving.server import running
from tests.service.scripted import DOCUMENTS, QUESTION, Models

_MODELS = Models(plan_s=1.0, read_s=0.1, planner_slots=4)
_CLIENTS = 16
_ASKED_ALONE = 12


async def _seconds(client: AsyncClient) -> float:
    started = time.perf_counter()
    await client.ask(QUESTION, cache=False)
    return time.perf_counter() - started


async def _saturated(client: AsyncClient, questions: int) -> float:
    waiting, started = iter(range(questions)), time.perf_counter()

    async def one_client() -> None:
        for _ in waiting:
            await _seconds(client)

    await asyncio.gather(*(one_client() for _ in range(_CLIENTS)))
    return questions / (time.perf_counter() - started)


async def _until_done(client: AsyncClient, run_id: str, least: int) -> float:
    while (run := await client.run(run_id)).done < least:
        assert run.state == "running", run.error
        await asyncio.sleep(0.25)
    return time.perf_counter()


async def _measure(url: str, questions: int) -> dict[str, float | None]:
    async with AsyncClient(url, trust_env=False) as client:
        await client.upload(("films.jsonl", DOCUMENTS.encode()))
        await _seconds(client)
        alone = [await _seconds(client) for _ in range(_ASKED_ALONE)]
        by_http = await _saturated(client, questions)

        started = time.perf_counter()
        run = await client.evaluate([{"question": QUESTION}] * questions)
        first = await _until_done(client, run.run_id, 1)
        last = await _until_done(client, run.run_id, questions)

        run = await client.evaluate([{"question": QUESTION}] * 10 * questions)
        await _until_done(client, run.run_id, _CLIENTS)
        meanwhile = []
        for _ in range(_ASKED_ALONE):
            await asyncio.sleep(0.5)  # Evaluation takes the whole service again.
            meanwhile.append(await _seconds(client))
        await client.cancel_run(run.run_id)
    return {
        "http_per_s": by_http,
        "harness_per_s": (questions - 1) / (last - first),
        "harness_with_start_per_s": questions / (last - started),
        "first_result_s": first - started,
        "p95_alone_s": percentile(alone, 95),
        "p95_meanwhile_s": percentile(meanwhile, 95),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=120)
    questions = parser.parse_args().questions
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # For the scripted models.
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings().changed({"data": folder, "server": {"drain_s": 1}})
        with running(settings, port=0, models=_MODELS) as url:
            print(json.dumps(asyncio.run(_measure(url, questions)), indent=2))


if __name__ == "__main__":
    main()
