"""One real `serve` process on Ray with every deployment apart. The tests run in this order."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from manyhop.cluster.launcher import connected
from manyhop.engine.errors import Unavailable
from tests.service.helpers import events, eventually, metric
from tests.service.postgres import free_port
from tests.service.scripted import DOCUMENTS, ENDLESS, QUESTION, SLOW

pytestmark = pytest.mark.ray

ROOT = Path(__file__).parents[2]


def guarded(folder):
    path = os.pathsep.join(map(str, (ROOT / "tests/service/guard", ROOT)))
    # What an earlier test's launcher left in this process would hide a fault in this one's.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return kept | {"PYTHONPATH": path, "GUARD_FOLDER": str(folder)}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    changes = {"DATA": folder / "data", "CLUSTER__LAYOUT": "split", "INDEX__SHARDS": 2}
    environment = guarded(folder) | {f"MANYHOP_{k}": str(v) for k, v in changes.items()}
    log = folder / "log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "tests.service.scripted"]
        process = psutil.Popen(command, env=environment, stdout=output, stderr=output, cwd=ROOT)

    def ready():
        assert process.poll() is None, log.read_text()
        return re.search(r"Ready at (\S+)", log.read_text())

    try:
        with httpx.Client(base_url=eventually(ready, 400)[1], timeout=120, trust_env=False) as http:
            http.post("/documents", files={"file": ("films.jsonl", DOCUMENTS)}).raise_for_status()
            yield SimpleNamespace(http=http, process=process, folder=folder, log=log)
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(120)


def test_a_question_is_answered_through_every_deployment(service):
    answer = service.http.post("/query", json={"query": QUESTION}).json()
    assert (answer["answer"], answer["warnings"]) == ("Brno", [])
    streamed = list(events(service.http, "POST", "/query/stream", json={"query": QUESTION}))
    assert streamed[-1]["citations"] == answer["citations"]
    assert metric(service.http, "manyhop_jobs_total", outcome="answered") == 2
    eventually(lambda: metric(service.http, "manyhop_replicas") == 7)


def test_our_errors_cross_deployments_as_themselves(service):
    assert service.http.delete("/documents/missing.md").json()["error_code"] == "NOT_FOUND"
    rebound = service.http.get("/documents", headers={"Host": "rebound.example"})
    assert rebound.json()["error_code"] == "FORBIDDEN"


def test_the_mcp_server_runs_in_the_gateway(service):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"Accept": "application/json, text/event-stream"}
    assert '"ask"' in service.http.post("/mcp", json=call, headers=accept).text


@pytest.mark.parametrize("path", ["/query", "/query/stream"])
def test_a_disconnect_reaches_the_model(service, path):
    body = json.dumps({"query": ENDLESS})
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", service.http.base_url.port)) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        eventually(lambda: metric(service.http, "manyhop_planner_requests") == 1)
    eventually(lambda: metric(service.http, "manyhop_jobs_running") == 0)
    eventually(lambda: metric(service.http, "manyhop_planner_requests") == 0)
    assert service.http.get("/jobs").json()["jobs"][0]["status"] == "cancelled"


def test_with_the_generator_down_a_question_is_still_answered(service):
    children = service.process.children(recursive=True)
    [generator] = [p for p in children if "manyhop:generator" in "".join(p.cmdline())]
    generator.suspend()
    try:
        eventually(lambda: service.http.get("/readyz").is_success)
        answer = service.http.post("/query", json={"query": QUESTION, "cache": False}).json()
        assert (answer["status"], answer["answer"]) == ("answered", "Brno")
        assert metric(service.http, "manyhop_replicas", deployment="generator") == 0
    finally:
        generator.resume()


def test_sigterm_finishes_admitted_jobs_and_leaves_no_process(service):
    children = service.process.children(recursive=True)
    stream = events(service.http, "POST", "/query/stream", json={"query": SLOW})
    next(stream)
    service.process.terminate()
    assert list(stream)[-1]["answer"] == "Malmo"
    assert service.process.wait(120) == 0

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(alive, children)))


def test_the_log_is_json_with_job_ids_and_no_document_text(service):
    text = service.log.read_text()
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    assert any("job_id" in line for line in lines)
    assert not re.search("Moravec|Brno|Traceback", text)


def test_no_process_tried_an_outside_address(service):
    watched = (service.folder / "guarded").read_text()
    assert "dashboard.py" in watched, "the process that would call cloud metadata was not watched"
    assert not (service.folder / "outside").exists(), (service.folder / "outside").read_text()
    # Ray finds any other address of its own by aiming a socket outside, where no hook sees it.
    assert set(re.findall(r"--node[-_]ip[-_]address=(\S+)", watched)) == {"127.0.0.1"}


def test_the_guard_notices(tmp_path):
    announce = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))"  # Opens nothing.
    done = subprocess.run(
        [sys.executable, "-c", announce], env=guarded(tmp_path), capture_output=True
    )
    assert done.returncode
    assert "192.0.2.1" in (tmp_path / "outside").read_text()


def test_a_cluster_that_is_not_there_is_named_at_once():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=address), connected(address):
        pass
