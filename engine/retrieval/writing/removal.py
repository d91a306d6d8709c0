"""Taking documents out: on request, when their files are gone, or when their segment is lost."""

from collections.abc import Sequence
from pathlib import Path

from manyhop.client.documents import FileReport
from manyhop.engine.errors import NotFound
from manyhop.engine.retrieval.identity import may_see
from manyhop.engine.retrieval.manifest import Part
from manyhop.engine.retrieval.storage import Damaged
from manyhop.engine.retrieval.writing.shelf import Shelf
from manyhop.engine.retrieval.writing.sources import as_text

_LOST = "its part of the index was damaged; ingest it again"


def delete(shelf: Shelf, id: str, held: Sequence[str] | None) -> list[str]:
    unknown = NotFound(f"no document {id!r} in the collection {shelf.collection}")
    if "\0" in id or shelf.collection not in shelf.store.collections():
        raise unknown
    with shelf.change() as change:
        file, rows = change.file("name", id), list(change.documents([id]).values())
        if file and all(row.file_id == file.id for row in rows):
            rows = change.documents_where("file_id", file.id)
        elif rows:
            file = change.file("id", rows[0].file_id)
        if file is None:
            raise unknown
        labels = {row.groups for row in rows} or {file.groups or "[]"}
        if not all(may_see(held, groups) for groups in labels):
            raise unknown
        change.remove(rows)
        if change.documents_where("file_id", file.id, limit=1):
            change.update_file(file.id, digest=None)
        else:
            change.retire_file(file.id)
    shelf.blank_quotes(deleted := [row.id for row in rows])
    return deleted


def prune(shelf: Shelf, folders: Sequence[Path]) -> list[str]:
    roots = [as_text(folder.resolve()) for folder in folders]
    return [
        id
        for name, origin in shelf.store.origins(shelf.collection).items()
        if any(map(Path(origin).is_relative_to, roots)) and not Path(origin).exists()
        for id in delete(shelf, name, None)
    ]


def reset_vectors(shelf: Shelf) -> list[FileReport]:
    """Leave every segment to be embedded again, and drop those whose text cannot be read."""
    damaged = {entry.id for entry in shelf.manifest().segments if not _intact(shelf, entry.text)}
    with shelf.change() as change:
        damaged &= change.segments.keys()
        rows = [row for segment in damaged for row in change.documents_where("segment", segment)]
        change.remove(rows)
        change.drop(damaged)
        lost = change.files("id", {row.file_id for row in rows})
        for file_id in lost:
            change.update_file(file_id, status="failed", error=_LOST, digest=None)
        if change.embedder != str(shelf.embedder):
            change.embedder = str(shelf.embedder)
            change.forget_vectors()
        for id, entry in change.segments.items():
            change.segments[id] = entry.model_copy(update={"vectors": None})
    return [FileReport(id=file.name, status="failed", error=_LOST) for file in lost.values()]


def _intact(shelf: Shelf, part: Part) -> bool:
    try:
        shelf.storage.fetch(part)
    except Damaged:
        return False
    return True
