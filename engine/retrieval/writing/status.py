"""The status of files and documents, which is partly the store's and partly the manifest's."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import islice

from manyhop.client.documents import DocumentInfo, FileReport, Status
from manyhop.engine.retrieval.identity import may_see
from manyhop.engine.retrieval.writing.shelf import Shelf
from manyhop.engine.retrieval.writing.sources import Source
from manyhop.engine.store.documents import Row


def file_reports(shelf: Shelf, sources: Sequence[Source]) -> tuple[FileReport, ...]:
    unembedded = _unembedded(shelf)
    rows: dict[str, list[Row]] = defaultdict(list)
    for row in shelf.store.summaries([source.file_id for source in sources]):
        rows[row.id].append(row)
    return tuple(
        FileReport(
            id=source.name,
            status=_status(own := rows[source.file_id], unembedded),
            error=own[0].error if own else None,
            documents=sum(row.documents for row in own),
            passages=sum(row.passages for row in own),
            unchanged=source.unchanged,
        )
        for source in sources
    )


def list_documents(
    shelf: Shelf, held: Sequence[str] | None, limit: int, offset: int
) -> list[DocumentInfo]:
    unembedded = _unembedded(shelf)
    with closing(shelf.store.listing(shelf.collection)) as rows:
        visible = (row for row in rows if may_see(held, row.groups))
        return [
            DocumentInfo(
                id=row.id,
                source=row.name,
                title=row.title or "",
                status=_status([row], unembedded),
                error=row.error,
                passages=row.passages or 0,
                groups=json.loads(row.groups),
                metadata=json.loads(row.metadata),
                updated_at=row.updated_at,
            )
            for row in islice(visible, offset, offset + limit)
        ]


def _unembedded(shelf: Shelf) -> set[str]:
    return {entry.id for entry in shelf.manifest().segments if not entry.vectors}


def _status(rows: Sequence[Row], unembedded: set[str]) -> Status:
    status: Status = rows[0].status if rows else "deleted"
    if status == "indexed" and not any(row.segment in unembedded for row in rows):
        return "ready"
    return status
