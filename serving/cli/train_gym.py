"""`manyhop train questions`, `collect`, `release` and `models`: learning from one's own runs."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import (
    Force,
    Limit,
    Offset,
    Restart,
    chosen,
    compared,
    who,
    with_learning,
)
from manyhop.serving.cli.options import Address, Collection, Seed

if TYPE_CHECKING:
    from manyhop.client.evaluation import Comparison, Rewrite
    from manyhop.engine.retrieval.library import Library
    from manyhop.learning.gym.folder import Collected
    from manyhop.learning.gym.tree import Episode, RollOut
    from manyhop.learning.service import Learning

app = typer.Typer()

_CONCURRENCY = 2


async def _require_open(library: "Library", collections: set[str]) -> None:
    from manyhop.engine.access import OPERATOR
    from manyhop.engine.errors import BadInput, NotFound

    known = await library.collections(OPERATOR)
    is_open = await library.collections(OPERATOR.model_copy(update={"groups": ()}))
    for name in sorted(collections):
        if name not in known:
            others = f"there are {', '.join(known)}" if known else "run `manyhop ingest PATH`"
            raise NotFound(f"there is no collection {name!r}; {others}")
        if name not in is_open:
            raise BadInput(
                f"every document of {name!r} has groups, and a model that all callers share "
                "learns only from documents that have none"
            )


@command(app)
def questions(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A JSONL file; more are appended.")],
    collection: Collection = "default",
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many in all.")] = 100,
    seed: Seed = 0,
) -> None:
    """Write two-hop questions from your linked passages, model-labelled. Run it again to resume."""
    from manyhop.engine.errors import BadInput
    from manyhop.engine.local import open_engine
    from manyhop.learning.gym.question_file import extend

    if out.suffix != ".jsonl":
        raise typer.BadParameter("must be a .jsonl file", param_hint="--out")
    run.require_store()

    async def write() -> tuple[int, int]:
        async with open_engine(run.settings) as engine:
            await _require_open(engine.library, {collection})
            with run.progress() as report:
                return await extend(out, limit, collection, seed, engine, report)

    held, tried = asyncio.run(write())
    if not held:
        raise BadInput(
            f"none of {tried} linked pairs of passages gave a question that passed the checks"
            if tried
            else f"no passage of {collection!r} names something that another document describes"
        )
    short = f" Only so many of {tried} linked pairs passed the checks." if held < limit else ""
    text = f"{out} holds {held} model-labelled questions; read some before you trust them.{short}"
    run.emit({"questions": held, "tried": tried, "file": out}, text)


@command(app)
def collect(
    run: Run,
    questions: Annotated[Path, typer.Argument(metavar="QUESTIONS", help="JSONL or CSV.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the trajectories and the rows.")],
    collection: Collection = "default",
    limit: Limit = None,
    offset: Offset = 0,
    candidates: Annotated[int, typer.Option(min=2, max=16, help="At each decision.")] = 4,
    depth: Annotated[int, typer.Option(min=1, max=6, help="The most decisions.")] = 3,
    judge: Annotated[
        Literal["outcomes", "generator"], typer.Option(help="What ranks the candidates.")
    ] = "outcomes",
    signal: Annotated[
        Literal["credit", "reward"],
        typer.Option(help="Rank outcomes with the verifier's step credit, or by the answer alone."),
    ] = "credit",
    prune: Annotated[
        Literal["all", "repeats", "none"], typer.Option(help="Less pruning is for comparison.")
    ] = "all",
    seed: Seed = 0,
    restart: Restart = False,
    address: Address = None,
) -> None:
    """Roll out labelled questions, for `sft`, `dpo` and `prm`. Run it again to resume."""
    from manyhop.engine.errors import BadInput
    from manyhop.learning.evaluation.questions import read_questions
    from manyhop.learning.evaluation.suites import suite_of
    from manyhop.learning.gym.folder import opened
    from manyhop.learning.gym.tree import Episode, Shape

    given = chosen(read_questions(questions), offset, limit)
    # Where nothing should be found, the worst plan would earn the best reward.
    cases = [c for c in given if c.expected_status == "answered" and (c.answers or c.facts)]
    if not cases:
        raise BadInput(
            f"no question chosen from {questions} has an answer to be judged by; "
            "`manyhop train questions` writes some that do"
        )
    if len(cases) < len(given):
        run.note(f"Leaving out {len(given) - len(cases)} questions that have no plain answer")
    suite = suite_of(questions.name, cases, collection, ())
    shape = Shape(
        candidates=candidates, depth=depth, judge=judge, signal=signal, prune=prune, seed=seed
    )

    async def work(learning: "Learning") -> "Collected":
        await _require_open(learning.library, {case.collection or "" for case in suite.cases})
        live = await learning.runs.live()
        with opened(out, restart) as folder, run.progress() as report:
            episodes = [Episode(case, live, shape) for case in folder.missing(suite.cases)]
            folder.begin(shape, await learning.runs.provenance(suite, live))
            if done := len(cases) - len(episodes):
                run.note(f"Resuming: {done} of {len(cases)} are done")
            report("Rolling out", done, len(cases))
            try:
                async with contextlib.aclosing(_harness(learning)(episodes)) as roll_outs:
                    async for roll_out in roll_outs:
                        folder.add(roll_out)
                        report("Rolling out", done := done + 1, len(cases))
            finally:
                summary = folder.finish()
        return summary

    made = with_learning(run, work, address, loads_models=True)
    unaided = f" ({made.solved_unaided} by the first plan)" if judge == "outcomes" else ""
    text = (
        f"{made.solved} of {made.questions} questions ended right{unaided}, in "
        f"{made.model_calls:,} model calls. {out} has {made.rows['sft']} examples for `sft`, and "
        f"{made.rows['dpo']} pairs for `dpo` and `prm`."
    )
    run.emit(made, text)


def _harness(
    learning: "Learning",
) -> "Callable[[Sequence[Episode]], AsyncGenerator[RollOut, None]]":
    from manyhop.learning.evaluation.harness import concurrently
    from manyhop.learning.gym.tree import roll_out

    if services := learning.services:
        concurrency = learning.settings.evaluation.concurrency or _CONCURRENCY
        return concurrently(lambda episode: roll_out(episode, services), concurrency)
    from manyhop.cluster.evaluation import RayHarness
    from manyhop.cluster.rollouts import RollOutWorker

    return RayHarness(learning.settings, RollOutWorker)


@command(app)
def release(
    run: Run,
    model: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of sft, dpo or prm.")],
    questions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For the gate.", show_default="the latest evaluation's"),
    ] = None,
    collection: Collection = "default",
    limit: Limit = None,
    offset: Offset = 0,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="A reward model also judges inside corrections.")
    ] = False,
    hold: Annotated[
        bool, typer.Option("--hold", help="Leave it for `manyhop prompts approve`.")
    ] = False,
    force: Force = False,
    address: Address = None,
) -> None:
    """Put a trained model to the gate, and make it live unless it makes things worse."""
    from manyhop.learning.evaluation.questions import read_questions
    from manyhop.learning.evaluation.suites import suite_of
    from manyhop.learning.evaluation.summary import compare
    from manyhop.learning.review.models import submit_model, trained_on
    from manyhop.learning.training.artifact import read_card

    card, suite = read_card(model), None
    if questions:
        suite = suite_of(
            questions.name, chosen(read_questions(questions), offset, limit), collection, None
        )
        if seen := trained_on(model, suite):
            run.note(f"It was trained on {seen} of these questions, which flatters it")

    async def work(learning: "Learning") -> "tuple[Rewrite, Comparison]":
        with run.waiting("Preparing the model, and evaluating it beside the live one"):
            submitted = await submit_model(learning, model, suite, corrections, who())
            rewrite = await learning.review.evaluate(submitted.id, force)
        ids = (rewrite.baseline_run_id or "", rewrite.run_id or "")
        comparison = compare(*map(learning.runs.store.results, ids))
        run.note(compared(comparison))
        if not hold:
            rewrite = await learning.review.approve(rewrite.id, who(), force)
        return rewrite, comparison

    rewrite, comparison = with_learning(run, work, address)
    text = (
        f"Model {card.id} is live as release {rewrite.version}. To undo: manyhop prompts rollback"
        if rewrite.version
        else f"Model {card.id} waits for `manyhop prompts approve {rewrite.id}`."
    )
    run.emit({"model": card, "rewrite": rewrite, "comparison": comparison}, text)


@command(app)
def models(run: Run) -> None:
    """List the trained models in the store, newest first."""
    from manyhop.engine.store.database import open_database
    from manyhop.engine.store.releases import ReleaseStore
    from manyhop.engine.store.trained_models import ModelStore
    from manyhop.serving.cli.rendering import grid

    run.require_store()
    database = open_database(run.settings)
    cards = ModelStore(database).cards()
    planner = ReleaseStore(database).live().applied(run.settings).planner
    database.dispose()
    live = [id for id in (planner.adapter, planner.reward_model) if id]
    rows = [
        (
            c.id,
            c.method,
            c.parent or "",
            c.examples,
            f"{c.created_at:%F %R}",
            "yes" * (c.id in live),
        )
        for c in cards
    ]
    header = ("Id", "Method", "Parent", "Examples", "Trained (UTC)", "Live")
    run.emit({"models": cards, "live": live}, grid(header, rows) if rows else "There are none.")
