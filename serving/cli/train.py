"""`manyhop train`: fits the models that answering uses."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from manyhop.serving.cli import train_gym, train_policy, train_verifier
from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.options import Adapter, Address, Epochs, Rank, Rate, Seed

if TYPE_CHECKING:
    from manyhop.engine.store.trained_models import ModelCard
    from manyhop.learning.training.artifact import Training

app = typer.Typer(help="Train the small models, and tune the policy.", no_args_is_help=True)
app.add_typer(train_verifier.app)
app.add_typer(train_gym.app)
app.add_typer(train_policy.app)

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT...", help="Roll-outs; JSONL or .plans files, or their folders."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the adapter is written.")]
Base = Annotated[str | None, typer.Option(help="The model to adapt.", show_default="the planner's")]
Sample = Annotated[int | None, typer.Option(min=1, help="Train on a random sample of this size.")]
HeldOut = Annotated[int, typer.Option(min=0, help="Examples kept for scoring; at most a tenth.")]

_NEW_RATE, _FURTHER_RATE = 1e-3, 2e-4


def _live_adapter(run: Run, base: str | None) -> Path | None:
    """The planner's as it answers now: released, configured or shipped. None for another base."""
    from manyhop.engine.models.loading import chosen_planner
    from manyhop.engine.models.trained import fetched
    from manyhop.engine.store.database import open_database
    from manyhop.engine.store.releases import ReleaseStore

    settings = run.settings
    if base not in (None, settings.models.planner.name):
        return None
    if settings.has_store():
        database = open_database(settings)
        settings = ReleaseStore(database).live().applied(settings)
        database.dispose()
    if settings.planner.adapter:
        return fetched(settings, settings.planner.adapter)
    adapter = chosen_planner(settings.models).adapter
    return adapter and adapter.expanduser()


def _trained(run: Run, training: "Training", out: Path, address: str | None) -> "ModelCard":
    from manyhop.learning.training.artifact import model_id

    if training.adapter:
        run.note(f"Going on from adapter {model_id(training.adapter)}")
    out.mkdir(parents=True, exist_ok=True)
    if address:
        from manyhop.cluster.launcher import connected

        with connected(address), run.waiting("Training on the cluster"):
            from manyhop.cluster.training import train_on_cluster

            return train_on_cluster(training, out)
    with run.waiting("Loading the trainer"):
        from manyhop.learning.training.methods import train
    with run.progress() as report:
        return train(training, out, report)


def _told(card: "ModelCard", out: Path) -> str:
    scores, lines = card.scores, [f"Wrote model {card.id} to {out}."]
    if "held_out_questions" in scores:
        n, f1, valid, same = (
            scores[f"held_out_{name}"]
            for name in ("questions", "matched_f1", "valid", "same_shape")
        )
        lines.append(
            f"On {n:.0f} held-out questions: matched F1 {f1:.1%}, valid {valid:.1%}, "
            f"same types and operators {same:.1%}."
        )
    for prefix, name in (("", "training"), ("held_out_", "held-out")):
        if f"{prefix}margin_after" in scores:
            was, now, right, rightly = (
                scores[f"{prefix}{measure}_{when}"]
                for measure in ("margin", "accuracy")
                for when in ("before", "after")
            )
            lines.append(
                f"On {name} pairs, the chosen action's margin went from {was:.2f} to {now:.2f}, "
                f"and it led in {right:.0%} and then {rightly:.0%}."
            )
    return "\n".join([*lines, f"`manyhop train release {out}` puts it to the gate."])


