"""How many requests a key may make, at all gateway replicas together.

Each replica admits from a token bucket of its own, so no request waits for the store. Once a
second it adds what it admitted to a total there, and learns from that what the others admitted.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from manyhop.engine.store.jobs import JobStore
from manyhop.serving.errors import RateLimited

_SHARE_AFTER_S = 1.0


@dataclass
class _Bucket:
    tokens: float
    """Below zero if the replicas together admitted too many, which the key then waits out."""
    at: float
    unshared: int = 0
    total: float | None = None
    """Of all replicas, when this one last shared."""
    spilled: float = 0
    """The tokens that a full bucket has lost since then. The others' requests spend these first."""


class RateLimiter:
    def __init__(
        self, per_minute: int, jobs: JobStore, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._per_minute, self._jobs, self._clock = per_minute, jobs, clock
        self._buckets: dict[str, _Bucket] = {}
        self._sharing: dict[str, asyncio.Task[None]] = {}

    def admit(self, name: str) -> None:
        """Raises RateLimited."""
        if name not in self._sharing:
            self._sharing[name] = asyncio.create_task(self._share_later(name))
        bucket = self._refilled(name)
        if bucket.tokens < 1:
            raise RateLimited(f"this key may make {self._per_minute} requests a minute")
        bucket.tokens -= 1
        bucket.unshared += 1

    async def share(self, name: str) -> None:
        own = self._refilled(name).unshared
        try:
            total = await asyncio.to_thread(self._jobs.add, "requests", name, own)
        except sa.exc.SQLAlchemyError:
            return  # They are added once the store is back.
        bucket = self._refilled(name)
        others = 0 if bucket.total is None else total - bucket.total - own
        bucket.tokens -= max(others - bucket.spilled, 0)
        bucket.unshared, bucket.total, bucket.spilled = bucket.unshared - own, total, 0

    async def _share_later(self, name: str) -> None:
        try:
            await asyncio.sleep(_SHARE_AFTER_S)
            with suppress(RuntimeError):  # A replica that is exiting has no threads left.
                await self.share(name)
        finally:
            del self._sharing[name]

    def _refilled(self, name: str) -> _Bucket:
        now = self._clock()
        bucket = self._buckets.setdefault(name, _Bucket(self._per_minute, now))
        tokens = bucket.tokens + (now - bucket.at) * self._per_minute / 60
        bucket.tokens, bucket.at = min(tokens, self._per_minute), now
        bucket.spilled += tokens - bucket.tokens
        return bucket
