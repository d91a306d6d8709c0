"""`manyhop ingest` and `manyhop documents`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from manyhop.serving.cli.common import Run, command, one_line, split_groups
from manyhop.serving.cli.options import Address, Collection, Url, parse_metadata

if TYPE_CHECKING:
    from manyhop.client.documents import FileReport
    from manyhop.engine.errors import BadInput
    from manyhop.engine.retrieval.library import Library
    from manyhop.engine.retrieval.reports import IngestReport

T = TypeVar("T")

ingest_app = typer.Typer()
app = typer.Typer(help="List, delete and compact documents.", no_args_is_help=True)

Groups = Annotated[
    str | None, typer.Option(metavar="A,B", help="Only keys in one of these groups see them.")
]
_NAMES_SHOWN = 5
_STILL_SERVES = " (its earlier version still serves)"


def _with_library(
    run: Run, work: Callable[["Library"], Awaitable[T]], address: str | None = None
) -> T:
    from manyhop.engine.local import open_library

    async def opened(**options: Any) -> T:
        async with open_library(run.settings, **options) as library:
            result = await work(library)
            await library.settle()
            return result

    if address is None:
        return asyncio.run(opened())
    from manyhop.cluster.launcher import connected

    with connected(address):
        from manyhop.cluster.ingest import RayWorkers

        return asyncio.run(opened(workers=RayWorkers(run.settings)))


def restriction(groups: str | None, is_open: bool = False) -> tuple[str, ...] | None:
    """None keeps a known file's groups. An empty shell variable must never open a document."""
    if groups is None:
        return () if is_open else None
    if is_open or not groups:
        problem = "cannot go with --open" if is_open else "is empty; --open removes all groups"
        raise typer.BadParameter(problem, param_hint="--groups")
    return split_groups(groups)


def ingest_paths(
    run: Run,
    paths: Sequence[Path],
    collection: str,
    groups: tuple[str, ...] | None = None,
    metadata: list[str] | None = None,
    address: str | None = None,
    prune: bool = False,
) -> "IngestReport":
    fields = parse_metadata(metadata)
    with run.progress() as progress:
        return _with_library(
            run,
            lambda library: library.ingest(paths, collection, groups, fields, progress, prune),
            address,
        )


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def outcome(run: Run, report: "IngestReport", summary: str = "") -> tuple[str, "BadInput | None"]:
    """Notes the warnings and each failure. Returns a summary, and the error if a file failed."""
    from manyhop.engine.errors import BadInput

    for warning in report.warnings:
        run.note(one_line(f"warning: {warning}"))
    if report.skipped:
        run.note(one_line(f"skipped, as their type is not supported: {_some(report.skipped)}"))
    reasons = [
        one_line(f"{file.id}: {file.error}{_STILL_SERVES if file.documents else ''}")
        for file in report.failed
    ]
    good = [file for file in report.files if file.status not in ("failed", "deleted")]
    summary = summary or (
        f"{_count(len(good), 'file')} ready ({sum(file.unchanged for file in good):,} unchanged): "
        f"{_count(sum(file.documents for file in good), 'document')}, "
        f"{_count(sum(file.passages for file in good), 'passage')}, {report.embedded:,} embedded"
    )
    if report.removed:
        summary += one_line(f"; removed {_some(report.removed)}")
    summary = "\n".join([*(f"failed: {reason}" for reason in reasons), summary])
    if not reasons:
        return summary, None
    return summary, BadInput(f"{_count(len(reasons), 'file')} failed: {_some(reasons)}")


def _with_lost(report: "IngestReport", lost: Sequence["FileReport"]) -> "IngestReport":
    """Adds the files that a rebuild lost, unless this ingest has read them again or pruned them."""
    read = {file.id for file in report.files if not file.unchanged} | set(report.removed)
    left = []
    for file in lost:
        if file.id in read:
            read.remove(file.id)  # Another collection may have lost a file of the same name.
        else:
            left.append(file)
    return report.model_copy(update={"files": (*left, *report.files)})


@command(ingest_app)
def ingest(
    run: Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Files and folders.")
    ] = None,
    collection: Collection = "default",
    groups: Groups = None,
    is_open: Annotated[
        bool, typer.Option("--open", help="Remove the groups that these files had.")
    ] = False,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For filters. Repeatable.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the documents of files gone from the folders.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First index all again, as for a new embedder.")
    ] = False,
    address: Address = None,
) -> None:
    """Add or update documents.

    Unchanged files cost nothing, and a running service sees the changes at once. A file that
    cannot be read fails alone, with its reason, and the command exits non-zero.
    """
    if not paths and not rebuild:
        raise typer.BadParameter("give a file or folder, or --rebuild", param_hint="PATH")
    if not paths and (groups is not None or is_open or metadata or prune):
        raise typer.BadParameter("--groups, --open, --metadata and --prune need a PATH")
    allowed = restriction(groups, is_open)
    lost: tuple[FileReport, ...] = ()
    if rebuild:
        run.require_store()
        with run.progress() as progress:
            report = _with_library(run, lambda library: library.rebuild(progress), address)
        summary, failure = outcome(
            run, report, f"The index is rebuilt: {report.embedded:,} embedded"
        )
        if paths:
            run.note(summary)
        lost = report.failed
    if paths:
        report = ingest_paths(run, paths, collection, allowed, metadata, address, prune)
        report = _with_lost(report, lost)
        summary, failure = outcome(run, report)
    run.emit(report, summary)
    if failure:
        raise failure


@command(app, "list")
def list_documents(
    run: Run,
    collection: Collection = "default",
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N")] = 1000,
    offset: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N")] = 0,
    url: Url = None,
) -> None:
    """List a collection's documents, with their status."""
    from manyhop.client import Client
    from manyhop.client.documents import DocumentInfo
    from manyhop.engine.access import OPERATOR
    from manyhop.serving.cli.rendering import grid

    if url:
        with Client(url) as client:
            documents = client.documents(collection, limit=limit, offset=offset)
    else:
        run.require_store()
        found = _with_library(run, lambda it: it.documents(OPERATOR, collection, limit, offset))
        documents = [DocumentInfo.model_validate(d, from_attributes=True) for d in found]
    rows = [(d.id, d.status, d.passages, ",".join(d.groups), d.error or "") for d in documents]
    run.emit({"documents": documents}, grid(("Id", "Status", "Passages", "Groups", "Error"), rows))
    if not documents and not offset:
        run.note(f"The collection {collection!r} has no documents.")
    if len(documents) == limit:
        run.note(f"There may be more: --offset {offset + limit}")


@command(app)
def delete(
    run: Run,
    id: Annotated[str, typer.Argument(metavar="ID", help="A document, or a whole file.")],
    collection: Collection = "default",
    url: Url = None,
) -> None:
    """Delete a document, and its quotes in stored jobs."""
    from manyhop.client import Client

    if url:
        with Client(url) as client:
            deleted = client.delete_document(id, collection)
    else:
        run.require_store()
        deleted = _with_library(run, lambda library: library.delete(id, collection=collection))
    run.emit({"deleted": deleted}, one_line(f"Deleted {_some(deleted or [id])}"))


@command(app)
def compact(run: Run) -> None:
    """Merge the index's segments, and erase deleted text from them."""
    run.require_store()
    with run.waiting("Compacting"):
        _with_library(run, lambda library: library.compact())
    run.emit({"compacted": True}, "The index is compacted.")
