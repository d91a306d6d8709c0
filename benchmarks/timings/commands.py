"""What takes a process of its own: start-up and evaluation."""

import asyncio
import sys
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.timings import inputs
from benchmarks.timings.answering import model_calls
from benchmarks.timings.floors import replay
from benchmarks.timings.measuring import FLOOR, Row, in_turns, timed
from benchmarks.timings.rig import BARE, MANYHOP, SIZES, Rig, run
from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR

_QUESTIONS = 2


async def start_up(rig: Rig) -> AsyncIterator[Row]:
    cases = {
        FLOOR: partial(run, sys.executable, "-c", "import typer"),
        "command": partial(run, *MANYHOP, "--help"),
    }
    yield Row("start: help", "", await in_turns(cases, 3))
    for size in SIZES:
        question, _ = inputs.questions(await rig.firm(size))["look-up"]
        asking = (await rig.engine()).coordinator.answer(
            Query(query=question, collection=size), OPERATOR
        )
        _, calls = await model_calls(rig, asking)
        cases = {
            FLOOR: partial(run, *BARE, "load", "embedder", "verifier", "planner"),
            "command": partial(run, *MANYHOP, "ask", question, "--collection", size),
        }
        seconds = await in_turns(cases, 1)
        seconds[FLOOR] += await timed(replay(calls))
        yield Row("start: ask, no service", size, seconds)
    pipe, silent = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    bare = await asyncio.create_subprocess_exec(*BARE, "serve", stdout=pipe, stderr=silent)
    floor_s = await timed(bare.stdout.readuntil(b"ready\n"))
    await bare.wait()
    await rig.service()
    yield Row("start: serve", "", {FLOOR: floor_s, "command": rig.service_start_s})


async def labelled(rig: Rig, size: str) -> tuple[list[dict], Path]:
    """Questions on the small collection, and a file of them."""
    asked = [
        {"id": p.name, "question": f"Who leads {p.name}?", "answers": [p.lead]}
        for p in (await rig.firm("small"))[: _QUESTIONS * SIZES[size]]
    ]
    return asked, inputs.write_lines(rig.folder / f"{size}-questions.jsonl", asked)


async def answer_all(rig: Rig, asked: list[dict], thorough: bool = False) -> None:
    for case in asked:
        query = Query(query=case["question"], collection="small", thorough=thorough)
        await (await rig.engine()).coordinator.answer(query, OPERATOR)


async def evaluation(rig: Rig) -> AsyncIterator[Row]:
    client = await rig.client()
    for size in SIZES:
        asked, file = await labelled(rig, size)
        out = rig.folder / f"{size}-results"
        cases = {
            FLOOR: partial(answer_all, rig, asked),
            "command": partial(run, *MANYHOP, "eval", file, "--collection=small", "--out", out),
            "batch": partial(client.evaluate, asked, collection="small", wait=True),
        }
        yield Row("evaluation", size, await in_turns(cases, 1))
