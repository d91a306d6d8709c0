"""`manyhop train verifier`, `thresholds` and the encoders: fitting to labelled question sets."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.options import Adapter, Epochs, Rank, Rate

if TYPE_CHECKING:
    from manyhop.engine.local import Engine
    from manyhop.engine.progress import Progress
    from manyhop.learning.verifier.collect import LabelledJob
    from manyhop.learning.verifier.gold import LabelledSet
    from manyhop.learning.verifier.readings import Reading, Role

app = typer.Typer()

Sets = Annotated[
    list[Path],
    typer.Argument(
        metavar="SET...",
        help="`.set` files, or folders that hold questions.jsonl, and docs/ or corpus.jsonl.",
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results are written.")]


@contextlib.asynccontextmanager
async def _ingested(
    run: Run, sets: list[Path], report: "Progress"
) -> AsyncIterator["tuple[Engine, list[LabelledSet]]"]:
    """Never in the service's store, where the sets would be open to every key.

    A set named like a collection would even replace documents there.
    """
    from manyhop.engine.local import open_engine
    from manyhop.learning.verifier.runs import ingested

    with tempfile.TemporaryDirectory(prefix="manyhop-sets-") as temporary:
        folder = run.settings.data / "training" if run.data_given else temporary
        async with open_engine(run.settings.confined_to(folder)) as engine:
            yield engine, await ingested(sets, engine, report)


async def _labelled_jobs(run: Run, sets: list[Path], out: Path) -> "list[LabelledJob]":
    from manyhop.learning.verifier.runs import collect

    with run.progress() as report:
        async with _ingested(run, sets, report) as (engine, labelled):
            return await collect(labelled, engine, out / "steps.jsonl", report)


@command(app)
def verifier(
    run: Run,
    sets: Sets,
    out: Out,
    two_tower: Annotated[bool, typer.Option(help="Also score a two-tower verifier.")] = False,
) -> None:
    """Fit the verifier to the steps of real jobs. Run it again to resume."""
    from manyhop.engine.models.loading import load_embedder
    from manyhop.engine.verification.model import load_weights
    from manyhop.learning.verifier import fit
    from manyhop.learning.verifier.runs import FOLDS, split
    from manyhop.learning.verifier.two_tower import two_tower_accuracy

    jobs = asyncio.run(_labelled_jobs(run, sets, out))
    current = load_weights(run.settings.reasoning.verifier)
    # One quarter alone has too few corrected and pruned steps to judge by.
    folds = [split(jobs, fold) for fold in range(FOLDS)]
    accuracy = fit.pair_accuracy(*((held, fit.fit_weights(rest, current)) for rest, held in folds))
    fit.check(accuracy)
    path = out / "weights.json"
    path.write_text(fit.fit_weights(jobs, current).model_dump_json(indent=1) + "\n")
    scores: dict[str, float] = {f"{fate} steps": share for fate, share in accuracy.items()}
    if two_tower:
        with run.waiting("Fitting the two-tower verifier"):
            embedder = load_embedder(run.settings)
            scores["two-tower"] = asyncio.run(two_tower_accuracy(*folds[0], embedder))
    shown = ", ".join(f"{name} {share:.1%}" for name, share in scores.items())
    text = f"Wrote {path}; set reasoning.verifier to it. Held-out pairs ranked rightly: {shown}."
    run.emit({"weights": path, "jobs": len(jobs), "pair_accuracy": scores}, text)


@command(app)
def thresholds(run: Run, sets: Sets, out: Out) -> None:
    """Fit the soft, hard and routing thresholds, for the weights in DIR if it has any."""
    import json

    from manyhop.engine.verification.model import load_weights
    from manyhop.learning.verifier.thresholds import fit_thresholds

    jobs = asyncio.run(_labelled_jobs(run, sets, out))
    own = (out / "weights.json").absolute()
    weights = own if own.exists() else run.settings.reasoning.verifier
    fitted = fit_thresholds(jobs, load_weights(weights))
    lines = [f"scheduler.soft = {fitted.soft}", f"scheduler.hard = {fitted.hard}"]
    lines += [f"planner.complex_threshold = {fitted.routing}"] * (fitted.routing is not None)
    lines += [f"reasoning.verifier = {json.dumps(str(weights))}"] * (weights is not None)
    path = out / "settings.toml"
    path.write_text("\n".join(lines) + "\n")
    text = (
        f"Wrote {path}, for --config. A hard threshold of {fitted.hard} prunes "
        f"{fitted.wrong_pruned:.0%} of the wrong steps, and {fitted.useful_pruned:.0%} of the "
        "doubtful ones that led to a right answer."
    )
    run.emit({"settings": path, **fitted._asdict()}, text)


def _adapter_command(role: "Role") -> None:
    def adapt(
        run: Run,
        sets: Sets,
        out: Out,
        adapter: Adapter = None,
        epochs: Epochs = 1,
        learning_rate: Rate = 4e-4,
        rank: Rank = 8,
        batch_size: Annotated[int, typer.Option(min=1, help="A step is two batches.")] = 4,
        layer: Annotated[
            list[int] | None,
            typer.Option(min=0, metavar="N", help="Keep only these layers, for speed; repeatable."),
        ] = None,
    ) -> None:
        from manyhop.learning.training.lora import Recipe
        from manyhop.learning.verifier import adapters, examples

        async def gather() -> "list[Reading]":
            async with _ingested(run, sets, report) as (engine, labelled):
                retriever = engine.services.retriever
                return [r for each in labelled for r in await examples.readings(each, retriever)]

        out.mkdir(parents=True, exist_ok=True)
        base = getattr(run.settings.models, role).name
        recipe = Recipe(
            base, adapter, rank, learning_rate, epochs, batch_size, layers=tuple(layer or ())
        )
        with run.progress() as report:
            readings = [reading for reading in asyncio.run(gather()) if reading.teaches(role)]
            loss = adapters.train(role, readings, recipe, out, report)
        text = f"Wrote the adapter to {out}; set models.{role}.adapter to it."
        run.emit({"adapter": out, "examples": len(readings), "loss": loss}, text)

    adapt.__name__ = role
    adapt.__doc__ = f"Fine-tune a LoRA adapter for the {role} model. Run it again to resume."
    command(app)(adapt)


_adapter_command("reader")
_adapter_command("entailment")
_adapter_command("reranker")