@command(app)
def sft(
    run: Run,
    inputs: Inputs,
    out: Out,
    base: Base = None,
    adapter: Adapter = None,
    exclude: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="JSONL whose questions are never trained on."),
    ] = None,
    names: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A JSONL corpus whose titles fill patterns."),
    ] = None,
    limit: Sample = None,
    held_out: HeldOut = 100,
    epochs: Epochs = 1,
    learning_rate: Annotated[
        float | None, typer.Option(min=1e-7, max=0.1, show_default="0.001; 0.0002 on roll-outs")
    ] = None,
    rank: Rank = 16,
    seed: Seed = 0,
    address: Address = None,
) -> None:
    """Fine-tune the planner on roll-outs, or on questions with plans. Run it again to resume."""
    from manyhop.learning.training.artifact import Training
    from manyhop.learning.training.dataset import gather
    from manyhop.learning.training.inputs import decompositions, roll_outs, sampled_pairs

    split = gather(
        decompositions(inputs),
        exclude=exclude or (),
        names=names or (),
        held_out=held_out,
        limit=limit,
        seed=seed,
    )
    run.note(
        f"{len(split.train):,} examples, {len(split.held_out)} held out, {split.dropped:,} dropped"
    )
    # Roll-outs improve the planner that made them, and are far too few to teach a bare model.
    goes_on = any(map(roll_outs, inputs))
    rate = learning_rate or (_FURTHER_RATE if goes_on else _NEW_RATE)
    training = Training(
        "sft",
        base or run.settings.models.planner.name,
        adapter or (_live_adapter(run, base) if goes_on else None),
        {"rank": rank, "learning_rate": rate, "epochs": epochs, "seed": seed},
        tuple(map(str, inputs)),
        examples=tuple(split.train),
        held_out_examples=tuple(split.held_out),
        pairs=tuple(sampled_pairs(inputs, "dpo")),
    )
    card = _trained(run, training, out, address)
    held = {k.removeprefix("held_out_"): v for k, v in card.scores.items() if "held_out_" in k}
    result = {"adapter": out, "id": card.id, "examples": card.examples, "dropped": split.dropped}
    counted = {"tokens": int(card.scores["tokens"]), "held_out": held or None}
    run.emit(result | counted | {"scores": card.scores}, _told(card, out))


def _prefer(
    run: Run,
    method: Literal["dpo", "prm"],
    inputs: list[Path],
    out: Path,
    start: tuple[str, Path | None],
    sizes: tuple[int, int | None],
    settings: dict[str, Any],
    address: str | None,
) -> None:
    from manyhop.learning.training.artifact import Training
    from manyhop.learning.training.inputs import preferences

    pairs = preferences(inputs, method, *sizes, settings["seed"])
    spoilt = f"; {pairs.made_up:,} reject a spoilt copy of a plan" if pairs.made_up else ""
    run.note(f"{len(pairs.train):,} pairs, {len(pairs.held_out)} held out{spoilt}")
    training = Training(
        method,
        *start,
        settings | {"batch_size": 4},
        tuple(map(str, inputs)),
        pairs=tuple(pairs.train),
        held_out_pairs=tuple(pairs.held_out),
    )
    card = _trained(run, training, out, address)
    result = {"adapter": out, "id": card.id, "examples": card.examples, "scores": card.scores}
    run.emit(result, _told(card, out))


@command(app)
def dpo(
    run: Run,
    inputs: Inputs,
    out: Out,
    base: Base = None,
    adapter: Adapter = None,
    limit: Sample = None,
    held_out: HeldOut = 50,
    epochs: Epochs = 1,
    learning_rate: Rate = _FURTHER_RATE,
    beta: Annotated[
        float, typer.Option(min=1e-3, max=10, help="Higher keeps it nearer to where it began.")
    ] = 0.1,
    rank: Rank = 16,
    seed: Seed = 0,
    address: Address = None,
) -> None:
    """Teach the live planner to prefer chosen actions to rejected ones. Run it again to resume."""
    start = (base or run.settings.models.planner.name, adapter or _live_adapter(run, base))
    settings = {"rank": rank, "learning_rate": learning_rate, "epochs": epochs, "seed": seed}
    _prefer(run, "dpo", inputs, out, start, (held_out, limit), settings | {"beta": beta}, address)


@command(app)
def prm(
    run: Run,
    inputs: Inputs,
    out: Out,
    base: Annotated[
        str | None, typer.Option(help="A cross-encoder.", show_default="the reranker's")
    ] = None,
    adapter: Adapter = None,
    limit: Sample = None,
    held_out: HeldOut = 50,
    epochs: Epochs = 2,
    learning_rate: Rate = _NEW_RATE,
    rank: Rank = 8,
    seed: Seed = 0,
    address: Address = None,
) -> None:
    """Train the process reward model that judges best-of-N. Run it again to resume."""
    start = (base or run.settings.models.reranker.name, adapter)
    settings = {"rank": rank, "learning_rate": learning_rate, "epochs": epochs, "seed": seed}
    _prefer(run, "prm", inputs, out, start, (held_out, limit), settings, address)
