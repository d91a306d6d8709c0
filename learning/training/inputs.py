"""Preferences for `dpo` and `prm`: from roll-outs, from TRL's rows, or made from decompositions."""

import json
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.best import situation
from manyhop.engine.reasoning.planning.grammar import PlanError, escaped
from manyhop.engine.reasoning.types import AnswerType
from manyhop.learning.text_files import json_rows
from manyhop.learning.training.dataset import gather
from manyhop.learning.training.plans import Example

ROLL_OUTS = "rollouts.jsonl"

_TYPES = get_args(AnswerType)
_OPPOSITES = (
    ("earliest", "latest"), ("oldest", "youngest"), ("largest", "smallest"), ("same", "differ"),
    ("sum", "gap"), ("all", "any"),
)  # fmt: skip


class Pair(NamedTuple):
    prompt: str
    chosen: str
    rejected: str
    margin: float = 0.0
    """For a reward model: the lead that it must give the chosen action. It may be negative."""


class Pairs(NamedTuple):
    train: list[Pair]
    held_out: list[Pair]
    made_up: int
    """Those whose rejected plan is a spoilt copy of the chosen one."""


def roll_outs(path: Path) -> Path | None:
    """The folder, if the path is one that `manyhop train collect` wrote, or its trajectories."""
    folder = path.parent if path.name == ROLL_OUTS else path
    if not (folder / ROLL_OUTS).is_file():
        return None
    if not (folder / "sft.jsonl").is_file():
        raise BadInput(f"the collection in {folder} was cut short; run `train collect` again")
    return folder


def decompositions(inputs: Sequence[Path]) -> list[Path]:
    """The inputs, with each folder of roll-outs replaced by its chosen actions."""
    paths = [folder / "sft.jsonl" if (folder := roll_outs(path)) else path for path in inputs]
    if all(map(roll_outs, inputs)) and not any(path.stat().st_size for path in paths):
        raise BadInput(
            "no roll-out gave a plan to learn from; collect more questions, and check with "
            "`manyhop eval` that their answers are in the documents"
        )
    return paths


def sampled_pairs(inputs: Sequence[Path], method: str) -> list[Pair]:
    """Those of the roll-outs among the inputs."""
    folders = filter(None, map(roll_outs, inputs))
    return [pair for folder in folders for pair in _read(folder / f"{method}.jsonl")]


def preferences(
    inputs: Sequence[Path], method: str, held_out: int, limit: int | None, seed: int
) -> Pairs:
    """Holds out up to `held_out` prompts, at most a tenth. Raises BadInput."""
    rng, pairs = random.Random(seed), sampled_pairs(inputs, method)
    files = [path for path in inputs if not roll_outs(path)]
    pairs += [pair for path in files if _has_pairs(path) for pair in _read(path)]
    plain = [path for path in files if not _has_pairs(path)]
    made_up: list[Pair] = []
    # In a few roll-outs, every decision may have been a tie.
    if plain or not pairs:
        examples = gather(decompositions(plain or inputs), seed=seed).train
        made_up = [pair for each in examples if (pair := _against_spoilt(each, method, rng))]
    pairs = list(dict.fromkeys((*pairs, *made_up)))
    if not pairs:
        raise BadInput("the inputs hold no preference; see docs/learning.md for their forms")
    prompts = sorted({pair.prompt for pair in pairs})
    kept = min(held_out, len(prompts) // 10, limit or held_out)
    unseen = set(rng.sample(prompts, kept))
    rng.shuffle(pairs)
    train = [pair for pair in pairs if pair.prompt not in unseen][:limit]
    held = [pair for pair in pairs if pair.prompt in unseen]
    return Pairs(train, held, len(set(train) & set(made_up)))


def _has_pairs(path: Path) -> bool:
    is_jsonl = path.suffix == ".jsonl" and path.is_file()
    return is_jsonl and any("chosen" in row for _, row in json_rows(path))


def _read(path: Path) -> Iterator[Pair]:
    for where, row in json_rows(path):
        texts = [row.get(name) for name in Pair._fields[:3]]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise BadInput(f"{where} needs `prompt`, `chosen` and `rejected`, each as text")
        margin = row.get("margin") or 0.0
        if not isinstance(margin, int | float) or not math.isfinite(margin):
            raise BadInput(f"{where}: the margin {json.dumps(margin)} is not a number")
        yield Pair(row["prompt"], row["chosen"], row["rejected"], float(margin))


def _against_spoilt(example: Example, method: str, rng: random.Random) -> Pair | None:
    faults = list(_spoilt(example, rng))
    rng.shuffle(faults)
    for lines in faults:
        try:
            worse = example._replace(lines=lines).checked()
        except PlanError:
            continue
        if method == "prm":
            return Pair(situation(example.question), "\n".join(example.lines), "\n".join(lines))
        return Pair(example.prompt, example.completion, worse.completion)
    return None


def _spoilt(example: Example, rng: random.Random) -> Iterator[tuple[str, ...]]:
    """The faults that planners have: a missed hop, no split, a wrong type, a wrong direction."""
    lines = example.lines
    words = [line.partition(" ")[0] for line in lines]

    def starting(n: int, word: str) -> tuple[str, ...]:
        return (*lines[:n], f"{word} {lines[n].partition(' ')[2]}", *lines[n + 1 :])

    if len(lines) > 1:
        yield lines[:-1]
        yield (f"{words[-1] if words[-1] in _TYPES else 'name'} {escaped(example.question)}",)
    n = rng.choice([n for n, word in enumerate(words) if word in _TYPES] or [0])
    others = ("date", "number") if words[n] not in ("date", "number") else ("person", "place")
    yield starting(n, rng.choice(others))
    for pair in _OPPOSITES:
        if words[-1] in pair:
            yield starting(len(lines) - 1, pair[1 - pair.index(words[-1])])
