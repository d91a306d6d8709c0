"""Questions, streams and durable jobs over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from manyhop.client.types import Answer
from tests.service.helpers import events, eventually, metric
from tests.service.scripted import DOCUMENTS, ENDLESS, QUESTION


@pytest.fixture
def http(server):
    server.upload("films.jsonl", DOCUMENTS).raise_for_status()
    return server.http


def submit(http, question):
    response = http.post("/jobs", json={"query": question})
    assert response.status_code == 202
    assert response.headers["location"] == f"/jobs/{response.json()['job_id']}"
    return response.json()["job_id"]


def test_json_stream_job_and_trace_agree_on_both_stores(start_server, store_settings):
    server = start_server({"store": {"url": store_settings.store.url}})
    server.upload("films.jsonl", DOCUMENTS).raise_for_status()
    http = server.http
    answer = Answer(**http.post("/query", json={"query": QUESTION}).json())
    assert (answer.status, answer.answer) == ("answered", "Brno")

    streamed = list(events(http, "POST", "/query/stream", json={"query": QUESTION}))
    job = streamed[0]["job_id"]
    assert [event["id"] for event in streamed] == list(range(1, len(streamed) + 1))
    assert [e["event_type"] for e in (streamed[0], streamed[-1])] == ["job_started", "job_complete"]
    assert Answer(**streamed[-1]).citations == answer.citations
    assert http.get(f"/jobs/{job}").json() == streamed[-1]["data"]
    trace = http.get(f"/trace/{job}").json()
    assert [event["data"] for event in trace["events"]] == [event["data"] for event in streamed]
    assert (trace["status"], trace["policy_violations_total"]) == ("answered", 0)
    assert metric(http, "manyhop_jobs_total", outcome="answered") == 2
    assert metric(http, "manyhop_job_duration_seconds_count") == 2


def test_a_stream_resumes_on_another_gateway_from_any_event(http, start_server):
    job = submit(http, QUESTION)
    whole = list(events(http, "GET", f"/jobs/{job}/events"))
    other, path = start_server().http, f"/jobs/{job}/events"
    for seen in (1, len(whole) // 2, len(whole) - 1):
        rest = events(other, "GET", path, headers={"Last-Event-ID": str(seen)})
        assert list(rest) == whole[seen:]
    assert other.get(path, headers={"Last-Event-ID": str(len(whole))}).status_code == 204
    assert other.get(path, headers={"Last-Event-ID": "soon"}).status_code == 422


def test_a_durable_job_survives_its_stream_and_ends_when_cancelled(http):
    job = submit(http, ENDLESS)
    stream = events(http, "GET", f"/jobs/{job}/events")
    next(stream)
    stream.close()
    assert http.get(f"/jobs/{job}").status_code == 202
    assert http.post(f"/jobs/{job}/feedback", json={"rating": "up"}).status_code == 409
    assert http.delete(f"/jobs/{job}").json()["status"] == "cancelling"
    assert list(events(http, "GET", f"/jobs/{job}/events"))[-1]["error_code"] == "CANCELLED"
    ended = http.get(f"/jobs/{job}")
    assert (ended.status_code, ended.json()["error_code"]) == (409, "CANCELLED")
    assert http.get("/jobs").json()["jobs"][0]["status"] == "cancelled"


def test_a_client_that_leaves_cancels_its_job(http):
    stream = events(http, "POST", "/query/stream", json={"query": ENDLESS})
    next(stream)
    stream.close()
    with pytest.raises(httpx.ReadTimeout):
        http.post("/query", json={"query": ENDLESS}, timeout=2)
    eventually(lambda: metric(http, "manyhop_jobs_total", outcome="cancelled") == 2)
    assert metric(http, "manyhop_jobs_running") == 0


def test_a_silent_stream_sends_comments_and_forbids_buffering(start_server):
    http = start_server({"server": {"keep_alive_s": 0.05}}).http
    with http.stream("POST", "/query/stream", json={"query": ENDLESS}) as response:
        assert response.headers["x-accel-buffering"] == "no"
        assert any(line.startswith(":") for line in response.iter_lines())


def test_a_full_server_refuses_before_the_first_byte_and_stays_healthy(start_server):
    http = start_server({"scheduler": {"max_jobs": 1}}).http
    job = submit(http, ENDLESS)
    for path in ("/query", "/query/stream", "/jobs"):
        refused = http.post(path, json={"query": QUESTION})
        assert (refused.status_code, refused.json()["error_code"]) == (429, "OVERLOADED")
        assert refused.headers["retry-after"] == "2"
    assert http.get("/readyz").is_success
    assert metric(http, "manyhop_refusals_total", reason="overloaded") == 3
    http.delete(f"/jobs/{job}")
    eventually(lambda: http.post("/query", json={"query": QUESTION}).is_success)


def test_logs_are_filtered_and_paged_and_hold_no_text(http):
    job = http.post("/query", json={"query": QUESTION}).json()["job_id"]
    rows, offset = [], 0
    while offset is not None:
        page = http.get("/logs", params={"job_id": job, "limit": 5, "offset": offset}).json()
        rows, offset = rows + page["rows"], page["next"]
    assert [row["id"] for row in rows] == [
        e["id"] for e in http.get(f"/trace/{job}").json()["events"]
    ]
    assert "Brno" not in str(rows)
    assert len(http.get("/logs?event_type=job_complete").json()["rows"]) == 1
    assert http.get("/logs?until=2001-01-01T00:00:00").json()["rows"] == []


def test_feedback_is_kept_with_its_job(server, http):
    job = http.post("/query", json={"query": QUESTION}).json()["job_id"]
    http.post(f"/jobs/{job}/feedback", json={"rating": "down", "answer": "Prague"})
    [kept] = server.backend.jobs.feedback()
    assert (kept.job_id, kept.helpful, kept.answer) == (job, False, "Prague")


def test_jobs_that_end_among_each_other_s_events_are_all_answered(http):
    def ask(_):
        return http.post("/query", json={"query": QUESTION, "cache": False}).json()

    with ThreadPoolExecutor(12) as clients:
        answers = list(clients.map(ask, range(24)))
    assert {(a["status"], a["answer"]) for a in answers} == {("answered", "Brno")}
