"""Keys, roles, ownership, and what a server with no keys lets in."""

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.settings import Settings
from manyhop.serving.auth import is_public
from manyhop.serving.server import running
from tests.service.scripted import DOCUMENTS, QUESTION


def test_every_route_but_health_and_the_console_needs_a_key(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    server.key("ana")
    assert {path for path in paths if is_public(path)} == {"/healthz", "/readyz"}
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for method, path in [*routes, ("post", "/mcp"), ("get", "/openapi.json")]:
        response = server.http.request(method, path)
        assert response.status_code == (200 if is_public(path) else 401), path
    assert response.json()["error_code"] == "UNAUTHORIZED"
    assert response.headers["www-authenticate"] == "Bearer"


def test_keys_count_at_once_and_revoking_the_last_does_not_open_the_server(server):
    assert server.http.get("/me").json()["name"] == "operator"
    made = server.http.post("/keys", json={"name": "ana", "role": "admin", "groups": ["hr"]})
    ana = {"Authorization": f"bearer {made.json()['key']}"}
    assert server.http.get("/me").status_code == 401
    assert server.http.get("/me", headers=ana).json()["groups"] == ["hr"]
    assert made.json()["key"] not in server.http.get("/keys", headers=ana).text
    assert server.http.delete("/keys/ana", headers=ana).status_code == 204
    assert server.http.get("/me", headers=ana).status_code == 401
    assert server.http.get("/me").status_code == 401


def test_each_role_includes_the_one_before(server):
    outcomes = {}
    for role in ("read", "write", "admin"):
        key = server.key(role, role)
        outcomes[role] = (
            server.http.get("/documents", headers=key).status_code,
            server.upload("note.md", "The gate opens at six.", key).status_code,
            server.http.delete("/documents/note.md", headers=key).status_code,
            server.http.get("/keys", headers=key).status_code,
        )
    assert outcomes == {
        "read": (200, 403, 403, 403),
        "write": (200, 200, 200, 403),
        "admin": (200, 200, 200, 200),
    }


def test_a_job_is_visible_only_to_its_owner_and_admins(server):
    server.upload("films.jsonl", DOCUMENTS)
    ana, bo, root = server.key("ana"), server.key("bo", "write"), server.key("root", "admin")
    job = server.http.post("/query", json={"query": QUESTION}, headers=ana).json()["job_id"]
    for key, visible in ((ana, True), (root, True), (bo, False)):
        replies = [
            server.http.get(f"/jobs/{job}", headers=key),
            server.http.get(f"/jobs/{job}/events", headers=key),
            server.http.get(f"/trace/{job}", headers=key),
            server.http.post(f"/jobs/{job}/feedback", json={"rating": "up"}, headers=key),
            server.http.delete(f"/jobs/{job}", headers=key),
        ]
        assert all(r.is_success if visible else r.status_code == 404 for r in replies)
        for path in ("/jobs", "/logs", f"/logs?job_id={job}"):
            assert (job in server.http.get(path, headers=key).text) == visible


def test_with_no_keys_other_sites_and_proxies_are_refused(server):
    refused = [
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "[bad"},
        {"X-Forwarded-For": "127.0.0.1"},
    ]
    for headers in refused:
        assert server.upload("a.md", "Text.", headers).json()["error_code"] == "FORBIDDEN", headers
    allowed = [
        {"Origin": server.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost:8000"},
        {"Host": "[::1]:8000"},
        {"Authorization": "Bearer not-needed"},
    ]
    for headers in allowed:
        assert server.http.get("/documents", headers=headers).json()["documents"] == []
    key = server.key("ana")
    assert all(server.http.get("/me", headers=key | headers).is_success for headers in refused)


def test_with_no_keys_only_loopback_is_bound(tmp_path):
    with pytest.raises(BadInput, match="keys create"), running(Settings(data=tmp_path), "0.0.0.0"):
        pass


def test_a_port_in_use_is_refused_before_anything_starts(server):
    port = server.http.base_url.port
    with pytest.raises(BadInput, match=f"port {port}"), running(server.settings, port=port):
        pass


def test_one_key_s_rate_limit_does_not_touch_another_or_health(start_server):
    server = start_server({"server": {"requests_per_minute": 1}})
    ana, bo = server.key("ana"), server.key("bo")
    assert server.http.get("/me", headers=ana).is_success
    refused = server.http.get("/me", headers=ana)
    assert (refused.status_code, refused.json()["error_code"]) == (429, "RATE_LIMITED")
    assert int(refused.headers["retry-after"]) >= 1
    assert server.http.get("/healthz", headers=ana).is_success
    metrics = server.http.get("/metrics", headers=bo).text
    assert 'manyhop_refusals_total{reason="rate_limited"} 1.0' in metrics
