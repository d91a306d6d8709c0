"""Filters, citations and events mean at the far end what they meant at the near one."""

import datetime
import json
import re
from itertools import pairwise

import httpx
from httpx_sse import EventSource
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from manyhop.client.following import Follower
from manyhop.client.types import Answer, Citation, Event
from manyhop.engine.access import Scope
from manyhop.engine.reasoning.compose import compose
from manyhop.engine.reasoning.support import CITATION_MARK
from manyhop.engine.reasoning.types import Finding, Outcome, Solved, Step, Support
from manyhop.engine.retrieval.identity import in_scope
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.serving.chat_text import as_message
from manyhop.serving.cli.options import parse_filter, parse_metadata
from manyhop.serving.streaming import frame
from tests.fuzz.budget import fuzzing, soup

TYPED = soup(*"0 1 2 007 . - e true false null = ,".split(), max_size=4).map(str.strip)


def matches(wanted, metadata):
    return in_scope(Scope(filter=parse_filter([f"k={wanted}"])), "[]", json.dumps(metadata))


@fuzzing(100)
@given(TYPED, TYPED)
@example("2.0", "2.1")
def test_a_filter_matches_its_own_value_and_no_other(value, other):
    assert matches(value, parse_metadata([f"k={value}"]))
    assert matches(value, {"k": value})
    assert not matches(value, {"another": value})
    if value != other and matches(value, {"k": other}):
        assert float(value) == float(other)


MARKUP = soup(
    *"[ ] [1] [7] ( ) ! < > : * _ ` ~ \\ & # ; a b amp 1. - = img http://a.example a@b.c".split(),
    "\n",
    "\n\n",
)


@fuzzing(100)
@given(MARKUP, MARKUP, MARKUP)
@example("", "~~~\na", "")
def test_a_documents_text_is_never_markup_in_a_chat(short, explanation, quote):
    citation = Citation(n=1, document_id="d", source=quote, location="", quote=quote)
    answer = Answer(
        job_id="j",
        status="answered",
        answer=short,
        explanation=explanation,
        confidence=1,
        citations=[citation],
    )
    page = MarkdownIt("js-default", {"html": True}).render(as_message(answer))
    assert not set(re.findall(r"<(\w+)", page)) & {"a", "img", "b", "em", "strong", "s"}
    assert "<p>Sources:</p>" in page


@fuzzing()
@given(st.lists(st.tuples(MARKUP.filter(str.strip), st.integers(0, 2)), min_size=1, max_size=4))
@example([("Brno [7]", 0)])
async def test_an_explanation_cites_exactly_the_quotes_that_are_listed(readings):
    def solved(id, value, passage):
        fields = dict.fromkeys(Support.model_fields.keys() - {"date", "is_row"}, str(passage))
        finding = Finding(value=value, confidence=0.99, supports=(Support(**fields),))
        earlier = (id - 1,) * (id > 1)
        step = Step(id=id, kind="lookup", text=f"What of #{id - 1}?", depends_on=earlier)
        return Solved(step=step, state="accepted", finding=finding)

    steps = tuple(solved(id, *reading) for id, reading in enumerate(readings, 1))
    outcome = Outcome(question="What?", scope=Scope(), steps=steps, goal=None, limit="time")
    draft = await compose(outcome, Services(Settings(), None, None, None, None))
    marks = dict.fromkeys(mark.strip() for mark in CITATION_MARK.findall(draft.explanation))
    assert list(marks) == [f"[{citation.n}]" for citation in draft.citations]


TEXT = soup("\n", "\r", "\n\n", "\u2028", "\x85", "data:", "id: 9", ":", "\0", "青", max_size=5)
DATA = st.dictionaries(st.sampled_from(["id", "data", "event_type", "token"]) | TEXT, TEXT)


@fuzzing()
@given(st.lists(DATA, min_size=1, max_size=3), st.lists(st.integers(0, 900), max_size=5))
def test_events_survive_a_stream_that_is_cut_anywhere(payloads, cuts):
    at = datetime.datetime(2031, 1, 1, tzinfo=datetime.UTC)
    events = [
        Event(id=id, job_id="j", event_type="agent_token", timestamp=at, agent_id="a", data=data)
        for id, data in enumerate(payloads, 1)
    ]
    body = ": keep-alive\n\n".join(map(frame, events)).encode()
    chunks = (body[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=chunks)
    follower = Follower("j", 0, 0)
    messages = EventSource(response).iter_sse()
    assert [event for each in messages for event in follower.receive(each.data)] == events
    assert follower.headers == {"Last-Event-ID": str(len(events))}
