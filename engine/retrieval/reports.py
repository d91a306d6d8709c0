"""What the library tells its callers."""

from collections.abc import Callable

from manyhop.client.documents import FileReport
from manyhop.engine.records import Record

Progress = Callable[[str, int, int | None], None]
"""Called with a task's name, how much of it is done, and of how much."""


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
