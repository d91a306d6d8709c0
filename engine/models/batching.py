"""Runs an encoder on a thread of its own, over batches drawn from all its callers."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from manyhop.engine.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

_DELAY_PER_ITEM_S = 0.01
"""Calls are served in order of arrival plus this, so a question overtakes a bulk ingest."""


@dataclass
class _Call:
    items: Sequence[Any]
    rank: float
    future: Future[list[Any]] = field(default_factory=Future)
    waiting: dict[int, tuple[int, Any]] | None = None
    """The width and encoding of each item still to run; None until they are encoded."""
    results: dict[int, Any] = field(default_factory=dict)

    def settle(self, outcome: list[Any] | Exception) -> None:
        # The caller may cancel at any moment.
        with suppress(InvalidStateError):
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Batcher(Generic[Item, Result]):
    """Never waits for a batch to fill: a batch is whatever has queued up meanwhile.

    `encode` gives an item's padded width and its encoding. Only items of equal width share a
    batch, so an item's result does not depend on its neighbours.
    """

    def __init__(
        self,
        encode: Callable[[Item], tuple[int, Any]],
        run: Callable[[int, list[Any]], list[Result]],
        batch_tokens: int,
    ) -> None:
        self._encode, self._run, self._batch_tokens = encode, run, batch_tokens
        self._calls: list[_Call] = []
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="encoder", daemon=True)
        self._thread.start()

    async def __call__(self, items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        call = _Call(items, time.monotonic() + len(items) * _DELAY_PER_ITEM_S)
        with self._changed:
            self.check_health()
            self._calls.append(call)
            self._changed.notify()
        return await asyncio.wrap_future(call.future)

    def check_health(self) -> None:
        if self._closed or not self._thread.is_alive():
            raise Unavailable("the encoder has stopped")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        for call in self._calls:
            call.settle(Unavailable("the encoder has stopped"))

    def _work(self) -> None:
        while True:
            with self._changed:
                self._calls = [call for call in self._calls if not call.future.done()]
                self._changed.wait_for(lambda: self._calls or self._closed)
                if self._closed:
                    return
                calls = sorted(self._calls, key=lambda call: call.rank)
            self._run_batch(*self._next_batch(calls))

    def _next_batch(self, calls: list[_Call]) -> tuple[int, list[tuple[_Call, int, Any]]]:
        """The first call's next item, and those of its width from any call, while they fit."""
        width = 0
        batch: list[tuple[_Call, int, Any]] = []
        for call in calls:
            if call.waiting is None:
                try:
                    call.waiting = dict(enumerate(map(self._encode, call.items)))
                except Exception as error:
                    call.settle(error)
                    continue
            for index, (its_width, encoding) in list(call.waiting.items()):
                width = width or its_width
                if its_width == width:
                    del call.waiting[index]
                    batch.append((call, index, encoding))
                    if (len(batch) + 1) * width > self._batch_tokens:
                        return width, batch
        return width, batch

    def _run_batch(self, width: int, batch: list[tuple[_Call, int, Any]]) -> None:
        if not batch:
            return
        try:
            results = self._run(width, [encoding for _, _, encoding in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][0].settle(error)
            else:
                # Find the item at fault, so that only its caller fails.
                for entry in batch:
                    self._run_batch(width, [entry])
            return
        for (call, index, _), result in zip(batch, results, strict=True):
            call.results[index] = result
            if len(call.results) == len(call.items):
                call.settle([call.results[n] for n in range(len(call.items))])
