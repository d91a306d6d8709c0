"""Whatever a planner writes is either a sound graph or a PlanError."""

from itertools import pairwise
from typing import get_args

from hypothesis import example, given
from hypothesis import strategies as st

from manyhop.engine.reasoning.planning.checks import PlanReader
from manyhop.engine.reasoning.planning.grammar import MAX_STEPS, PlanError, escaped, parse_plan
from manyhop.engine.reasoning.planning.mending import snapped
from manyhop.engine.reasoning.planning.settings import PlannerSettings
from manyhop.engine.reasoning.planning.templates import from_template
from manyhop.engine.reasoning.types import REFERENCE, AnswerType, Formula, Reducer
from tests.fuzz.budget import fuzzing, soup

WORDS = "Who is was it he her or and than older Ines Moravec Moravek İzmir FX-207 青禾 12 ? ( ) \\"
QUESTION = soup(*WORDS.split(), "#2", "[", "|", "]").filter(str.strip)
TEXT = soup(*WORDS.split(), "#1", "#1", "#2", "#", "[1|2]", "[Ines|Moravec]", "[#1|#2]", "[", "|")
REFERENCES = st.lists(st.sampled_from(["#1", "#1", "#2", "#3"]), min_size=1).map(" ".join)
ASKING = st.builds("{} Who {}".format, st.sampled_from([*get_args(AnswerType), "explain"]), TEXT)
OPERATING = st.builds(
    "{} {}".format, st.sampled_from([*get_args(Reducer), *get_args(Formula)]), REFERENCES
)
PLAN = st.builds(
    lambda first, rest: "\n".join(["complex" if rest else "simple", first, *rest]),
    ASKING.map(lambda line: REFERENCE.sub("Ines", line)),
    st.lists(ASKING | OPERATING, max_size=4),
)


def read(question, pieces):
    reader = PlanReader(question)
    try:
        for piece in pieces:
            reader.feed(piece)
        return reader.finish()
    except PlanError:
        return None


def assert_sound(steps):
    assert [step.id for step in steps] == list(range(1, len(steps) + 1))
    assert len(steps) <= MAX_STEPS
    for step in steps:
        assert all(1 <= n < step.id for n in step.depends_on)
        assert set(map(int, REFERENCE.findall(step.text))) == set(step.depends_on)


@fuzzing(150)
@given(PLAN)
@example("text Who?\ntext Who is #[1|2]?")
@example("text Who?\ntext Who is #1[0|1]?")
def test_a_parsed_plan_is_a_sound_graph(plan):
    try:
        assert_sound(parse_plan(plan))
    except PlanError as error:
        assert str(error)


@fuzzing(150)
@given(QUESTION, PLAN, st.lists(st.integers(0, 200), max_size=6))
def test_a_mended_plan_is_sound_however_it_was_streamed(question, plan, cuts):
    pieces = [plan[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    # A stream may be stopped in the middle of a loop that the whole line goes on to leave.
    if steps := read(question, pieces):
        assert steps == read(question, [plan])
        assert_sound(steps)
        assert {n for step in steps for n in step.depends_on} == set(range(1, len(steps)))


@fuzzing()
@given(QUESTION, TEXT)
def test_mending_names_neither_makes_nor_loses_a_reference(question, text):
    assert REFERENCE.findall(snapped(text, question)) == REFERENCE.findall(text)


TEMPLATE = {"question": "Who ships {n}?", "plan": "org Who made {n}?\ntext Who ships #1 lot #{n}?"}


@fuzzing()
@given(TEXT)
@example("2")
def test_the_askers_words_stay_text_in_a_template(words):
    assert not REFERENCE.search(escaped(words))
    if steps := from_template(f"Who ships {words}?", PlannerSettings(templates=[TEMPLATE])):
        assert len(steps) == 2
        assert_sound(steps)
