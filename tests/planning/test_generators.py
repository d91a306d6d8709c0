"""Whole jobs on a generator that thinks aloud, or that has a small context."""

import asyncio
import json
import re
import types
from contextlib import asynccontextmanager

import pytest

from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.local import open_engine
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.prompting import PromptFormat
from manyhop.engine.settings import Settings
from tests.coordination.simulation import of_type
from tests.models.fakes import Fake, HashEmbedder, LexicalVerifier, prompt_text

# Invented. Each hop is a look-up, its answer, and the sentence that states it.
HOPS = [
    ("Who directed Glass Harbor?", "Ines Moravec", "Glass Harbor was directed by Ines Moravec."),
    ("Where was Ines Moravec born?", "Brno", "Ines Moravec was born in Brno."),
    ("Which river flows through Brno?", "Svratka", "The river Svratka flows through Brno."),
    ("Where does Svratka end?", "Musov", "Svratka does end at Musov."),
]
LINES = [
    "person Who directed Glass Harbor?",
    "place Where was #1 born?",
    "name Which river flows through #2?",
    "place Where does #3 end?",
]
BORN = "Where was the director of Glass Harbor born?"
RIVER = "Where does the river through the birthplace of the director of Glass Harbor end?"
EXPLAIN = "Describe who directed Glass Harbor."
PLANS = {
    BORN: "\n".join(["complex", *LINES[:2], ""]),
    RIVER: "\n".join(["complex", *LINES, ""]),
    EXPLAIN: f"simple\nexplain {EXPLAIN}\n",
}


class Model(Fake, BaseGenerator):
    """Raw text, three characters at a time, through the backends' own filter. A byte is a token."""

    def __init__(self, thought="", context=100_000):
        BaseGenerator.__init__(self, PromptFormat(), context)
        self._thought, self.requests = thought, []

    async def generate(self, request):
        self.requests.append(request)
        async for piece in super().generate(request):
            yield piece

    async def _stream(self, request, reply):
        asked = re.findall("Question: (.*)", prompt_text(request.prompt))[-1]
        replies = {question: answer for question, answer, _ in HOPS} | {EXPLAIN: HOPS[0][2]}
        text = self._thought + (PLANS if request.regex else replies).get(asked, "unknown")
        for start in range(0, len(text), 3):
            await asyncio.sleep(0)
            if piece := reply.add(text[start : start + 3], start // 3):
                yield piece
        yield reply.add("", len(text) // 3, finish="stop")


@asynccontextmanager
async def asking(folder, model, texts):
    """The generator plans and reads, so all that it writes could reach a query or an answer."""
    verifier = LexicalVerifier({question: answer for question, answer, _ in HOPS})
    models = types.SimpleNamespace(
        load_planner=None,
        load_generator=lambda _: model,
        load_verifier=lambda _: verifier,
        load_embedder=lambda _: HashEmbedder(),
    )
    changes = {
        "data": folder,
        "planner": {"model": "generator"},
        "reasoning": {"reader": "generator"},
        "scheduler": {"timeout_s": 60, "max_timeout_s": 60},
    }
    async with open_engine(Settings().changed(changes), models) as engine:
        rows = "\n".join(json.dumps({"id": n, "text": text}) for n, text in enumerate(texts))
        await engine.library.upload([("all.jsonl", rows.encode())])

        async def ask(question):
            log = await engine.coordinator.trace(Query(query=question), OPERATOR)
            return log[-1].data, log

        yield ask, verifier


@pytest.mark.parametrize("closed", [True, False])
async def test_thinking_reaches_no_query_and_no_answer(tmp_path, closed):
    model = Model('<think>{"plan": "Zanzibar"}\nplace Where is {Zanzibar}?\n' + "</think>" * closed)
    async with asking(tmp_path, model, [text for *_, text in HOPS]) as (ask, verifier):
        (born, log), (explained, other_log) = await ask(BORN), await ask(EXPLAIN)
    seen = str([log, other_log, verifier.calls, [request.prompt for request in model.requests]])
    assert "Zanzibar" not in seen and "think>" not in seen
    assert born["degraded"] is explained["degraded"] is not closed
    if closed:
        assert (born["answer"], explained["answer"]) == ("Brno", HOPS[0][2])


async def test_four_hops_fit_a_small_context_and_the_trace_says_what_was_left_out(tmp_path):
    filler = " Further particulars remain unrecorded throughout contemporary correspondence." * 14
    texts = [f"{text}{filler} {copy}." for *_, text in HOPS for copy in ("First", "Second")]
    model = Model(context=2048)
    async with asking(tmp_path, model, texts) as (ask, _):
        answer, log = await ask(RIVER)
    assert (answer["status"], answer["answer"]) == ("answered", "Musov")
    lengths = await model.count_tokens([request.prompt for request in model.requests])
    assert all(n + r.max_tokens <= 2048 for n, r in zip(lengths, model.requests, strict=True))
    trimmed = [data for data in of_type(log, "context_trimmed") if data["left_out"]]
    assert {data["step_id"] for data in trimmed} >= {None, 1, 2, 3, 4}
