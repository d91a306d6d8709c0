"""Two replicas of everything on two worker nodes, with scripted models. The tests run in order."""

import asyncio
import contextlib
import itertools
import os
import re
import signal
import time
from collections import Counter
from datetime import datetime

import aiohttp
import httpx
import pytest

from tests.cluster.stack import follow, replicas, stack
from tests.service.helpers import events, eventually, metric
from tests.service.proxies import queries
from tests.service.scripted import DOCUMENTS, ENDLESS, FILMS, QUESTION, Models, question

pytestmark = pytest.mark.cluster

ROLES = ("coordinator", "generator", "planner", "verifier", "retriever", "gateway")
JOBS = 200
CALL_S = 8
"""Long enough that 200 jobs at once do not saturate two cores."""
ENDED = Counter()
"""The outcome of every job, as its client saw it."""


@pytest.fixture(scope="module")
def cluster():
    changes = {
        "cluster": {"layout": "split", **{role: {"replicas": 2} for role in ROLES}},
        "scheduler": {"max_jobs": JOBS, "max_total_steps": 4 * JOBS, "cache_entries": 0},
    }
    with stack(changes, Models(plan_s=CALL_S, read_s=CALL_S)) as running:
        running.http.post(
            "/documents", files={"file": ("films.jsonl", DOCUMENTS)}
        ).raise_for_status()
        yield running


def outcome(last):
    return last.get("status") or ("cancelled" if last["error_code"] == "CANCELLED" else "failed")


def test_events_pass_nginx_while_the_job_still_runs(cluster):
    stream = events(cluster.http, "POST", "/query/stream", json={"query": ENDLESS})
    job = next(stream)["job_id"]
    assert cluster.http.get(f"/jobs/{job}").status_code == 202
    stream.close()
    eventually(lambda: cluster.http.get(f"/jobs/{job}").status_code == 409)
    ENDED["cancelled"] += 1


def test_a_stream_resumes_on_another_node_with_nothing_lost_or_repeated(cluster):
    job = cluster.http.post("/jobs", json={"query": QUESTION}).json()["job_id"]
    seen = []
    for url in itertools.cycle(cluster.proxies[1:]):  # A proxy prefers its own node's gateway.
        headers = {"Last-Event-ID": str(len(seen))}
        stream = events(cluster.http, "GET", f"{url}/jobs/{job}/events", headers=headers)
        seen += itertools.islice(stream, 5)
        stream.close()
        if seen[-1]["event_type"] == "job_complete":
            break
    whole = cluster.http.get(f"/trace/{job}").json()["events"]
    assert [(e["id"], e["data"]) for e in seen] == [(e["id"], e["data"]) for e in whole]
    assert seen[-1]["answer"] == "Brno"
    ENDED["answered"] += 1


async def client(session, number, stop, logs):
    """One job after another."""
    await asyncio.sleep(number * 3 * CALL_S / JOBS)
    film = list(FILMS)[number % len(FILMS)]
    while not stop.is_set():
        with contextlib.suppress(aiohttp.ClientError):
            async with session.post("/jobs", json={"query": question(film)}) as response:
                job = (await response.json())["job_id"] if response.status == 202 else None
            if job:
                logs.append((film, await follow(session, job)))
        await asyncio.sleep(0.3)


async def disturb(cluster):
    """Returns when the node was lost. Each process killed is a replica of this test's cluster."""
    lost = cluster.workers[0]
    for role in ROLES:
        alive = await asyncio.to_thread(replicas, role)
        # The replacement may still be starting when its node goes, so the other node's must live.
        [victim] = [replica for replica in alive if replica["node_id"] == lost.node_id]
        os.kill(victim["pid"], signal.SIGKILL)
        await asyncio.sleep(4)
    await asyncio.to_thread(
        eventually, lambda: all(len(replicas(role)) == 2 for role in ROLES), 120
    )
    await asyncio.to_thread(cluster.postgres.stop)
    await asyncio.sleep(1)
    await asyncio.to_thread(cluster.postgres.start)
    await asyncio.sleep(10)
    at = time.time()
    await asyncio.to_thread(cluster.nodes.kill, lost)
    return at


def longest_silence_s(log, since):
    """Beyond one scripted call, between two events of a job after `since`."""
    times = [datetime.fromisoformat(event["timestamp"]).timestamp() for event in log]
    gaps = [b - max(a + CALL_S, since) for a, b in itertools.pairwise(times) if b > since]
    return max([0, *gaps])


async def test_every_accepted_job_ends_once_through_every_kind_of_loss(cluster):
    stop, logs = asyncio.Event(), []
    async with asyncio.timeout(240), cluster.session() as session, asyncio.TaskGroup() as clients:
        for number in range(JOBS):
            clients.create_task(client(session, number, stop, logs))
        await asyncio.sleep(3 * CALL_S)
        lost_at = await disturb(cluster)
        await asyncio.sleep(3)
        stop.set()

    ENDED.update(outcome(log[-1]) for _, log in logs)
    kinds = [Counter(event["event_type"] for event in log) for _, log in logs]
    right = sum(log[-1].get("answer") == FILMS[film][1] for film, log in logs)
    others = [log for (_, log), kind in zip(logs, kinds, strict=True) if not kind["job_resumed"]]
    stall_s = max(longest_silence_s(log, lost_at) for log in others)
    resumed, retries = (sum(kind[name] for kind in kinds) for name in ("job_resumed", "tool_retry"))
    print(f"\n{len(logs)} jobs, {right} right, {resumed} resumed, {retries} calls retried,")
    print(f"longest stall after the node's loss {stall_s:.1f} s, outcomes {dict(ENDED)}")

    for (film, log), kind in zip(logs, kinds, strict=True):
        assert [event["id"] for event in log] == list(range(1, len(log) + 1))
        assert kind["job_complete"] + kind["job_failed"] == 1
        assert log[-1].get("answer") == FILMS[film][1] or outcome(log[-1]) in ("failed", "partial")
    assert resumed and retries, "the faults hit no job"
    assert right >= 0.99 * len(logs)
    assert stall_s <= 8


def test_prometheus_agrees_with_the_clients_and_has_every_series(cluster):
    def ask(query):
        reply = httpx.get(f"{cluster.prometheus}/api/v1/query", params={"query": query})
        return reply.raise_for_status().json()["data"]["result"]

    # A job whose 202 was lost with its gateway ran all the same, and its client sent another.
    eventually(lambda: metric(cluster.http, "manyhop_jobs_running") == 0)
    listed = []
    while page := cluster.http.get(f"/jobs?limit=200&offset={len(listed)}").json()["jobs"]:
        listed += page
    stored = Counter(job["status"] for job in listed)
    print(f"\n{stored.total()} jobs stored, {ENDED.total()} seen to their end by a client")
    assert not ENDED - stored
    assert stored.total() - ENDED.total() <= 0.01 * stored.total()

    def scraped():
        return Counter(
            {r["metric"]["outcome"]: int(r["value"][1]) for r in ask("manyhop_jobs_total")}
        )

    eventually(lambda: scraped() == stored)
    for query in queries():
        ask(query)
        assert all(ask(name) for name in re.findall(r"manyhop_\w+", query)), query
