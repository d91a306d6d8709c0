"""How often a total over a CSV file is right, wrong or not given.

    python -m benchmarks.totals --data DIR SET... [--failures]

A SET is a folder with `questions.jsonl` and `docs/`, as in `benchmarks/logs`. A figure is right if
it is within 0.01 of a gold one, whatever its unit, since token F1 would take 4.06 for 406.
"""

import argparse
import asyncio
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.trust import ask
from manyhop.engine.local import open_engine
from manyhop.engine.settings import load_settings
from manyhop.learning.evaluation.scoring import f1, however_spelt
from manyhop.learning.verifier.runs import ingested

_FIGURE = re.compile(r"(?:[^\w-]|[A-Z]{1,3} ){0,4}(-?\d[\d,]*\.?\d*)\D*")


def _figure(text: str) -> float | None:
    found = _FIGURE.fullmatch(text.strip())
    return float(found[1].replace(",", "")) if found else None


def verdict(answer: str | None, golds: Sequence[str]) -> str:
    if answer is None:
        return "not given"
    figures = [figure for figure in map(_figure, golds) if figure is not None]
    if figures and (given := _figure(answer)) is not None:
        is_right = any(abs(given - figure) < 0.0101 for figure in figures)
    else:
        is_right = bool(golds) and however_spelt(f1, answer, golds) > 0.65
    return "right" if is_right else "wrong"


async def run(options: argparse.Namespace) -> dict[str, Counter[str]]:
    settings = load_settings(None, options.data)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    async with open_engine(settings.confined_to(settings.data)) as engine:
        for labelled in await ingested(options.sets, engine, lambda *_: None):
            for gold in labelled.questions:
                answer = (await ask(engine, labelled, gold)).answer.answer
                counts[gold.status][result := verdict(answer, gold.answers)] += 1
                if options.failures and result != ("right" if gold.answers else "not given"):
                    print(labelled.collection, gold.question, gold.answers, answer, file=sys.stderr)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.totals", description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", metavar="SET")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--failures", action="store_true", help="print each; not for held-out sets")
    print(json.dumps(asyncio.run(run(parser.parse_args())), indent=1))
