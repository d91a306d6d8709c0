"""`manyhop pull`, `manyhop serve` and `manyhop demo`."""

import contextlib
import os
import signal
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.documents import Groups, ingest_paths, outcome, restriction
from manyhop.serving.cli.options import Address, Collection
from manyhop.serving.cli.questions import ask_service

if TYPE_CHECKING:
    from manyhop.client import Client

app = typer.Typer()

DEMO_COLLECTION = "demo"
"""Its own, so that under --data invented facts never answer a real question."""


@command(app)
def demo(
    run: Run,
    stay: Annotated[
        bool, typer.Option("--stay", help="Then keep serving, to try the web console.")
    ] = False,
) -> None:
    """Answer a few questions about an invented company.

    It prepares the models, ingests the bundled documents into the collection `demo`, starts Ray
    Serve and asks over HTTP. Nothing but the models is kept, unless --data is given.
    """
    from manyhop.client import Client
    from manyhop.serving.demo import DOCUMENTS
    from manyhop.serving.server import running

    # Stopped by SIGTERM, it must still shut Ray down and remove its folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        if not run.data_given:
            data = stack.enter_context(tempfile.TemporaryDirectory(prefix="manyhop-demo-"))
            run.settings = run.settings.confined_to(data)
        key = _demo_key(run)
        _prepare_models(run)
        summary, failure = outcome(run, ingest_paths(run, [DOCUMENTS], DEMO_COLLECTION))
        if failure:
            raise failure
        run.note(summary)
        with run.waiting("Starting the service") as stage:
            url = stack.enter_context(running(run.settings, port=0, progress=stage))
        with Client(url, key, trust_env=False) as client:
            answers = _ask_examples(run, client)
        run.emit({"answers": answers}, "Next, your own documents: manyhop serve PATH")
        if stay:
            run.note(f"The console is at {url}; Ctrl-C stops it")
            with contextlib.suppress(KeyboardInterrupt):
                threading.Event().wait()


def _demo_key(run: Run) -> str:
    from manyhop.engine.errors import BadInput
    from manyhop.engine.store.database import open_database
    from manyhop.engine.store.keys import KeyStore

    key = os.environ.get("MANYHOP_API_KEY", "").strip()
    keys = KeyStore(open_database(run.settings))
    if keys.required() and keys.caller(key) is None:
        raise BadInput(f"{run.settings.data} has keys; set MANYHOP_API_KEY, or leave out --data")
    return key


def _ask_examples(run: Run, client: "Client") -> list[dict[str, object]]:
    from rich.text import Text

    from manyhop.client.types import Query
    from manyhop.serving.cli.rendering import result
    from manyhop.serving.demo import QUESTIONS

    answers: list[dict[str, object]] = []
    for lesson, question in QUESTIONS.items():
        if not run.json:
            run.out.rule(Text(lesson), align="left", style="dim")
            run.out.print(question, style="bold")
        answer = ask_service(run, client, Query(query=question, collection=DEMO_COLLECTION))
        if not run.json:
            run.out.print(result(answer), "")
        answers.append({"question": question, **answer.model_dump(mode="json")})
    return answers


@command(app)
def pull(run: Run) -> None:
    """Download and prepare the configured models.

    Afterwards every command works offline.
    """
    _prepare_models(run)
    run.emit({"ready": True}, "The models are ready.")


def _prepare_models(run: Run) -> None:
    from manyhop.engine.models import loading

    run.note("Preparing the models; the first time, this takes several minutes")
    with run.waiting("Checking the cache") as stage:
        loading.pull(run.settings, stage)


@command(app)
def serve(
    run: Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Ingest these first.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8000,
    address: Address = None,
    collection: Collection = "default",
    groups: Groups = None,
) -> None:
    """Serve the HTTP API and the web console.

    It stays in the foreground. On SIGTERM or Ctrl-C it finishes the admitted jobs, then stops.
    """
    from manyhop.serving import server

    if paths:
        # One unreadable file is reported, and is no reason to serve none of the others.
        report = ingest_paths(run, paths, collection, restriction(groups), address=address)
        summary, failure = outcome(run, report)
        if failure and len(report.failed) == len(report.files):
            raise failure
        run.note(summary)
    elif groups is not None or collection != "default":
        raise typer.BadParameter("--collection and --groups apply to a PATH, and none is given")

    def progress(stage: str) -> None:
        if (url := stage.removeprefix("Ready at ")) != stage:
            run.emit({"url": url}, stage)
        else:
            run.note(stage)

    server.serve(run.settings, host, port, address, progress)
