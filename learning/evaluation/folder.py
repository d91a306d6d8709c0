"""The folder that `manyhop eval` writes, and resumes from."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from manyhop.client.evaluation import Case, Comparison, Provenance, Result, Summary
from manyhop.engine.errors import BadInput, Conflict
from manyhop.engine.hashing import digest
from manyhop.learning.evaluation.report import render
from manyhop.learning.evaluation.runs import require_same
from manyhop.learning.evaluation.summary import summarise
from manyhop.learning.folders import append_row, held, json_line, replace_text

_RESULTS = "results.jsonl"


def read_results(folder: Path) -> list[Result]:
    """A last line that a kill cut short is left out. Raises BadInput."""
    try:
        lines = (folder / _RESULTS).read_bytes().split(b"\n")
    except OSError as error:
        raise BadInput(f"cannot read {folder / _RESULTS}: {error.strerror}") from None
    found: dict[str, Result] = {}
    for number, line in enumerate(lines, 1):
        try:
            result = Result.model_validate_json(line)
        except ValidationError:
            if line.strip() and line is not next(x for x in reversed(lines) if x.strip()):
                raise BadInput(f"{folder / _RESULTS}, line {number}: not a result") from None
        else:
            found.setdefault(result.id, result)
    return list(found.values())


class Folder:
    """Holds one run. More questions may join it; nothing in it is dropped without `restart`."""

    def __init__(self, path: Path, cases: Sequence[Case], restart: bool) -> None:
        self._path, self._cases = path, cases
        has_rows = (path / _RESULTS).exists() and not restart
        self._results = {result.id: result for result in (read_results(path) if has_rows else ())}
        self._provenance: Provenance | None = None
        if self._results and (path / "run.json").exists():
            self._provenance = Provenance.model_validate_json((path / "run.json").read_bytes())
        versions = {case.id: digest(case) for case in cases}
        if others := [r.id for r in self._results.values() if versions.get(r.id) != r.case_version]:
            raise Conflict(
                f"{path} holds a result for question {others[0]!r}, which is now different or not "
                "asked; give another --out, or --restart"
            )

    @property
    def results(self) -> list[Result]:
        """In the order of the questions."""
        return [self._results[case.id] for case in self._cases if case.id in self._results]

    @property
    def missing(self) -> list[Case]:
        return [case for case in self._cases if case.id not in self._results]

    def forget_failed_jobs(self) -> None:
        self._results = {id: r for id, r in self._results.items() if r.status != "failed"}

    def begin(self, provenance: Provenance) -> None:
        """Raises Conflict if the results so far came from another system."""
        try:
            require_same(self._provenance or provenance, provenance)
        except Conflict as error:
            raise Conflict(f"{self._path}: {error} with another --out, or --restart") from None
        self._provenance = provenance
        self._write_results()
        replace_text(self._path / "run.json", provenance.model_dump_json(indent=2))
        for stale in ("summary.json", "report.html"):
            (self._path / stale).unlink(missing_ok=True)

    def add(self, result: Result) -> None:
        if self._results.setdefault(result.id, result) is result:
            append_row(self._path / _RESULTS, result)

    def finish(self, comparison: Comparison | None) -> Summary:
        provenance = self._provenance or Provenance(versions={}, settings={}, prompts={})
        summary = summarise(self.results, provenance)
        self._write_results()
        replace_text(self._path / "summary.json", summary.model_dump_json(indent=2))
        replace_text(self._path / "report.html", render(summary, self.results, comparison))
        return summary

    def _write_results(self) -> None:
        replace_text(self._path / _RESULTS, "".join(map(json_line, self.results)))


@contextlib.contextmanager
def opened(path: Path, cases: Sequence[Case], restart: bool) -> Iterator[Folder]:
    with held(path, "evaluation"):
        yield Folder(path, cases, restart)
