"""Users' templates, example plans and glossary."""

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.templates import from_template, glossed
from manyhop.engine.reasoning.types import Step
from manyhop.engine.settings import Settings

DEARER = {
    "question": "Is {a} or {b} dearer?",
    "plan": "number What does [{a}|{b}] cost?\nlargest #1",
}
SIGNS = {
    "question": "Who signs off for Tarn Depot?",
    "plan": "person Who manages Tarn Depot?\nperson Who does #1 report to?",
}


def planned(question, **planner):
    steps = from_template(question, Settings().changed({"planner": planner}).planner)
    return steps and [step.resolved({}) for step in steps]


def test_the_askers_words_fill_a_template_and_stay_text():
    assert planned("is  order #1 or [x|y] DEARER", templates=[DEARER]) == [
        "What does order #1 cost?",
        "What does [x|y] cost?",
        "largest #1 #2",
    ]
    assert planned("Is tea dearer?", templates=[DEARER]) is None


def test_an_example_plans_questions_that_differ_only_in_their_names():
    assert (
        planned("Who signs off for Alder House?", examples=[SIGNS])[0] == "Who manages Alder House?"
    )
    assert planned("who signs off for tarn depot", examples=[SIGNS])[0] == "Who manages Tarn Depot?"
    assert planned("Who signs off for the site that Ann runs?", examples=[SIGNS]) is None


def test_a_glossary_term_is_followed_by_its_meaning():
    step = Step(id=1, kind="lookup", text="How much PTO does Upton get?")
    assert (
        glossed(step, {"PTO": "annual leave"}).text == "How much PTO (annual leave) does Upton get?"
    )


@pytest.mark.parametrize(
    ("plan", "problem"),
    [("person Who is #2?", "#2"), ("text {typo}", "typo"), ("tool stock x", "not registered")],
)
def test_a_template_that_cannot_run_is_refused_with_the_reason(plan, problem):
    with pytest.raises(BadInput, match=problem):
        planned("", templates=[{"question": "Who is {name}?", "plan": plan}])
