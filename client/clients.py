"""The two clients. They only send and wait: `routes` and `following` hold the logic."""

import asyncio
import contextlib
import functools
import os
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import httpx
from httpx_sse import EventSource

from manyhop.client import evaluation_routes, routes
from manyhop.client.errors import ClientError, unreachable
from manyhop.client.following import Follower
from manyhop.client.routes import Call, QueryOptions
from manyhop.client.types import Event

DEFAULT_URL = "http://127.0.0.1:8000"
# The service sends a comment every 15 s, so a longer silence is a dead connection.
_STREAM_TIMEOUT = httpx.Timeout(60, connect=10)

P = ParamSpec("P")
T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


def _connect(
    kind: type[Http],
    url: str | None,
    api_key: str | None,
    timeout_s: float | None,
    options: dict[str, Any],
) -> Http:
    url = (url or os.environ.get("MANYHOP_URL") or DEFAULT_URL).strip()
    key = (os.environ.get("MANYHOP_API_KEY", "") if api_key is None else api_key).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise ClientError("BAD_INPUT", f"the address must look like {DEFAULT_URL}, not {url!r}")
    # Left to httpx, the error would print the key.
    if not (key.isascii() and key.isprintable()):
        raise ClientError("BAD_INPUT", "the API key holds characters that no key has")
    if url.lower().startswith("http://"):
        # Reading the certificates takes longer than a search. This context trusts none.
        options = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)} | options
    try:
        http = kind(base_url=url, timeout=httpx.Timeout(timeout_s, connect=10), **options)
    except httpx.InvalidURL as error:
        raise ClientError("BAD_INPUT", f"{url!r} is not an address: {error}") from None
    if key:
        http.headers["Authorization"] = f"Bearer {key}"
    return http


@contextlib.contextmanager
def _reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise unreachable(url, str(error) or type(error).__name__) from error


