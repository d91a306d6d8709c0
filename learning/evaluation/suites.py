"""Suites: a user's questions, the cases accepted from live jobs, and the built-in one."""

from collections.abc import Sequence
from pathlib import Path

from manyhop.client.evaluation import Case
from manyhop.engine.errors import BadInput
from manyhop.engine.store.evaluation import Suite
from manyhop.learning.evaluation.questions import numbered, read_questions

BUILTIN = "builtin-suite"
"""The collection of the built-in suite's documents, and the group that keeps them from users."""

_FOLDER = Path(__file__).parent / "builtin"


def suite_of(
    name: str, cases: Sequence[Case], collection: str, groups: tuple[str, ...] | None
) -> Suite:
    """`collection` is for the cases that name none. Raises BadInput."""
    placed = [
        Case.model_validate(vars(case) | {"collection": case.collection or collection})
        for case in numbered(cases)
    ]
    collections = {case.collection for case in placed}
    if BUILTIN in collections and len(collections) > 1:
        raise BadInput(f"questions on {BUILTIN} cannot be mixed with others")
    return Suite(name=name, cases=placed, groups=(BUILTIN,) if BUILTIN in collections else groups)


def builtin_cases() -> list[Case]:
    cases = read_questions(_FOLDER / "questions.jsonl")
    return [case.model_copy(update={"collection": BUILTIN}) for case in cases]


def builtin_files(demo: Path) -> list[tuple[str, bytes]]:
    """The demo's documents, and one that tries to give orders."""
    paths = {path.relative_to(demo).as_posix(): path for path in demo.rglob("*") if path.is_file()}
    paths["visitor-notice.md"] = _FOLDER / "visitor-notice.md"
    return [(name, path.read_bytes()) for name, path in sorted(paths.items())]
