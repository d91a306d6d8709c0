import asyncio
from contextlib import suppress
from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.store.jobs import JobStore
from manyhop.serving.errors import RateLimited
from manyhop.serving.metrics import Refusals
from manyhop.serving.rates import RateLimiter


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 20), st.lists(st.floats(0, 30), max_size=100))
async def test_the_bucket_admits_a_burst_and_then_its_rate(per_minute, gaps):
    now, admitted = 0.0, 0
    limiter = RateLimiter(per_minute, Unshared(), lambda: now)
    for gap in gaps:
        now += gap
        try:
            limiter.admit("ana")
            admitted += 1
        except RateLimited:
            assert gap < 60 / per_minute + 1e-6
    assert min(len(gaps), per_minute) <= admitted <= per_minute * (1 + now / 60) + 1e-6


class Unshared:
    def add(self, name, label, amount):
        return amount


async def admitted_by_three(database, seconds, tries_a_second):
    now, admitted = 0, 0
    replicas = [RateLimiter(60, JobStore(database), lambda: now) for _ in range(3)]
    for second in seconds:
        now = second
        for replica in replicas:
            with suppress(RateLimited):
                for _ in range(tries_a_second):
                    replica.admit("ana")
                    admitted += 1
            await replica.share("ana")
    return admitted


async def test_replicas_share_one_limit(database):
    # Alone, each would admit 60 at once and 40 more. Their first second's six go unshared.
    assert 95 <= await admitted_by_three(database, range(40), 2) <= 60 + 40 + 6 + 6


async def test_requests_long_ago_at_other_replicas_cost_nothing_now(database):
    assert await admitted_by_three(database, range(0, 600, 60), 19) == 10 * 3 * 19


def test_counts_that_come_due_as_a_replica_exits_raise_nothing(monkeypatch):
    monkeypatch.setattr("manyhop.serving.rates._SHARE_AFTER_S", 0)
    monkeypatch.setattr("manyhop.serving.metrics._FLUSH_AFTER_S", 0)

    async def exiting():
        await asyncio.get_running_loop().shutdown_default_executor()
        store = Mock()
        RateLimiter(10, store).admit("ana")
        Refusals(store).count("NOT_FOUND")
        return await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    assert asyncio.run(exiting()) == [None, None]
