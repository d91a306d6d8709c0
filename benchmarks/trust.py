"""How often answers can be trusted: statuses, citations, and abstention without the evidence.

    python -m benchmarks.trust --data DIR SET... [--half second] [--limit N] [--remove N]

A SET is a `.set` file, or a folder with `questions.jsonl` and `docs/` or `corpus.jsonl`. It is
ingested into DIR unless it is there already. `--remove` asks the first N answerable questions of
each set again, in a copy of DIR from which their supporting documents were deleted.
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from manyhop.client.types import Answer, Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.local import Engine, open_engine
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings, load_settings
from manyhop.learning.evaluation.scoring import f1, is_source, mean
from manyhop.learning.verifier.gold import Gold, LabelledSet, labelled_set
from manyhop.learning.verifier.runs import ingested

_RIGHT = 0.5


class Asked(NamedTuple):
    gold: Gold
    answer: Answer
    is_verbatim: bool


async def ask(engine: Engine, labelled: LabelledSet, gold: Gold) -> Asked:
    query = Query(query=gold.question, collection=labelled.collection, cache=False)
    answer = await engine.coordinator.answer(query, OPERATOR)
    cited = [citation for citation in answer.citations if citation.passage_id]
    ids, scope = [c.passage_id or "" for c in cited], OPERATOR.scope(labelled.collection)
    texts = {p.id: p.row or p.text for p in await engine.services.retriever.passages(ids, scope)}
    verbatim = all(c.quote in texts[c.passage_id] for c in cited if c.passage_id in texts)
    return Asked(gold, answer, verbatim)


def figures(asked: list[Asked]) -> dict[str, Any]:
    """Each figure is a share, with the number of cases that it is of."""
    shares: dict[str, list[float]] = defaultdict(list)
    for gold, answer, is_verbatim in asked:
        shares[f"right status: {gold.status}"].append(answer.status == gold.status)
        if answer.citations:
            shares["quotes verbatim"].append(is_verbatim)
        if gold.status != "answered":
            continue
        shares["true premise challenged"].append(answer.status == "false_premise")
        shares["f1"].append(score := f1(answer.answer, gold.answers))
        if score >= _RIGHT:
            cited = [citation.document_id for citation in answer.citations]
            shares["citations that are gold"] += [is_source(d, gold.documents) for d in cited]
            shares["gold that is cited"] += [
                any(is_source(document, [source]) for document in cited)
                for source in gold.documents
            ]
    return {name: [round(mean(v) or 0, 3), len(v)] for name, v in sorted(shares.items())}


async def without_evidence(
    settings: Settings, sets: list[LabelledSet], count: int, models: Any
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(settings.data, Path(folder) / "data")
        async with open_engine(settings.changed({"data": copy}), models) as engine:
            silent: dict[str, list[bool]] = {}
            for labelled in sets:
                golds = [gold for gold in labelled.questions if gold.status == "answered"][:count]
                for document in {source for gold in golds for source in gold.documents}:
                    await engine.library.delete(document, collection=labelled.collection)
                answers = [(await ask(engine, labelled, gold)).answer for gold in golds]
                silent[labelled.collection] = [
                    a.answer is None or a.status == "false_premise" for a in answers
                ]
    silent["all"] = [flag for flags in silent.values() for flag in flags]
    return {name: [round(mean(flags) or 0, 3), len(flags)] for name, flags in silent.items()}


def _chosen(labelled: LabelledSet, half: str | None, limit: int | None) -> LabelledSet:
    golds, middle = labelled.questions, len(labelled.questions) // 2
    golds = {"first": golds[:middle], "second": golds[middle:], None: golds}[half]
    return labelled._replace(questions=golds[:limit])


async def run(options: argparse.Namespace, models: Any = loading) -> dict[str, Any]:
    settings = load_settings(options.config, options.data)
    settings = settings.confined_to(settings.data)
    sets = [_chosen(labelled_set(path), options.half, options.limit) for path in options.sets]
    async with open_engine(settings, models) as engine:
        known = await engine.library.collections()
        new = [p for p, s in zip(options.sets, sets, strict=True) if s.collection not in known]
        await ingested(new, engine, lambda *_: None)
        asked = {s.collection: [await ask(engine, s, gold) for gold in s.questions] for s in sets}
    results = {name: figures(own) for name, own in asked.items()}
    results["all"] = figures([each for own in asked.values() for each in own])
    if options.remove:
        removed = await without_evidence(settings, sets, options.remove, models)
        results["no answer without the evidence"] = removed
    return results


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.trust", description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", metavar="SET")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--config", type=Path, metavar="FILE")
    parser.add_argument("--half", choices=("first", "second"))
    parser.add_argument("--limit", type=int, metavar="N", help="questions of each set")
    parser.add_argument("--remove", type=int, default=0, metavar="N")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    print(json.dumps(asyncio.run(run(parse())), indent=1))
