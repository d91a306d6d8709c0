"""Admission, cancelling, draining, and one coordinator taking over from another."""

import asyncio
from contextlib import aclosing

import pytest
import sqlalchemy as sa

from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR, Caller
from manyhop.engine.errors import NotFound, Overloaded, Unavailable
from manyhop.engine.overrides import Overrides
from manyhop.engine.store.leases import Leases
from tests.coordination.simulation import (
    Reply,
    World,
    end,
    log_of,
    of_type,
    resumed_from,
    simulate,
    timeline,
)

CHAIN = Query(query="name a\nname b #1\nname c #2")


def total(world, name, label):
    return next(t.value for t in world.jobs.counters() if (t.series.name, t.label) == (name, label))


def test_a_stalled_coordinator_loses_its_job_and_can_no_longer_write_to_it(monkeypatch):
    world = World({"b A": [Reply(5.9, "from the old owner"), Reply(2, "B")]})
    monkeypatch.setattr(Leases, "renew", lambda *_: [])

    async def main():
        old = world.coordinator()
        async with world.coordinator():
            log = await log_of(old, CHAIN)
            assert old.load == 0
            await old.close()
            return log

    log = simulate(main())
    assert log == world.jobs.events(log[0].job_id)
    assert timeline(log, "job_resumed") == [(6.5, None)]
    assert [task.text for task in world.tasks if "old" not in task.text] == [
        "a",
        "b A",
        "b A",
        "c B",
    ]
    assert end(log) == (9.5, "C B")
    assert total(world, "jobs", "answered") == 1


def test_a_log_that_cannot_be_replayed_ends_in_a_clear_error():
    log = World().ask(CHAIN)
    world = World()
    whole = resumed_from(
        world, [log[0], log[1].model_copy(update={"event_type": "from_the_future"})]
    )
    assert whole[-1].data["message"] == "the job could not be resumed"


def test_a_live_coordinator_keeps_a_job_for_longer_than_its_lease():
    async def main(world):
        async with world.coordinator() as one, world.coordinator():
            return await log_of(one, Query(query="name a"))

    assert not of_type(simulate(main(World({"a": Reply(20, "A")}))), "job_resumed")


def test_a_repeated_call_gets_the_same_job_on_any_coordinator_and_only_for_its_owner():
    async def main(world):
        async with world.coordinator() as one, world.coordinator() as other:
            job_id = await one.submit(CHAIN, OPERATOR)
            with pytest.raises(NotFound):
                await other.answer(CHAIN, Caller(name="eve"), job_id=job_id)
            logs = await asyncio.gather(*(log_of(c, CHAIN, job_id=job_id) for c in (one, other)))
        assert logs[0] == logs[1] == world.jobs.events(job_id)
        assert total(world, "job_starts", "submitted") == total(world, "jobs", "answered") == 1

    simulate(main(World()))


def test_a_full_coordinator_refuses_at_once_and_a_draining_one_finishes_what_it_admitted():
    async def main(world):
        async with world.coordinator() as coordinator:
            ids = [await coordinator.submit(CHAIN, OPERATOR) for _ in range(2)]
            with pytest.raises(Overloaded, match="limit"):
                await coordinator.submit(CHAIN, OPERATOR)
            await coordinator.drain()
            with pytest.raises(Overloaded, match="shutting down"):
                await coordinator.answer(CHAIN, OPERATOR)
        assert [world.jobs.job(id, OPERATOR).answer.answer for id in ids] == ["C B A"] * 2

    simulate(main(World(max_jobs=2)))


def test_evaluation_cannot_take_the_last_places_from_people():
    async def main():
        async with World(max_jobs=4).coordinator() as coordinator:
            for _ in range(3):
                await coordinator.submit(CHAIN, OPERATOR, priority=1)
            with pytest.raises(Overloaded):
                await coordinator.submit(CHAIN, OPERATOR, priority=1)
            assert (await coordinator.answer(CHAIN, OPERATOR)).answer == "C B A"

    simulate(main())


def test_jobs_left_after_a_drain_pass_at_once_to_the_next_coordinator_with_their_overrides():
    world = World({"b A": Reply(1, "B", 0.6)})

    async def main():
        async with world.coordinator() as old:
            strict = Overrides(settings={"scheduler.soft": 0.7})
            job_id = await old.submit(CHAIN, OPERATOR, overrides=strict)
            await old.drain(timeout_s=1.48)
        async with world.coordinator():
            return [event async for batch in world.jobs.follow(job_id) for event in batch]

    log = simulate(main())
    assert timeline(log, "job_resumed", "correction_started") == [
        (1.5, "job_resumed", None),
        (2.5, "correction_started", 2),
    ]


@pytest.mark.parametrize("where", ["here", "elsewhere", "by closing the stream"])
def test_a_cancelled_job_stops_its_work_and_ends_once(where):
    async def main(world):
        async with world.coordinator() as one, world.coordinator() as other:
            async with aclosing(one.stream(CHAIN, OPERATOR)) as batches:
                job_id = (await anext(batches))[0].job_id
                if where != "by closing the stream":
                    await (one if where == "here" else other).cancel(job_id)
                    assert [batch async for batch in batches][-1][-1].is_last
            await asyncio.sleep(0.01)
            assert world.running == one.load == 0
        assert world.jobs.job(job_id, OPERATOR).state == "cancelled"
        assert total(world, "jobs", "cancelled") == 1

    simulate(main(World()))


def store_down(monkeypatch, start_s, end_s, *, after_commit=False):
    append = Leases.append

    def flaky(leases, batch):
        is_down = start_s <= asyncio.get_running_loop().time() < end_s
        lost = append(leases, batch) if after_commit or not is_down else None
        if is_down:
            raise sa.exc.OperationalError("", None, Exception())
        return lost

    monkeypatch.setattr(Leases, "append", flaky)


@pytest.mark.parametrize("after_commit", [False, True])
def test_a_job_outlives_a_restart_of_the_store_with_no_event_lost_or_repeated(
    monkeypatch, after_commit
):
    world = World()
    store_down(monkeypatch, 0.5, 8, after_commit=after_commit)
    log = world.ask(CHAIN)
    assert log == world.jobs.events(log[0].job_id)
    assert end(log) == (3, "C B A")
    assert total(world, "steps", "verified") == 3


def test_a_job_that_cannot_be_stored_is_refused(monkeypatch):
    world = World()
    store_down(monkeypatch, 0, 999)
    with pytest.raises(Unavailable, match="store"):
        world.ask(CHAIN)


def test_events_are_written_together(monkeypatch):
    batches, append = [], Leases.append
    monkeypatch.setattr(Leases, "append", lambda *both: batches.append(1) or append(*both))
    logs = World().ask(*[CHAIN] * 20, cache=False)
    assert sum(map(len, logs)) > 300
    assert len(batches) <= 5
