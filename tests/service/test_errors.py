"""Bad requests get a clear error, and our faults give nothing away."""

import json
import logging
import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from manyhop.engine.faults import JsonFormatter
from tests.service.scripted import DOCUMENTS, QUESTION

JSON = {"Content-Type": "application/json"}
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))


def test_every_error_has_a_code_and_names_its_cause(server):
    http = server.http
    cases = [
        (http.get("/nowhere"), 404, "Not Found"),
        (http.get("/query"), 405, "Not Allowed"),
        (http.get("/trace/unknown"), 404, "no such job"),
        (http.get("/jobs/a%00b"), 422, "NUL"),
        (http.get("/logs?limit=0"), 422, "limit"),
        (http.post("/query", json={"query": " "}), 422, "query"),
        (http.post("/query", json={"query": "x" * 2001}), 422, "2000"),
        (http.post("/query", json={"query": "Why?", "colection": "hr"}), 422, "colection"),
        (http.post("/query", json={"query": "Why?", "context_budget": 10**9}), 422, "budget"),
        (http.post("/query", content="{", headers=JSON), 422, "not valid JSON"),
        (http.post("/query", content='{"query": "\\ud800"}', headers=JSON), 422, "query"),
        (http.post("/query", content='{"query": "a", "\\ud800": 1}', headers=JSON), 422, ""),
        (http.post("/query", content='{"query": "Why?"}'), 422, "Content-Type"),
    ]
    for response, status, cause in cases:
        assert response.status_code == status, response.text
        assert response.json().keys() == {"error_code", "message"}
        assert response.json()["error_code"].isupper()
        assert cause in response.json()["message"]


def test_text_and_numbers_that_no_store_takes_are_no_server_error(start_server, store_settings):
    server = start_server({"store": {"url": store_settings.store.url}})
    server.upload("films.jsonl", DOCUMENTS)

    def post(path, **body):
        return server.http.post(path, content=json.dumps(body), headers=JSON).status_code

    job_id = server.http.post("/query", json={"query": QUESTION}).json()["job_id"]
    for odd, status in (("a\0b", 200), ("a\ud800", 422), (float("nan"), 422)):
        turns = [{"role": "user", "content": odd}]
        for wanted in ({"site": odd}, {"site": [odd]}):
            assert post("/search", query="Brno", filter=wanted) == status
            assert post("/query", query=QUESTION, filter=wanted) == status
        assert post("/query", query=odd) == status
        assert post("/query", query=QUESTION, history=turns) == status
        assert post("/v1/chat/completions", messages=turns) == status
        assert post("/v1/chat/completions", messages=turns, model=odd) in (404, 422)
        assert post(f"/jobs/{job_id}/feedback", rating="down", answer=odd) == 422
        assert post("/eval/run", questions=[{"id": odd, "question": "Why?"}]) == 422
        assert post("/keys", name=odd) == 422
        line = json.dumps({"id": str(odd), "title": str(odd), "text": "Gate.", "site": odd})
        assert server.upload("odd.jsonl", line).status_code == 200
        form = {"metadata": json.dumps({"site": odd})}
        assert server.upload("a.md", "The gate opens at six.", **form).status_code == status
        assert server.http.get("/documents").status_code == 200
    assert post("/search", query="Brno", filter={"\ud800": 1}) == 422
    assert post("/keys", name="ada", groups=["\ud800"]) == 422


def test_a_body_past_its_limit_is_refused_with_or_without_a_length(start_server):
    server = start_server({"server": {"max_body_bytes": 2000, "max_upload_bytes": 8000}})
    body = json.dumps({"query": "Why?", "history": [{"role": "user", "content": "x" * 3000}]})
    for response, setting in (
        (server.http.post("/query", content=body, headers=JSON), "max_body_bytes"),
        (server.http.post("/query", content=iter([body.encode()]), headers=JSON), "max_body_bytes"),
        (server.upload("a.md", "word " * 2000), "max_upload_bytes"),
    ):
        assert (response.status_code, response.json()["error_code"]) == (413, "TOO_LARGE")
        assert setting in response.json()["message"]
    assert server.upload("a.md", "word " * 1000).is_success


def test_a_foreign_error_s_text_reaches_neither_the_client_nor_the_log(server, monkeypatch, caplog):
    async def broken(*_):
        raise KeyError("Heron " + "budget")

    monkeypatch.setattr(server.backend.coordinator, "search", broken)
    with caplog.at_level(logging.ERROR, "manyhop"):
        response = server.http.post("/search", json={"query": "Why?"})
    assert (response.status_code, response.json()["error_code"]) == (500, "INTERNAL")
    line = JsonFormatter().format(caplog.records[-1])
    assert json.loads(line)["error"] == "KeyError"
    assert "Heron" not in response.text + line


def test_a_store_that_is_down_is_a_503_until_it_is_back(start_server, postgres, postgres_url):
    http = start_server({"store": {"url": postgres_url}}).http
    postgres.stop()
    try:
        assert http.get("/healthz").is_success
        for response in (http.get("/readyz"), http.post("/query", json={"query": QUESTION})):
            assert (response.status_code, response.json()["error_code"]) == (503, "UNAVAILABLE")
    finally:
        postgres.start()
    assert http.post("/query", json={"query": QUESTION}).is_success


def test_schemathesis_finds_no_server_error(start_server, store_settings):
    server = start_server({"store": {"url": store_settings.store.url}})
    server.upload("films.jsonl", DOCUMENTS)
    key = server.key("root", "admin")
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json", headers=key).json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        modes = st.one_of(*(operation.as_strategy(generation_mode=m) for m in GenerationMode))

        @settings(
            derandomize=True,
            max_examples=EXAMPLES,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(modes)
        def check(case):
            response = case.call(base_url=server.url, headers=key)
            assert response.status_code < 500, (case.method, case.path, case.body, response.text)

        check()
