"""Searches, questions, and reading their jobs back."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from functools import partial
from typing import Any

from benchmarks.timings import inputs
from benchmarks.timings.floors import replay
from benchmarks.timings.measuring import FLOOR, Row, in_turns
from benchmarks.timings.rig import MANYHOP, SIZES, Rig, run
from manyhop.client.types import Query, SearchRequest
from manyhop.engine.access import OPERATOR


async def model_calls(rig: Rig, work: Awaitable[Any]) -> tuple[Any, list[Any]]:
    rig.models.calls = calls = []
    result = await work
    rig.models.calls = []
    return result, calls


async def _post(rig: Rig, path: str, **body: object) -> None:
    (await (await rig.client()).http.post(path, json=body)).raise_for_status()


async def _call_tool(rig: Rig, name: str, **arguments: object) -> None:
    if (result := await (await rig.mcp()).call_tool(name, arguments)).is_error:
        raise RuntimeError(result.content)


async def search(rig: Rig) -> AsyncIterator[Row]:
    engine, client, url, _ = (
        await rig.engine(),
        await rig.client(),
        await rig.url(),
        await rig.mcp(),
    )
    for size in SIZES:
        text = f"budget of {(await rig.firm(size))[5].name}"
        here = partial(
            engine.coordinator.search, SearchRequest(query=text, collection=size), OPERATOR
        )
        cases = {
            FLOOR: partial(replay, (await model_calls(rig, here()))[1]),
            "engine": here,
            "HTTP": partial(client.search, text, collection=size),
            "MCP": partial(_call_tool, rig, "search", query=text, collection=size),
            "command": partial(run, *MANYHOP, "search", text, "--collection", size, "--url", url),
        }
        yield Row("search", size, await in_turns(cases, 3))


async def _asking(rig: Rig, feature: str, size: str, rounds: int) -> Row:
    question, kind = inputs.questions(await rig.firm(size))[feature]
    engine, client, url = await rig.engine(), await rig.client(), await rig.url()
    page, _ = await rig.console(), await rig.mcp()
    here = partial(engine.coordinator.answer, Query(query=question, collection=size), OPERATOR)
    answer, calls = await model_calls(rig, here())
    if answer.status != "answered" or kind not in {step.kind for step in answer.steps}:
        feature += f" (NOT answered with a step of kind {kind})"

    async def ready(name: str) -> tuple[()]:
        if name == "console":
            await rig.shown(".hero", "#/ask")
            await page.evaluate(_FILL, [question, size])
        return ()

    async def in_console() -> None:
        await page.evaluate("document.querySelector('form.asking').requestSubmit()")
        await rig.shown(".feedback")

    chat = {"model": size, "messages": [{"role": "user", "content": question}]}
    cases = {
        FLOOR: partial(replay, calls),
        "engine": here,
        "HTTP": partial(client.ask, question, collection=size),
        "SSE": partial(_post, rig, "query/stream", query=question, collection=size),
        "OpenAI": partial(_post, rig, "v1/chat/completions", **chat),
        "MCP": partial(_call_tool, rig, "ask", question=question, collection=size),
        "console": in_console,
        "command": partial(run, *MANYHOP, "ask", question, "--collection", size, "--url", url),
    }
    if rounds == 1:  # The service gets the warm prefix cache that the floor has.
        await cases["HTTP"]()
    return Row(feature, size, await in_turns(cases, rounds, ready))


_FILL = """([question, collection]) => {
  const fields = document.querySelector("form.asking").elements;
  [fields.query.value, fields.collection.value] = [question, collection];
}"""


async def steps(rig: Rig) -> AsyncIterator[Row]:
    for feature in ("look-up", "chain", "operator", "for-each", "table"):
        for size in SIZES:
            yield await _asking(rig, feature, size, 2)


async def open_ended(rig: Rig) -> AsyncIterator[Row]:
    for size in SIZES:
        yield await _asking(rig, "open-ended", size, 1)


async def records(rig: Rig) -> AsyncIterator[Row]:
    """A read takes a millisecond, so its floor includes a request that does nothing."""
    engine, client, _ = await rig.engine(), await rig.client(), await rig.console()
    question, _ = inputs.questions(await rig.firm("small"))["for-each"]
    query = Query(query=question, collection="small")
    ids = [(await engine.coordinator.answer(query, OPERATOR)).job_id for _ in range(10)]

    async def bare(read: Any, *arguments: Any, **named: Any) -> None:
        await asyncio.to_thread(read, *arguments, **named)
        await client.health()

    async def fetch(path: str) -> None:
        (await client.http.get(path)).raise_for_status()

    async def each(case: Any, count: int) -> None:
        for id in ids[:count]:
            await case(id)

    replaying = {
        FLOOR: partial(bare, engine.jobs.events),
        "HTTP": lambda id: fetch(f"trace/{id}"),
        "SSE": lambda id: fetch(f"jobs/{id}/events"),
        "console": lambda id: rig.shown(".feedback", f"#/ask/{id}"),
    }
    for size, count in SIZES.items():
        cases = {name: partial(each, case, count) for name, case in replaying.items()}
        yield Row("replay", size, await in_turns(cases, 3))
    for size, count in SIZES.items():
        cases = {
            FLOOR: partial(bare, engine.jobs.logs, OPERATOR, limit=50 * count),
            "HTTP": partial(fetch, f"logs?limit={50 * count}"),
        }
        if count == 1:  # The console reads a page at a time.
            cases["console"] = partial(rig.shown, "tbody tr code", "#/logs")
        yield Row("logs", size, await in_turns(cases, 5))
