"""The MCP server, through the official client."""

import contextlib

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.conftest import served
from tests.service.scripted import QUESTION


@contextlib.asynccontextmanager
async def connect(server, key="reader", transport=None, **options):
    headers = {"Authorization": f"Bearer {server.keys[key]}"}
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, timeout=120) as http,
        mcp.Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as it,
    ):
        yield it


async def test_ask_and_search_are_listed_and_answer(films):
    async with connect(films) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        asked = await client.call_tool("ask", {"question": QUESTION})
        found = await client.call_tool("search", {"query": "Paper Orchard", "k": 1})
    assert set(tools) == {"ask", "search"}
    assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools.values())
    assert asked.content[0].text.startswith("Brno")
    assert asked.structured_content["citations"][-1]["quote"] == "Ines Moravec was born in Brno."
    assert [hit["document_id"] for hit in found.structured_content["hits"]] == ["Paper Orchard"]


@pytest.mark.parametrize(("key", "hits"), [("reader", 0), ("board", 1)])
async def test_a_key_sees_only_its_groups_documents(films, key, hits):
    async with connect(films, key) as client:
        found = await client.call_tool("search", {"query": "studio sold", "collection": "minutes"})
    assert len(found.structured_content["hits"]) == hits


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"question": " "}, "question"),
        ({"question": QUESTION, "colection": "minutes"}, "colection"),
    ],
)
async def test_bad_arguments_come_back_for_the_model_to_read(films, arguments, cause):
    async with connect(films) as client:
        result = await client.call_tool("ask", arguments)
    assert result.is_error
    assert cause in result.content[0].text


def test_no_key_no_tools(films):
    reply = films.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert (reply.status_code, reply.json()["error_code"]) == (401, "UNAUTHORIZED")


class RoundRobin(httpx2.AsyncHTTPTransport):
    """A load balancer: each request goes to the next replica, under a public host name."""

    def __init__(self, *servers):
        super().__init__()
        self.ports, self.sent = [httpx2.URL(server.url).port for server in servers], 0

    async def handle_async_request(self, request):
        self.sent += 1
        request.url = request.url.copy_with(port=self.ports[self.sent % len(self.ports)])
        request.headers["Host"] = "manyhop.example"
        return await super().handle_async_request(request)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_any_replica_takes_any_request_of_a_session(films, mode):
    with served(films.settings) as second:
        balancer = RoundRobin(films, second)
        async with connect(films, transport=balancer, mode=mode) as client:
            results = [await client.call_tool("ask", {"question": QUESTION}) for _ in range(2)]
    assert [result.structured_content["answer"] for result in results] == ["Brno", "Brno"]
    assert balancer.sent > 2
