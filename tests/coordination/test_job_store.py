"""The store of jobs, on SQLite and on PostgreSQL."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from manyhop.engine.access import OPERATOR, Caller
from manyhop.engine.errors import NotFound
from manyhop.engine.reasoning.types import Finding, Support
from manyhop.engine.store.blanking import DELETED, Blanker
from manyhop.engine.store.jobs import JobStore
from manyhop.engine.store.leases import Append, Leases
from tests.coordination.simulation import World


@pytest.fixture(scope="module")
def log():
    async def quoting(task, services):
        supports = tuple(
            Support(
                document_id=name, passage_id=name, source="", location="", quote=f"{name} says \0."
            )
            for name in ("memo", "policy")
        )
        return Finding(value="memo says \0.", confidence=1, supports=supports)

    return World({"a?": quoting}).ask("name a?")


def holder(database, name, now=0):
    return Leases(database, name, 5, lambda: now)


def test_a_lease_fences_off_the_old_owner_and_counters_move_once(database, log):
    job_id, jobs, old, new = (
        log[0].job_id,
        JobStore(database),
        holder(database, "old"),
        holder(database, "new", 6),
    )
    for _ in range(2):
        assert old.append([Append(job_id, 1, log[:3])]) == set()
    assert new.append([Append(job_id, 1, log[:3])]) == {job_id}
    assert holder(database, "early", 4).claim(9, ()) == []
    assert new.claim(9, ()) == [(job_id, 2)]
    assert old.append([Append(job_id, 1, log[3:])]) == {job_id}

    jobs.request_cancel(job_id)
    assert (old.renew([job_id]), new.renew([job_id]), jobs.running()) == ([], [job_id], 1)
    assert new.append([Append(job_id, 2, log[3:])]) == set()
    assert jobs.events(job_id) == log
    assert holder(database, "late", 99).claim(9, ()) == []

    jobs.add("refusals", "overloaded", 2)
    totals = {(total.series.name, total.label): total for total in jobs.counters()}
    assert totals["jobs", "answered"].value == totals["job_starts", "submitted"].value == 1
    assert totals["job_duration_seconds", "answered"].buckets[-1] == ("+Inf", 1)
    assert (totals["jobs", "failed"].value, totals["refusals", "overloaded"].value) == (0, 2)


async def test_a_finished_job_is_read_blanked_and_deleted(database, log):
    job_id, jobs, leases = log[0].job_id, JobStore(database), holder(database, "one")
    leases.append([Append(job_id, 1, log[:4])])
    assert jobs.delete_older_than(1) == 0
    followed = []
    async for batch in jobs.follow(job_id, after=2):
        followed += batch
        if not batch[-1].is_last:
            rest = [Append(job_id, 1, log[4:])]
            asyncio.get_running_loop().call_later(0.01, leases.append, rest)
    assert followed == log[2:]
    assert [batch async for batch in jobs.follow(job_id, after=len(log))] == []

    assert jobs.recent(Caller(name="operator"))[0].question == "name a?"
    assert jobs.logs(OPERATOR, event_type="plan") == [e for e in log if e.event_type == "plan"]
    assert jobs.logs(OPERATOR, limit=2, offset=1) == log[1:3]
    assert jobs.recent(Caller(name="eve")) == jobs.logs(Caller(name="eve")) == []
    with pytest.raises(NotFound):
        jobs.job(job_id, Caller(name="eve"))

    jobs.blank_quotes("another collection", ["memo"])
    assert jobs.events(job_id) == log
    jobs.blank_quotes("default", ["memo"])
    stored = str(jobs.events(job_id))
    assert "memo says" not in stored and "policy says" in stored
    assert jobs.job(job_id, OPERATOR).answer.answer == DELETED

    jobs.add_feedback(job_id, True)
    jobs.add_feedback(job_id, False, "Brno")
    assert [(each.helpful, each.answer) for each in jobs.feedback()] == [(False, "Brno")]
    assert jobs.delete_older_than(1) == 1
    assert jobs.events(job_id) == jobs.feedback() == []
    assert any(total.value for total in jobs.counters())


def test_two_deletions_at_once_do_not_restore_each_others_quotes(database, log, monkeypatch):
    job_id, jobs = log[0].job_id, JobStore(database)
    holder(database, "one").append([Append(job_id, 1, log)])
    both_have_read = threading.Barrier(2)

    def after_the_other(*arguments):
        with suppress(threading.BrokenBarrierError):  # It waits its turn, as it should.
            both_have_read.wait(0.5)
        return Blanker(*arguments)

    monkeypatch.setattr("manyhop.engine.store.jobs.Blanker", after_the_other)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(jobs.blank_quotes, ["default"] * 2, [["memo"], ["policy"]]))
    assert "says" not in str(jobs.events(job_id))
