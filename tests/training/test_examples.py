import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.errors import BadInput
from manyhop.learning.training.augment import roughened
from manyhop.learning.training.converters import convert
from manyhop.learning.training.dataset import EXAMPLES, gather
from manyhop.learning.training.plans import Example

ROW = {"question": "Who runs the mill?", "plan": "simple\nperson Who runs the mill?"}


def written(folder, name, *rows):
    path = folder / name
    lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def steps(*questions):
    return [{"question": question} for question in questions]


@pytest.mark.parametrize(
    ("row", "plan"),
    [
        (
            {
                "question": "When did the ferry reach the birthplace of Ana Voss?",
                "decomposition": steps("Ana Voss >> place of birth", "when did the ferry reach #1"),
            },
            ["place Where was Ana Voss born?", "date When did the ferry reach #1?"],
        ),
        (
            {
                "question": "Who painted the mill in the birthplace of Ana Voss?",
                "decomposition": steps("Ana Voss >> place of birth", "who painted #1 in 1971"),
            },
            None,
        ),
        (
            {
                "question": "Whose director is younger, Low Tide (1950 Film) or Salt?",
                "type": "bridge_comparison",
                "evidences": [
                    ["Salt", "director", "A"],
                    ["Low tide", "director", "B"],
                    ["A", "date of birth", "1900"],
                    ["B", "date of birth", "1901"],
                ],
            },
            [
                "person Who directed [Low Tide (1950 Film)|Salt]?",
                "date When was #1 born?",
                "youngest #2",
            ],
        ),
        (
            {
                "question": "Which opened later, North Quay or South Quay?",
                "type": "hotpot",
                "operators": ["select", "select", "comparison"],
                "decomposition": steps(
                    "when did North Quay open",
                    "when did South Quay open",
                    "which is last of #1 , #2",
                ),
            },
            ["date When did [North Quay|South Quay] open?", "latest #1"],
        ),
        (
            {
                "question": "Who runs each mill?",
                "type": "fanout",
                "answers": ["Elm: A; Oak: B"],
                "decomposition": [
                    {"question": "What mills are there?", "answer": "Elm; Oak"},
                    *steps("Who runs Elm?", "Who runs Oak?"),
                ],
            },
            ["list What mills are there?", "person Who runs #1?"],
        ),
    ],
    ids=["musique", "invented-detail", "2wiki", "break", "fanoutqa"],
)
def test_public_rows_become_plans_or_are_dropped(row, plan):
    assert convert(row) == plan


def test_shipped_examples_are_valid_and_cover_every_kind_of_line():
    examples = gather([EXAMPLES]).train
    used = {line.split()[0] for example in examples for line in example.lines}
    assert used >= {"table", "explain", "list", "yesno", "calc", "days", "test", "which", "join"}
    for example in examples:
        assert "{" not in example.prompt + example.completion
        assert example.tables or "\ntable " not in example.completion


def test_linked_choices_agree_between_question_and_plan(tmp_path):
    line = "Is {org} or {org2} {a:older|newer}? => date When was [{org}|{org2}] founded?"
    path = written(tmp_path, "x.plans", "@draws 40", line + " ;; {a:oldest|youngest} #1")
    examples = gather([path]).train
    assert len({example.lines for example in examples}) == 40
    endings = {(e.question.rstrip("?").split()[-1], e.lines[1]) for e in examples}
    assert {("older", "oldest #1"), ("newer", "youngest #1")} <= endings
    assert not {("older", "youngest #1"), ("newer", "oldest #1")} & endings


def test_a_seed_fixes_the_examples():
    path = EXAMPLES / "news.plans"
    assert gather([path], seed=1) == gather([path], seed=1) != gather([path], seed=2)


def test_excluded_and_held_out_questions_are_not_trained_on(tmp_path):
    rows = [{"question": f"Who is {n}?", "plan": f"person Who is {n}?"} for n in range(30)]
    path = written(tmp_path, "rows.jsonl", *rows)
    banned = written(tmp_path, "dev.jsonl", {"question": "who is 7"})
    split = gather([path, path], exclude=[banned], held_out=3)
    trained = {example.lines for example in split.train}
    assert ("person Who is 7?",) not in trained
    assert len(split.held_out) == 3
    assert not trained & {example.lines for example in split.held_out}


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "windows.jsonl"
    path.write_bytes(f"\ufeff{json.dumps(ROW)}\r\n\r\n".encode())
    assert gather([path]) == gather([written(tmp_path, "clean.jsonl", ROW)])


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("a.jsonl", "{", "line 1 is not JSON"),
        ("a.jsonl", "[]", "not a JSON object"),
        ("a.jsonl", {"plan": "person Who?"}, "no `question`"),
        ("a.jsonl", {"question": "Who?"}, "no `plan`"),
        ("a.jsonl", {"question": "Who?", "plan": "person Who is #2?"}, "refers to #2"),
        ("a.jsonl", {"question": "Who?", "decomposition": [3]}, "known form"),
        ("a.jsonl", ROW | {"tables": "orders"}, "must be a list"),
        ("a.jsonl", "", "no usable example"),
        ("a.plans", "Who?", "line 1: expected"),
        ("a.plans", "Who is {nobody}? => person Who?", "no list is named"),
    ],
)
def test_bad_input_is_named(tmp_path, name, line, message):
    with pytest.raises(BadInput, match=message):
        gather([written(tmp_path, name, line)])


@settings(derandomize=True, deadline=None)
@given(st.text(), st.integers())
def test_roughening_never_touches_the_plan(question, seed):
    example = Example(question, ("person Who?",), ("orders (id)",))
    rough = roughened(example, ["stock (sku)"], random.Random(seed), 3)
    assert rough.completion == example.completion
    assert "orders (id)" in rough.tables
