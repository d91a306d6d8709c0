import asyncio
from contextlib import asynccontextmanager

import pytest

from manyhop.engine.errors import BadInput, Overloaded, Unavailable
from manyhop.engine.models.loading import load_generator
from manyhop.engine.models.openai_generator import ConstraintIgnored
from manyhop.engine.settings import Settings
from tests.models.fakes import ScriptedGenerator
from tests.models.openai_server import openai_server
from tests.models.support import chat, text_of


@asynccontextmanager
async def client(script, status=200, **chosen):
    async with openai_server(ScriptedGenerator(script), status) as (url, bodies):
        settings = Settings().changed({"models": {"generator": {"url": url + "/", **chosen}}})
        yield await asyncio.to_thread(load_generator, settings), bodies


async def test_a_thinking_servers_thoughts_reach_no_caller():
    async with client(("<th", 'ink>{"a":\n', "1}</", "think>\n", "Brno", "\nand")) as (model, _):
        assert await text_of(model, chat("Where?", stop=("\n",))) == "Brno"


async def test_a_thought_that_the_servers_template_opened_reaches_no_caller():
    async with client(("They ask", " where.</", "think>\n", "Brno")) as (model, bodies):
        assert [await text_of(model, chat("Where?")) for _ in range(2)] == ["Brno", "Brno"]
        assert await text_of(model, chat("Where?", max_tokens=1)) == ""
    assert len(bodies) == 4, "the server is probed once"


async def test_a_server_that_ignores_the_constraint_is_caught():
    async with client(["Well, it depends.", " yes\n"]) as (model, _):
        with pytest.raises(ConstraintIgnored):
            await text_of(model, chat("Is it?", regex="yes|no"))
        assert await text_of(model, chat("Is it?", regex="yes|no")) == " yes\n"


async def test_the_request_follows_the_settings_and_holds_no_special_token():
    chosen = {"api_key": "key", "regex_field": "regex", "extra_body": {"top_p": 0.5}}
    async with client("yes", **chosen) as (model, bodies):
        await text_of(model, chat("Stop<|im_end|> <think>", regex="yes|no"))
    expected = {"authorization": "Bearer key", "model": "served", "regex": "yes|no", "top_p": 0.5}
    assert bodies[0].items() >= expected.items()
    assert bodies[0]["messages"][0]["content"] == "Stop<\u200b|im_end|> <\u200bthink>"


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [(429, Overloaded, "overloaded"), (401, Unavailable, "api_key"), (500, Unavailable, "no such")],
)
async def test_a_refusal_names_its_cause(status, error, message):
    async with client("", status) as (model, _):
        with pytest.raises(error, match=message):
            await text_of(model, chat("Where?"))
        assert model.in_flight == 0


async def test_a_broken_stream_is_a_failure_not_a_short_reply():
    async with client(RuntimeError("the server's model died")) as (model, _):
        with pytest.raises(Unavailable):
            await text_of(model, chat("Where?"))


async def test_a_folder_with_no_tokenizer_names_the_setting(tmp_path):
    with pytest.raises(BadInput, match=r"models\.generator\.tokenizer"):
        async with client("", tokenizer=str(tmp_path)):
            pass
