"""The `train` commands, each beside a process that does the same passes with the bare libraries."""

from collections.abc import AsyncIterator
from functools import partial

from benchmarks.timings import inputs
from benchmarks.timings.answering import model_calls
from benchmarks.timings.commands import answer_all, labelled
from benchmarks.timings.floors import replay
from benchmarks.timings.measuring import FLOOR, Row, in_turns, timed
from benchmarks.timings.rig import BARE, MANYHOP, SIZES, Rig, run
from manyhop.learning.verifier import examples, runs

_EXAMPLES, _PROJECTS = 8, 4


async def training(rig: Rig) -> AsyncIterator[Row]:
    for size, times in SIZES.items():
        examples = [
            {
                "question": f"Where was the leader of {p.name} born?",
                "plan": f"person Who leads {p.name}?\nplace Where was #1 born?",
            }
            for p in inputs.projects(_EXAMPLES * times, seed=0)
        ]
        file = inputs.write_lines(rig.folder / f"{size}-plans.jsonl", examples)
        for method in ("sft", "dpo", "prm"):
            out = rig.folder / f"{size}-{method}"
            options = ("--held-out=0", "--out", out)
            cases = {
                FLOOR: partial(run, *BARE, "train", method, file, f"{out}-bare"),
                "command": partial(run, *MANYHOP, "train", method, file, *options),
            }
            yield Row(f"train {method}", size, await in_turns(cases, 1))
        asked, file = await labelled(rig, size)
        options = ("--collection=small", "--out", rig.folder / f"{size}-runs")
        cases = {
            FLOOR: partial(run, *BARE, "load", "embedder", "verifier", "planner"),
            "command": partial(run, *MANYHOP, "train", "collect", file, *options),
        }
        seconds = await in_turns(cases, 1)
        seconds[FLOOR] += await timed(answer_all(rig, asked, thorough=True))
        yield Row("train collect", size, seconds)


async def fitting(rig: Rig) -> AsyncIterator[Row]:
    """The encoders and the verifier, on a labelled set."""
    engine = await rig.engine()
    for size, times in SIZES.items():
        file = inputs.write_set(
            rig.folder / f"{size}-set.set", inputs.projects(_PROJECTS * times, 1)
        )
        sets = await runs.ingested([file], engine, lambda *_: None)
        readings = await examples.readings(sets[0], engine.services.retriever)
        for role in ("reader", "entailment", "reranker"):
            out = rig.folder / f"{size}-{role}"
            rows = [{"question": r.question, "text": r.text} for r in readings if r.teaches(role)]
            pairs = inputs.write_lines(out.with_suffix(".jsonl"), rows)
            cases = {
                FLOOR: partial(run, *BARE, "adapt", role, pairs, f"{out}-bare"),
                "command": partial(run, *MANYHOP, "train", role, file, "--out", out),
            }
            yield Row(f"train {role}", size, await in_turns(cases, 1))
        out = rig.folder / f"{size}-verifier"
        labelling = runs.collect(sets, engine, rig.folder / f"{size}-bare/log", lambda *_: None)
        _, calls = await model_calls(rig, labelling)
        cases = {
            FLOOR: partial(run, *BARE, "load", "embedder", "verifier", "planner"),
            "command": partial(run, *MANYHOP, "train", "verifier", file, "--out", out),
        }
        seconds = await in_turns(cases, 1)
        seconds[FLOOR] += await timed(replay(calls))
        yield Row("train verifier", size, seconds)