def _blocking(route: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(route, assigned=("__name__", "__doc__"))
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = route(*args, **kwargs)
        with _reaching(self.http.base_url):
            return call.result(self.http.send(call.request(self.http)))

    return method


def _awaitable(
    route: Callable[P, Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(route, assigned=("__name__", "__doc__"))
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = route(*args, **kwargs)
        with _reaching(self.http.base_url):
            return call.result(await self.http.send(call.request(self.http)))

    return method


class Client:
    """A manyhop service. Failures raise `ClientError`.

        with Client("http://127.0.0.1:8000", api_key=key) as client:
            print(client.ask("Who leads Project Heron?").answer)

    `url` and `api_key` default to MANYHOP_URL and MANYHOP_API_KEY. `reconnects` is how often in a
    row a stream may fail to connect. Other options go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_s: float | None = 600,
        reconnects: int = 10,
        **options: Any,
    ) -> None:
        self.http = _connect(httpx.Client, url, api_key, timeout_s, options)
        self._reconnects = reconnects

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def stream(
        self, question: str, **options: Unpack[QueryOptions]
    ) -> Generator[Event, None, None]:
        """Ask, and yield each event once, in order. Closing it early cancels the job."""
        job_id, finished = self.submit(question, **options).job_id, False
        try:
            with contextlib.closing(self.events(job_id)) as events:
                for event in events:
                    finished = event.is_last
                    yield event
        finally:
            if not finished and not self.http.is_closed:
                with contextlib.suppress(ClientError):
                    self.cancel(job_id)

    def events(self, job_id: str, after: int = 0) -> Generator[Event, None, None]:
        """Replay a job's events after an id, then follow it to its end, reconnecting as needed."""
        follower = Follower(job_id, after, self._reconnects)
        while not follower.finished:
            request = self.http.stream(
                "GET", follower.path, headers=follower.headers, timeout=_STREAM_TIMEOUT
            )
            try:
                with _reaching(self.http.base_url), request as response:
                    if not response.is_success:
                        response.read()
                    if follower.has_events(response):
                        for message in EventSource(response).iter_sse():
                            yield from follower.receive(message.data)
            except ClientError as error:
                time.sleep(follower.wait_s(error))
            else:
                time.sleep(follower.wait_s(None))

    ask = _blocking(routes.ask)
    search = _blocking(routes.search)
    submit = _blocking(routes.submit)
    job = _blocking(routes.job)
    jobs = _blocking(routes.jobs)
    cancel = _blocking(routes.cancel)
    feedback = _blocking(routes.feedback)
    trace = _blocking(routes.trace)
    logs = _blocking(routes.logs)
    upload = _blocking(routes.upload)
    documents = _blocking(routes.documents)
    delete_document = _blocking(routes.delete_document)
    passage = _blocking(routes.passage)
    collections = _blocking(routes.collections)
    me = _blocking(routes.me)
    keys = _blocking(routes.keys)
    create_key = _blocking(routes.create_key)
    revoke_key = _blocking(routes.revoke_key)
    health = _blocking(routes.health)
    ready = _blocking(routes.ready)
    metrics = _blocking(routes.metrics)

    evaluate = _blocking(evaluation_routes.evaluate)
    runs = _blocking(evaluation_routes.runs)
    run = _blocking(evaluation_routes.run)
    cancel_run = _blocking(evaluation_routes.cancel_run)
    results = _blocking(evaluation_routes.results)
    report = _blocking(evaluation_routes.report)
    summary = _blocking(evaluation_routes.summary)
    compare = _blocking(evaluation_routes.compare)
    retry_failed = _blocking(evaluation_routes.retry_failed)
    rewrites = _blocking(evaluation_routes.rewrites)
    propose = _blocking(evaluation_routes.propose)
    approve = _blocking(evaluation_routes.approve)
    reject = _blocking(evaluation_routes.reject)
    prompts = _blocking(evaluation_routes.prompts)
    releases = _blocking(evaluation_routes.releases)
    rollback = _blocking(evaluation_routes.rollback)
    cases = _blocking(evaluation_routes.cases)
    accept_case = _blocking(evaluation_routes.accept_case)
    reject_case = _blocking(evaluation_routes.reject_case)


class AsyncClient:
    """`Client` for asyncio, with the same methods.

    Wrap a stream that may be left early in `contextlib.aclosing`, so that its job stops at once.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_s: float | None = 600,
        reconnects: int = 10,
        **options: Any,
    ) -> None:
        self.http = _connect(httpx.AsyncClient, url, api_key, timeout_s, options)
        self._reconnects = reconnects

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self.http.aclose()

    async def stream(
        self, question: str, **options: Unpack[QueryOptions]
    ) -> AsyncGenerator[Event, None]:
        """Ask, and yield each event once, in order. Closing it early cancels the job."""
        job_id, finished = (await self.submit(question, **options)).job_id, False
        try:
            async with contextlib.aclosing(self.events(job_id)) as events:
                async for event in events:
                    finished = event.is_last
                    yield event
        finally:
            if not finished and not self.http.is_closed:
                with contextlib.suppress(ClientError):
                    await self.cancel(job_id)

    async def events(self, job_id: str, after: int = 0) -> AsyncGenerator[Event, None]:
        """Replay a job's events after an id, then follow it to its end, reconnecting as needed."""
        follower = Follower(job_id, after, self._reconnects)
        while not follower.finished:
            request = self.http.stream(
                "GET", follower.path, headers=follower.headers, timeout=_STREAM_TIMEOUT
            )
            try:
                with _reaching(self.http.base_url):
                    async with request as response:
                        if not response.is_success:
                            await response.aread()
                        if not follower.has_events(response):
                            return
                        async with contextlib.aclosing(EventSource(response).aiter_sse()) as sse:
                            async for message in sse:
                                for event in follower.receive(message.data):
                                    yield event
            except ClientError as error:
                await asyncio.sleep(follower.wait_s(error))
            else:
                await asyncio.sleep(follower.wait_s(None))

    ask = _awaitable(routes.ask)
    search = _awaitable(routes.search)
    submit = _awaitable(routes.submit)
    job = _awaitable(routes.job)
    jobs = _awaitable(routes.jobs)
    cancel = _awaitable(routes.cancel)
    feedback = _awaitable(routes.feedback)
    trace = _awaitable(routes.trace)
    logs = _awaitable(routes.logs)
    upload = _awaitable(routes.upload)
    documents = _awaitable(routes.documents)
    delete_document = _awaitable(routes.delete_document)
    passage = _awaitable(routes.passage)
    collections = _awaitable(routes.collections)
    me = _awaitable(routes.me)
    keys = _awaitable(routes.keys)
    create_key = _awaitable(routes.create_key)
    revoke_key = _awaitable(routes.revoke_key)
    health = _awaitable(routes.health)
    ready = _awaitable(routes.ready)
    metrics = _awaitable(routes.metrics)

    evaluate = _awaitable(evaluation_routes.evaluate)
    runs = _awaitable(evaluation_routes.runs)
    run = _awaitable(evaluation_routes.run)
    cancel_run = _awaitable(evaluation_routes.cancel_run)
    results = _awaitable(evaluation_routes.results)
    report = _awaitable(evaluation_routes.report)
    summary = _awaitable(evaluation_routes.summary)
    compare = _awaitable(evaluation_routes.compare)
    retry_failed = _awaitable(evaluation_routes.retry_failed)
    rewrites = _awaitable(evaluation_routes.rewrites)
    propose = _awaitable(evaluation_routes.propose)
    approve = _awaitable(evaluation_routes.approve)
    reject = _awaitable(evaluation_routes.reject)
    prompts = _awaitable(evaluation_routes.prompts)
    releases = _awaitable(evaluation_routes.releases)
    rollback = _awaitable(evaluation_routes.rollback)
    cases = _awaitable(evaluation_routes.cases)
    accept_case = _awaitable(evaluation_routes.accept_case)
    reject_case = _awaitable(evaluation_routes.reject_case)
