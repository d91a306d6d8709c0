"""Documents as the service reports them."""

from typing import Literal

from pydantic import BaseModel

from manyhop.client.types import Scalar

Status = Literal["pending", "indexed", "ready", "failed", "deleted"]
"""An `indexed` document is found by keywords, and a `ready` one by its vectors too."""


class FileReport(BaseModel, frozen=True):
    id: str
    """The file's name in the collection, which is its document's id unless it is JSONL."""
    status: Status
    error: str | None = None
    documents: int = 0
    passages: int = 0
    unchanged: bool = False


class Uploaded(BaseModel):
    documents: list[FileReport]
    warnings: list[str]


class DocumentInfo(BaseModel, frozen=True):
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


class PassageText(BaseModel):
    """What a citation's quote stands in."""

    id: str
    document_id: str
    source: str
    location: str
    title: str
    text: str
    row: str | None = None
    """For a table row: the row verbatim, which is what a citation quotes."""
