"""Changing a collection. The manifest and the documents change in one transaction."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from manyhop.engine.documents.types import Document
from manyhop.engine.retrieval.manifest import Manifest, SegmentEntry
from manyhop.engine.retrieval.protocol import TableSchema
from manyhop.engine.store.document_tables import (
    canonical,
    chunks,
    collections,
    documents,
    embeddings,
    files,
    insert_new,
    tables,
)
from manyhop.engine.store.documents import Row, read_documents, read_manifest

_TOMBSTONE = dict.fromkeys(
    ("id", "file_id", "revision", "title", "groups", "own_metadata", "metadata")
)
_AT_SLOT = (
    documents.c.segment == sa.bindparam("at_segment"),
    documents.c.ordinal == sa.bindparam("at_ordinal"),
)
_RESTRICTED_COPY = files.select().where(
    files.c.collection == sa.bindparam("collection"),
    files.c.digest.between(sa.bindparam("least"), sa.bindparam("most")),
    files.c.groups != "[]",
)


@contextmanager
def changing(database: sa.Engine, collection: str) -> Iterator["Change"]:
    """Hold the collection's lock, creating it if need be. Writers take turns here."""
    with _durable(database) as connection, connection.begin():
        new = {"name": collection, "folder": uuid.uuid4().hex[:12], "version": 0}
        insert_new(connection, collections, [new | {"manifest": Manifest().model_dump_json()}])
        update = collections.update().where(collections.c.name == collection)
        connection.execute(update.values(version=collections.c.version))
        change = Change(connection, collection)
        yield change
        if manifest := change.outcome():
            connection.execute(
                update.values(version=manifest.version, manifest=manifest.model_dump_json())
            )


@contextmanager
def _durable(database: sa.Engine) -> Iterator[sa.Connection]:
    """Segments are removed on the strength of a commit, so a power cut must not undo one."""
    with database.connect() as connection:
        if connection.dialect.name != "sqlite":
            yield connection
            return
        usual = connection.exec_driver_sql("PRAGMA synchronous").scalar()
        connection.exec_driver_sql("PRAGMA synchronous=FULL")
        connection.commit()
        try:
            yield connection
        finally:
            connection.exec_driver_sql(f"PRAGMA synchronous={usual}")


