"""`manyhop eval` and `manyhop compare`."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.learning import (
    Limit,
    Offset,
    Questions,
    Restart,
    SuiteName,
    chosen,
    compared,
    given_cases,
    with_learning,
)
from manyhop.serving.cli.options import Address, Collection, Url

if TYPE_CHECKING:
    from manyhop.client import Client
    from manyhop.client.evaluation import Case, Result, Summary
    from manyhop.engine.store.evaluation import Suite
    from manyhop.learning.evaluation.folder import Folder
    from manyhop.learning.service import Learning

app = typer.Typer()

_POLL_S = 0.5


@command(app, "eval")
def evaluate(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the results, summary and report.")],
    questions: Questions = None,
    suite: SuiteName = None,
    collection: Collection = "default",
    limit: Limit = None,
    offset: Offset = 0,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier run to compare with.")
    ] = None,
    restart: Restart = False,
    retry_errors: Annotated[
        bool, typer.Option("--retry-errors", help="Ask again where the job itself failed.")
    ] = False,
    address: Address = None,
    url: Url = None,
) -> None:
    """Answer labelled questions and score the answers. Run it again to resume."""
    from manyhop.client import Client
    from manyhop.learning.evaluation.folder import opened, read_results
    from manyhop.learning.evaluation.suites import suite_of
    from manyhop.learning.evaluation.summary import compare

    given = given_cases(questions, suite)
    earlier = read_results(baseline) if baseline else None

    @contextlib.contextmanager
    def writing(cases: "Sequence[Case]") -> "Iterator[tuple[Suite, Folder]]":
        name = suite or (questions or out).name
        asked = suite_of(name, chosen(cases, offset, limit), collection, None)
        with opened(out, asked.cases, restart) as folder:
            if retry_errors:
                folder.forget_failed_jobs()
            yield asked, folder
            summary = folder.finish(None)
            text = f"{_described(summary)}\nThe report is {out / 'report.html'}"
            if earlier is not None:
                folder.finish(comparison := compare(earlier, folder.results))
                text = f"{compared(comparison)}\n\n{text}"
        run.emit(summary, text)

    async def on_own_store(learning: "Learning") -> None:
        with writing(given or learning.cases_of("accepted")) as (asked, folder):
            await _ask(run, learning, asked, folder)

    if url and not address:
        with Client(url) as client:
            cases = given or [each.case for each in client.cases("accepted")]
            with writing(cases) as (_, folder):
                _ask_service(run, client, folder)
        return
    with_learning(run, on_own_store, address, loads_models=True, needs_index=suite != "builtin")


@contextlib.contextmanager
def _adding(run: Run, folder: "Folder") -> "Iterator[Callable[[Result], None]]":
    done = len(folder.results)
    total = done + len(folder.missing)
    if done:
        run.note(f"Resuming: {done} of {total} are done")
    with run.progress() as report:

        def add(result: "Result") -> None:
            nonlocal done
            folder.add(result)
            done += 1
            report("Evaluating", done, total)

        report("Evaluating", done, total)
        yield add


async def _ask(run: Run, learning: "Learning", suite: "Suite", folder: "Folder") -> None:
    """The run goes into the store as well, where the gate and the console find it."""
    runs, live = learning.runs, await learning.runs.live()
    provenance = await runs.provenance(suite, live)
    folder.begin(provenance)
    if folder.missing:
        stored = runs.store.create(suite, live, provenance, "command")
        runs.store.add_results(stored.run_id, folder.results, 0)
        try:
            with _adding(run, folder) as add:
                await runs.execute(stored, add)
        finally:
            runs.store.end(stored.run_id, "cancelled")


def _ask_service(run: Run, client: "Client", folder: "Folder") -> None:
    from manyhop.client import ClientError
    from manyhop.engine.errors import Unavailable

    if not folder.missing:
        return
    status = client.evaluate(folder.missing)
    try:
        folder.begin(client.summary(status.run_id).provenance)
        with _adding(run, folder) as add:
            received = 0
            while received < status.total:
                status, page = (
                    client.run(status.run_id),
                    client.results(status.run_id, offset=received),
                )
                if not page and status.state != "running":
                    raise Unavailable(f"the run did not complete: {status.error or status.state}")
                for result in page:
                    add(result)
                received += len(page)
                time.sleep(0 if page else _POLL_S)
    except BaseException:
        with contextlib.suppress(ClientError):
            client.cancel_run(status.run_id)
        raise


def _described(summary: "Summary") -> str:
    figures = {"f1": summary.f1, "em": summary.em, "recall_at_5": summary.recall_at_5}
    lines = [
        f"{name:<25} {value:.3f}"
        for name, value in (*figures.items(), *summary.dimensions.items())
        if value is not None
    ]
    if summary.f1_interval:
        lines[0] += " (95%: {:.3f} to {:.3f})".format(*summary.f1_interval)
    lines.append(
        f"{summary.passed} of {summary.n} passed; {summary.failed_jobs} jobs failed and "
        f"{summary.partial_jobs} were cut short. "
        f"p50 {summary.p50_s:.2f} s, p95 {summary.p95_s:.2f} s."
    )
    if "answer_correctness" not in summary.dimensions:
        lines.append("No question has `answers`, so correctness was not scored.")
    if summary.blame:
        stages = ", ".join(f"{stage} {n}" for stage, n in summary.blame.items())
        lines.append(f"Failures began in: {stages}.")
    return "\n".join(lines)


@command(app, "compare")
def compare_runs(
    run: Run,
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="The --out of one run.")],
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help="That of another.")],
) -> None:
    """Compare two evaluations on the questions that they share, with paired intervals."""
    from manyhop.learning.evaluation.folder import read_results
    from manyhop.learning.evaluation.summary import compare

    comparison = compare(read_results(baseline), read_results(candidate))
    run.emit(comparison, compared(comparison))
