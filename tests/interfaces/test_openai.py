"""The chat API, through the real `openai` client."""

import html
import re

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from manyhop.client import Client, answer_of
from manyhop.client.types import Answer, Citation
from manyhop.serving.chat_text import as_message
from tests.service.scripted import ENDLESS, QUESTION


def connect(server, key="reader"):
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=server.keys.get(key, key), max_retries=0
    )


def user(content):
    return {"role": "user", "content": content}


def test_a_completion_holds_the_answer_its_sources_and_usage(films):
    reply = connect(films).chat.completions.create(
        model="default", messages=[user(QUESTION)], temperature=0.7, max_tokens=500
    )
    [choice] = reply.choices
    assert (choice.finish_reason, choice.message.role) == ("stop", "assistant")
    assert choice.message.content.startswith("Brno\n\n")
    assert "Ines Moravec was born in Brno." in choice.message.content.partition("Sources:")[2]
    assert [c["document_id"] for c in reply.citations] == ["Glass Harbor", "Ines Moravec"]
    usage = reply.manyhop["usage"]
    assert reply.usage.total_tokens == usage["prompt_tokens"] + usage["completion_tokens"]


def test_a_stream_adds_up_to_the_same_message(films):
    chat, request = connect(films).chat.completions, {"model": "default"}
    whole = chat.create(messages=[user(QUESTION)], **request)
    options = {"include_usage": True}
    with chat.stream(messages=[user(QUESTION)], stream_options=options, **request) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert streamed.choices[0].finish_reason == "stop"
    assert streamed.usage is not None


def test_earlier_turns_become_history_without_system_text_or_quotes(films):
    chat = connect(films).chat.completions
    earlier = chat.create(model="default", messages=[user(QUESTION)]).choices[0].message.content
    messages = [
        {"role": "system", "content": "Answer like a pirate."},
        *[user("Hello"), {"role": "assistant", "content": None}] * 120,
        user("x" * 30_000),
        user(QUESTION),
        {"role": "assistant", "content": earlier},
        user([{"type": "text", "text": "Who directed Paper Orchard?"}]),
    ]
    job_id = chat.create(model="default", messages=messages).manyhop["job_id"]
    query = films.backend.jobs.events(job_id)[0].data["query"]
    assert query["query"] == "Who directed Paper Orchard?"
    assert query["history"][-2:] == [
        user(QUESTION),
        {"role": "assistant", "content": earlier.partition("\n\nSources:")[0]},
    ]
    assert "pirate" not in str(query)


def test_models_are_the_collections_that_the_key_can_see(films):
    assert [m.id for m in connect(films).models.list()] == ["default"]
    assert [m.id for m in connect(films, "board").models.list()] == ["default", "minutes"]
    assert connect(films, "board").models.retrieve("minutes").id == "minutes"
    with pytest.raises(openai.NotFoundError, match=r"a model is a collection: default$"):
        connect(films).chat.completions.create(model="minutes", messages=[user("Who buys?")])


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"messages": [{"role": "system", "content": "Hello"}]}, 422, "last message"),
        ({"messages": [user("  ")], "stream": True}, 422, "last message"),
        ({"messages": [user("x" * 2001)]}, 413, "2000 characters"),
        ({"messages": [user([{"type": "text", "text": "?"}, {"type": "file"}])]}, 422, "be text"),
        ({"n": 2}, 422, "n: "),
        ({"response_format": {"type": "json_object"}}, 422, "response_format"),
        ({"model": "no such/model"}, 404, "no model"),
    ],
)
def test_a_request_that_cannot_be_honoured_is_refused(films, changes, status, cause):
    request = {"model": "default", "messages": [user(QUESTION)]} | changes
    with pytest.raises(openai.APIStatusError, match=cause) as raised:
        connect(films).chat.completions.create(**request)
    assert raised.value.status_code == status


def test_a_wrong_key_is_refused(films):
    with pytest.raises(openai.AuthenticationError):
        connect(films, "mh_wrong").models.list()


def test_a_job_that_fails_mid_stream_raises_in_the_client(films):
    chat = connect(films).chat.completions
    stream = chat.create(model="default", messages=[user(ENDLESS)], stream=True)
    films.backend.jobs.request_cancel(next(stream).id.removeprefix("chatcmpl-"))
    with pytest.raises(openai.APIError) as raised:
        list(stream)
    assert raised.value.code == "CANCELLED"


def test_leaving_a_stream_cancels_its_job(films):
    chat = connect(films).chat.completions
    with chat.create(model="default", messages=[user(ENDLESS)], stream=True) as stream:
        job_id = next(stream).id.removeprefix("chatcmpl-")
    with Client(films.url, films.keys["reader"]) as client, pytest.raises(Exception, match="CANC"):
        answer_of(list(client.events(job_id))[-1])


PIECES = [*"[]()!<>*_`\\: a1\n", "[1]", "![1](//a)", "<img src=a>", "<1@a.b>", "[1]: //a", "&lt;"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: f"a{''.join(pieces)}a"))
def test_a_front_end_shows_a_quote_as_it_was_written(quote):
    citation = Citation(n=1, document_id="d", source="d.md", location="", quote=quote)
    answer = Answer(
        job_id="j",
        status="answered",
        answer="yes",
        explanation=quote,
        confidence=1,
        citations=[citation],
    )
    page = MarkdownIt("commonmark").render(as_message(answer))
    assert not re.search("<(a|img|em|strong)[ >]", page)
    assert " ".join(quote.split()) in html.unescape(page.rpartition("<p>")[2])
