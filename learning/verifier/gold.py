"""Labelled question sets, as the facts that each step should find."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.naming import naming_question
from manyhop.engine.reasoning.planning.grammar import PlanError, parse_plan
from manyhop.engine.reasoning.types import Step
from manyhop.learning import sets
from manyhop.learning.text_files import read_utf8
from manyhop.learning.training import converters


class Fact(NamedTuple):
    """One look-up with its references resolved."""

    text: str
    answers: tuple[str, ...]
    """Empty where the documents lack it."""
    documents: tuple[str, ...]
    quote: str | None = None
    """Words of the passage that holds the answer, or that denies what the step assumes."""
    is_yesno: bool = False

    @property
    def signs(self) -> tuple[str, ...]:
        """Words that may show a passage to hold the fact."""
        return (*(() if self.is_yesno else self.answers), *filter(None, [self.quote]))


class Gold(NamedTuple):
    id: str
    question: str
    answers: tuple[str, ...]
    status: str
    documents: tuple[str, ...]
    facts: tuple[Fact, ...]
    """Empty if the row gives no answers for its steps."""
    intermediate: tuple[str, ...]
    """Answers that the question passes through."""
    side_facts: tuple[Fact, ...] = ()
    """What its roles and codes stand for, and the value that it conflicts with or supersedes."""
    is_computed: bool = False
    """No passage states the answer."""


class LabelledSet(NamedTuple):
    collection: str
    documents: Path | dict[str, str]
    """Where they are, or their texts by file name."""
    questions: tuple[Gold, ...]


def labelled_set(folder: Path) -> LabelledSet:
    """A `.set` file, or a folder with `questions.jsonl` and `docs/` or `corpus.jsonl`.

    Raises BadInput.
    """
    if folder.suffix == ".set":
        corpus = sets.read_set(folder)
        golds = map(_from_labels, corpus.questions, sets.rows(folder.stem, corpus))
        return LabelledSet(folder.stem, corpus.documents, tuple(golds))
    documents = next((p for p in (folder / "docs", folder / "corpus.jsonl") if p.exists()), None)
    if documents is None or not (folder / "questions.jsonl").is_file():
        raise BadInput(f"{folder} needs questions.jsonl, and docs/ or corpus.jsonl")
    questions = []
    lines = read_utf8(folder / "questions.jsonl").split("\n")
    for number, line in enumerate(lines, 1):
        try:
            questions += [_gold(json.loads(line), str(number))] if line.strip() else []
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise BadInput(f"{folder}/questions.jsonl, line {number}: {error!r}") from error
    return LabelledSet(folder.absolute().name, documents, tuple(questions))


def _from_labels(labelled: sets.Labelled, row: sets.Row) -> Gold:
    pairs = list(zip(labelled.steps, labelled.labels, strict=True))
    values = {step.id: label.values[0] for step, label in pairs if label.answers}

    def fact(step: Step, label: sets.Label) -> Fact:
        text, is_yesno = step.resolved(values), step.expects == "yesno"
        quote = label.quote or (None if is_yesno else next(iter(label.answers), None))
        return Fact(text, label.values, (label.file,), quote, is_yesno)

    read = [p for p in pairs if p[0].kind == "lookup" and set(p[0].depends_on) <= set(values)]
    names = [
        Fact(naming_question(x.answers[0], step), x.names, (x.name_file,), x.names[0])
        for step, x in read
        if x.names and x.answers
    ]
    rivals = [fact(labelled.steps[-1], labelled.rival)] if labelled.rival else []
    return Gold(
        row["id"],
        row["question"],
        tuple(row["answers"]),
        row["status"],
        tuple(row["sources"]),
        tuple(fact(*pair) for pair in read),
        tuple(value for _, label in pairs for value in label.values),
        (*names, *rivals),
        labelled.kind == "calc" and labelled.steps[-1].kind == "operator",
    )


def _gold(row: dict[str, Any], number: str) -> Gold:
    documents = tuple(row.get("supporting_ids") or row.get("sources") or ())
    status, answers = row.get("status", "answered"), tuple(row["answers"])
    if "steps" in row:
        found = [(answer, (file,) if file else ()) for answer, file in row["steps"]]
    elif "evidences" in row:
        found = [(value, documents) for _, _, value in row["evidences"]]
    else:
        found = [(s["answer"], (s["supporting_id"],)) for s in row.get("decomposition", ())]
    final = answers if status in ("answered", "conflict") else ()
    facts = tuple(_facts(_planned(row), found, final, documents))
    passed = tuple(answer for answer, _ in found if answer)
    return Gold(
        str(row.get("id", number)), row["question"], answers, status, documents, facts, passed
    )


def _planned(row: dict[str, Any]) -> list[Step]:
    try:
        if "plan" in row:
            return parse_plan(row["plan"])
        lines = converters.convert(row) if converters.is_public(row) else None
        return parse_plan("\n".join(lines)) if lines else []
    except PlanError:
        return []


def _facts(
    steps: Sequence[Step],
    found: Sequence[tuple[str | None, tuple[str, ...]]],
    final: tuple[str, ...],
    documents: tuple[str, ...],
) -> Iterator[Fact]:
    values = {step.id: answer for step, (answer, _) in zip(steps, found, strict=False)}
    for step, (answer, sources) in zip(steps, found, strict=False):
        known = all(values.get(n) for n in step.depends_on)
        if step.kind == "lookup" and step.expects != "yesno" and known:
            is_goal = step is steps[-1] and answer
            answers = (answer or "", *final) if is_goal else (answer,) if answer else ()
            yield Fact(
                step.resolved(values), answers, (*sources, *documents) if is_goal else sources
            )