class Change:
    def __init__(self, connection: sa.Connection, collection: str) -> None:
        self._connection = connection
        self._collection = collection
        self.before = read_manifest(connection, collection)
        self._version = self.before.version + 1
        self._relabelled = False
        self.embedder = self.before.embedder
        self.segments = {entry.id: entry for entry in self.before.segments}

    def outcome(self) -> Manifest | None:
        """None if searches would find what they did before, which keeps their caches."""
        segments = tuple(self.segments.values())
        same = (segments, self.embedder) == (self.before.segments, self.before.embedder)
        if same and not self._relabelled:
            return None
        return Manifest(version=self._version, embedder=self.embedder, segments=segments)

    def files(self, column: str, values: Iterable[str]) -> dict[str, Row]:
        """The files that have these values of a unique column, by value."""
        select = files.select().where(files.c.collection == self._collection)
        if column == "id":
            select = files.select()
        return {
            getattr(row, column): row
            for chunk in chunks(values)
            for row in self._connection.execute(select.where(files.c[column].in_(chunk)))
        }

    def file(self, column: str, value: str) -> Row | None:
        return self.files(column, [value]).get(value)

    def restricted_copy(self, starts: Iterable[str]) -> Row | None:
        """A file with groups whose digest has one of these starts. Ranges use the index."""
        for start in starts:
            wanted = {"collection": self._collection, "least": start, "most": start + "f" * 16}
            if found := self._connection.execute(_RESTRICTED_COPY, wanted).first():
                return found
        return None

    def add_file(self, **values: Any) -> Row:
        new = {"id": uuid.uuid4().hex, "collection": self._collection, "metadata": "{}"}
        insert = files.insert().values(new | values | {"updated_at": time.time()})
        return self._connection.execute(insert.returning(files)).one()

    def update_file(self, file_id: str, **values: Any) -> None:
        update = files.update().where(files.c.id == file_id)
        self._connection.execute(update.values(values | {"updated_at": time.time()}))

    def retire_file(self, file_id: str) -> None:
        gone = {"name": None, "digest": None, "error": None, "metadata": "{}"}
        self._connection.execute(
            files.delete().where(files.c.id == file_id, files.c.origin.is_(None))
        )
        self.update_file(file_id, id=uuid.uuid4().hex, status="deleted", **gone)

    def documents(self, ids: Iterable[str]) -> dict[str, Row]:
        return read_documents(self._connection, self._collection, ids)

    def documents_where(self, column: str, value: str, limit: int | None = None) -> list[Row]:
        select = documents.select().where(documents.c[column] == value).limit(limit)
        return [row for row in self._connection.execute(select) if row.id is not None]

    def relabel(self, file: Row, groups: str | None, metadata: str | None, widen: bool) -> None:
        """Give a file and its documents other groups or metadata; None keeps what they have.

        Unless it may `widen`, nobody gains a document: the new groups are meant for contents that
        have yet to replace these.
        """
        if groups in (None, file.groups) and metadata in (None, file.metadata):
            return
        metadata = metadata or file.metadata
        self.update_file(file.id, groups=groups or file.groups, metadata=metadata)
        rows = []
        for row in self.documents_where("file_id", file.id):
            held = groups or row.groups
            combined = _combined(row.own_metadata, metadata, file.name)
            held = held if widen else _narrowed(row.groups, held)
            rows.append(_at(row) | {"groups": held, "metadata": combined, "changed": self._version})
        self._update_slots(rows)
        self._relabelled |= bool(rows)

    def apply_groups(self, file: Row) -> None:
        """Give all of a file's documents the groups that the file was given."""
        if file.groups is not None:
            behind = (documents.c.file_id == file.id, documents.c.groups != file.groups)
            update = documents.update().where(*behind)
            result = self._connection.execute(
                update.values(groups=file.groups, changed=self._version)
            )
            self._relabelled |= bool(result.rowcount)

    def add(
        self, entry: SegmentEntry, contents: Sequence[tuple[Document, str, Row | None, str]]
    ) -> None:
        """Add a segment of (document, revision, file, groups); with no file, one is born dead."""
        rows, table_rows, dead = [], [], 0
        for ordinal, (document, revision, file, groups) in enumerate(contents):
            row = {"segment": entry.id, "ordinal": ordinal, "collection": self._collection}
            row |= {"changed": self._version, "passages": len(document.passages), **_TOMBSTONE}
            rows.append(row)
            if file is None:
                dead += len(document.passages)
                continue
            own = canonical(document.metadata)
            row |= {"id": document.id, "file_id": file.id, "revision": revision}
            row |= {"title": document.title, "groups": groups, "own_metadata": own}
            row["metadata"] = _combined(own, file.metadata, file.name)
            for table in document.tables:
                shared = {
                    name: getattr(table, name) for name in ("id", "title", "source", "columns")
                }
                outline = TableSchema(**shared, row_count=len(table.rows))
                table_rows.append(
                    {"collection": self._collection, "document_id": document.id, "id": table.id}
                    | {"outline": outline.model_dump_json(), "body": table.model_dump_json()}
                )
        self._connection.execute(documents.insert(), rows)
        insert_new(self._connection, tables, table_rows)
        self.segments[entry.id] = entry.model_copy(update={"dead": dead})

    def remove(self, rows: Collection[Row], keep_vectors: Collection[str] = ()) -> None:
        """Turn documents into tombstones, and drop their tables and vectors."""
        self._update_slots([_at(row) | _TOMBSTONE | {"changed": self._version} for row in rows])
        dead: Counter[str] = Counter()
        for row in rows:
            dead[row.segment] += row.passages
        for segment, count in dead.items():
            entry = self.segments[segment]
            self.segments[segment] = entry.model_copy(update={"dead": entry.dead + count})
        for ids in chunks(row.id for row in rows):
            self._connection.execute(tables.delete().where(*self._owned(tables, ids)))
            self._drop_vectors(ids, keep_vectors)

    def forget_vectors(self) -> None:
        self._connection.execute(
            embeddings.delete().where(embeddings.c.collection == self._collection)
        )

    def move(self, ordinals: Mapping[str, Sequence[int]], merged: SegmentEntry) -> None:
        """Add a segment that holds the listed documents of other segments, in order."""
        slots = ((segment, ordinal) for segment in ordinals for ordinal in ordinals[segment])
        self._update_slots(
            [
                {"at_segment": segment, "at_ordinal": ordinal}
                | {"segment": merged.id, "ordinal": new, "changed": self._version}
                for new, (segment, ordinal) in enumerate(slots)
            ]
        )
        # Some may have been deleted while the merge was being written.
        dead = sa.select(sa.func.sum(documents.c.passages)).where(
            documents.c.segment == merged.id, documents.c.id.is_(None)
        )
        count = self._connection.scalar(dead) or 0
        self.segments[merged.id] = merged.model_copy(update={"dead": count})

    def drop(self, segments: Iterable[str]) -> None:
        """Take out segments that hold only tombstones."""
        for segment in segments:
            self._connection.execute(documents.delete().where(documents.c.segment == segment))
            del self.segments[segment]

    def _drop_vectors(self, document_ids: list[str], keep: Collection[str]) -> None:
        owned = self._owned(embeddings, document_ids)
        held = self._connection.execute(
            sa.select(embeddings.c.document_id, embeddings.c.key).where(*owned)
        )
        if stale := [{"owner": owner, "stale": key} for owner, key in held if key not in keep]:
            one = embeddings.delete().where(
                embeddings.c.collection == self._collection,
                embeddings.c.document_id == sa.bindparam("owner"),
                embeddings.c.key == sa.bindparam("stale"),
            )
            self._connection.execute(one, stale)

    def _owned(self, table: sa.Table, ids: list[str]) -> tuple[sa.ColumnElement[bool], ...]:
        return table.c.collection == self._collection, table.c.document_id.in_(ids)

    def _update_slots(self, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._connection.execute(documents.update().where(*_AT_SLOT), rows)


def _at(row: Row) -> dict[str, Any]:
    return {"at_segment": row.segment, "at_ordinal": row.ordinal}


def _combined(own: str, given: str, source: str) -> str:
    return canonical({"source": source} | json.loads(own) | json.loads(given))


def _narrowed(old: str, new: str) -> str:
    if old == "[]":
        return new
    both = set(json.loads(old)) & set(json.loads(new))
    return canonical(sorted(both)) if both else old
