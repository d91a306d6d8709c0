"""How the commands that evaluate reach the service's parts: here, or on a Ray cluster."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from manyhop.serving.cli.common import Run

if TYPE_CHECKING:
    from manyhop.client.evaluation import Case, Comparison
    from manyhop.learning.service import Learning

T = TypeVar("T")

Questions = Annotated[
    Path | None, typer.Argument(metavar="QUESTIONS", help="JSONL or CSV; or give --suite.")
]
SuiteName = Annotated[
    Literal["builtin", "accepted"] | None,
    typer.Option("--suite", help="The built-in cases, or those accepted from users' jobs."),
]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N questions.")]


def with_learning(
    run: Run,
    work: Callable[["Learning"], Awaitable[T]],
    address: str | None = None,
    loads_models: bool = False,
) -> T:
    """With `loads_models`, no question's time includes that."""
    from manyhop.serving.demo import DOCUMENTS

    async def finish(learning: "Learning") -> T:
        try:
            return await work(learning)
        finally:
            await learning.runs.aclose()

    async def here() -> T:
        from manyhop.engine.local import open_engine
        from manyhop.learning.service import local_learning

        async with open_engine(run.settings) as engine:
            if loads_models:
                with run.waiting("Loading the models"):
                    await engine.warm()
            return await finish(local_learning(engine, DOCUMENTS))

    async def there() -> T:
        from manyhop.cluster.evaluation import running_learning

        return await finish(await running_learning(run.settings, DOCUMENTS))

    if address is None:
        return asyncio.run(here())
    from manyhop.cluster.launcher import connected

    with connected(address):
        return asyncio.run(there())


def who() -> str:
    return f"{getpass.getuser()} (command line)"


def given_cases(questions: Path | None, suite: str | None) -> "Sequence[Case] | None":
    """Read before anything slow starts. None for the accepted cases, which the store holds."""
    from manyhop.learning.evaluation.questions import read_questions
    from manyhop.learning.evaluation.suites import builtin_cases

    if (questions is None) == (suite is None):
        raise typer.BadParameter("give a file of questions, or --suite", param_hint="QUESTIONS")
    return (
        read_questions(questions) if questions else builtin_cases() if suite == "builtin" else None
    )


def compared(comparison: "Comparison") -> str:
    lines = [
        f"{name:<25} {c.baseline:6.3f} -> {c.candidate:6.3f}  {c.delta:+.3f} "
        f"(95%: {c.interval[0]:+.3f} to {c.interval[1]:+.3f}, n={c.n})"
        for name, c in comparison.changes.items()
    ]
    moved = f"{len(comparison.fixed)} now pass, and {len(comparison.broken)} no longer do"
    return "\n".join([*lines, f"Of {comparison.n} shared questions, {moved}."])
