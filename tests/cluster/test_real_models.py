"""Real models on the same nodes: twenty jobs, and a burst during an ingest."""

import asyncio
import json
import time

import pytest

from manyhop.engine.models import loading
from manyhop.engine.settings import Settings
from tests.cluster.stack import follow, stack
from tests.service.scripted import DOCUMENTS, FILMS, question

pytestmark = pytest.mark.cluster

CAPACITY = 10


@pytest.fixture(scope="module")
def cluster():
    loading.pull(Settings())
    changes = {"cluster": {"layout": "split"}, "scheduler": {"max_jobs": CAPACITY}}
    with stack(changes, loading) as running:
        running.http.post(
            "/documents", files={"file": ("films.jsonl", DOCUMENTS)}
        ).raise_for_status()
        yield running


async def timed(request):
    start = time.monotonic()
    async with request as response:
        return response, await response.json(), time.monotonic() - start


def test_twenty_jobs_are_answered(cluster):
    for film in list(FILMS) * 5:
        answer = cluster.http.post("/query", json={"query": question(film), "cache": False}).json()
        assert (answer["status"], answer["answer"]) == ("answered", FILMS[film][1])


async def test_a_burst_of_three_times_capacity_during_an_ingest(cluster):
    notes = "\n".join(
        json.dumps({"id": f"note-{n}", "title": f"Note {n}", "text": f"Pump {n} was oiled. " * 20})
        for n in range(300)
    )
    upload = {"files": {"file": ("notes.jsonl", notes)}, "data": {"wait": "false"}}
    assert cluster.http.post("/documents", **upload).json()["documents"][0]["status"] == "indexed"
    async with cluster.session() as session:
        query = {"query": question("Glass Harbor"), "cache": False}
        replies = await asyncio.gather(
            *(timed(session.post("/jobs", json=query)) for _ in range(3 * CAPACITY))
        )
        health = [await timed(session.get(path)) for path in ("/healthz", "/readyz")]
        admitted = [body["job_id"] for response, body, _ in replies if response.status == 202]
        logs = await asyncio.gather(*(follow(session, job) for job in admitted))

    refused = [(response, took_s) for response, _, took_s in replies if response.status != 202]
    slowest_s = max(took_s for _, took_s in refused)
    print(f"\n{len(admitted)} admitted, {len(refused)} refused, the last after {slowest_s:.2f} s")
    print("health and readiness took", ", ".join(f"{took_s:.2f} s" for *_, took_s in health))
    assert len(admitted) >= CAPACITY
    assert all(r.status == 429 and r.headers["Retry-After"] for r, _ in refused)
    assert all(response.status == 200 for response, *_ in health)
    assert [log[-1]["answer"] for log in logs] == ["Brno"] * len(admitted)
