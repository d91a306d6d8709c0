"""The benchmark's command line, and the questions that it picks."""

import argparse
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from benchmarks.headline.measuring import CLIENTS, Question
from benchmarks.headline.systems import ABLATIONS, BASELINES, FRAMEWORKS
from manyhop.client.evaluation import Case
from manyhop.engine.errors import BadInput
from manyhop.learning.evaluation.questions import read_questions

_PEERS = ("reader", "one_shot", "react", *FRAMEWORKS)
_SLOW_LIMIT = 50


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "make bench", description="Run it again with the same --out to resume, or to add systems."
    )
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="an ingested corpus")
    add("--config", type=Path, metavar="FILE")
    add("--out", type=Path, required=True, metavar="FILE", help="rows, tables and chart go beside")
    add("--questions", type=Path, metavar="FILE")
    add("--collection", default="default", help="of --questions")
    add("--set", action="append", default=[], metavar="COLLECTION=FILE", help="repeatable")
    add("--half", choices=("first", "second"), help="of each file")
    add("--answerable", action="store_true", help="only questions with one answer and no CSV")
    add("--limit", type=_count, metavar="N", help="questions of each set")
    add(
        "--peer-limit",
        action="append",
        type=_limit,
        default=[],
        metavar="[NAME=]N",
        help=f"questions of each set for whatever leans on the generator ({_SLOW_LIMIT}), or for "
        "the named system or ablation; repeatable",
    )
    systems = ("manyhop", *BASELINES, *FRAMEWORKS)
    add("--systems", type=_among(systems), default=["manyhop", *_PEERS], metavar="A,B")
    add(
        "--ablations",
        type=_among(tuple(ABLATIONS)),
        nargs="?",
        const=list(ABLATIONS),
        default=[],
        metavar="A,B",
        help="all, unless named; they run in one process",
    )
    add("--ablation-limit", type=_count, metavar="N", help="questions of each set")
    add("--load", type=_among(systems), metavar="A,B", help=f"systems timed with {CLIENTS} clients")
    add("--load-questions", type=_count, default=2 * CLIENTS, metavar="N", help="over all sets")
    add("--simulation", action="store_true", help="scripted, GPU-like delays on a virtual clock")
    add("--redo", type=_among((*systems, *ABLATIONS)), default=[], metavar="A,B")
    add("--python", type=Path, default=Path(".venv-bench/bin/python"), help="with the frameworks")
    options = parser.parse_args(arguments)
    if options.ablations:
        options.ablations = list(dict.fromkeys(["full", *options.ablations]))
    return options


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def _limit(text: str) -> tuple[str, int]:
    name, _, count = text.rpartition("=")
    _among((*BASELINES, *FRAMEWORKS, *ABLATIONS))(name)
    return name, _count(count)


def _among(known: tuple[str, ...]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        given = [name.strip() for name in text.split(",") if name.strip() not in ("", "none")]
        if unknown := set(given) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)} is none of {', '.join(known)}")
        return given

    return names


def question_sets(options: argparse.Namespace) -> list[list[Question]]:
    named = [tuple(text.split("=", 1)) for text in options.set]
    named += [(options.collection, options.questions)] if options.questions else []
    if not named or any(len(pair) != 2 for pair in named):
        raise BadInput("give --questions FILE, or --set COLLECTION=FILE")
    sets = []
    for collection, path in named:
        cases = read_questions(Path(path))
        if unlabelled := [case.id for case in cases if case.expected_status is None]:
            raise BadInput(f"{path}: question {unlabelled[0]} has no answers")
        middle = len(cases) // 2
        cases = {"first": cases[:middle], "second": cases[middle:], None: cases}[options.half]
        cases = [case for case in cases if not options.answerable or _is_answerable(case)]
        if not cases:
            raise BadInput(f"{path}: --half and --answerable leave no question")
        chosen = cases[: options.limit]
        sets.append([Question(collection, case.collection or collection, case) for case in chosen])
    return sets


def _is_answerable(case: Case) -> bool:
    needs_table = any(source.lower().endswith(".csv") for source in case.sources)
    return case.expected_status == "answered" and not needs_table


def limit_of(name: str, options: argparse.Namespace) -> int | None:
    limits = dict(options.peer_limit)
    is_slow = name in (*BASELINES, *FRAMEWORKS) or name.startswith("generator_")
    if name in limits or (is_slow and name != "reader"):
        return int(limits.get(name, limits.get("", _SLOW_LIMIT)))
    return options.ablation_limit if name in ABLATIONS else None


def interleaved(sets: list[list[Question]], limit: int | None = None) -> list[Question]:
    """So that a run that is stopped early has as many questions of each set."""
    rounds = zip_longest(*(questions[:limit] for questions in sets))
    return [question for round in rounds for question in round if question]
