"""What the library tells its callers."""

from collections.abc import Callable
from typing import Literal

from manyhop.client.types import Scalar
from manyhop.engine.records import Record

Progress = Callable[[str, int, int | None], None]
"""Called with a task's name, how much of it is done, and of how much."""

Status = Literal["pending", "indexed", "ready", "failed", "deleted"]
"""An `indexed` document is found by keywords, and a `ready` one by its vectors too."""


class FileReport(Record):
    id: str
    """The file's name in the collection, which is its document's id unless it is JSONL."""
    status: Status
    error: str | None = None
    documents: int = 0
    passages: int = 0
    unchanged: bool = False


class IngestReport(Record):
    files: tuple[FileReport, ...] = ()
    skipped: tuple[str, ...] = ()
    """Files in the folders whose type is not supported."""
    removed: tuple[str, ...] = ()
    """Ids of the documents that went, as their record or file is no more."""
    warnings: tuple[str, ...] = ()
    embedded: int = 0
    """How many texts the embedder was given."""

    @property
    def failed(self) -> tuple[FileReport, ...]:
        return tuple(file for file in self.files if file.status == "failed")


class DocumentInfo(Record):
    id: str
    source: str
    title: str
    status: Status
    error: str | None
    """Why the latest attempt failed. An earlier version still serves if `passages` is not 0."""
    passages: int
    groups: tuple[str, ...]
    metadata: dict[str, Scalar]
    updated_at: float
