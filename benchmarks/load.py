"""Simulations of load: the real service on three loopback nodes, with scripted model delays.

    python -m benchmarks.load overhead | streams | throughput --replicas N | memory

Each prints one JSON object with its goal, and exits non-zero if it missed it.
"""

import argparse
import asyncio
import contextlib
import json
import statistics
import time
from collections.abc import Iterator
from typing import Any

import psutil

from tests.cluster.stack import Stack, stack, stream_events
from tests.service.helpers import eventually, metric
from tests.service.scripted import DOCUMENTS, ENDLESS, QUESTION, Models

Result = dict[str, Any]


@contextlib.contextmanager
def _loaded(models: Models, cluster: dict[str, Any], jobs: int = 64) -> Iterator[Stack]:
    scheduler = {"max_jobs": jobs, "max_total_steps": 4 * jobs, "first_timeout_s": 600}
    with stack({"cluster": cluster, "scheduler": scheduler}, models) as running:
        upload = {"file": ("films.jsonl", DOCUMENTS)}
        running.http.post("/documents", files=upload).raise_for_status()
        yield running


async def _ask(session: Any, question: str = QUESTION, cache: bool = False) -> float:
    """Seconds, as the client sees them."""
    start = time.perf_counter()
    async with session.post("/query", json={"query": question, "cache": cache}) as response:
        answer = await response.json()
    assert answer.get("answer") == "Brno", answer
    return time.perf_counter() - start


def overhead(options: argparse.Namespace) -> Result:
    """The critical path is a plan and two readings in a row, of 200 ms each."""

    async def measure(running: Stack) -> list[float]:
        async with running.session() as session:
            return [await _ask(session) for _ in range(35)][5:]

    with _loaded(Models(plan_s=0.2, read_s=0.2), {"layout": options.layout}) as running:
        median_s = statistics.median(asyncio.run(measure(running)))
    ratio = median_s / 0.6
    return {"median_s": median_s, "over_critical_path": ratio, "goal": 1.25, "met": ratio <= 1.25}


def streams(options: argparse.Namespace) -> Result:
    """1,000 streams open over 60 s, on jobs whose planner never ends."""
    count = 1000

    async def hold(session: Any, number: int, waits: list[float]) -> None:
        await asyncio.sleep(number * 60 / count)
        start = time.perf_counter()
        async with session.post("/query/stream", json={"query": ENDLESS}) as response:
            async for event in stream_events(response):
                if event["id"] == 1:
                    waits.append(time.perf_counter() - start)

    async def measure(running: Stack) -> Result:
        waits: list[float] = []
        async with running.session() as session:
            tasks = [asyncio.create_task(hold(session, n, waits)) for n in range(count)]
            await asyncio.sleep(70)
            held = sum(not task.done() for task in tasks)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return {
            "held": held,
            "first_event_median_s": statistics.median(waits),
            "first_event_slowest_s": max(waits),
            "goal": 2,
            "met": held == len(waits) == count and max(waits) <= 2,
        }

    with _loaded(Models(), {"layout": options.layout}, count) as running:
        result = asyncio.run(measure(running))
        eventually(lambda: metric(running.http, "manyhop_jobs_running") == 0)
    return result


def throughput(options: argparse.Namespace) -> Result:
    """Each planner replica has two slots, and a plan holds one for a second."""
    ideal, warm_up_s, window_s = 2 * options.replicas, 5, 20

    async def measure(running: Stack) -> float:
        ends: list[float] = []

        async def client(session: Any) -> None:
            while time.monotonic() < start + warm_up_s + window_s:
                await _ask(session)
                ends.append(time.monotonic() - start - warm_up_s)

        async with running.session() as session:
            start = time.monotonic()
            await asyncio.gather(*(client(session) for _ in range(3 * ideal)))
        return sum(0 <= end < window_s for end in ends) / window_s

    cluster = {"layout": options.layout, "planner": {"replicas": options.replicas}}
    with _loaded(Models(plan_s=1, planner_slots=2), cluster) as running:
        rate = asyncio.run(measure(running))
    share = rate / ideal
    return {"jobs_per_s": rate, "ideal": ideal, "share": share, "goal": 0.9, "met": share >= 0.9}


def memory(options: argparse.Namespace) -> Result:
    """Resident memory of all of Ray's processes, after each tenth of the jobs."""

    async def tenth(running: Stack, first: int) -> None:
        numbers = iter(range(first, first + options.jobs // 10))

        async def client(session: Any) -> None:
            for number in numbers:  # Each question is new, so that the caches fill and turn over.
                await _ask(session, f"{QUESTION} {number}", cache=True)

        async with running.session() as session:
            await asyncio.gather(*(client(session) for _ in range(16)))

    def resident_mb() -> int:
        total = 0
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss * ("ray" in "".join(process.cmdline()))
        return total >> 20

    sizes = []
    with _loaded(Models(), {"layout": options.layout}) as running:
        for n in range(10):
            asyncio.run(tenth(running, n * options.jobs // 10))
            sizes.append(resident_mb())
    growth = sizes[-1] / sizes[4] - 1
    return {"resident_mb": sizes, "second_half_growth": growth, "goal": 0.02, "met": growth <= 0.02}


def main() -> None:
    simulations = {run.__name__: run for run in (overhead, streams, throughput, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulation", choices=simulations)
    parser.add_argument("--layout", choices=("compact", "split"), default="compact")
    parser.add_argument("--replicas", type=int, default=1, help="for throughput")
    parser.add_argument("--jobs", type=int, default=10_000, help="for memory")
    options = parser.parse_args()
    result = simulations[options.simulation](options)
    print(json.dumps({"models": "scripted", **vars(options), **result}))
    raise SystemExit(not result["met"])


if __name__ == "__main__":
    main()
