"""The labels of the invented corpora agree with their documents and with the plan language."""

import json
import re
from pathlib import Path

import pytest

from manyhop.engine.reasoning.planning.grammar import grammar, parse_plan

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
