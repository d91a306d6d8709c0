"""`manyhop train policy`."""

from typing import TYPE_CHECKING, Annotated

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import (
    Limit,
    Questions,
    SuiteName,
    compared,
    given_cases,
    told,
    with_learning,
)
from manyhop.serving.cli.options import Address, Collection, Seed

if TYPE_CHECKING:
    from manyhop.learning.review.policy import Tuning
    from manyhop.learning.service import Learning

app = typer.Typer()


@command(app)
def policy(
    run: Run,
    questions: Questions = None,
    suite: SuiteName = None,
    collection: Collection = "default",
    limit: Limit = None,
    trials: Annotated[int, typer.Option(min=1, help="Policies to try.")] = 20,
    seed: Seed = 0,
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

    tuning = with_learning(run, tune, address, needs_index=suite != "builtin")
    parts = [told(tuning.policy) if tuning.policy else "No policy beat the live one."]
    parts += [f"On the held-out half:\n{compared(tuning.held_out)}"] if tuning.held_out else []
    parts += [told(tuning.examples)] if tuning.examples else []
    run.emit(tuning, "\n\n".join(parts))
