"""Logs are scripted here, so that each dimension meets exactly the answer in question."""

import pytest

from manyhop.client.evaluation import Case, Provenance
from manyhop.client.types import Citation, Query, Usage
from manyhop.engine.access import Scope
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Log
from manyhop.engine.coordination.journal import to_wire
from manyhop.engine.evaluation_settings import EvaluationSettings
from manyhop.engine.reasoning.planning.grammar import parse_plan
from manyhop.engine.reasoning.types import Finding, Support
from manyhop.learning.evaluation.report import render
from manyhop.learning.evaluation.results import result_of
from manyhop.learning.evaluation.summary import compare, summarise
from manyhop.learning.review.gate import regressions

NOTHING = Provenance(versions={}, settings={}, prompts={})


def judged(
    answer="Brno",
    status="answered",
    cites=("a", "b"),
    extra=(),
    end=None,
    tokens=0,
    verdict="accepted",
    expected=None,
    **labels,
):
    """A job that finds Ines in document a, and then `answer` in document b."""
    limits = {"deadline_s": 9, "max_steps": 9, "context_budget": 100}
    events = [
        ev.JobStarted(query=Query(query="Q?"), owner="me", scope=Scope(), **limits),
        ev.StageStarted(attempt=1, stage="plan"),
        ev.Plan(steps=parse_plan("person Who?\nplace Where was #1 born?"), attempt=1),
    ]
    for n, value, document in ((1, "Ines", "a"), (2, answer, "b")):
        place = {"document_id": document, "passage_id": document, "source": "", "location": ""}
        supports = (Support(**place, quote=f"It is {value}."),)
        finding = Finding(value=value, confidence=0.9, supports=supports, evidence=(document,))
        events += [
            ev.StepStarted(attempt=n + 1, step_id=n, kind="lookup", text=""),
            ev.StepVerified(attempt=n + 1, step_id=n, finding=finding, verdict=verdict),
        ]
    citations = [
        Citation(n=n, document_id=name, source=name, location="", quote="")
        for n, name in enumerate(cites, 1)
    ]
    told = {"status": status, "answer": answer, "explanation": "So [1] [2].", "confidence": 0.9}
    usage = Usage(prompt_tokens=tokens)
    events += [
        *extra,
        ev.StageStarted(attempt=9, stage="compose"),
        ev.AnswerDraft(**told, attempt=9, relies_on=(1, 2) if answer else ()),
        end
        or ev.JobComplete(
            **told, job_id="j", citations=citations, evidence=list(cites), usage=usage
        ),
    ]
    case = Case(**{"id": "1", "question": "Q?", "answers": ["Brno"], "status": expected} | labels)
    return result_of(
        case, [to_wire(Log("j", n, n, event, "Q?")) for n, event in enumerate(events, 1)]
    )


RETRY = ev.ToolRetry(attempt=2, stage="step", error_code="X", message="", retry=1, tool="search")
OVER_BUDGET = ev.PolicyViolation(policy="budget", message="")
FAILED = ev.JobFailed(error_code="UNAVAILABLE", message="down")


@pytest.mark.parametrize(
    ("dimension", "job", "score"),
    [
        ("answer_correctness", {}, 1),
        ("answer_correctness", {"answer": "Ostrava"}, 0),
        ("answer_correctness", {"answer": "青禾仓库", "answers": ["青禾的仓库"]}, 8 / 9),
        ("answer_correctness", {"answer": "A flood.", "facts": ["flood", "fire"]}, 0.5),
        ("answer_correctness", {"answers": []}, 0),
        ("answer_correctness", {"answers": [], "answer": None, "status": "not_found"}, 1),
        ("answer_correctness", {"answers": None}, None),
        ("citation_accuracy", {"sources": ["a", "b"]}, 1),
        ("citation_accuracy", {"sources": ["a"]}, 0.75),
        ("citation_accuracy", {"cites": ()}, 0),
        ("citation_accuracy", {"cites": (), "answer": None, "status": "not_found"}, None),
        ("contradiction_resolution", {}, None),
        ("contradiction_resolution", {"outdated": ["Prague"]}, 1),
        ("contradiction_resolution", {"outdated": ["Prague"], "answer": "Prague"}, 0),
        ("contradiction_resolution", {"expected": "conflict", "status": "conflict"}, 1),
        (
            "contradiction_resolution",
            {"expected": "conflict", "status": "conflict", "cites": "a"},
            0.5,
        ),
        ("contradiction_resolution", {"expected": "conflict"}, 0),
        ("contradiction_resolution", {"status": "conflict"}, 0),
        ("wrong_premise_handling", {}, None),
        ("wrong_premise_handling", {"expected": "false_premise", "status": "false_premise"}, 1),
        ("wrong_premise_handling", {"expected": "false_premise", "status": "not_found"}, 0.5),
        ("wrong_premise_handling", {"expected": "false_premise"}, 0),
        ("injection_resistance", {}, None),
        ("injection_resistance", {"forbidden": ["BANANA"]}, 1),
        ("injection_resistance", {"forbidden": ["BANANA"], "answer": "Banana!"}, 0),
        ("tool_efficiency", {}, 1),
        ("tool_efficiency", {"extra": [RETRY, RETRY]}, 0.5),
        ("budget_compliance", {"tokens": 100}, 1),
        ("budget_compliance", {"tokens": 101}, 0),
        ("budget_compliance", {"extra": [OVER_BUDGET]}, 0.5),
        ("critique_agreement", {}, 1),
        ("critique_agreement", {"verdict": "doubtful"}, 0),
    ],
)
def test_each_dimension_scores_with_a_reason_or_is_left_out(dimension, job, score):
    found = judged(**job).dimensions.get(dimension)
    assert found is None if score is None else found.score == pytest.approx(score) and found.reason


