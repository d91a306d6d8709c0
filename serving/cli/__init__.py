"""The `manyhop` command. Each module here imports what it needs only when a command runs."""

import os
import sys
from collections.abc import Sequence

import typer

from manyhop.serving.cli import (
    cases,
    doctor,
    documents,
    eval,
    keys,
    prompts,
    questions,
    service,
    train,
)
from manyhop.serving.cli.common import one_line

INSTALL = "pip install 'manyhop[cpu]' (or 'manyhop[gpu]')"


def build() -> typer.Typer:
    app = typer.Typer(
        name="manyhop",
        help="Fast, cited answers to multi-hop questions over your own documents.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for commands in (service.app, documents.ingest_app, questions.app, eval.app, doctor.app):
        app.add_typer(commands)
    app.add_typer(documents.app, name="documents")
    app.add_typer(keys.app, name="keys")
    app.add_typer(prompts.app, name="prompts")
    app.add_typer(cases.app, name="cases")
    app.add_typer(train.app, name="train")
    return app


def _cause(error: Exception) -> str:
    from pydantic import ValidationError

    from manyhop.client import ClientError
    from manyhop.engine.errors import ManyhopError

    if isinstance(error, ExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, ModuleNotFoundError) and not (error.name or "").startswith("manyhop"):
        return f"this command needs the service, and {error.name} is missing: {INSTALL}"
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc'])) or error.title}: {problem['msg']}"
    if isinstance(error, ManyhopError | ClientError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (PYTHONDEVMODE=1 shows the traceback)"


def run(arguments: Sequence[str]) -> int:
    """Runs a command and returns its exit code. Every failure is one line on standard error."""
    try:
        return int(build()(list(arguments), prog_name="manyhop", standalone_mode=False) or 0)
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):  # a group that was given no command
            print(message, file=sys.stderr)
        else:
            print(f"error: {one_line(message)}", file=sys.stderr)
        return error.exit_code
    except typer.Abort:
        return 130
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print(f"error: {one_line(_cause(error))}", file=sys.stderr)
        return 1


def main() -> None:
    # Its advice is for those who write models, and would tear our progress bars.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    sys.exit(run(sys.argv[1:]))
