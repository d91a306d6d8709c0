from types import SimpleNamespace

import pytest

from manyhop.engine.access import Scope
from manyhop.engine.reasoning.abstention import stands
from manyhop.engine.reasoning.planning.grammar import parse_plan
from manyhop.engine.reasoning.types import DIRECT, Finding, Outcome, Rival, Solved, Step, Support
from manyhop.engine.reasoning.vote import moot, vote
from manyhop.engine.settings import Settings

CHAIN = "person Who directed Glass Harbor?\nplace Where was #1 born?"
COMPARISON = "date When was [Alder|Birch] built?\nearliest #1"
SUM = "number What does a blast cost?\ncalc #1 * 3"
QUESTIONS = {
    SUM: "What do three whistle blasts mean?",
    CHAIN: "Where was the person who directed Glass Harbor born?",
    COMPARISON: "Which was built first, Alder or Birch?",
}


def outcome(plan, planned, direct):
    """Each answer is a (value, confidence) pair; a direct answer of None is still running."""
    steps = [Step(id=DIRECT, kind="direct", text="?"), *parse_plan(plan)]
    solved = [
        Solved(step=step, state="accepted", finding=Finding(value=found[0], confidence=found[1]))
        if found
        else Solved(step=step, state="running")
        for step, found in zip(steps, [direct, *planned], strict=True)
    ]
    return Outcome(question=QUESTIONS[plan], scope=Scope(), steps=tuple(solved), goal=steps[-1].id)


def chosen(*arguments):
    return vote(outcome(*arguments)).finding


def test_the_more_confident_branch_wins():
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.7)], ("Prague", 0.4)).value == "Brno"
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.2)], ("Prague", 0.8)).value == "Prague"


def test_agreement_raises_the_confidence():
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.5)], ("Brno", 0.5)).confidence > 0.6


def test_a_direct_answer_that_stops_at_the_bridge_or_has_the_wrong_type_loses():
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.5)], ("Ines", 0.9)).value == "Brno"
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.2)], ("1961", 0.9)).value == "Brno"


def test_a_comparison_is_answered_only_with_one_of_its_options():
    unknown = [("1990", 0.9), (None, 0), (None, 0)]
    assert vote(outcome(COMPARISON, unknown, ("Cedar", 0.9))) is None


def test_the_direct_branch_cannot_bring_back_a_superseded_value():
    plain = outcome(CHAIN, [("Ines", 0.9), ("Brno", 0.5)], ("Prague", 0.95))
    old = Support(document_id="d", passage_id="p", source="s", location="", quote="Prague")
    rival = Rival(value="Prague", confidence=0.4, support=old, relation="superseded")
    *earlier, last = plain.steps
    last = last.model_copy(update={"finding": last.finding.model_copy(update={"rivals": (rival,)})})
    assert vote(plain).finding.value == "Prague"
    assert vote(plain.model_copy(update={"steps": (*earlier, last)})).finding.value == "Brno"


def test_the_direct_branch_is_moot_only_beside_a_sure_plan():
    assert DIRECT in moot(outcome(CHAIN, [("Ines", 0.95), ("Brno", 0.95)], None))
    assert not moot(outcome(CHAIN, [("Ines", 0.95), ("Brno", 0.35)], None))


def test_a_query_over_a_log_outvotes_a_reading_of_one_of_its_rows():
    def winner(source):
        row = Support(
            document_id="d", passage_id="p", source=source, location="", quote="9", is_row=True
        )
        plain = outcome(SUM, [("£9", 0.9), ("£27", 0.9)], ("£480", 0.7))
        changes = ({"note": "SELECT SUM(cost) FROM blasts"}, {"supports": (row,)}, {})
        return vote(changed(plain, *changes)).finding.value

    assert (winner("blasts.csv"), winner("prices.md")) == ("£480", "£27")


@pytest.mark.parametrize(("known", "expected"), [((), False), (("Glass Harbor",), True)])
async def test_a_direct_answer_stands_only_if_the_index_knows_the_lost_subject(known, expected):
    async def names(texts, scope):
        return [known for _ in texts]

    services = SimpleNamespace(settings=Settings(), retriever=SimpleNamespace(names=names))
    lost = outcome(CHAIN, [(None, 0.02), (None, 0)], ("Prague", 0.9))
    assert await stands(vote(lost), lost, services) is expected


def test_a_sure_plan_is_not_outvoted():
    assert chosen(CHAIN, [("Ines", 0.9), ("Brno", 0.72)], ("Prague", 0.99)).value == "Brno"


def test_a_sum_that_never_began_does_not_hold_back_the_direct_answer():
    failed = [("Three", 0.03), (None, 0)]
    assert chosen(SUM, failed, ("a rescue", 0.9)).value == "a rescue"


def changed(plain, *changes):
    steps = tuple(
        solved.model_copy(update={"finding": solved.finding.model_copy(update=change)})
        for solved, change in zip(plain.steps, changes, strict=True)
    )
    return plain.model_copy(update={"steps": steps})


def test_a_row_of_a_log_is_no_answer_where_its_total_could_not_be_computed():
    row = Support(
        document_id="d", passage_id="p", source="a.csv", location="", quote="9", is_row=True
    )
    plain = outcome(SUM, [("£9", 0.9), ("£27", 0.9)], (None, 0))
    assert vote(changed(plain, {"whole_log": "a.csv"}, {"supports": (row,)}, {})) is None
    assert vote(changed(plain, {"whole_log": "b.csv"}, {"supports": (row,)}, {}))


def test_the_same_doubtful_query_in_both_branches_is_no_surer():
    plain = outcome(CHAIN, [("Ines", 0.9), ("14", 0.25)], ("14", 0.25))
    query = {"note": "SELECT COUNT(*) FROM films"}
    assert vote(changed(plain, query, {}, query)).finding.confidence <= 0.25
