"""The write side of jobs. An append carries its lease number, so a replaced owner cannot write."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from manyhop.client.types import Event
from manyhop.engine.store.counters import increments
from manyhop.engine.store.job_tables import (
    add_to_counters,
    events,
    job_quotes,
    jobs,
    quotes_in,
    to_row,
    upsert,
)


class Append(NamedTuple):
    """The next events of one job. Its first event, `job_started`, creates it."""

    job_id: str
    lease: int
    events: Sequence[Event]


class Leases:
    """One coordinator's hold on its jobs. Every method blocks on the database."""

    def __init__(
        self, database: sa.Engine, holder: str, lease_s: float, clock: Callable[[], float]
    ) -> None:
        self._database, self._holder, self._lease_s, self._clock = database, holder, lease_s, clock
        # Built once: composing a statement costs more than running it.
        self._create = upsert(database, jobs).on_conflict_do_nothing()
        self._fence = jobs.update().where(
            jobs.c.id == sa.bindparam("job"),
            jobs.c.holder == holder,
            jobs.c.lease == sa.bindparam("number"),
            jobs.c.last_event == sa.bindparam("previous"),
        )
        self._insert = events.insert()
        self._quote = upsert(database, job_quotes).on_conflict_do_nothing()
        self._count = add_to_counters(database)

    def append(self, batch: Sequence[Append]) -> set[str]:
        """Write the events and move the counters, in one transaction.

        Returns the jobs that another coordinator now holds; nothing of theirs is written. After an
        error the same batch may be sent again, even if the commit did happen.
        """
        written: list[Event] = []
        lost = set()
        with self._database.begin() as connection:
            # Rows are locked in one order everywhere, so coordinators cannot deadlock.
            for append in sorted(batch, key=lambda append: append.job_id):
                if self._advance(connection, append):
                    written += append.events
                elif not self._already_written(connection, append):
                    lost.add(append.job_id)
            if written:
                connection.execute(self._insert, [to_row(event) for event in written])
            if quoted := {(e.job_id, q["document_id"]) for e in written for q in quotes_in(e.data)}:
                connection.execute(
                    self._quote, [{"job_id": j, "document_id": d} for j, d in quoted]
                )
            if moved := sorted(increments(written).items()):
                rows = [{"name": n, "label": x, "part": p, "value": v} for (n, x, p), v in moved]
                connection.execute(self._count, rows)
        return lost

    def _advance(self, connection: sa.Connection, append: Append) -> bool:
        first, last = append.events[0], append.events[-1]
        values = {
            "state": _state_after(last),
            "last_event": last.id,
            "leased_until": self._clock() + self._lease_s,
        }
        if first.id > 1:
            fence = {"job": append.job_id, "number": append.lease, "previous": first.id - 1}
            return connection.execute(self._fence, values | fence).rowcount == 1
        values |= {
            "id": append.job_id,
            "owner": first.data["owner"],
            "collection": first.data["scope"]["collection"],
            "question": first.data["query"]["query"],
            "created_at": first.timestamp.timestamp(),
            "lease": append.lease,
            "holder": self._holder,
            "cancel_requested": False,
        }
        options = {"preserve_rowcount": True}
        return connection.execute(self._create, values, execution_options=options).rowcount == 1

    def _already_written(self, connection: sa.Connection, append: Append) -> bool:
        held = sa.select(jobs.c.holder, jobs.c.lease, jobs.c.last_event)
        row = connection.execute(held.where(jobs.c.id == append.job_id)).first()
        return row is not None and tuple(row) == (self._holder, append.lease, append.events[-1].id)

    def renew(self, job_ids: Collection[str]) -> list[str]:
        """Extend these leases. Returns the jobs that somebody has asked to cancel."""
        renewal = self._held(job_ids).values(leased_until=self._clock() + self._lease_s)
        with self._database.begin() as connection:
            rows = connection.execute(renewal.returning(jobs.c.id, jobs.c.cancel_requested))
            return [job_id for job_id, cancel in rows if cancel]

    def release(self, job_ids: Collection[str]) -> None:
        """Let another coordinator take these jobs at once."""
        with self._database.begin() as connection:
            connection.execute(self._held(job_ids).values(leased_until=0))

    def _held(self, job_ids: Collection[str]) -> sa.Update:
        return jobs.update().where(jobs.c.id.in_(job_ids), jobs.c.holder == self._holder)

    def claim(self, limit: int, besides: Collection[str]) -> list[tuple[str, int]]:
        """Take over jobs whose lease has run out. Returns each with its new lease number."""
        now = self._clock()
        orphaned = (jobs.c.state == "running", jobs.c.leased_until < now)
        oldest = sa.select(jobs.c.id).where(*orphaned).order_by(jobs.c.created_at)
        with self._database.connect() as connection:
            found = [id for id in connection.scalars(oldest) if id not in besides][:limit]
        if not found:
            return []
        take = jobs.update().where(jobs.c.id.in_(found), *orphaned)
        take = take.values(
            lease=jobs.c.lease + 1, holder=self._holder, leased_until=now + self._lease_s
        )
        with self._database.begin() as connection:
            rows = connection.execute(take.returning(jobs.c.id, jobs.c.lease))
            return [(job_id, lease) for job_id, lease in rows]


def _state_after(event: Event) -> str:
    if event.event_type == "job_failed":
        return "cancelled" if event.data["error_code"] == "CANCELLED" else "failed"
    return "complete" if event.is_last else "running"