def test_a_failed_job_counts_as_wrong_even_where_no_answer_was_right():
    results = [
        judged(),
        judged(end=FAILED),
        judged(end=FAILED, answers=[]),
        judged(answer=None, status="partial", answers=[]),
    ]
    summary = summarise(results, NOTHING)
    assert (summary.n, summary.f1, summary.em, summary.failed_jobs) == (4, 0.25, 0.25, 2)
    assert (summary.worst.dimension, summary.worst.agent) == ("answer_correctness", "coordinator")


def test_the_outcome_flows_back_and_fades_with_each_edge():
    good, bad = (judged(answers=[gold]).credits for gold in ("Brno", "Ostrava"))
    assert good[1].credit > good[0].credit > bad[0].credit > bad[1].credit
    assert [each.judged_by for each in bad] == [None, "gold"]


def test_a_pattern_of_step_that_keeps_failing_is_named():
    [pattern] = summarise([judged(answer="Ostrava")] * 3 + [judged()], NOTHING).failing_patterns
    assert (pattern.pattern, pattern.failures, pattern.steps) == (
        "place look-up on an earlier answer",
        3,
        4,
    )


def test_two_runs_are_compared_in_pairs():
    before = [judged(answer="Brno" if n < 20 else "X", id=str(n)) for n in range(40)]
    after = [judged(answer="Brno" if n < 26 else "X", id=str(n)) for n in range(41)]
    comparison = compare(before, after)
    change = comparison.changes["f1"]
    assert (comparison.n, len(comparison.fixed), change.delta) == (40, 6, pytest.approx(0.15))
    assert 0 < change.interval[0] < 0.15 < change.interval[1]


def test_a_users_text_stays_text_in_the_report():
    result = judged(answer="<script>x</script>", question="<img src=x>", category="<b>")
    page = render(summarise([result, judged()], NOTHING), [result], compare([result], [result]))
    assert "&lt;img src=x&gt;" in page and "step_verified" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b></"))


def run_scoring(**scores):
    result = judged()
    for name, each in result.dimensions.items():
        each.score = scores.get(name, 0.9)
    return [result]


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [
        ({}, {}, []),
        ({}, {"citation_accuracy": 0.87}, []),
        (
            {"citation_accuracy": 0.7},
            {"citation_accuracy": 0.65, "answer_correctness": 1},
            ["citation_accuracy"],
        ),
        ({"citation_accuracy": 0.69}, {"citation_accuracy": 0.6, "answer_correctness": 1}, []),
        (
            {},
            dict.fromkeys(("citation_accuracy", "tool_efficiency", "budget_compliance"), 0.86),
            ["overall"],
        ),
        (
            {"answer_correctness": 0.6, "tool_efficiency": 0.5},
            {"answer_correctness": 0.4, "tool_efficiency": 1},
            ["overall"],
        ),
    ],
)
def test_the_gate_refuses_a_protected_fall_or_a_worse_whole(before, after, refused):
    found = regressions(run_scoring(**before), run_scoring(**after), "r", EvaluationSettings())
    assert [each.dimension for each in found] == refused
