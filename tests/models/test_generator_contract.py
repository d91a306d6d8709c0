"""What every generator backend promises, the scripted one that other tests use included."""

import asyncio
import math
import re
from contextlib import aclosing, closing

import pytest
import pytest_asyncio

from manyhop.engine.errors import TooLarge
from manyhop.engine.models.loading import load_generator
from manyhop.engine.models.protocols import Generation
from manyhop.engine.reasoning.planning.grammar import grammar
from tests.models.fakes import ScriptedGenerator
from tests.models.openai_server import openai_server
from tests.models.support import (
    CONTEXT,
    SMALL,
    VLLM_ON_CPU,
    chat,
    endless,
    pieces_of,
    small_generator,
    text_of,
    until,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")

FRANCE = "What is the capital of France?"
PLANS = (
    "Question: Who directed Glass Harbor?\nsimple\nperson Who directed Glass Harbor?\n"
    "Question: Who directed Night Ferry?\n"
)
SCRIPT = {
    "France": "The capital of France is Paris.",
    "Count": "one two three " * 400,
    "Night Ferry": "simple\nperson Who directed Night Ferry?\n",
    "Chinese": "青禾 仓库",
}


def scripted(request):
    if request.regex and (code := re.fullmatch(r"code (\d+)", request.regex)):
        return code[0]
    return next(reply for key, reply in SCRIPT.items() if key in str(request.prompt))


@pytest_asyncio.fixture(
    scope="module",
    loop_scope="module",
    params=[
        "scripted",
        pytest.param("openvino", marks=pytest.mark.models),
        pytest.param("openai", marks=pytest.mark.models),
        pytest.param("vllm", marks=pytest.mark.vllm),
    ],
)
async def backend(request):
    """The generator, and a function that counts the requests in the engine behind it."""
    if request.param == "scripted":
        fake = ScriptedGenerator(scripted, delay_s=0.001, context=CONTEXT)
        yield fake, lambda: fake.in_flight
        return
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VLLM_ON_CPU.items():
            patch.setenv(name, value)
        # Between them, the two runs on OpenVINO cover decoding with and without speculation.
        engine = load_generator(
            small_generator("openvino")
            if request.param == "openai"
            else small_generator(request.param, speculate=5)
        )

    def held():
        return engine.metrics()["manyhop_generator_engine_requests"]

    with closing(engine):
        if request.param != "openai":
            yield engine, held
            return
        async with openai_server(engine) as (url, _):
            settings = small_generator(
                "auto", url=url, name="auto", tokenizer=SMALL, context_tokens=8192
            )
            yield await asyncio.to_thread(load_generator, settings), held


@pytest_asyncio.fixture(loop_scope="module")
async def generator(backend):
    """Every test must leave the generator healthy, with no request in it."""
    generator, held = backend
    yield generator
    assert generator.in_flight == 0
    await until(lambda: held() == 0)
    generator.check_health()


async def test_a_reply_streams_and_ends_with_its_counts(generator):
    request = chat(FRANCE, 60, regex=r"The capital of France is [A-Z][a-z]+\.")
    *body, last = pieces = await pieces_of(generator, request)
    assert "".join(piece.text for piece in pieces) == "The capital of France is Paris."
    assert body and not any(piece.finish for piece in body)
    assert last.finish == "stop"
    assert [last.prompt_tokens] == await generator.count_tokens([request.prompt])
    assert 6 <= last.completion_tokens <= 60


async def test_only_the_first_piece_has_a_logprob(generator):
    first, *rest = await pieces_of(generator, chat(FRANCE))
    assert 0.05 < math.exp(first.logprob) < 1
    assert all(piece.logprob is None for piece in rest)


async def test_a_reply_is_cut_at_max_tokens(generator):
    last = (await pieces_of(generator, endless().model_copy(update={"max_tokens": 7})))[-1]
    assert (last.finish, last.completion_tokens) == ("length", 7)


async def test_a_raw_prompt_is_continued_in_the_plan_grammar(generator):
    plan = await text_of(generator, Generation(prompt=PLANS, max_tokens=40, regex=grammar()))
    assert plan == "simple\nperson Who directed Night Ferry?\n"


async def test_a_stop_string_across_tokens_ends_the_reply_unseen(generator):
    pieces = await pieces_of(generator, endless(stop=("o thr",)))
    assert "".join(piece.text for piece in pieces) == "one tw"
    assert pieces[-1].finish == "stop"


async def test_characters_of_several_tokens_arrive_whole(generator):
    assert await text_of(generator, chat("Write Chinese.", 30, regex="青禾 仓库")) == "青禾 仓库"


async def test_concurrent_requests_keep_their_own_constraints(generator):
    codes = [f"code {n * 1237}" for n in range(6)]
    replies = [text_of(generator, chat("Say it.", regex=c, priority=-len(c))) for c in codes]
    assert await asyncio.gather(*replies) == codes


async def test_a_seed_repeats_a_sample(generator):
    request = chat(FRANCE, 1, temperature=1.5, seed=7)
    # A cached prefix rounds differently from one just computed, so fill the cache first.
    await text_of(generator, request)
    assert len({await text_of(generator, request) for _ in range(3)}) == 1


async def test_a_prompt_past_the_context_is_refused(generator):
    assert await generator.context_tokens() == CONTEXT
    for request in (chat("word " * CONTEXT), chat(FRANCE, CONTEXT)):
        with pytest.raises(TooLarge, match=f"context of {CONTEXT}"):
            await pieces_of(generator, request)


async def test_closing_a_stream_mid_answer_empties_the_engine(generator, backend):
    async with aclosing(generator.generate(endless())) as stream:
        await anext(stream)
        assert generator.in_flight == 1
    assert generator.in_flight == 0
    # Left running, the long request would still be there when this short one ends.
    await text_of(generator, chat(FRANCE))
    assert backend[1]() == 0


async def test_cancelling_queued_and_parallel_requests_empties_the_engine(generator, backend):
    tasks = [asyncio.create_task(text_of(generator, endless())) for _ in range(6)]
    await until(lambda: generator.in_flight == 6)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert "Paris" in await text_of(generator, chat(FRANCE, 30, regex=r"[A-Za-z ]{1,40}\."))
    assert backend[1]() == 0
