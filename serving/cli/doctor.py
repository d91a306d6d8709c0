"""`manyhop doctor`."""

import typer

from manyhop.serving.cli.common import Run, command, one_line

app = typer.Typer()

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "error": ("✗", "red")}


@command(app)
def doctor(run: Run) -> None:
    """Check the hardware, models, store and index.

    It says what to fix, and exits non-zero on an error but not on a warning.
    """
    from rich.table import Table
    from rich.text import Text

    from manyhop.engine.errors import Unavailable
    from manyhop.serving.diagnosis import diagnose

    checks = diagnose(run.settings)
    table = Table.grid(padding=(0, 1))
    for check in checks:
        detail = Text(one_line(check.detail), overflow="fold")
        if check.fix:
            detail.append(f"\n{check.fix}", "bold")
        table.add_row(Text(*_MARKS[check.status]), Text(check.area, "dim"), detail)
    errors = [check for check in checks if check.status == "error"]
    run.emit({"ok": not errors, "checks": checks}, table)
    if errors:
        raise Unavailable(f"{errors[0].area}: {errors[0].detail}")
