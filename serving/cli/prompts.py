"""`manyhop prompts`, `manyhop cases` and `manyhop train policy`: changes that a person reviews."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from manyhop.serving.cli import train
from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import (
    Limit,
    Questions,
    SuiteName,
    compared,
    given_cases,
    who,
    with_learning,
)
from manyhop.serving.cli.options import Address, Collection

if TYPE_CHECKING:
    from manyhop.client.evaluation import Rewrite
    from manyhop.learning.review.policy import Tuning
    from manyhop.learning.service import Learning

T = TypeVar("T")

app = typer.Typer(help="Review changes of prompts and policy.", no_args_is_help=True)
cases_app = typer.Typer(help="Review test cases from users' jobs.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The prompt.")]


def _do(run: Run, work: Callable[["Learning"], Awaitable[T]], address: str | None = None) -> T:
    if not address:
        run.require_store()
    return with_learning(run, work, address)


def _read(run: Run, work: Callable[["Learning"], T]) -> T:
    async def plainly(learning: "Learning") -> T:
        return work(learning)

    return _do(run, plainly)


def _told(rewrite: "Rewrite") -> str:
    lines = [
        f"{rewrite.id}: {rewrite.status} {rewrite.kind}, by {rewrite.author}. {rewrite.reason}"
    ]
    lines.append(rewrite.diff)
    lines += [
        f"Regression: {each.dimension} {each.baseline_score:.2f} -> {each.candidate_score:.2f}"
        for each in rewrite.regressions
    ]
    if rewrite.run_id and not rewrite.regressions:
        lines.append("The gate found no regression.")
    lines += [
        f"No case used the prompt {name}, so it is untested." for name in rewrite.unused_prompts
    ]
    if rewrite.version:
        forced = ", with force" if rewrite.forced else ""
        lines.append(f"Released as version {rewrite.version} by {rewrite.decided_by}{forced}.")
    return "\n".join(lines)


@command(app)
def show(run: Run, name: Annotated[str | None, typer.Argument(metavar="NAME")] = None) -> None:
    """Print the live prompts, or one's text alone."""
    live = _read(run, lambda learning: learning.review.live_prompts())
    if name and name not in live.prompts:
        raise typer.BadParameter(f"the prompts are {', '.join(live.prompts)}", param_hint="NAME")
    every = "\n\n".join(f"[{each}]\n{text}" for each, text in live.prompts.items())
    run.emit(live, live.prompts[name] if name else f"Version {live.version}\n\n{every}")


@command(app, "list")
def list_rewrites(
    run: Run, status: Literal["pending", "approved", "rejected"] | None = None
) -> None:
    """List the candidates with their diffs, newest first."""
    found = _read(run, lambda learning: learning.review.store.rewrites(status))
    run.emit({"rewrites": found}, "\n\n".join(map(_told, found)) or "There are none.")


@command(app)
def history(run: Run) -> None:
    """List the releases, the live one first."""
    found = _read(run, lambda learning: learning.review.store.releases())
    lines = (f"{r.version}  {r.note}" + (f", by {r.by}" if r.by else "") for r in found)
    run.emit({"releases": found}, "\n".join(lines))


@command(app)
def propose(run: Run, address: Address = None) -> None:
    """Have the generator rewrite the prompt behind the latest evaluation's worst losses."""
    from manyhop.client.evaluation import RewriteRequest

    with run.waiting("Writing a rewrite"):
        rewrite = _do(run, lambda learning: learning.review.add(RewriteRequest(), who()), address)
    run.emit(rewrite, _told(rewrite))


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
    rewrite = _do(run, lambda learning: learning.review.add(wanted, who()))
    run.emit(rewrite, _told(rewrite))


@command(app)
def check(run: Run, id: Id, address: Address = None) -> None:
    """Evaluate a candidate, and show what the gate would say."""
    with run.waiting("Evaluating"):
        rewrite = _do(run, lambda learning: learning.review.evaluate(id), address)
    run.emit(rewrite, _told(rewrite))


