import pytest

from manyhop.engine.access import Scope
from manyhop.engine.reasoning.operators import run_operator
from manyhop.engine.reasoning.planning.grammar import parse_plan
from manyhop.engine.reasoning.types import Finding, Item, Rival, Solved, Support, Task


def operate(expects, line, *values):
    """Runs `line` on look-ups for options A and B, or on one look-up a value for a formula."""
    if line.split()[0] in ("calc", "days", "years", "test"):
        lookups = "".join(f"{expects} What is {n}?\n" for n in range(len(values)))
    else:
        lookups = f"{expects} What of [A|B]?\n"
    *steps, operator = parse_plan(lookups + line)
    inputs = {
        step.id: Solved(step=step, state="accepted", finding=Finding(value=value, confidence=0.9))
        for step, value in zip(steps, values, strict=True)
    }
    ordered = tuple(inputs[n] for n in operator.depends_on)
    return run_operator(Task(question="?", scope=Scope(), step=operator, inputs=ordered))


@pytest.mark.parametrize(
    ("expects", "line", "values", "answer"),
    [
        ("date", "earliest #1", ("3 May 1990", "April 30, 1990"), "B"),
        ("date", "oldest #1", ("1950", "2 June 1949"), "B"),
        ("number", "oldest #1", ("61 years", "58 years"), "A"),
        ("date", "youngest #1", ("1950", "2 June 1949"), "A"),
        ("number", "largest #1", ("3 weeks", "19 days"), "A"),
        ("number", "smallest #1", ("£1.2 million", "£900,000"), "B"),
        ("number", "largest #1", ("5", "five"), "A and B"),
        ("number", "sum #1", ("£186,000", "£142,000"), "£328,000"),
        ("number", "gap #1", ("$9.4 million", "$1.2 million"), "$8.2 million"),
        ("number", "mean #1", ("10%", "15%"), "12.5%"),
        ("number", "gap #1", ("2 hours", "150 minutes"), "30 minutes"),
        ("number", "calc #1 * #2", ("$2,000", "2.5%"), "$50"),
        ("number", "calc #1 * #2 / 100", ("$2,000", "2.5%"), "$50"),
        ("number", "calc #1 - #1 * #2", ("$2,000", "10%"), "$1,800"),
        ("number", "sort #1", ("9", "2"), "B, A"),
        ("place", "same #1", ("French", "France"), "yes"),
        ("person", "differ #1", ("Ann Lee", "Bob Lee"), "yes"),
        ("text", "common #1", ("poet and director", "film director"), "director"),
        ("yesno", "all #1", ("no", None), "no"),
        ("yesno", "all #1", ("yes", "yes"), "yes"),
        ("yesno", "any #1", ("no", "no"), "no"),
        ("number", "join #1", ("3", "4"), "A: 3; B: 4"),
        ("number", "calc #1 * #2 / 100", ("5%", "$2,000"), "$100"),
        ("number", "calc #2 - #1", ("06:00", "13:30"), "7.5 hours"),
        ("number", "calc #1 / #2 * 100", ("£25", "£200"), "12.5%"),
        ("number", "test #1 > #2", ("1 year", "11 months"), "yes"),
        ("number", "test #1 * 2 < 10", ("6",), "no"),
        ("date", "days #1 #2", ("27 February 2024", "2 March"), "4 days"),
        ("date", "years #1 #2", ("5 June 1900", "4 June 1950"), "49 years"),
    ],
)
def test_operators_compute_on_typed_values(expects, line, values, answer):
    assert operate(expects, line, *values).value == answer


@pytest.mark.parametrize(
    ("expects", "line", "values"),
    [
        ("number", "sum #1", ("£5", "$5")),
        ("number", "largest #1", ("many", "5")),
        ("date", "earliest #1", ("1990", None)),
        ("date", "days #1 #2", ("1990", "1991")),
        ("number", "calc #1 / #2", ("1", "0")),
        ("number", "calc #1 / #2", ("240", "$1,000")),
        ("date", "calc #1 - #2", ("3 May 2020", "1 June 2019")),
        ("yesno", "all #1", ("yes", None)),
    ],
)
def test_unfit_inputs_give_no_value_rather_than_a_guess(expects, line, values):
    finding = operate(expects, line, *values)
    assert (finding.value, finding.error) == (None, "dependency")


