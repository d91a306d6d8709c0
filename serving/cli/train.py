"""`manyhop train`: fits the models that answering uses."""

from pathlib import Path
from typing import Annotated

import typer

from manyhop.serving.cli import train_verifier
from manyhop.serving.cli.common import Run, command

app = typer.Typer(help="Train the planner, the reader and the verifier.", no_args_is_help=True)
app.add_typer(train_verifier.app)


@command(app)
def sft(
    run: Run,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="JSONL or .plans files, or folders of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the adapter is written.")],
    base: Annotated[
        str | None, typer.Option(help="The model to adapt.", show_default="the planner's")
    ] = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Go on training this adapter.")
    ] = None,
    exclude: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="JSONL whose questions are never trained on."),
    ] = None,
    names: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A JSONL corpus whose titles fill patterns."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Train on a random sample of this size.")
    ] = None,
    held_out: Annotated[
        int, typer.Option(min=0, help="Examples kept for scoring; at most a tenth.")
    ] = 100,
    epochs: Annotated[int, typer.Option(min=1)] = 1,
    learning_rate: Annotated[float, typer.Option(min=1e-7, max=0.1)] = 1e-3,
    rank: Annotated[int, typer.Option(min=1, max=256, help="Of a new adapter.")] = 16,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Fine-tune a LoRA adapter on questions with plans. Run it again to resume."""
    from manyhop.learning.training.dataset import gather

    split = gather(
        inputs, exclude=exclude or (), names=names or (), held_out=held_out, limit=limit, seed=seed
    )
    run.note(
        f"{len(split.train):,} examples, {len(split.held_out)} held out, {split.dropped:,} dropped"
    )
    out.mkdir(parents=True, exist_ok=True)

    from manyhop.learning.training import lora, scoring
    from manyhop.learning.training.sft import train

    recipe = lora.Recipe(
        base=base or run.settings.models.planner.name,
        adapter=adapter,
        rank=rank,
        learning_rate=learning_rate,
        epochs=epochs,
        seed=seed,
    )
    with run.progress() as report:
        trained = train(split.train, recipe, out, report)
    text = f"Wrote the adapter to {out}."
    scores = None
    if split.held_out:
        with run.waiting("Scoring"):
            prompts = [example.prompt for example in split.held_out]
            plans = scoring.write_plans(trained.model, trained.tokenizer, prompts)
        scores = scoring.score(plans, split.held_out)
        text += (
            f" On {scores.questions} held-out questions: matched F1 {scores.matched_f1:.1%},"
            f" valid {scores.valid:.1%}, same types and operators {scores.same_shape:.1%}."
        )
    result = {"adapter": out, "examples": len(split.train), "dropped": split.dropped}
    run.emit(result | {"tokens": trained.tokens, "held_out": scores}, text)