@command(app)
def approve(
    run: Run,
    id: Id,
    force: Annotated[bool, typer.Option("--force", help="Despite a regression.")] = False,
    address: Address = None,
) -> None:
    """Evaluate a candidate, and release it unless it makes things worse."""
    with run.waiting("Evaluating"):
        rewrite = _do(run, lambda learning: learning.review.approve(id, who(), force), address)
    run.emit(rewrite, _told(rewrite))


@command(app)
def reject(run: Run, id: Id) -> None:
    """Turn a candidate down."""
    rewrite = _do(run, lambda learning: learning.review.reject(id, who()))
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
    release = _do(run, lambda learning: learning.review.roll_back(version, who()))
    run.emit(release, f"Version {release.version} is live: {release.note}")


@command(app, "retry-failed")
def retry_failed(
    run: Run,
    id: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    address: Address = None,
) -> None:
    """Ask the failed cases again, with that candidate or with what is live."""
    with run.waiting("Evaluating"):
        retry = _do(run, lambda learning: learning.review.retry_failed(id), address)
    lines = [
        f"{case.id}: "
        + (", ".join(f"{name} {d:+.2f}" for name, d in case.deltas.items() if d) or "unchanged")
        for case in retry.cases
    ]
    run.emit(retry, "\n".join([*lines, f"{retry.fixed} of {len(retry.cases)} now pass."]))


@command(cases_app, "list")
def list_cases(run: Run, status: Literal["pending", "accepted", "rejected"] = "pending") -> None:
    """List jobs that had a thumbs-down or low confidence."""
    from manyhop.serving.cli.rendering import grid

    found = _read(run, lambda learning: learning.credits.cases(status))
    rows = [(c.job_id, c.why, c.case.question, " | ".join(c.case.answers or ())) for c in found]
    run.emit({"cases": found}, grid(("Job", "Why", "Question", "Answers"), rows))


@command(cases_app)
def accept(
    run: Run,
    id: Id,
    answer: Annotated[list[str] | None, typer.Option(help="A right answer. Repeatable.")] = None,
    not_found: Annotated[bool, typer.Option("--not-found", help="The documents lack it.")] = False,
) -> None:
    """Add a case to the suite `accepted`."""
    from manyhop.client.evaluation import Acceptance

    if bool(answer) == not_found:
        raise typer.BadParameter("give the right answer, or --not-found", param_hint="--answer")
    acceptance = Acceptance(answers=answer or [])
    run.emit(_read(run, lambda each: each.decide_case(id, acceptance, who())), f"Accepted {id}")


@command(cases_app, "reject")
def reject_case(run: Run, id: Id) -> None:
    """Turn a case down."""
    run.emit(_read(run, lambda each: each.decide_case(id, None, who())), f"Rejected {id}")


@command(train.app)
def policy(
    run: Run,
    questions: Questions = None,
    suite: SuiteName = None,
    collection: Collection = "default",
    limit: Limit = None,
    trials: Annotated[int, typer.Option(min=1, help="Policies to try.")] = 20,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    address: Address = None,
) -> None:
    """Search for better depths and thresholds. The result waits for `manyhop prompts approve`."""
    from manyhop.learning.evaluation.suites import suite_of

    given = given_cases(questions, suite)

    async def tune(learning: "Learning") -> "Tuning":
        cases = (given or learning.cases_of("accepted"))[:limit]
        asked = suite_of(questions.name if questions else str(suite), cases, collection, None)
        with run.progress() as report:
            return await learning.policy.tune(asked, trials, seed, report)

    tuning = with_learning(run, tune, address) if suite == "builtin" else _do(run, tune, address)
    parts = [_told(tuning.policy) if tuning.policy else "No policy beat the live one."]
    parts += [f"On the held-out half:\n{compared(tuning.held_out)}"] if tuning.held_out else []
    parts += [_told(tuning.examples)] if tuning.examples else []
    run.emit(tuning, "\n\n".join(parts))
