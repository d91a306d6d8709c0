"""Uploading, listing and deleting documents. The library checks what the caller may touch."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel, TypeAdapter, ValidationError

from manyhop.client.documents import DocumentInfo, Uploaded
from manyhop.client.resources import Collections
from manyhop.client.types import CollectionName, Scalar
from manyhop.engine.documents.types import Passage
from manyhop.engine.errors import BadInput, NotFound
from manyhop.serving.dependencies import Offset, Reader, Served, Writer

router = APIRouter(tags=["Documents"])

_METADATA = TypeAdapter(dict[str, Scalar])


class Upload(BaseModel, extra="forbid"):
    """A misspelt `groups` must be an error: dropped, it would leave the document open to all."""

    file: list[UploadFile]
    collection: CollectionName = "default"
    groups: list[str] = []
    """Repeated, or separated by commas. With none, a replaced document keeps its own."""
    metadata: str | None = None
    """A JSON object of texts, numbers and booleans."""
    wait: bool = True


class DocumentPage(BaseModel):
    documents: list[DocumentInfo]
    next: int | None


@router.post("/documents", responses={202: {"model": Uploaded}})
async def upload(
    form: Annotated[Upload, Form(media_type="multipart/form-data")],
    request: Request,
    response: Response,
    backend: Served,
    caller: Writer,
) -> Uploaded:
    """Add or replace documents. Each file fails alone; if all do, the reply is an error."""
    if request.query_params:
        raise BadInput("send collection, groups and the other options as fields of the form")
    try:
        metadata = _METADATA.validate_json(form.metadata) if form.metadata else None
    except ValidationError:
        raise BadInput("metadata must be a JSON object of texts, numbers and booleans") from None
    groups = {name.strip() for text in form.groups for name in text.split(",")} - {""} or None
    if form.groups and not groups:  # An unset variable must never leave a document open to all.
        raise BadInput("groups names no group; name one, or leave the field out")
    files = [(file.filename or "", await file.read()) for file in form.file]
    # A client that stops waiting does not take the upload back.
    report = await asyncio.shield(
        backend.library.upload(files, caller, form.collection, groups, metadata, wait=form.wait)
    )
    if len(report.failed) == len(report.files):
        raise BadInput("; ".join(f"{file.id}: {file.error}" for file in report.failed))
    response.status_code = 200 if form.wait else 202
    return Uploaded(documents=list(report.files), warnings=list(report.warnings))


@router.get("/documents")
async def list_documents(
    backend: Served,
    caller: Reader,
    collection: CollectionName = "default",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    offset: Offset = 0,
) -> DocumentPage:
    """Those that the caller may see, with their status. `next` is the next page's offset."""
    found = await backend.library.documents(caller, collection, limit + 1, offset)
    more = len(found) > limit
    return DocumentPage(documents=found[:limit], next=offset + limit if more else None)


@router.delete("/documents/{document_id:path}")
async def delete(
    document_id: str, backend: Served, caller: Writer, collection: CollectionName = "default"
) -> dict[str, list[str]]:
    """Once this replies, the document is in no search, cache or new citation."""
    deleted = await asyncio.shield(backend.library.delete(document_id, caller, collection))
    return {"deleted": deleted}


@router.get("/collections")
async def collections(backend: Served, caller: Reader) -> Collections:
    """Those in which the caller may see something."""
    return Collections(collections=await backend.library.collections(caller))


@router.get("/passages/{passage_id:path}")
async def passage(
    passage_id: str, backend: Served, caller: Reader, collection: CollectionName = "default"
) -> Passage:
    """The passage that a citation or a hit names. That of a whole table is its header."""
    scope = caller.scope(collection)
    if found := await backend.retriever.passages([passage_id], scope):
        return found[0]
    try:
        table = await backend.retriever.table(passage_id, scope)
    except NotFound:
        raise NotFound("there is no such passage; its document may have changed") from None
    shared = table.model_dump(include={"id", "document_id", "source", "location", "title"})
    return Passage(**shared, text=table.header)
