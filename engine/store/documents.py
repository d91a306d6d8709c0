"""Reading what the collections hold. `document_changes` writes it."""

import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from manyhop.engine.retrieval.manifest import Manifest
from manyhop.engine.store.document_tables import chunks, collections, documents, files, tables

Row = sa.Row[*tuple[Any, ...]]

_VERSION = sa.select(collections.c.version).where(collections.c.name == sa.bindparam("name"))

Label = tuple[str | None, str | None]
"""Groups and metadata. Documents that share them are judged once. A tombstone has no groups."""
Slots = Mapping[Label, Sequence[int]]
"""Documents of one segment: the ordinals of those with each label."""


def read_manifest(connection: sa.Connection, collection: str) -> Manifest:
    text = connection.scalar(
        sa.select(collections.c.manifest).where(collections.c.name == collection)
    )
    return Manifest.parse(text) if text else Manifest()


def read_documents(
    connection: sa.Connection, collection: str, ids: Iterable[str]
) -> dict[str, Row]:
    select = documents.select().where(documents.c.collection == collection)
    return {
        row.id: row
        for chunk in chunks(ids)
        for row in connection.execute(select.where(documents.c.id.in_(chunk)))
    }


class Versions:
    """Collections' versions, where reading one is too quick to be worth a thread or a pool.

    A reader of SQLite's write-ahead log waits for no writer, and sees every finished commit.
    """

    def __init__(self, database: sa.Engine) -> None:
        self._lock = threading.Lock()
        self._connection = None
        if database.dialect.name == "sqlite" and database.url.database:
            path = database.url.database
            self._connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
            weakref.finalize(self, self._connection.close)

    def at_once(self, collection: str) -> int | None:
        """None if it would take a wait; `DocumentStore.version` then tells."""
        if self._connection is None:
            return None
        try:
            with self._lock:
                select = "SELECT version FROM collections WHERE name = ?"
                rows = self._connection.execute(select, (collection,)).fetchall()
        except sqlite3.Error:
            return None
        return int(rows[0][0]) if rows else 0


class DocumentStore:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def collections(self) -> dict[str, str]:
        """Each name, with the folder of its segments."""
        rows = self._rows(sa.select(collections.c.name, collections.c.folder))
        return {row.name: row.folder for row in sorted(rows)}

    def version(self, collection: str) -> int:
        with self._database.connect() as connection:
            return connection.scalar(_VERSION, {"name": collection}) or 0

    def manifest(self, collection: str) -> Manifest:
        with self._database.connect() as connection:
            return read_manifest(connection, collection)

    def changes(
        self, collection: str, since: int, shard: int, shards: int
    ) -> tuple[Manifest, Mapping[str, Slots]]:
        """The manifest, and by segment the shard's slots that changed after version `since`."""
        with self._snapshot() as connection:
            manifest = read_manifest(connection, collection)
            own = [entry.id for entry in manifest.segments if entry.shard % shards == shard]
            # `|| ''` keeps the planner on the index of changes, which holds far fewer rows.
            select = sa.select(*documents.c["segment", "ordinal", "groups", "metadata"]).where(
                documents.c.collection == collection,
                documents.c.changed > since,
                (documents.c.segment + "").in_(own),
            )
            # Rows are not kept: the garbage collector would go through them again and again.
            slots: dict[str, dict[Label, list[int]]] = {id: defaultdict(list) for id in own}
            for rows in connection.execute(select).partitions(100):
                for segment, ordinal, groups, metadata in rows:
                    slots[segment][groups, metadata].append(ordinal)
            return manifest, slots

    def documents(self, collection: str, ids: Iterable[str]) -> dict[str, Row]:
        with self._database.connect() as connection:
            return read_documents(connection, collection, ids)

    def live(self, segment: str) -> dict[int, str]:
        """The ids of a segment's documents that still exist, by ordinal."""
        select = sa.select(documents.c.ordinal, documents.c.id)
        rows = self._rows(select.where(documents.c.segment == segment))
        return {row.ordinal: row.id for row in rows if row.id is not None}

    def listing(self, collection: str) -> Generator[Row, None, None]:
        """A row for each document, and for each file that has none."""
        select = (
            sa.select(
                sa.func.coalesce(documents.c.id, files.c.name).label("id"),
                files.c.name,
                files.c.status,
                files.c.error,
                files.c.updated_at,
                documents.c.segment,
                documents.c.title,
                documents.c.passages,
                sa.func.coalesce(documents.c.groups, files.c.groups, "[]").label("groups"),
                sa.func.coalesce(documents.c.metadata, files.c.metadata).label("metadata"),
            )
            .select_from(files.outerjoin(documents, _of_file(files.c.id)))
            .where(files.c.collection == collection, files.c.name.is_not(None))
            .order_by(files.c.name, documents.c.id)
        )
        with self._database.connect() as connection:
            yield from connection.execute(select)

    def summaries(self, file_ids: Collection[str]) -> list[Row]:
        """Each file's status, with its documents and passages in each segment."""
        state = (files.c.id, files.c.status, files.c.error, documents.c.segment)
        counts = (
            sa.func.count(documents.c.id).label("documents"),
            sa.func.coalesce(sa.func.sum(documents.c.passages), 0).label("passages"),
        )
        joined = files.outerjoin(documents, _of_file(files.c.id))
        select = sa.select(*state, *counts).select_from(joined).group_by(*state)
        return [
            row for ids in chunks(file_ids) for row in self._rows(select.where(state[0].in_(ids)))
        ]

    def origins(self, collection: str) -> dict[str, str]:
        """The path of each file that was ingested from one, by name."""
        select = sa.select(files.c.name, files.c.origin).where(files.c.collection == collection)
        return {row.name: row.origin for row in self._rows(select) if row.name and row.origin}

    def outlines(self, collection: str) -> list[Row]:
        """Each table's schema, with its document's groups and metadata."""
        return self._rows(_tables(collection, tables.c.outline).order_by(tables.c.id))

    def table(self, collection: str, document_id: str, table_id: str) -> Row | None:
        select = _tables(collection, tables.c.body)
        rows = self._rows(
            select.where(tables.c.document_id == document_id, tables.c.id == table_id)
        )
        return rows[0] if rows else None

    def _rows(self, statement: sa.Executable) -> list[Row]:
        with self._database.connect() as connection:
            return list(connection.execute(statement))

    @contextmanager
    def _snapshot(self) -> Iterator[sa.Connection]:
        with self._database.connect() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection


def _of_file(file_id: object) -> sa.ColumnElement[bool]:
    return documents.c.file_id == file_id


def _tables(collection: str, column: sa.Column[str]) -> sa.Select[str, str, str]:
    """Subqueries, where a join could be planned as a scan of all documents."""
    own = (documents.c.collection == collection, documents.c.id == tables.c.document_id)
    labels = (
        sa.select(documents.c[name]).where(*own).scalar_subquery().label(name)
        for name in ("groups", "metadata")
    )
    return sa.select(column, *labels).where(tables.c.collection == collection)
