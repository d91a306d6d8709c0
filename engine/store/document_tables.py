"""The tables of collections, files and documents.

Groups and metadata are canonical JSON text, so equal ones compare equal without being parsed.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from manyhop.engine.store.database import metadata

T = TypeVar("T")

collections = sa.Table(
    "collections",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    # Random, as names may differ in case alone and two stores may share a bucket.
    sa.Column("folder", sa.String, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("manifest", sa.Text, nullable=False),
)

# A deleted file gives up its name and takes a new id, which voids any ingest of it in flight.
# Its row stays, so that ingesting its path again does not forget its groups.
files = sa.Table(
    "files",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("collection", sa.String, nullable=False),
    sa.Column("name", sa.String),
    sa.Column("origin", sa.String),  # the absolute path; none for an upload
    sa.Column("digest", sa.String),  # of the contents that were last indexed whole
    sa.Column("status", sa.String, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("groups", sa.Text),  # none if never given
    sa.Column("metadata", sa.Text, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Index("files_name", "collection", "name", unique=True),
    sa.Index("files_origin", "collection", "origin", unique=True),
    sa.Index("files_digest", "collection", "digest"),
)

# One row for each document of each segment. A row without an id is a tombstone. `changed` is the
# collection's version at its last change, so a shard catches up by reading only what is new.
documents = sa.Table(
    "documents",
    metadata,
    sa.Column("segment", sa.String, primary_key=True),
    sa.Column("ordinal", sa.Integer, primary_key=True),
    sa.Column("collection", sa.String, nullable=False),
    sa.Column("changed", sa.BigInteger, nullable=False),
    sa.Column("id", sa.String),
    sa.Column("file_id", sa.String),
    sa.Column("revision", sa.String),
    sa.Column("title", sa.Text),
    sa.Column("passages", sa.Integer, nullable=False),
    sa.Column("groups", sa.Text),
    sa.Column("own_metadata", sa.Text),
    sa.Column("metadata", sa.Text),  # its own, under its file's
    sa.Index("documents_id", "collection", "id", unique=True),
    sa.Index("documents_changed", "collection", "changed"),
    sa.Index("documents_file", "file_id"),
)

tables = sa.Table(
    "document_tables",
    metadata,
    sa.Column("collection", sa.String, primary_key=True),
    sa.Column("document_id", sa.String, primary_key=True),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("outline", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

embeddings = sa.Table(
    "embeddings",
    metadata,
    sa.Column("collection", sa.String, primary_key=True),
    sa.Column("document_id", sa.String, primary_key=True),
    sa.Column("key", sa.String, primary_key=True),  # of the embedder and the text
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.Index("embeddings_key", "key"),
)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def chunks(items: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    """Lists short enough to be a statement's parameters."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def insert_new(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows whose keys are not there yet."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    if rows:
        connection.execute(dialect.insert(table).on_conflict_do_nothing(), rows)
