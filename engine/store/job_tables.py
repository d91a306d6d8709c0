"""The tables of jobs, and the rows of their events."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from manyhop.client.types import Event
from manyhop.engine.store.database import metadata

STORE_IS_DOWN = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)


def _job_id() -> sa.Column[str]:
    return sa.Column(
        "job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
    )


jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner", sa.String, nullable=False),
    sa.Column("collection", sa.String, nullable=False),
    sa.Column("question", sa.JSON, nullable=False),
    sa.Column("state", sa.String, nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("lease", sa.Integer, nullable=False),
    sa.Column("holder", sa.String, nullable=False),
    sa.Column("leased_until", sa.Double, nullable=False),
    sa.Column("cancel_requested", sa.Boolean, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
)
events = sa.Table(
    "events",
    metadata,
    _job_id(),
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("timestamp", sa.Double, nullable=False, index=True),
    sa.Column("event_type", sa.String, nullable=False),
    sa.Column("agent_id", sa.String, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Column("input_hash", sa.String),
    sa.Column("output_hash", sa.String),
    sa.Column("latency_ms", sa.Double),
    sa.Column("token_count", sa.Integer),
    sa.Column("policy_violation", sa.String),
)
job_quotes = sa.Table(
    "job_quotes",
    metadata,
    _job_id(),
    sa.Column("document_id", sa.String, primary_key=True, index=True),
)
feedback = sa.Table(
    "feedback",
    metadata,
    _job_id(),
    sa.Column("helpful", sa.Boolean, nullable=False),
    sa.Column("answer", sa.String),
    sa.Column("created_at", sa.Double, nullable=False),
)
counters = sa.Table(
    "counters",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("label", sa.String, primary_key=True),
    sa.Column("part", sa.String, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)


def upsert(database: sa.Engine, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if database.dialect.name == "sqlite" else postgresql.insert(table)


def add_to_counters(database: sa.Engine) -> sa.Insert:
    insert = upsert(database, counters)
    return insert.on_conflict_do_update(
        index_elements=list(counters.primary_key),
        set_={"value": counters.c.value + insert.excluded.value},
    )


def locked_log(connection: sa.Connection, job_id: str) -> dict[int, Any]:
    """Each event's data by its id, in order. Nobody else changes it until the transaction ends."""
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(lease=jobs.c.lease))
    stored = sa.select(events.c.id, events.c.data).where(events.c.job_id == job_id)
    return {row.id: row.data for row in connection.execute(stored.order_by(events.c.id))}


def to_row(event: Event) -> dict[str, Any]:
    return {**vars(event), "timestamp": event.timestamp.timestamp()}


def from_row(row: sa.RowMapping) -> Event:
    fields = {str(name): value for name, value in row.items()}
    return Event(**{**fields, "timestamp": datetime.fromtimestamp(row["timestamp"], UTC)})


def quotes_in(data: Any) -> Iterator[dict[str, Any]]:
    """Every support or citation in an event's data."""
    if isinstance(data, dict):
        if "quote" in data and "document_id" in data:
            yield data
        data = list(data.values())
    if isinstance(data, list):
        for value in data:
            if isinstance(value, dict | list):
                yield from quotes_in(value)
