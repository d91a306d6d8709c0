"""What the commands that evaluate, review and learn share, here or on a Ray cluster."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from manyhop.serving.cli.common import Run

if TYPE_CHECKING:
    from manyhop.client.evaluation import Case, Comparison, Rewrite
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
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N questions.")]
Restart = Annotated[bool, typer.Option("--restart", help="Discard what --out holds.")]
Force = Annotated[bool, typer.Option("--force", help="Despite a regression.")]


def with_learning(
    run: Run,
    work: Callable[["Learning"], Awaitable[T]],
    address: str | None = None,
    *,
    loads_models: bool = False,
    needs_index: bool = True,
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
        if needs_index:
            run.require_store()
        return asyncio.run(here())
    from manyhop.cluster.launcher import connected

    with connected(address):
        return asyncio.run(there())


def with_store(run: Run, work: Callable[["Learning"], T]) -> T:
    """For work that needs no model, and so awaits nothing."""

    async def plainly(learning: "Learning") -> T:
        return work(learning)

    return with_learning(run, plainly)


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


def chosen(cases: "Sequence[Case]", offset: int, limit: int | None) -> "Sequence[Case]":
    from manyhop.engine.errors import BadInput

    if offset >= len(cases):
        raise BadInput(f"there are {len(cases)} questions, and --offset skips {offset}")
    return cases[offset:][:limit]


def compared(comparison: "Comparison") -> str:
    lines = [
        f"{name:<25} {c.baseline:6.3f} -> {c.candidate:6.3f}  {c.delta:+.3f} "
        f"(95%: {c.interval[0]:+.3f} to {c.interval[1]:+.3f}, n={c.n})"
        for name, c in comparison.changes.items()
    ]
    moved = f"{len(comparison.fixed)} now pass, and {len(comparison.broken)} no longer do"
    return "\n".join([*lines, f"Of {comparison.n} shared questions, {moved}."])


def told(rewrite: "Rewrite") -> str:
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
