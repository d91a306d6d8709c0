"""Calls between deployments. Our errors cross as themselves, and no other error's text does."""

import asyncio
import contextvars
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import Any

from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from manyhop.engine.errors import ManyhopError, Unavailable
from manyhop.engine.faults import presentable

_LOAD_S = 600


class ReplicaLost(Unavailable):
    """The call may or may not have been carried out."""


class Replica:
    """The receiving side: runs the async methods of its named parts.

    An error is returned as a value. Raised, Serve would wrap it, and log its text.
    """

    parts: dict[str, Any]

    async def call(self, part: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return await getattr(self.parts[part], method)(*args, **kwargs)
        except Exception as error:
            return presentable(error)

    async def stream(self, part: str, method: str, /, *args: Any) -> AsyncGenerator[Any, None]:
        try:
            async with aclosing(getattr(self.parts[part], method)(*args)) as items:
                async for item in items:
                    yield item
        except Exception as error:
            yield presentable(error)

    async def ready(self) -> bool:
        """Whether it takes new work."""
        return True

    async def gauges(self) -> dict[str, float]:
        """Measurements of this replica, by the names that they have in /metrics."""
        return {}


class Remote:
    """The calling side: `await remote.method(...)` runs it on one part of some replica.

    Nothing is retried here; the scheduler decides that, and logs it.
    """

    def __init__(self, handle: Any, part: str) -> None:
        self._part, self._handle = part, handle
        self._call = handle.options(method_name="call")
        self._ready = handle.options(method_name="ready")
        self._stream = handle.options(method_name="stream", stream=True)

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._invoke, method)

    async def _invoke(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        with self._sent(self._call, self._part, method, *args, **kwargs) as response:
            result = await response
        return _checked(result)

    async def load(self, model: str) -> None:
        """On every replica, since any of them may get the next call."""
        try:
            everywhere = contextvars.Context().run(
                self._handle.broadcast, "call", self._part, "load", model
            )
            results = await everywhere.results_async(timeout_s=_LOAD_S)
        except (RayError, RayServeException, TimeoutError) as error:
            raise ReplicaLost(f"the {self._part} stopped answering") from error
        for result in results:
            _checked(result)

    async def takes_work(self) -> bool:
        with self._sent(self._ready) as response:
            return bool(await response)

    async def streamed(
        self, method: str, *args: Any, affinity: str | None = None
    ) -> AsyncGenerator[Any, None]:
        """Closing the stream cancels the call in the replica."""
        handle = self._stream.options(session_id=affinity) if affinity else self._stream
        with self._sent(handle, self._part, method, *args) as response:
            async for item in response:
                yield _checked(item)

    @contextmanager
    def _sent(self, handle: Any, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        # Serve cancels a call along with the request whose context it was made in. But a job
        # outlives the request that submitted it, and jobs share calls.
        response = contextvars.Context().run(handle.remote, *args, **kwargs)
        try:
            yield response
        except (RayError, RayServeException) as error:
            raise ReplicaLost(f"the {self._part} stopped answering") from error
        except (asyncio.CancelledError, GeneratorExit):
            with suppress(RayError, RayServeException):
                response.cancel()
            raise


def _checked(value: Any) -> Any:
    if isinstance(value, ManyhopError):
        raise value
    return value


@asynccontextmanager
async def within(seconds: float, role: str) -> AsyncIterator[None]:
    """Serve holds a call for as long as its deployment has no replica."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Unavailable(f"the {role} is not answering") from None
