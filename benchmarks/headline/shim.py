"""Our generator and search over HTTP in OpenAI's style, for the peers that run elsewhere."""

import asyncio
import json
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from benchmarks.headline.systems import Baseline
from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.errors import Unavailable
from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services
from manyhop.learning.baselines.single_search import Attempt, shown, write

_TEXT = r'"[^"\\\n]{1,150}"'
_SUB_QUESTION = rf'\{{"sub_question": {_TEXT}, "tool_name": "documents"\}}'
_SEARCH = rf'"search", "args": \{{"query": {_TEXT}\}}'
_SUBMIT = rf'"submit", "args": \{{"answer": {_TEXT}\}}'


def _regex(form: str, prompt: tuple[Message, ...]) -> str:
    """A 1.7B model seldom writes either framework's format unaided, and then they score nothing."""
    if form == "sub_questions":
        return rf'```json\n\{{"items": \[{_SUB_QUESTION}(, {_SUB_QUESTION}){{0,3}}\]\}}\n```'
    if form == "tool_call":
        has_searched = any(message.role == "assistant" for message in prompt)
        action = f"({_SEARCH}|{_SUBMIT})" if has_searched else _SEARCH
        if "No turns remain" in prompt[-1].content:
            action = _SUBMIT
        return (
            r"\[\[ ## next_thought ## \]\]\n[^\n]{1,300}\n\n\[\[ ## tool_calls ## \]\]\n"
            rf'\{{"tool_calls": \[\{{"name": {action}\}}\]\}}\n\n\[\[ ## completed ## \]\]'
        )
    return r"[^\n]+"


@dataclass
class _Question:
    scope: Scope
    services: Services
    outcome: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)
    found: list[list[Passage]] = field(default_factory=list)


def _app(questions: dict[str, _Question]) -> FastAPI:
    app = FastAPI()

    @app.post("/{key}/search")
    async def find(key: str, body: dict[str, Any]) -> list[str]:
        asked = questions[key]
        ranking = await search(body["query"], asked.scope, asked.services, 5)
        asked.found.append([hit.passage for hit in ranking.hits])
        return [shown([passage]) for passage in asked.found[-1][: body["k"]]]

    @app.post("/{key}/{form}/chat/completions")
    async def complete(key: str, form: str, body: dict[str, Any]) -> dict[str, Any]:
        prompt = tuple(Message(role=m["role"], content=m["content"]) for m in body["messages"])
        most = body.get("max_tokens") or body["max_completion_tokens"]
        request = Generation(prompt=prompt, max_tokens=most, regex=_regex(form, prompt))
        try:
            reply, was_cut = await write(request, questions[key].services)
        except Unavailable as error:  # Our fault, which must not count as the peer's.
            questions[key].outcome.set_exception(error)
            raise
        choice = {"index": 0, "message": {"role": "assistant", "content": reply}}
        return {
            "id": key,
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [choice | {"finish_reason": "length" if was_cut else "stop"}],
        }

    return app


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        """Ctrl-C is for the benchmark."""
        return nullcontext()


@asynccontextmanager
async def framework(name: str, python: Path) -> AsyncIterator[Baseline]:
    """The named peer of `frameworks.py`, run by that interpreter."""
    questions: dict[str, _Question] = {}
    server = _Server(uvicorn.Config(_app(questions), log_level="error", lifespan="off"))
    script, pipe = Path(__file__).with_name("frameworks.py"), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        python, "-P", script, name, stdin=pipe, stdout=pipe
    )
    assert process.stdin and process.stdout
    orders, outcomes = process.stdin, process.stdout

    async def listen() -> None:
        async for line in outcomes:
            outcome = json.loads(line)
            questions[outcome["url"].rpartition("/")[2]].outcome.set_result(outcome)
        raise Unavailable(f"{name} has stopped")

    async def ask(question: str, scope: Scope, services: Services) -> Attempt:
        key = uuid.uuid4().hex
        asked = questions[key] = _Question(scope, services)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{key}"
        orders.write(json.dumps({"question": question, "url": url}).encode() + b"\n")
        outcome = await asked.outcome
        del questions[key]
        ranks = zip_longest(*asked.found)
        evidence = documents_of(passage for rank in ranks for passage in rank if passage)
        answer, limit_hit = outcome.get("answer"), outcome.get("limit_hit", False)
        return Attempt(answer, evidence, limit_hit, outcome.get("error"))

    try:
        if not await outcomes.readline():
            raise Unavailable(f"{name} did not start under {python}")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(server.serve([listener]))
                listening = tasks.create_task(listen())
                yield ask
                listening.cancel()
                server.should_exit = True
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
