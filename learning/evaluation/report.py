"""A run as one HTML page that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from manyhop.client.evaluation import Comparison, Result, Summary


def render(
    summary: Summary, results: Sequence[Result], comparison: Comparison | None = None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value: "–" if value is None else f"{value:.2f}"
    environment.filters["words"] = lambda name: name.replace("_", " ")
    failures = [result for result in results if not result.passed]
    page = environment.get_template("report.html")
    return page.render(summary=summary, failures=failures, comparison=comparison)
