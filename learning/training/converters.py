"""Plans from the rows of public data sets. A row that does not convert cleanly gives None."""

import re
from os.path import commonprefix
from typing import Any

from manyhop.engine.reasoning.types import REFERENCE
from manyhop.learning.training import wording
from manyhop.learning.training.plans import words

Row = dict[str, Any]
Lines = list[str] | None

_FUNCTION_WORDS = frozenset(
    words(
        """who what which when where why how is are was were do does did the a an of in on at to
        for by from with that and has have had it its be located name many there"""
    )
)


def is_public(row: Row) -> bool:
    return "decomposition" in row or "evidences" in row


def convert(row: Row) -> Lines:
    if "evidences" in row:
        return _two_wiki(row)
    if "operators" in row:
        return _break(row)
    if row.get("type") == "fanout":
        return _fanout(row)
    return _musique(row)


def _invented(step: str, question: str) -> list[str]:
    """Words of a step that the question lacks. Training on them teaches making things up."""
    known = {word[:4] for word in words(question)}
    content = (word for word in words(step) if word not in _FUNCTION_WORDS and word[0] != "#")
    return [word for word in content if word[:4] not in known]


def _recased(step: str, question: str) -> str:
    """Steps taken from search logs are in lower case; the whole question has the capitals."""
    spelling = {word.lower(): word for word in re.findall(r"\w+", question)[1:]}
    return re.sub(
        r"\w+", lambda m: m[0] if m[0] in _FUNCTION_WORDS else spelling.get(m[0], m[0]), step
    )


def _musique(row: Row) -> Lines:
    question, steps = row["question"], [step["question"] for step in row["decomposition"]]
    lines = []
    for number, step in enumerate(steps, 1):
        subject, is_triple, relation = (part.strip() for part in step.partition(">>"))
        invented = _invented(subject, question)
        if len(invented) > (0 if is_triple else 1):
            return None
        if any(not word.isalpha() or word not in subject for word in invented):
            return None
        if is_triple:
            line = wording.from_relation(subject, relation, question, last=number == len(steps))
        elif wording.WH.search(step):
            line = wording.lookup(_recased(step, question))
        else:
            line = wording.from_fragment(_recased(step, question))
        if line is None:
            return None
        lines.append(line)
    return lines


def _two_wiki(row: Row) -> Lines:
    question, triples = row["question"], row["evidences"]
    compares = "comparison" in row["type"]
    names = []
    for subject, _, _ in triples[: 2 if compares else 1]:
        found = re.search(rf"{re.escape(subject)}( \([^)]*\))?", question, re.IGNORECASE)
        if not found:
            return None
        names.append(found[0])
    rest = re.sub("|".join(map(re.escape, names)), "", question)
    if re.search(r"[A-Z(]", rest[1:]):  # Part of a name was left behind.
        return None
    subject = f"[{'|'.join(sorted(names, key=question.index))}]" if compares else names[0]
    lines = []
    for number, (_, relation, _) in enumerate(triples[:: 2 if compares else 1], 1):
        lines.append(wording.from_relation(subject, relation, rest, last=True) or "")
        subject = f"#{number}"
    if compares:
        operator = "same" if "same" in rest else wording.comparison(rest)
        lines.append(f"{operator} {subject}" if operator and "longer" not in rest else "")
    return lines if all(lines) else None


def _merged(first: str, second: str) -> str | None:
    """Two steps that differ in one name, as one step with options."""
    a, b = first.split(), second.split()
    start = len(commonprefix([a, b]))
    while start and a[start - 1][0].isupper():
        start -= 1
    end = len(commonprefix([a[start:][::-1], b[start:][::-1]]))
    while end and a[-end][0].isupper():
        end -= 1
    options = [" ".join(side[start : len(side) - end]) for side in (a, b)]
    if not start or not all(option and not option[0].islower() for option in options):
        return None
    return " ".join([*a[:start], f"[{'|'.join(options)}]", *a[len(a) - end :]])


def _break(row: Row) -> Lines:
    question, operators = row["question"], tuple(row["operators"])
    steps = [step["question"] for step in row["decomposition"]]
    if row["type"] != "hotpot":  # The others are about one given paragraph, or machine-worded.
        return None
    if operators in (("select",), ("select", "filter"), ("select", "select", "intersection")):
        # One thing with two descriptions is best searched for with both.
        asks_once = wording.WH.search(question) and not re.search(" or |both|common", question)
        return [wording.lookup(question)] if asks_once else None
    if operators in (("select", "project"), ("select", "project", "project")):
        if re.fullmatch(r"(the )?names? of #\d", steps[-1]):
            steps.pop()
        if len(steps) < 2 or len(steps[0].split()) < 3:
            return None
        if any(len(_invented(step, question)) > 1 for step in steps):
            return None
        lines = [wording.from_fragment(step) for step in steps]
        if wording.WH.match(question):
            lines[-1] = f"{wording.answer_type(question)} {lines[-1].partition(' ')[2]}"
        return lines
    if len(steps) != 3 or not (merged := _merged(steps[0], steps[1])):
        return None
    line = wording.from_fragment(merged)
    if line.startswith("yesno"):
        operator = {"if both": "all", "which i": "which"}.get(steps[2][:7])
    elif operators[2] == "intersection":
        operator = "common"
    elif "same" in steps[2]:
        operator = "same"
    else:
        operator = wording.comparison(question) if line.startswith(("date", "number")) else None
    return [line, f"{operator} #1"] if operator else None


def _fanout(row: Row) -> Lines:
    first, *others = row["decomposition"]
    members = str(first["answer"]).split("; ")
    if len(members) != len(others) or wording.comparison(row["question"][:30]):
        return None
    asked = {step["question"].replace(m, "#1") for step, m in zip(others, members, strict=True)}
    if len(asked) != 1 or not REFERENCE.search(each := asked.pop()):
        return None
    if ":" not in row["answers"][0]:  # The members' answers are reduced in a way not recorded.
        return None
    return [f"list {wording.tidy(first['question'])}", wording.lookup(each)]
