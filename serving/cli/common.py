"""What every command shares: its options, its settings and its two output streams.

A command is a function whose first parameter is a `Run`::

    app = typer.Typer(help="Manage things.", no_args_is_help=True)

    @command(app)
    def count(run: Run, limit: int = 10) -> None:
        '''Count things.'''
        from manyhop.engine.things import count_things  # here, so that --help stays quick

        n = count_things(run.settings, limit)
        run.emit({"n": n}, f"{n} things")

To fail, raise a `ManyhopError`.
"""

import contextlib
import functools
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from manyhop.engine.progress import Progress
    from manyhop.engine.settings import Settings


# Control characters drive a terminal, and bidirectional overrides reorder what it shows.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a document, file name or server, made safe for a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def split_groups(text: str) -> tuple[str, ...]:
    """Reads `--groups "a, b"`."""
    groups = tuple(dict.fromkeys(filter(None, (group.strip() for group in text.split(",")))))
    if text and not groups:
        raise typer.BadParameter("names no group", param_hint="--groups")
    return groups


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    # With markup off, a document's "[red]" is printed and never obeyed.
    return Console(file=stream, markup=False, emoji=False, highlight=False)


class Run:
    """One command's settings and output. Results go to `out`; all else goes to `err`."""

    def __init__(self, data: Path | None, config: Path | None, as_json: bool) -> None:
        self._config, self._data = config, data
        self.data_given = data is not None
        self.json = as_json
        self.out = _console(sys.stdout)
        self.err = _console(sys.stderr)

    @functools.cached_property
    def settings(self) -> "Settings":
        from manyhop.engine.settings import load_settings

        return load_settings(self._config, self._data)

    def require_store(self) -> None:
        """For a command that only reads, and so should not create a mistyped folder."""
        from manyhop.engine.errors import NotFound

        if not self.settings.has_store():
            data = self.settings.data
            raise NotFound(f"{data} holds no index; run `manyhop ingest PATH`, or give --data")

    def emit(self, value: Any, text: "RenderableType | None") -> None:
        """Prints the result: `value` (plain data or pydantic models) under --json, else `text`."""
        if self.json:
            from pydantic_core import to_jsonable_python

            print(json.dumps(to_jsonable_python(value), indent=2), file=self.out.file, flush=True)
        elif isinstance(text, str):
            print(printable(text), file=self.out.file, flush=True)
        elif text is not None:
            self.out.print(text)

    def note(self, text: str) -> None:
        self.err.print(printable(text), style="dim", soft_wrap=True)

    @contextlib.contextmanager
    def progress(self) -> Iterator["Progress"]:
        """A bar for each task on a terminal; elsewhere a line when each task starts."""
        from rich import progress

        bars = progress.Progress(
            progress.SpinnerColumn(finished_text="✓"),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,}/{task.total:,}", markup=False),
            progress.TimeElapsedColumn(),
            console=self.err,
            transient=True,
            redirect_stdout=False,
            disable=not self.err.is_terminal,
        )
        tasks: dict[str, progress.TaskID] = {}

        def report(task: str, done: int = 0, total: int | None = None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(one_line(task), total=total)
                if not self.err.is_terminal:
                    self.note(task)
            bars.update(tasks[task], completed=done, total=total)

        with bars:
            yield report

    @contextlib.contextmanager
    def waiting(self, task: str) -> Iterator[Callable[[str], None]]:
        """A spinner, for work with no total. It yields a function that names the next stage."""
        from rich.text import Text

        if not self.err.is_terminal:
            self.note(task)
            yield self.note
            return
        with self.err.status(Text(one_line(task))) as status:
            yield lambda stage: status.update(Text(one_line(stage)))


def _shared_options(
    *,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The index and the store.", show_default=".manyhop"),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="TOML settings; MANYHOP_* variables override them."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None: ...


def command(
    app: typer.Typer, name: str | None = None
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a command to `app`, with --data, --config and --json in place of its `Run`."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def invoke(*, data: Path | None, config: Path | None, as_json: bool, **own: Any) -> None:
            run = Run(data, config, as_json)
            if config or not own.get("url"):  # A mere client starts sooner without them.
                run.settings  # noqa: B018
            # Whatever a library prints must not mix with the result.
            with contextlib.redirect_stdout(sys.stderr):
                function(run, **own)

        functools.update_wrapper(invoke, function, assigned=("__name__", "__doc__"))
        del invoke.__wrapped__  # type: ignore[attr-defined]
        parameters = [
            *list(inspect.signature(function).parameters.values())[1:],
            *inspect.signature(_shared_options).parameters.values(),
        ]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {p.name: p.annotation for p in parameters}
        app.command(name)(invoke)
        return function

    return register
