"""Real vLLM inside Serve replicas: the generator, and the planner with its adapter."""

import asyncio
import json
from contextlib import aclosing

import httpx
import pytest

from manyhop.serving.server import running
from tests.models.support import VLLM_ON_CPU, chat, endless, small_generator, text_of
from tests.service.helpers import eventually, metric

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1500)]

FILMS = [
    {"id": "film", "title": "Glass Harbor", "text": "Glass Harbor is a film by Ines Moravec."},
    {"id": "director", "title": "Ines Moravec", "text": "Ines Moravec was born in Brno."},
]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    planner = {"backend": "vllm", "vllm_options": {"enforce_eager": True}}
    settings = small_generator("vllm").changed(
        {"data": tmp_path_factory.mktemp("data"), "models": {"planner": planner}}
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VLLM_ON_CPU.items():
            patch.setenv(name, value)
        with (
            running(settings, port=0) as url,
            httpx.Client(base_url=url, timeout=300, trust_env=False) as http,
        ):
            corpus = "\n".join(map(json.dumps, FILMS))
            http.post("/documents", files={"file": ("films.jsonl", corpus)}).raise_for_status()
            yield http


def test_a_question_is_planned_by_vllm_and_answered(http):
    question = "Where was the director of Glass Harbor born?"
    answer = http.post("/query", json={"query": question, "deadline_s": 120}).json()
    assert (answer["status"], answer["answer"], answer["warnings"]) == ("answered", "Brno", [])
    assert any(step["depends_on"] for step in answer["steps"])


def test_a_constrained_request_through_serve_is_aborted_when_its_stream_closes(http):
    from ray import serve

    from manyhop.actors.generator import RemoteGenerator
    from manyhop.cluster.application import NAME

    def running_in_vllm():
        return metric(http, "manyhop_vllm_num_requests_running")

    async def use():
        generator = RemoteGenerator(serve.get_deployment_handle("generator", NAME), "generator")
        assert await text_of(generator, chat("Name a beast.", regex="yak|zebra")) in (
            "yak",
            "zebra",
        )
        async with aclosing(generator.generate(endless())) as stream:
            await anext(stream)
            await asyncio.to_thread(eventually, lambda: running_in_vllm() == 1)
        await asyncio.to_thread(eventually, lambda: running_in_vllm() == 0)

    before = metric(http, "manyhop_vllm_generation_tokens")
    asyncio.run(use())
    assert 0 < metric(http, "manyhop_vllm_generation_tokens") - before < endless().max_tokens
