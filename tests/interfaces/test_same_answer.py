import json

import httpx_sse
import openai

from manyhop.client import Client, answer_of
from manyhop.engine.models import loading
from manyhop.serving import cli
from tests.service.scripted import QUESTION, Models


def test_every_way_of_asking_gives_the_same_answer_and_citations(
    films, tmp_path, monkeypatch, capsys
):
    key = films.keys["admin"]
    monkeypatch.setenv("MANYHOP_API_KEY", key)
    for role in ("generator", "planner", "verifier", "embedder"):
        monkeypatch.setattr(loading, f"load_{role}", getattr(Models(), f"load_{role}"))

    def command(*arguments):
        assert cli.run([*map(str, arguments), "--data", str(films.settings.data), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    body, got = {"query": QUESTION, "cache": False}, {}
    with Client(films.url) as client:
        got["json"] = client.http.post("/query", json=body).json()
        with httpx_sse.connect_sse(client.http, "POST", "/query/stream", json=body) as source:
            got["sse"] = list(source.iter_sse())[-1].json()
        got["job"] = answer_of(list(client.stream(QUESTION, cache=False))[-1]).model_dump()
        call = {"name": "ask", "arguments": {"question": QUESTION}}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"Accept": "application/json, text/event-stream"}
        reply = httpx_sse.EventSource(client.http.post("/mcp", json=rpc, headers=accept))
        got["mcp"] = list(reply.iter_sse())[-1].json()["result"]["structuredContent"]

    chat = openai.OpenAI(base_url=f"{films.url}/v1", api_key=key).chat.completions
    request = {"model": "default", "messages": [{"role": "user", "content": QUESTION}]}
    got["openai"] = chat.create(**request).manyhop
    got["openai stream"] = list(chat.create(**request, stream=True))[-1].manyhop

    got["ask"] = command("ask", QUESTION)
    got["ask --url"] = command("ask", QUESTION, "--url", films.url)
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": QUESTION, "answers": ["Brno"]}))
    command("eval", tmp_path / "q.jsonl", "--out", tmp_path / "out")
    got["eval"] = json.loads((tmp_path / "out" / "results.jsonl").read_text())

    fields = ("status", "answer", "explanation", "citations")
    shown = {way: {field: answer[field] for field in fields} for way, answer in got.items()}
    assert (shown["json"]["answer"], len(shown["json"]["citations"])) == ("Brno", 2)
    assert shown == dict.fromkeys(got, shown["json"])
    assert len({answer["job_id"] for answer in got.values()}) == len(got)