def test_a_list_is_counted_by_its_members():
    listed, count = parse_plan("list Which sites are there?\ncount #1")
    finding = Finding(value="X, Y, Z", items=tuple(Item(value=v) for v in "XYZ"))
    inputs = (Solved(step=listed, state="accepted", finding=finding),)
    assert run_operator(Task(question="?", scope=Scope(), step=count, inputs=inputs)).value == "3"


def computed(question, plan, *findings):
    *steps, operator = parse_plan(plan)
    inputs = tuple(
        Solved(step=step, state="accepted", finding=found)
        for step, found in zip(steps, findings, strict=True)
    )
    return run_operator(Task(question=question, scope=Scope(), step=operator, inputs=inputs)).value


def test_a_difference_is_given_in_the_unit_asked_for():
    plan = "date When did it end?\ndate When did it start?\ncalc #1 - #2"
    times = Finding(value="11:28"), Finding(value="10:35")
    assert computed("How many minutes did it take?", plan, *times) == "53 minutes"


def test_an_option_that_was_denied_is_not_chosen():
    plan = "yesno Is [Aldra|Borne] a port?\nwhich #1"
    yes, no = Finding(value="yes", confidence=0.9), Finding(value="no", confidence=0.4)
    assert computed("Which is a port, Aldra or Borne?", plan, no, yes) == "Borne"
    assert computed("Which is a port, Aldra or Borne?", plan, no, no) is None


def test_a_ratio_is_no_answer_to_how_many_days():
    plan = "number How long is a repair?\nnumber How long is an outage?\ncalc #1 / #2"
    spans = Finding(value="6 days"), Finding(value="2 days")
    assert computed("How many days does it take?", plan, *spans) is None
    assert computed("How many times as long is it?", plan, *spans) == "3"


def test_two_steps_that_read_the_same_figure_are_not_subtracted():
    plan = "number What is the budget?\nnumber What is spent?\ncalc #1 - #2"
    quote = Support(document_id="d", passage_id="p", source="s", location="", quote="400, 215")
    same = Finding(value="400", supports=(quote,))
    rivals = (Rival(value="215", confidence=0.3, support=quote),)
    assert computed("?", plan, same, same) is None
    assert computed("?", plan.replace("-", "+"), same, same) == "800"
    assert computed("?", plan, same, same.model_copy(update={"rivals": rivals})) == "185"


@pytest.mark.parametrize(
    ("question", "plan", "answer"),
    [
        ("?", "number How old is [Alder|Birch]?\noldest #1", "Alder"),
        ("?", "number How long has [Alder|Birch] served?\nlargest #1", "Alder"),
        ("?", "number How many seats has [Alder|Birch]?\nlargest #1", "Birch"),
        ("Did Alder open before Birch?", "date When did [Alder|Birch] open?\nearliest #1", "yes"),
        ("Did Alder open after Birch?", "date When did [Alder|Birch] open?\nearliest #1", "no"),
        ("Did Birch open after Alder?", "date When did [Alder|Birch] open?\nlatest #1", "yes"),
    ],
)
def test_years_are_compared_as_the_question_means_them(question, plan, answer):
    assert computed(question, plan, Finding(value="1998"), Finding(value="2021")) == answer


@pytest.mark.parametrize(
    ("quote", "answer"),
    [("Ash was shut for 4 days.", None), ("Ash and Elm were shut for 4 days.", "Ash and Elm")],
)
def test_one_figure_read_twice_is_a_tie_only_if_it_is_said_of_both(quote, answer):
    support = Support(document_id="d", passage_id="p", source="s", location="", quote=quote)
    same = Finding(value="4 days", supports=(support,))
    assert computed("?", "number How long was [Ash|Elm] shut?\nlargest #1", same, same) == answer
