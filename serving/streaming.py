"""Server-sent events, and work that ends when its client leaves."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, suppress
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from manyhop.client.types import Event

T = TypeVar("T")


async def until_disconnected(request: Request, work: Awaitable[T]) -> T:
    """The result of `work`, which is cancelled if the client leaves. Read the body first."""
    task = asyncio.ensure_future(work)
    watcher = asyncio.create_task(_disconnect(request.receive))
    try:
        await asyncio.wait((task, watcher), return_when=asyncio.FIRST_COMPLETED)
    finally:
        watcher.cancel()
        task.cancel()
        await asyncio.wait((task,))
    if task.cancelled():
        raise ClientDisconnect
    return task.result()


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def started(items: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """The same items, the first already taken: a refusal must come before the first byte."""

    async def again() -> AsyncGenerator[T | None, None]:
        async with aclosing(items):
            first = await anext(items)
            yield None  # Paused inside the block, so that closing this closes `items`.
            yield first
            async for item in items:
                yield item

    stream = again()
    await anext(stream)
    return stream  # type: ignore[return-value]


def frame(event: Event) -> str:
    """The event's own fields are also at the top level, so `job_complete` is itself an Answer."""
    fields = event.model_dump(mode="json")
    data = json.dumps(fields["data"] | fields, separators=(",", ":"))
    return f"id: {event.id}\nevent: {event.event_type}\ndata: {data}\n\n"


async def frames(batches: AsyncGenerator[list[Event], None]) -> AsyncGenerator[str, None]:
    async with aclosing(batches):
        async for batch in batches:
            yield "".join(map(frame, batch))


class EventStream(Response):
    """Sends each text as it comes and a comment during silence; closes `texts` on disconnect."""

    media_type = "text/event-stream"

    def __init__(self, texts: AsyncGenerator[str, None], status_code: int = 200) -> None:
        self._texts = texts
        self.status_code = status_code
        self.background = None
        self.init_headers({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        period_s = request.app.state.backend.settings.server.keep_alive_s

        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(period_s)
                await write(": keep-alive\n\n")

        async def pump() -> None:
            async with aclosing(self._texts):
                async for text in self._texts:
                    await write(text)

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        comments = asyncio.create_task(keep_alive())
        try:
            with suppress(ClientDisconnect):
                await until_disconnected(request, pump())
        finally:
            comments.cancel()
        await write("", more=False)
