"""Each test runs against both clients."""

import asyncio
import contextlib
import inspect
import pickle
import socket
import subprocess
import sys
import threading
from datetime import datetime, timedelta

import httpx
import pydantic
import pytest

from manyhop.client import AsyncClient, Client, ClientError, answer_of
from tests.service.scripted import ENDLESS, QUESTION


class Blocking:
    """An AsyncClient that is called as a Client is."""

    def __init__(self, runner, client):
        self._run, self._client = runner.run, client

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self._client, name)(*args, **kwargs)
            return self._items(result) if inspect.isasyncgen(result) else self._run(result)

        return call

    def _items(self, generator):
        async def wait(awaitable):
            return await awaitable

        try:
            while item := self._run(wait(anext(generator, None))):
                yield item
        finally:
            self._run(wait(generator.aclose()))


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with contextlib.ExitStack() as stack:

        def connect(*args, **kwargs):
            if request.param == "sync":
                return stack.enter_context(Client(*args, **kwargs))
            client = Blocking(stack.enter_context(asyncio.Runner()), AsyncClient(*args, **kwargs))
            stack.callback(client.aclose)
            return client

        yield connect


@pytest.fixture
def client(connect, films):
    return connect(films.url, films.keys["admin"])


def test_ask_search_and_read_the_job_back(client):
    answer = client.ask(QUESTION, cache=False, deadline_s=600)
    assert (answer.status, answer.answer) == ("answered", "Brno")
    assert client.job(answer.job_id) == answer
    assert client.jobs(limit=1)[0].job_id == answer.job_id
    citation = answer.citations[0]
    assert citation.quote in client.passage(citation.passage_id).text
    assert client.search("Paper Orchard", k=1).hits[0].document_id == "Paper Orchard"

    events = client.trace(answer.job_id).events
    assert list(client.events(answer.job_id)) == events
    assert list(client.events(answer.job_id, after=events[-1].id)) == []
    page = client.logs(limit=2, job_id=answer.job_id, since=datetime.now() - timedelta(hours=1))
    assert ([row.id for row in page.rows], page.next) == ([e.id for e in events[:2]], 2)


def test_feedback_is_stored(client, films):
    job_id = client.ask(QUESTION).job_id
    client.feedback(job_id, "down", "Prague")
    stored = films.backend.jobs.feedback()[-1]
    assert (stored.job_id, stored.helpful, stored.answer) == (job_id, False, "Prague")


def test_documents_with_awkward_names_and_their_groups(client, tmp_path):
    name, path = "q3/50% off? #1 é.txt", tmp_path / "plain.txt"
    path.write_text("The plain file.")
    options = {"collection": "scratch", "metadata": {"year": 2025}}
    report = client.upload((name, b"Half price."), path, ("a.txt", b""), groups="hr", **options)
    assert [file.status for file in report.documents] == ["ready", "ready", "failed"]

    def groups():
        return next(d.groups for d in client.documents("scratch") if d.id == name)

    client.upload((name, b"Full price."), collection="scratch")
    assert groups() == ("hr",)
    with pytest.raises(ValueError, match="empty"):
        client.upload(("new.txt", b"Secret."), collection="scratch", groups=[""])
    with pytest.raises(ValueError, match="comma"):
        client.upload(("new.txt", b"Secret."), collection="scratch", groups=["Sales, Europe"])
    assert "scratch" in client.collections()
    assert client.delete_document(name, "scratch") == [name]
    for id in ("plain.txt", "a.txt"):
        client.delete_document(id, "scratch")
    assert client.documents("scratch") == []
    with pytest.raises(ClientError, match="document"):
        client.delete_document("..", "scratch")


def test_keys_and_operation(client, connect, films, request):
    name = f"guest {request.node.callspec.id}"
    guest = connect(films.url, client.create_key(name, groups=["hr"]))
    assert (guest.me().role, guest.me().groups) == ("read", ["hr"])
    client.revoke_key(name)
    listed = client.keys()
    assert next(key for key in listed if key.name == name).revoked_at
    with pytest.raises(ClientError) as raised:
        guest.me()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.error_code, error.is_transient) == (401, "UNAUTHORIZED", False)
    guest.health()
    guest.ready()
    assert "manyhop_jobs_total" in client.metrics()


