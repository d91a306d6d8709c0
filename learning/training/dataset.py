"""Gathers training and held-out examples from files of any supported form."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.grammar import PlanError
from manyhop.learning.sets import read_set
from manyhop.learning.text_files import json_rows, read_utf8
from manyhop.learning.training import converters, patterns
from manyhop.learning.training.augment import RareWords, roughened
from manyhop.learning.training.names import Names
from manyhop.learning.training.plans import Example, plan_lines, words

EXAMPLES = Path(__file__).parent / "examples"
_PUBLIC_NOISE = 0.2
"""Public questions are long and full of rare words, whose typos nobody could mend."""


class Split(NamedTuple):
    train: list[Example]
    held_out: list[Example]
    dropped: int
    """Public rows that did not convert, and questions that were to be excluded."""


def gather(
    inputs: Sequence[Path],
    *,
    exclude: Sequence[Path] = (),
    names: Sequence[Path] = (),
    held_out: int = 0,
    limit: int | None = None,
    seed: int = 0,
) -> Split:
    """Holds out up to `held_out` rows or pattern lines, at most a tenth. Raises BadInput."""
    rng = random.Random(seed)
    banned = {_key(str(row.get("question"))) for path in exclude for _, row in json_rows(path)}
    titles = [(r.get("title", ""), r.get("text", "")) for path in names for _, r in json_rows(path)]
    pool = Names(titles)
    files = [file for path in inputs for file in _files(path)]
    lists = patterns.read_lists(
        "\n".join(
            read_utf8(f) for f in dict.fromkeys([EXAMPLES / "lists.plans", *files]) if _is_plans(f)
        )
    )
    groups: list[tuple[list[Example], float]] = []
    for file in files:
        if _is_plans(file):
            drawn = patterns.expand(read_utf8(file), str(file), lists, pool, rng)
            groups += [(group, 1.0) for group in drawn]
        elif file.suffix == ".set":
            groups += [([Example(q.question, q.lines)], 1.0) for q in read_set(file).questions]
        else:
            groups += _from_rows(file)
    groups = [([e for e in group if _key(e.question) not in banned], n) for group, n in groups]
    usable = [(group, noise) for group, noise in groups if group]
    if not usable:
        raise BadInput("the inputs hold no usable example; see docs/training.md for their forms")
    rng.shuffle(usable)
    kept = min(held_out, len(usable) // 10)
    held = [group[0] for group, _ in usable[:kept]]
    unseen = {_key(example.question) for example in held}
    tables = sorted({table for group, _ in usable for e in group for table in e.tables})
    rare = RareWords(example for group, _ in usable for example in group)
    train = [
        roughened(rare.swapped(example, rng), _unrelated(tables, example, rng), rng, noise)
        for group, noise in usable[kept:]
        for example in group
        if _key(example.question) not in unseen
    ]
    rng.shuffle(train)
    return Split(train[:limit], held, len(groups) - len(usable))


def _unrelated(tables: list[str], example: Example, rng: random.Random) -> list[str]:
    """A table whose title the question names might answer it, which would make the plan wrong."""
    asked = {word[:5] for word in words(example.question)}
    return [
        table
        for table in rng.sample(tables, min(3, len(tables)))
        if not asked & {word[:5] for word in words(table.partition("(")[0].replace("_", " "))}
    ]


def _key(question: str) -> str:
    return " ".join(words(question))


def _is_plans(path: Path) -> bool:
    return path.suffix == ".plans"


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix in (".plans", ".set", ".jsonl"))


def _from_rows(path: Path) -> Iterator[tuple[list[Example], float]]:
    for where, row in json_rows(path):
        question, plan, tables = row.get("question"), row.get("plan"), row.get("tables") or []
        if not isinstance(question, str) or not question.strip():
            raise BadInput(f"{where} has no `question`")
        if plan is None and converters.is_public(row):
            yield _converted(row, where), _PUBLIC_NOISE
            continue
        if isinstance(plan, list):
            plan = "\n".join(map(str, plan))
        if not isinstance(plan, str):
            raise BadInput(f"{where} has no `plan`, `decomposition` or `evidences`")
        if not isinstance(tables, list):
            raise BadInput(f"{where}: `tables` must be a list of `title (columns)`")
        try:
            yield [Example(question, plan_lines(plan), tuple(map(str, tables))).checked()], 1.0
        except PlanError as error:
            raise BadInput(f"{where}: {error}") from error


def _converted(row: converters.Row, where: str) -> list[Example]:
    try:
        lines = converters.convert(row)
        return [Example(row["question"], tuple(lines)).checked()] if lines else []
    except PlanError:
        return []
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"{where} is not a decomposition of a known form: {error!r}") from error
