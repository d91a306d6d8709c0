"""Evaluation on Ray Data, against a service on a head and two worker nodes."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from manyhop.cluster.launcher import loopback_nodes
from manyhop.engine.settings import Settings
from manyhop.serving.server import running
from tests.service.helpers import eventually
from tests.service.postgres import free_port
from tests.service.scripted import DOCUMENTS, ENDLESS, FILMS, Models, question

pytestmark = pytest.mark.cluster


def case(n):
    film = list(FILMS)[n % len(FILMS)]
    usual = {"id": f"q{n}", "question": question(film), "answers": [FILMS[film][1]]}
    if n % 10 == 3:
        return usual | {"max_steps": 1}
    return usual | {"question": ENDLESS, "deadline_s": 2} if n % 20 == 5 else usual


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])  # For the scripted models.
    changes = {
        "data": tmp_path_factory.mktemp("data"),
        "cluster": {"layout": "compact", "coordinator": {"replicas": 2}},
        "server": {"drain_s": 1},
        "evaluation": {"concurrency": 4},
    }
    with loopback_nodes(num_cpus=0) as nodes:
        for _ in range(2):
            nodes.add(free_port(), num_cpus=1)
        settings, models = Settings().changed(changes), Models(plan_s=1)
        with (
            running(settings, port=0, address=nodes.address, models=models) as url,
            httpx.Client(base_url=url, timeout=300, trust_env=False) as http,
        ):
            http.post("/documents", files={"file": ("films.jsonl", DOCUMENTS)}).raise_for_status()
            yield SimpleNamespace(http=http, address=nodes.address)


def workers():
    """Ray Data's actors, which the nodes that this process started are running."""
    found = []
    for process in psutil.Process().children(recursive=True):
        if "EvaluationWorker" in " ".join(process.as_dict(["cmdline"])["cmdline"] or ()):
            found.append(process)
    return found


def test_fifty_questions_give_fifty_rows_through_a_lost_worker_and_a_restart(service, tmp_path):
    (tmp_path / "q.jsonl").write_text("\n".join(json.dumps(case(n)) for n in range(50)))
    results = tmp_path / "out/results.jsonl"
    arguments = f"eval q.jsonl --out out --address {service.address} --json"
    command = [sys.executable, "-m", "manyhop.serving.cli", *arguments.split()]

    def wait_for_rows(least):
        def has_them():
            assert first.poll() is None
            return results.exists() and results.read_text().count("\n") >= least

        eventually(has_them, 300)

    slowly = os.environ | {"MANYHOP_EVALUATION__CONCURRENCY": "2"}
    with subprocess.Popen(command, cwd=tmp_path, env=slowly) as first:
        try:
            wait_for_rows(8)
            [worker] = workers()
            worker.kill()
            wait_for_rows(results.read_text().count("\n") + 8)
        finally:
            first.kill()
    kept = [json.loads(line) for line in results.read_text().split("\n")[:-1]]
    assert len(kept) < 50

    summary = json.loads(subprocess.check_output(command, cwd=tmp_path))
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    assert [row["id"] for row in rows] == [f"q{n}" for n in range(50)]
    assert all(row in rows for row in kept)
    assert (summary["n"], summary["partial_jobs"] + summary["failed_jobs"]) == (50, 8)
    assert summary["f1"] == pytest.approx(42 / 50)
    recorded = summary["provenance"]
    assert {"index:default", "planner", "reader", "prompts"} <= recorded["versions"].keys()
    assert recorded["settings"]["scheduler"] and recorded["prompts"]["explain"]
    assert service.http.get("/eval/summary").json()["n"] == 50


def test_the_gateway_evaluates_on_ray_data_and_a_release_reaches_every_replica(service):
    http = service.http
    run = http.post("/eval/run", json={"questions": [case(0), case(1)], "wait": True}).json()
    assert (run["state"], run["done"]) == ("complete", 2)
    rewrite = http.post("/eval/prompt-rewrite", json={"prompt": "read", "text": "Be brief."}).json()
    assert http.post(f"/eval/prompt-rewrite/{rewrite['id']}/approve").json()["version"] == 1

    def all_use_it():
        """Jobs that overlap go to both coordinators."""
        jobs = [
            http.post("/jobs", json={"query": question("Night Ferry")}).json() for _ in range(6)
        ]
        starts = [http.get(f"/trace/{job['job_id']}").json()["events"][0] for job in jobs]
        return all(start["data"]["prompts"] == {"read": "Be brief."} for start in starts)

    eventually(all_use_it)