def test_the_address_and_key_come_from_the_environment(connect, films, monkeypatch):
    monkeypatch.setenv("MANYHOP_URL", f"{films.url}/")
    monkeypatch.setenv("MANYHOP_API_KEY", f"{films.keys['board']}\r\n")
    assert connect().me().name == "board"


def test_mistakes_are_caught_before_anything_is_sent(client, connect):
    with pytest.raises(pydantic.ValidationError, match="colection"):
        client.ask(QUESTION, colection="minutes")
    with pytest.raises(TypeError, match="jobid"):
        client.logs(jobid="x")
    with pytest.raises(ClientError, match="must look like"):
        connect("localhost:8000")
    with pytest.raises(ClientError) as raised:
        connect("http://127.0.0.1", "secret\nkey")
    assert "secret" not in str(raised.value)


def test_closing_a_stream_early_cancels_its_job(client):
    with contextlib.closing(client.stream(ENDLESS)) as events:
        job_id = next(events).job_id
        assert client.job(job_id).status == "running"
    with pytest.raises(ClientError, match="CANCELLED"):
        answer_of(list(client.events(job_id))[-1])


@contextlib.contextmanager
def cutting_proxy(url):
    """Drops every connection in the middle of the third event that it carries."""
    target, requests = httpx.URL(url), []

    def relay(listener):
        with contextlib.suppress(OSError):
            while True:
                near = listener.accept()[0]
                with near, socket.create_connection((target.host, target.port)) as far:
                    request = near.recv(65536)
                    while request.startswith(b"POST") and not request.endswith(b"}"):
                        request += near.recv(65536)
                    requests.append(request.decode())
                    far.sendall(request.replace(b"keep-alive", b"close"))
                    reply = b"".join(iter(lambda far=far: far.recv(65536), b""))
                    events = reply.split(b"\ndata: ")
                    near.sendall(b"\ndata: ".join([*events[:3], b"{"]) if events[3:] else reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests
        listener.shutdown(socket.SHUT_RDWR)


def test_a_stream_resumes_after_dropped_connections(connect, client, films):
    with cutting_proxy(films.url) as (url, requests):
        events = list(connect(url, films.keys["admin"], reconnects=1).stream(QUESTION))
    assert events == client.trace(events[0].job_id).events
    assert answer_of(events[-1]).answer == "Brno"
    assert sum(request.startswith("POST") for request in requests) == 1
    assert "Last-Event-ID: 2\r\n" in requests[2]


def test_reconnecting_gives_up_and_says_why(connect):
    asked = []

    def bad_gateway(request):
        asked.append(request)
        return httpx.Response(502, text="<html>Bad Gateway</html>")

    client = connect("http://127.0.0.1", reconnects=2, transport=httpx.MockTransport(bad_gateway))
    with pytest.raises(ClientError, match="answered 502"):
        list(client.events("job"))
    assert len(asked) == 3


def test_a_refusal_carries_its_wait_and_another_sites_page_is_no_answer(connect):
    body = {"error_code": "OVERLOADED", "message": "too many jobs"}
    replies = [httpx.Response(200, html="<p>"), httpx.Response(429, json=body)]
    replies[1].headers["Retry-After"] = "2"
    client = connect("http://127.0.0.1", transport=httpx.MockTransport(lambda _: replies.pop()))
    with pytest.raises(ClientError) as raised:
        client.ask(QUESTION)
    assert (raised.value.retry_after_s, raised.value.is_transient) == (2, True)
    with pytest.raises(ClientError, match="BAD_RESPONSE"):
        client.ask(QUESTION)


def test_both_clients_have_the_same_methods():
    assert set(vars(Client)) ^ set(vars(AsyncClient)) == {
        *("close", "__enter__", "__exit__"),
        *("aclose", "__aenter__", "__aexit__"),
    }


def test_the_client_imports_nothing_of_the_service():
    code = "from manyhop.client import Client; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ray", "torch", "numpy", "fastapi", "manyhop.engine"} & set(modules)
