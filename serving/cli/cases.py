"""`manyhop cases`: test cases from users' jobs, which a person reviews."""

from typing import Annotated, Literal

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import who, with_store
from manyhop.serving.cli.options import Id

app = typer.Typer(help="Review test cases from users' jobs.", no_args_is_help=True)


@command(app, "list")
def list_cases(run: Run, status: Literal["pending", "accepted", "rejected"] = "pending") -> None:
    """List jobs that had a thumbs-down or low confidence."""
    from manyhop.serving.cli.rendering import grid

    found = with_store(run, lambda learning: learning.credits.cases(status))
    rows = [(c.job_id, c.why, c.case.question, " | ".join(c.case.answers or ())) for c in found]
    run.emit({"cases": found}, grid(("Job", "Why", "Question", "Answers"), rows))


@command(app)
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
    run.emit(
        with_store(run, lambda each: each.decide_case(id, acceptance, who())), f"Accepted {id}"
    )


@command(app)
def reject(run: Run, id: Id) -> None:
    """Turn a case down."""
    run.emit(with_store(run, lambda each: each.decide_case(id, None, who())), f"Rejected {id}")
