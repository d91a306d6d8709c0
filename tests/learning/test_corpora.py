"""The labels of the invented corpora agree with their documents and with the plan language."""

import json
import re
from pathlib import Path

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.grammar import grammar, parse_plan
from manyhop.learning.sets import read_set, rows
from manyhop.learning.verifier.gold import labelled_set

ROOT = Path(__file__).parents[2] / "learning" / "corpora"
CORPORA = sorted(path.parent for path in ROOT.glob("*/questions.jsonl"))

each_corpus = pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)


def questions(corpus):
    lines = (corpus / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def documents(corpus):
    return {path.name: path.read_text(encoding="utf-8") for path in (corpus / "docs").iterdir()}


def test_ids_are_unique_across_corpora():
    ids = [row["id"] for corpus in CORPORA for row in questions(corpus)]
    assert ids
    assert len(ids) == len(set(ids))


@each_corpus
def test_corpus_says_that_it_is_invented(corpus):
    readme = (corpus / "README.md").read_text(encoding="utf-8")
    assert "invented" in readme
    assert "model-labelled" in readme


@each_corpus
def test_status_agrees_with_answers_and_sources(corpus):
    names = set(documents(corpus))
    for row in questions(corpus):
        assert row["status"] in ("answered", "not_found", "false_premise", "conflict"), row["id"]
        assert bool(row["answers"]) == (row["status"] != "not_found"), row["id"]
        assert bool(row["sources"]) == bool(row["answers"]), row["id"]
        assert set(row["sources"]) <= names, row["id"]
        if row["status"] == "conflict":
            assert len(row["answers"]) == 2, row["id"]


@each_corpus
def test_plans_parse_and_step_answers_occur_in_their_files(corpus):
    texts = documents(corpus)
    for row in questions(corpus):
        assert re.fullmatch(grammar(), row["plan"] + "\n"), row["id"]
        steps = parse_plan(row["plan"])
        assert len(steps) == len(row["steps"]), row["id"]
        for step, (answer, name) in zip(steps, row["steps"], strict=True):
            if answer is None or step.kind == "operator":
                assert name is None, row["id"]
            elif step.expects == "yesno":
                assert answer in ("yes", "no"), row["id"]
                assert name in texts, row["id"]
            else:
                assert answer in texts[name], row["id"]


def test_every_set_says_that_it_is_invented_and_bears_out_its_labels():
    paths = sorted(ROOT.glob("*.set"))
    assert paths
    for path in paths:
        heading = path.read_text(encoding="utf-8").partition("\n")[0]
        assert "invented" in heading and "model-labelled" in heading, path.name
        assert read_set(path).questions, path.name


SET = """Invented.
=== hire.md
The spare crane is hired at £90 a day. The purchase was rejected.
? false text Why did we buy a crane? -> - {purchase was rejected}
=== fleet.md
Bertha is the spare crane. She lifts 12 tonnes.
? hop What can the hired crane lift? => name Which crane is hired? -> The spare crane @hire.md \
= Bertha @fleet.md ;; number What can #1 lift? -> 12 tonnes ~ 12
"""


def test_a_set_gives_rows_and_resolved_facts(tmp_path):
    (path := tmp_path / "yard.set").write_text(SET, encoding="utf-8")
    denied, chain = rows("yard", read_set(path))
    assert (denied["status"], denied["sources"]) == ("false_premise", ["hire.md"])
    assert (chain["answers"], chain["sources"]) == (["12 tonnes", "12"], ["hire.md", "fleet.md"])
    gold = labelled_set(path).questions[1]
    assert [fact.text for fact in (*gold.facts, *gold.side_facts)] == [
        "Which crane is hired?",
        "What can Bertha lift?",
        "Which crane is the spare crane?",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-> 12 tonnes", "-> 15 tonnes", "line 7: fleet.md does not say '15 tonnes'"),
        (" {purchase was rejected}", "", "line 4: `false` needs"),
        ("=== hire.md", "=== ../hire.md", "not a plain file name"),
    ],
)
def test_a_label_that_the_documents_do_not_bear_out_is_refused(tmp_path, old, new, message):
    (path := tmp_path / "yard.set").write_text(SET.replace(old, new), encoding="utf-8")
    with pytest.raises(BadInput, match=message):
        read_set(path)
