"""`manyhop prompts`: candidates, the gate and releases."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import (
    Force,
    told,
    who,
    with_learning,
    with_store,
)
from manyhop.serving.cli.options import Address, Id

app = typer.Typer(help="Review changes of prompts and policy.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The prompt.")]


@command(app)
def show(run: Run, name: Annotated[str | None, typer.Argument(metavar="NAME")] = None) -> None:
    """Print the live prompts, or one's text alone."""
    live = with_store(run, lambda learning: learning.review.live_prompts())
    if name and name not in live.prompts:
        raise typer.BadParameter(f"the prompts are {', '.join(live.prompts)}", param_hint="NAME")
    every = "\n\n".join(f"[{each}]\n{text}" for each, text in live.prompts.items())
    run.emit(live, live.prompts[name] if name else f"Version {live.version}\n\n{every}")


@command(app, "list")
def list_rewrites(
    run: Run, status: Literal["pending", "approved", "rejected"] | None = None
) -> None:
    """List the candidates with their diffs, newest first."""
    found = with_store(run, lambda learning: learning.review.store.rewrites(status))
    run.emit({"rewrites": found}, "\n\n".join(map(told, found)) or "There are none.")


@command(app)
def history(run: Run) -> None:
    """List the releases, the live one first."""
    found = with_store(run, lambda learning: learning.review.store.releases())
    lines = (f"{r.version}  {r.note}" + (f", by {r.by}" if r.by else "") for r in found)
    run.emit({"releases": found}, "\n".join(lines))


@command(app)
def propose(run: Run, address: Address = None) -> None:
    """Have the generator rewrite the prompt behind the latest evaluation's worst losses."""
    from manyhop.client.evaluation import RewriteRequest

    with run.waiting("Writing a rewrite"):
        rewrite = with_learning(
            run, lambda learning: learning.review.add(RewriteRequest(), who()), address
        )
    run.emit(rewrite, told(rewrite))


@command(app)
def submit(
    run: Run,
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its new text.")],
    reason: str = "",
) -> None:
    """Put forward a rewrite of your own."""
    from manyhop.client.evaluation import RewriteRequest
    from manyhop.engine.documents.readers.decoding import read_text

    wanted = RewriteRequest(
        prompt=name, text=read_text(file, run.settings.documents), reason=reason
    )
    rewrite = with_learning(run, lambda learning: learning.review.add(wanted, who()))
    run.emit(rewrite, told(rewrite))


@command(app)
def check(run: Run, id: Id, address: Address = None) -> None:
    """Evaluate a candidate, and show what the gate would say."""
    with run.waiting("Evaluating"):
        rewrite = with_learning(run, lambda learning: learning.review.evaluate(id), address)
    run.emit(rewrite, told(rewrite))


@command(app)
def approve(
    run: Run,
    id: Id,
    force: Force = False,
    address: Address = None,
) -> None:
    """Evaluate a candidate, and release it unless it makes things worse."""
    with run.waiting("Evaluating"):
        rewrite = with_learning(
            run, lambda learning: learning.review.approve(id, who(), force), address
        )
    run.emit(rewrite, told(rewrite))


@command(app)
def reject(run: Run, id: Id) -> None:
    """Turn a candidate down."""
    rewrite = with_learning(run, lambda learning: learning.review.reject(id, who()))
    run.emit(rewrite, f"Rejected {rewrite.id}")


@command(app)
def rollback(
    run: Run,
    version: Annotated[
        int | None,
        typer.Argument(metavar="VERSION", help="By default, the one before the live one."),
    ] = None,
) -> None:
    """Make an earlier release live again. Version 0 is the shipped prompts and your settings."""
    release = with_learning(run, lambda learning: learning.review.roll_back(version, who()))
    run.emit(release, f"Version {release.version} is live: {release.note}")


@command(app, "retry-failed")
def retry_failed(
    run: Run,
    id: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    address: Address = None,
) -> None:
    """Ask the failed cases again, with that candidate or with what is live."""
    with run.waiting("Evaluating"):
        retry = with_learning(run, lambda learning: learning.review.retry_failed(id), address)
    lines = [
        f"{case.id}: "
        + (", ".join(f"{name} {d:+.2f}" for name, d in case.deltas.items() if d) or "unchanged")
        for case in retry.cases
    ]
    run.emit(retry, "\n".join([*lines, f"{retry.fixed} of {len(retry.cases)} now pass."]))
