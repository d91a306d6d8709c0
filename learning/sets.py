"""Reads a `.set` file: a few documents and their labelled questions, in one text.

docs/training.md gives the form. Every label is checked against the documents as it is read.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.grammar import PlanError, parse_plan
from manyhop.engine.reasoning.types import Step
from manyhop.learning.text_files import read_utf8

Row = dict[str, Any]
"""A question in the form of `questions.jsonl`."""

_KINDS = {
    "one": ("single_hop", "answered"),
    "hop": ("multi_hop", "answered"),
    "cmp": ("comparison", "answered"),
    "calc": ("arithmetic", "answered"),
    "new": ("superseded", "answered"),
    "clash": ("conflict", "conflict"),
    "none": ("unanswerable", "not_found"),
    "false": ("false_premise", "false_premise"),
}
_LABEL = re.compile(
    r"(?P<answers>.*?)(?: @(?P<file>\S+\.\w+))?(?: \{(?P<quote>.+)\})?"
    r"(?: = (?P<name>.+?)(?: @(?P<name_file>\S+\.\w+))?)?"
)


class Label(NamedTuple):
    """What one step should find."""

    answers: tuple[str, ...]
    """As the document words it, then other wordings. Empty if there is nothing to find."""
    file: str
    quote: str | None
    """Words of the file that settle a yes or no, or that deny the premise."""
    names: tuple[str, ...]
    """If the answer is a role, a code or a description: what it stands for."""
    name_file: str

    @property
    def values(self) -> tuple[str, ...]:
        return (*self.names, *self.answers)


class Labelled(NamedTuple):
    kind: str
    question: str
    lines: tuple[str, ...]
    steps: tuple[Step, ...]
    labels: tuple[Label, ...]
    """One for each step."""
    rival: Label | None
    """The value that conflicts with the last step's, or that it supersedes."""


class Corpus(NamedTuple):
    documents: dict[str, str]
    questions: list[Labelled]


def read_set(path: Path) -> Corpus:
    """Raises BadInput, with every line whose labels the documents do not bear out."""
    documents: dict[str, str] = {}
    asked: list[tuple[int, str, str]] = []
    file = ""
    for number, line in enumerate(read_utf8(path).split("\n"), 1):
        if line.startswith("=== "):
            documents[file := line[4:].strip()] = ""
        elif line.startswith("? "):
            asked.append((number, line[2:].strip(), file))
        elif file:
            documents[file] += line + "\n"
    if unsafe := [name for name in documents if not re.fullmatch(r"[\w-]+\.\w+", name)]:
        raise BadInput(f"{path}: {unsafe[0]} is not a plain file name")
    questions, problems = [], []
    for number, line, file in asked:
        try:
            questions.append(_labelled(line, file, documents))
        except ValueError as error:
            problems.append(f"{path}, line {number}: {error}")
    if problems:
        raise BadInput("\n".join(problems))
    return Corpus({name: body.strip() + "\n" for name, body in documents.items()}, questions)


def _labelled(line: str, file: str, documents: dict[str, str]) -> Labelled:
    kind, _, rest = line.partition(" ")
    if kind not in _KINDS:
        raise ValueError(f"{kind} is not one of {', '.join(_KINDS)}")
    rest, _, other = rest.partition(" <> ")
    question, _, plan = rest.rpartition(" => ")
    parts = [part.partition(" -> ") for part in plan.split(" ;; ")]
    lines = tuple(part[0].strip() for part in parts)
    steps = parse_plan("\n".join(lines))
    labels = [_label(text, file) for part in parts for text in part[2].split(" && ")]
    if len(labels) != len(steps):
        raise PlanError(f"the plan has {len(steps)} steps and {len(labels)} answers")
    if not question and len(lines) > 1:
        raise ValueError("a plan of several lines needs its question and =>")
    rival = _label(other, file) if other else None
    if (kind in ("clash", "new")) != bool(rival):
        raise ValueError("`clash` and `new`, and only they, end with <> and the other value")
    if (kind in ("none", "false")) == bool(labels[-1].answers):
        raise ValueError("the last answer is - for `none` and `false`, and only for them")
    if kind == "false" and not any(label.quote for label in labels):
        raise ValueError("`false` needs the {words} that deny the premise")
    for step, label in (*zip(steps, labels, strict=True), (steps[-1], rival or labels[-1])):
        _check(step, label, documents)
    return Labelled(kind, question or steps[0].text, lines, tuple(steps), tuple(labels), rival)


def _label(text: str, file: str) -> Label:
    match = _LABEL.fullmatch(text.strip())
    assert match, "every part of the pattern is optional"
    return Label(
        _wordings(match["answers"]),
        match["file"] or file,
        match["quote"],
        _wordings(match["name"] or ""),
        match["name_file"] or match["file"] or file,
    )


def _wordings(text: str) -> tuple[str, ...]:
    return () if text in ("", "-") else tuple(part.strip() for part in text.split(" ~ "))


def _check(step: Step, label: Label, documents: dict[str, str]) -> None:
    if step.kind != "lookup":
        return
    is_yesno = step.expects == "yesno"
    if is_yesno and label.answers and (label.answers[0] not in ("yes", "no") or not label.quote):
        raise ValueError("a yesno answer is yes or no, with the {words} that settle it")
    said = label.answers[0] if label.answers and not is_yesno else None
    name = label.names[0] if label.names else None
    for words, file in ((said, label.file), (label.quote, label.file), (name, label.name_file)):
        if file not in documents:
            raise ValueError(f"there is no document {file}")
        if words and words.casefold() not in documents[file].casefold():
            raise ValueError(f"{file} does not say {words!r}")


def rows(name: str, corpus: Corpus) -> Iterator[Row]:
    for number, labelled in enumerate(corpus.questions, 1):
        kind, status = _KINDS[labelled.kind]
        read = [
            label
            for step, label in zip(labelled.steps, labelled.labels, strict=True)
            if step.kind == "lookup" and (label.answers or label.quote)
        ]
        read += [labelled.rival] if labelled.rival else []
        last = labelled.labels[-1]
        answers = last.values or tuple(label.quote for label in read if label.quote)
        if labelled.kind == "clash" and labelled.rival:
            answers = (last.values[0], labelled.rival.values[0])
        yield {
            "id": f"{name}-{number}",
            "question": labelled.question,
            "answers": [] if status == "not_found" else list(answers),
            "type": kind,
            "status": status,
            "sources": list(dict.fromkeys(f for x in read for f in (x.file, x.name_file))),
            "plan": "\n".join(labelled.lines),
        }
