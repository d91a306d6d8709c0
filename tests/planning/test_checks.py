"""Mending and checking what a planner writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.reasoning.planning.checks import PlanReader
from manyhop.engine.reasoning.planning.grammar import PlanError, grammar

BORN = "Where was the director of Glass Harbor born?"
FIRST = "Which opened earlier, Quillmere Works or the Tarnowek Depot?"


def read(question, text, piece=3):
    reader = PlanReader(question)
    for start in range(0, len(text), piece):
        reader.feed(text[start : start + piece])
    reader.finish()
    return reader


@pytest.mark.parametrize(
    ("question", "written", "mended"),
    [
        (
            "Who founded Xiaolindqvist AB?",
            "Who founded Xiaolinqist AB?",
            "Who founded Xiaolindqvist AB?",
        ),
        ("Who runs Ferrybridge?", "Who runs Ferry Bridge?", "Who runs Ferrybridge?"),
        ("Who led it in 2018?", "Who led it in 2013?", "Who led it in 2018?"),
        (
            "Who signed contract CX-4417?",
            "Who signed contract CX-4471?",
            "Who signed contract CX-4417?",
        ),
        ("who runs tarnowekby depot", "Who runs Tarnokby Depot?", "Who runs Tarnowekby Depot?"),
        ("who runs the londn office", "Who runs the London office?", None),
        ("Who is Ann Leeds's deputy?", "Who is the deputy of Ann Leeds?", None),
        ("who took order #2", r"Who took order \#2?", None),
    ],
)
def test_a_miscopied_name_gets_the_questions_spelling(question, written, mended):
    assert read(question, f"simple\nperson {written}\n").steps[0].text == (mended or written)


def test_options_are_respelt_and_a_comparison_is_turned_round():
    steps = read(
        FIRST, "complex\ndate When did [Quilmere Works|the Tarnoweck Depot] open?\nlatest #1\n"
    ).steps
    assert [step.label for step in steps[:2]] == ["Quillmere Works", "the Tarnowek Depot"]
    assert steps[2].operator == "earliest"


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("Where was he born?", "Where was #1 born?"),
        ("What is her birthplace?", "What is #1's birthplace?"),
        ("Where does #1 keep her office?", "Where does #1 keep her office?"),
    ],
)
def test_a_dangling_pronoun_becomes_a_reference(line, mended):
    step = read(BORN, f"complex\nperson Who directed Glass Harbor?\nplace {line}\n").steps[1]
    assert (step.text, step.depends_on) == (mended, (1,))


@pytest.mark.parametrize(
    ("question", "text"),
    [
        (
            "Give Q3 sales and the main reasons",
            "complex\nnumber What were Q3 sales?\nexplain Why?\n",
        ),
        ("What are the fees of Alder and Birch?", "simple\nnumber What is [Alder|Birch]'s fee?\n"),
    ],
)
def test_the_parts_of_a_many_part_question_are_joined(question, text):
    assert read(question, text).steps[-1].text == "join #1 #2"


@pytest.mark.parametrize(
    ("question", "text", "problem"),
    [
        (BORN, "Sure! First, find the director.", "first line"),
        (BORN, "complex\nperson Who directed Glass Harbor?\n", "stops after one step"),
        (BORN, "complex\nperson Who directed Glass Harbor?\nplace Where was #3 born?\n", "#3"),
        (BORN, "complex\nperson Who directed #2?\nplace Where was #1 born?\n", "#2"),
        (BORN, "complex\nname Is Glass Harbor a film?\nplace Where was he born?\n", '"he"'),
        (BORN, "complex\nperson Who directed it?\nplace Where was #1 born?\n", "leaves out Glass"),
        (BORN, "simple\nplace Did Glass Harbor bring Mozart fame?\n", "does not name Mozart"),
        (BORN, "simple\nplace Where was the film the film the film the film the film", "repeats"),
        (FIRST, "complex\ndate When did Quillmere Works open?\nearliest #1\n", "one value"),
        (FIRST, "simple\ndate When did Quillmere Works open?\n", "leaves out Tarnowek"),
        (FIRST, "complex\ndate When did [Quillmere Works|Tarnowek Depot] open?\n", "nothing uses"),
        ("What is the fee?", "complex\nnumber What is the fee?\ncalc #1 * 2\n", "the number 2"),
        (BORN, "", "no steps"),
    ],
)
def test_a_plan_beyond_mending_is_turned_down_with_the_reason(question, text, problem):
    with pytest.raises(PlanError, match=problem):
        read(question, text)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.from_regex(grammar(), fullmatch=True) | st.text(), st.text(max_size=40))
def test_any_reply_gives_a_sound_graph_or_a_plan_error_however_it_is_split(text, question):
    def outcome(piece):
        try:
            return read(question, text, piece).steps
        except PlanError:
            return None

    steps = outcome(3)
    assert steps is None or steps == outcome(1000)
    assert all(0 < n < step.id for step in steps or () for n in step.depends_on)


@pytest.mark.parametrize(
    ("question", "lines"),
    [
        (
            "Why did sales fall in the first quarter?",
            ["text Why did sales fall in the first quarter?"],
        ),
        ("Rent per month?", ["number What is the yearly rent?", "calc #1 / 12"]),
        ("Our cut of £900?", ["number What percentage is our cut?", "calc 900 * #1 / 100"]),
        (
            "Sales from January to June?",
            ["number What were sales in [January to March|April to June]?", "sum #1"],
        ),
    ],
)
def test_a_sound_plan_passes_unchanged(question, lines):
    route = "complex" if len(lines) > 1 else "simple"
    assert read(question, "\n".join([route, *lines])).lines == lines


def test_a_last_step_that_only_asks_for_the_name_is_dropped():
    reader = read("who's our chair, name pls", "complex\nperson Who is our chair?\nname Who is #1?")
    assert (reader.route, len(reader.steps)) == ("simple", 1)


def test_a_factor_that_the_question_never_gave_is_turned_down():
    with pytest.raises(PlanError, match="does not give the number 2026"):
        read("Deposit for the hall?", "complex\nnumber What is the deposit?\ncalc #1 * 2026")
