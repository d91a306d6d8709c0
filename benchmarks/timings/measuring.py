"""Timing one feature's interfaces in turns with its floor."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

FLOOR = "floor"
INTERFACES = ("engine", "HTTP", "SSE", "OpenAI", "MCP", "console", "command", "batch")

Case = Callable[..., Awaitable[Any]]


class Row(NamedTuple):
    feature: str
    size: str
    seconds: dict[str, float]
    """For the floor and each interface."""


async def timed(work: Awaitable[Any]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def in_turns(
    cases: Mapping[str, Case], rounds: int, ready: Case | None = None
) -> dict[str, float]:
    """The best time of each. `ready(name)` is not timed, and gives that case's arguments."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            arguments = await ready(name) if ready else ()
            times[name].append(await timed(case(*arguments)))
    return {name: min(each) for name, each in times.items()}
