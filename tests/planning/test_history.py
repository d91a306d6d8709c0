"""Rewriting a follow-up so that it stands alone."""

import pytest

from manyhop.client.types import Turn
from manyhop.engine.errors import Unavailable
from manyhop.engine.reasoning.history import standalone
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from tests.models.fakes import LexicalVerifier, ScriptedGenerator

DIRECTED = ("Who directed Glass Harbor?", "Ines Moravec")
LONG = ("Who directed Glass Harbor?", "The film Glass Harbor was directed by Ines Moravec [1].")
SUPPLIER = ("Which supplier makes the Tern sensor?", "Halvard Optics\n\nIt says so here [1].")
FEE = ("What is the fee for adults?", "12 euros")


async def rewritten(turns, question, reply=""):
    generator = ScriptedGenerator([reply])
    services = Services(Settings(), generator, None, LexicalVerifier(), None)
    history = [Turn(role=("user", "assistant")[n % 2], content=t) for n, t in enumerate(turns)]
    return *await standalone(question, history, services), len(generator.requests)


@pytest.mark.parametrize(
    ("turns", "question", "whole"),
    [
        (DIRECTED, "Where was she born?", "Where was Ines Moravec born?"),
        (LONG, "and what is her nationality?", "What is Ines Moravec's nationality?"),
        (DIRECTED, "And her age?", "What is Ines Moravec's age?"),
        (DIRECTED, "When was it released?", "When was Glass Harbor released?"),
        (DIRECTED, "What about Night Ferry?", "Who directed Night Ferry?"),
        (
            (*DIRECTED, "Where was she born?", "Brno"),
            "Who is mayor there?",
            "Who is mayor in Brno?",
        ),
        ((*DIRECTED, "Where was she born?", "Brno"), "How old is she?", "How old is Ines Moravec?"),
        (SUPPLIER, "Where are they based?", "Where are Halvard Optics based?"),
        (SUPPLIER, "Who owns that supplier?", "Who owns Halvard Optics?"),
        (("What were sales in 2023?", "4m"), "and in 2024?", "What were sales in 2024?"),
        (("What is the hotel limit?", "£120"), "And in Oslo?", "What is the hotel limit in Oslo?"),
    ],
)
async def test_the_usual_follow_ups_need_no_generator(turns, question, whole):
    assert await rewritten(turns, question) == (whole, (), 0)


@pytest.mark.parametrize(
    "question",
    [
        "Who directed Night Ferry?",
        "How many depots are there?",
        "Is there a canteen?",
        "How long does it take to get a refund?",
        "Where did Pavel Danek make his first film?",
        "Who owns the firm that makes sensors?",
        "How do employees claim their expenses?",
        "What is the budget for this year?",
        "Halvard Optics address",
    ],
)
async def test_a_question_that_stands_alone_is_left_as_it_is(question):
    assert await rewritten(DIRECTED, question) == (question, (), 0)


@pytest.mark.parametrize(
    ("question", "reply", "whole", "warns"),
    [
        ("what about pensioners?", "What is the fee for pensioners?", None, False),
        ("what about pensioners?", "What is the fee for children?", "what about pensioners?", True),
        ("what about pensioners?", "It is 12 euros.", "what about pensioners?", True),
        ("and for pensioners?", Unavailable("down"), "What is the fee for pensioners?", False),
    ],
)
async def test_a_generators_rewrite_is_used_only_if_it_invents_nothing(
    question, reply, whole, warns
):
    text, warnings, _ = await rewritten(FEE, question, reply)
    assert (text, bool(warnings)) == (whole or reply, warns)
