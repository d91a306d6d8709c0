"""What the library tells its callers."""

from manyhop.client.documents import FileReport
from manyhop.engine.records import Record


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
