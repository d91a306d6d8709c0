"""Putting questions to a system, and the file of rows from which a run resumes."""

import asyncio
import json
import sys
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.headline.systems import System
from manyhop.client.evaluation import Case
from manyhop.engine.hashing import digest
from manyhop.learning.evaluation import scoring

CLIENTS = 8

Row = dict[str, Any]


class Question(NamedTuple):
    set: str
    collection: str
    case: Case

    @property
    def key(self) -> str:
        return digest(self)


class Rows:
    """One line for each system and question, and one for each measurement of throughput."""

    def __init__(self, path: Path, redo: Sequence[str] = ()) -> None:
        self._path = path
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        *lines, torn = text.split("\n")
        kept = [row for row in map(json.loads, lines) if row["system"] not in redo]
        self._rows = {(row["system"], row["key"]): row for row in kept}
        if torn or len(kept) < len(lines):
            path.write_text("".join(json.dumps(row) + "\n" for row in kept), encoding="utf-8")

    def add(self, row: Row) -> None:
        self._rows[row["system"], row["key"]] = row
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def systems(self) -> list[str]:
        return list(dict.fromkeys(system for system, _ in self._rows))

    def of(self, system: str, questions: Sequence[Question]) -> list[Row]:
        return [row for q in questions if (row := self._rows.get((system, q.key)))]

    def missing(self, system: str, questions: Sequence[Question]) -> list[Question]:
        return [q for q in questions if (system, q.key) not in self._rows]

    def load(self, system: str, questions: Sequence[Question]) -> Row | None:
        return self._rows.get((system, _load_key(questions)))


class Work(NamedTuple):
    """What one system has still to do."""

    name: str
    alone: list[Question]
    together: list[Question]


async def measure(system: System, work: Work, rows: Rows, warm_up: Sequence[str]) -> None:
    """`warm_up` names collections. A question on each loads models and caches, and is not timed."""
    await measure_in_turns([(system, work)], rows, warm_up)
    if work.together:
        row = await _throughput(system, work.together)
        rows.add({"system": work.name, **row})
        _say(f"{work.name}: {row['questions_per_minute']:.1f} a minute with {CLIENTS} clients")


async def measure_in_turns(
    systems: Sequence[tuple[System, Work]], rows: Rows, warm_up: Sequence[str]
) -> None:
    """Each question goes to all in turn, from a shifting start, so that drift favours none."""
    for (system, _), collection in product(systems, warm_up):
        await system("Who wrote the first report?", collection)
    questions = {question.key: question for _, work in systems for question in work.alone}
    for n, question in enumerate(questions.values(), 1):
        start = n % len(systems)
        for system, work in (*systems[start:], *systems[:start]):
            if question in work.alone:
                row = {"system": work.name, **await _asked(system, question)}
                rows.add(row)
                outcome = row["error"] or f"F1 {row['f1']:.2f}"
                _say(f"{work.name} {n}/{len(questions)}: {row['seconds']:.2f} s, {outcome}")


async def _asked(system: System, question: Question) -> Row:
    case, started = question.case, time.perf_counter()
    attempt, tokens = await system(case.question, question.collection)
    seconds, answered = time.perf_counter() - started, attempt.error is None
    return {
        "key": question.key,
        "set": question.set,
        "id": case.id,
        "shape": case.category,
        "answer": attempt.answer,
        "f1": answered * scoring.f1(attempt.answer, case.answers or ()),
        "em": answered * scoring.exact_match(attempt.answer, case.answers or ()),
        "recall_at_5": scoring.recall(attempt.evidence, case.sources),
        "seconds": seconds,
        "error": attempt.error,
        "limit_hit": attempt.limit_hit,
        "tokens": tokens,
    }


async def _throughput(system: System, questions: Sequence[Question]) -> Row:
    """From the first question's start to the last one's end. A failure is not an answer."""
    waiting, started = iter(questions), time.perf_counter()

    async def client() -> int:
        return sum([(await _asked(system, question))["error"] is None for question in waiting])

    answered = sum(await asyncio.gather(*(client() for _ in range(CLIENTS))))
    rate = 60 * answered / (time.perf_counter() - started)
    return {"key": _load_key(questions), "n": len(questions), "questions_per_minute": rate}


def _load_key(questions: Sequence[Question]) -> str:
    return digest([question.key for question in questions])


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
