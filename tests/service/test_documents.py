"""Documents over HTTP, and what a write key cannot do with them."""

import asyncio
import json

from manyhop.engine.access import OPERATOR
from tests.service.helpers import eventually

SECRET = "The Heron budget is 48,000 euros."


def found(server, query, headers=None, **fields):
    response = server.http.post("/search", json={"query": query, **fields}, headers=headers)
    return {hit["document_id"]: hit for hit in response.raise_for_status().json()["hits"]}


def test_upload_search_replace_and_delete(server):
    name = "policies/meals #1.md"
    form = {"collection": "hr", "metadata": '{"year": 2031}'}
    [made] = server.upload(name, "The meal allowance is 60 euros.", **form).json()["documents"]
    assert (made["id"], made["status"]) == (name, "ready")
    assert server.http.get("/collections").json() == {"collections": ["hr"]}
    assert not found(server, "meal allowance")
    assert not found(server, "meal allowance", collection="hr", filter={"year": 2030})

    server.upload(name, "The meal allowance is 75 euros.", **form)
    [hit] = found(server, "meal allowance", collection="hr", filter={"year": 2031}).values()
    passage = f"/passages/{hit['passage_id'].replace('#', '%23')}?collection=hr"
    assert server.http.get(passage).json()["text"] == "The meal allowance is 75 euros."

    address = "/documents/policies/meals %231.md?collection=hr"
    assert server.http.delete(address).json() == {"deleted": [name]}
    assert not found(server, "meal allowance", collection="hr")
    assert server.http.get(passage).status_code == server.http.delete(address).status_code == 404


def test_the_citation_of_a_whole_table_opens_for_those_who_may_see_it(server):
    finance, other = server.key("fin", "write", ["finance"]), server.key("other")
    rows = "".join(f"{n},{'late' if n % 2 else 'sent'}\n" for n in range(30))
    server.upload("orders.csv", f"order,status\n{rows}", finance, groups="finance")
    [table] = asyncio.run(server.backend.retriever.catalog(OPERATOR.scope("default"))).tables
    address = f"/passages/{table.id.replace('#', '%23')}"
    passage = server.http.get(address, headers=finance).json()
    assert (passage["document_id"], passage["text"]) == ("orders.csv", "order,status")
    assert server.http.get(address, headers=other).status_code == 404


def test_each_file_fails_alone_and_the_list_is_paged(server):
    files = [("file", ("a.md", "The gate opens at six.")), ("file", ("b.pdf", "not a PDF"))]
    reply = server.http.post("/documents", files=files).json()
    assert {d["id"]: d["status"] for d in reply["documents"]} == {
        "a.md": "ready",
        "b.pdf": "failed",
    }
    first = server.http.get("/documents?limit=1").json()
    second = server.http.get(f"/documents?limit=1&offset={first['next']}").json()
    assert (second["documents"][0]["status"], second["next"]) == ("failed", None)
    alone = server.upload("c.md", "")
    assert alone.status_code == 422
    assert "c.md" in alone.json()["message"]


def test_an_upload_need_not_be_waited_for(server):
    assert server.upload("a.md", "The gate opens at six.", wait="false").status_code == 202
    eventually(lambda: '"ready"' in server.http.get("/documents").text)


def test_a_write_key_cannot_see_replace_or_delete_what_is_closed_to_it(server):
    finance, other = server.key("fin", "write", ["finance"]), server.key("other", "write")
    server.upload("budget.md", SECRET, finance, groups="finance")
    passage = found(server, "Heron budget", finance)["budget.md"]["passage_id"].replace("#", "%23")

    assert not found(server, "Heron budget", other)
    assert server.http.get("/documents", headers=other).json()["documents"] == []
    assert server.http.get("/collections", headers=other).json()["collections"] == []
    assert server.http.get(f"/passages/{passage}", headers=other).status_code == 404
    assert server.http.delete("/documents/budget.md", headers=other).status_code == 404
    line = json.dumps({"id": "budget.md", "title": "Budget", "text": "It is zero."})
    for name, text in (("budget.md", "It is zero."), ("budget.md", ""), ("more.jsonl", line)):
        assert server.upload(name, text, other).is_client_error
    assert found(server, "Heron budget", finance)["budget.md"]["text"] == SECRET


def test_replacing_a_document_keeps_it_closed(server):
    finance, other = server.key("fin", "write", ["finance"]), server.key("other")
    server.upload("budget.md", "It is open.", finance, groups="finance")
    server.upload("budget.md", SECRET, finance)
    assert not found(server, "Heron budget", other)


def test_a_misplaced_option_is_refused_so_that_nothing_is_left_open(server):
    assert server.upload("budget.md", SECRET, group="finance").status_code == 422
    files = {"file": ("budget.md", SECRET)}
    assert server.http.post("/documents?groups=finance", files=files).status_code == 422
    for blank in ("", " , "):
        assert server.upload("budget.md", SECRET, groups=blank).status_code == 422
    assert server.upload("budget.md", SECRET, metadata="[1]").status_code == 422
    assert server.http.get("/documents").json()["documents"] == []


def test_a_file_s_name_is_never_a_local_path(server, tmp_path):
    local = tmp_path / "local.md"
    local.write_text(SECRET)
    for name in (str(local), "../" * 12 + str(local), f"file://{local}"):
        assert server.upload(name, "The gate opens at six.").status_code < 500
    assert server.http.post("/documents", data={"file": str(local)}).status_code == 422
    assert server.http.post("/documents", json={"path": str(local)}).status_code == 422
    assert local.read_text() == SECRET
    assert SECRET not in str(found(server, "Heron budget"))
