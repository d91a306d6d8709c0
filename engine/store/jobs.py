"""Jobs as any replica sees them. Only the coordinator that leases one appends to its log."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Callable, Collection
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from manyhop.client.types import Answer, ErrorBody, Event
from manyhop.engine.access import Caller
from manyhop.engine.errors import NotFound
from manyhop.engine.records import Record
from manyhop.engine.retrieval.identity import owner
from manyhop.engine.store import job_tables as tables
from manyhop.engine.store.blanking import Blanker
from manyhop.engine.store.counters import Total, totals
from manyhop.engine.store.document_tables import chunks, documents
from manyhop.engine.store.evaluation_tables import results
from manyhop.engine.store.following import News
from manyhop.engine.store.job_tables import events, from_row, job_quotes, jobs, quotes_in

_FEW = 50

JobStatus = Literal["running", "complete", "failed", "cancelled"]


class Job(Record):
    id: str
    owner: str
    collection: str
    question: str
    state: JobStatus
    created_at: datetime
    last_event: int
    answer: Answer | None = None
    error: ErrorBody | None = None


class Feedback(Record):
    job_id: str
    helpful: bool
    answer: str | None = None


class JobStore:
    """Every method but `follow` blocks on the database, so async code calls it in a thread."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        self._news = News(self._positions)

    def job(self, job_id: str, caller: Caller) -> Job:
        """Raises NotFound, also for another's job unless the caller is an admin."""
        found = self._rows(_WITH_END.where(jobs.c.id == job_id, _visible_to(caller)))
        if not found:
            raise NotFound("there is no such job")
        return _job(found[0])

    def recent(self, caller: Caller, limit: int = 50, offset: int = 0) -> list[Job]:
        """The jobs that the caller may see, newest first."""
        wanted = _WITH_END.where(_visible_to(caller)).order_by(jobs.c.created_at.desc())
        return [_job(row) for row in self._rows(wanted.limit(limit).offset(offset))]

    def events(self, job_id: str, after: int = 0) -> list[Event]:
        """The log in order. Check access with `job` first."""
        wanted = events.select().where(events.c.job_id == job_id, events.c.id > after)
        return [from_row(row) for row in self._rows(wanted.order_by(events.c.id))]

    async def follow(self, job_id: str, after: int = 0) -> AsyncGenerator[list[Event], None]:
        """Replay the log, then follow it to its end, whichever coordinator writes it.

        It waits out a restart of the database. Check access with `job` first.
        """
        while True:
            try:
                running, batch = await asyncio.to_thread(self._since, job_id, after)
            except tables.STORE_IS_DOWN:
                running, batch = True, []
            if batch:
                after = batch[-1].id
                yield batch
            if not running or (batch and batch[-1].is_last):
                return
            await self._news.wait(job_id, after)

    def _since(self, job_id: str, after: int) -> tuple[bool, list[Event]]:
        # In this order, so that a job which has ended has all its events read.
        return job_id in self._positions([job_id]), self.events(job_id, after)

    def _positions(self, job_ids: Collection[str]) -> dict[str, int]:
        wanted = (jobs.c.id.in_(job_ids), jobs.c.state == "running")
        rows = self._rows(sa.select(jobs.c.id, jobs.c.last_event).where(*wanted))
        return {row["id"]: row["last_event"] for row in rows}

    def logs(
        self,
        caller: Caller,
        *,
        job_id: str | None = None,
        agent_id: str | None = None,
        event_type: str | None = None,
        violations_only: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Event]:
        """A page of the events of jobs that the caller may see, oldest first."""
        wanted = events.select().select_from(events.join(jobs)).where(_visible_to(caller))
        equal = {"job_id": job_id, "agent_id": agent_id, "event_type": event_type}
        wanted = wanted.where(*(events.c[k] == v for k, v in equal.items() if v is not None))
        if violations_only:
            wanted = wanted.where(events.c.policy_violation.is_not(None))
        if since:
            wanted = wanted.where(events.c.timestamp >= since.timestamp())
        if until:
            wanted = wanted.where(events.c.timestamp < until.timestamp())
        wanted = wanted.order_by(events.c.timestamp, events.c.job_id, events.c.id)
        return [from_row(row) for row in self._rows(wanted.limit(limit).offset(offset))]

    def request_cancel(self, job_id: str) -> None:
        """The job's coordinator ends it when it next renews its leases. Check access first."""
        with self._database.begin() as connection:
            connection.execute(
                jobs.update().where(jobs.c.id == job_id).values(cancel_requested=True)
            )

    def add_feedback(self, job_id: str, helpful: bool, answer: str | None = None) -> None:
        """Replaces earlier feedback on the job. Check access first."""
        values = {"helpful": helpful, "answer": answer, "created_at": time.time()}
        insert = tables.upsert(self._database, tables.feedback).values(job_id=job_id, **values)
        with self._database.begin() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["job_id"], set_=values))

    def feedback(self) -> list[Feedback]:
        rows = self._rows(tables.feedback.select().order_by(tables.feedback.c.created_at))
        return [
            Feedback(job_id=r["job_id"], helpful=r["helpful"], answer=r["answer"]) for r in rows
        ]

    def counters(self) -> list[Total]:
        """Totals over every coordinator. Retention does not lower them."""
        rows = self._rows(tables.counters.select())
        return totals({(row["name"], row["label"], row["part"]): row["value"] for row in rows})

    def add(self, name: str, label: str, amount: float = 1) -> float:
        """Move a counter that no event moves, and return its total."""
        with self._database.begin() as connection:
            row = {"name": name, "label": label, "part": "", "value": amount}
            added = tables.add_to_counters(self._database).returning(tables.counters.c.value)
            return float(connection.execute(added, row).scalar_one())

    def running(self) -> int:
        """How many jobs have not ended, in the whole cluster."""
        count = sa.select(sa.func.count().label("n")).where(jobs.c.state == "running")
        return int(self._rows(count)[0]["n"])

    def delete_older_than(self, days: float) -> int:
        """Delete finished jobs, with their logs and feedback. Returns how many."""
        old = (jobs.c.created_at < time.time() - days * 86_400, jobs.c.state != "running")
        with self._database.begin() as connection:
            return connection.execute(jobs.delete().where(*old)).rowcount

    def blank_quotes(self, collection: str, document_ids: Collection[str]) -> None:
        """Remove deleted documents' text and values from every stored job that quotes them."""
        self._blank_results(collection, set(document_ids))
        for ids in chunks(document_ids):
            quoting = _QUOTING.where(job_quotes.c.document_id.in_(ids))
            for row in self._rows(quoting.where(jobs.c.collection == collection)):
                self._blank(row)

    def blank_missed_quotes(self) -> None:
        """Finish for a deletion that crashed, or that came before a job's events were written."""
        exists = sa.exists().where(
            documents.c.collection == jobs.c.collection, documents.c.id == job_quotes.c.document_id
        )
        gone: dict[str, set[str]] = {}
        for row in self._rows(_QUOTING.where(jobs.c.state != "running", ~exists)):
            gone.setdefault(row["collection"], set()).add(row["document_id"])
        for collection, document_ids in gone.items():
            self.blank_quotes(collection, document_ids)

    def _blank_results(self, collection: str, gone: set[str]) -> None:
        """An evaluation's results outlive their jobs."""

        def is_gone(support: dict[str, Any]) -> bool:
            return support["document_id"] in gone

        text, wanted = sa.cast(results.c.data, sa.Text), results.select()
        if len(gone) <= _FEW:
            named = (text.contains(json.dumps(id), autoescape=True) for id in gone)
            wanted = wanted.where(sa.or_(sa.false(), *named))
        for row in self._rows(wanted):
            data = row["data"]
            if data["collection"] == collection and any(map(is_gone, quotes_in(data))):
                with self._database.begin() as connection:
                    _rewrite_results(connection, _result(row), lambda it: Blanker(it, is_gone)(it))

    def _blank(self, quoting: sa.RowMapping) -> None:
        """A job that still runs may quote the document again, so it stays listed as quoting it."""
        job_id, document_id = quoting["job_id"], quoting["document_id"]
        with self._database.begin() as connection:
            # The lock comes first, or two deletions would each write back the other's quotes.
            log = tables.locked_log(connection, job_id)
            # If the document was replaced under the job, what the job read of the new one stands.
            same = (documents.c.collection == quoting["collection"], documents.c.id == document_id)
            revisions = connection.scalars(sa.select(documents.c.revision).where(*same)).all()
            withdrawn = {owner(id) for data in log.values() for id in data.get("withdrawn", ())}
            standing = {(document_id, each) for each in revisions if withdrawn} - withdrawn

            def is_gone(support: dict[str, Any]) -> bool:
                revision = owner(support.get("passage_id", ""))
                return support["document_id"] == document_id and revision not in standing

            blanked = Blanker(list(log.values()), is_gone)
            if quoting["state"] != "running" and not standing:
                done = (job_quotes.c.job_id == job_id, job_quotes.c.document_id == document_id)
                connection.execute(job_quotes.delete().where(*done))
            for id, before in log.items():
                if (data := blanked(before)) != before:
                    row = (events.c.job_id == job_id, events.c.id == id)
                    connection.execute(events.update().where(*row).values(data=data))
            # A result repeats values that it does not cite, and only the log tells their source.
            _rewrite_results(connection, results.c.job_id == job_id, blanked)

    def _rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        with self._database.connect() as connection:
            return list(connection.execute(statement).mappings())


_WITH_END = sa.select(jobs, events.c.data).join(
    events, (events.c.job_id == jobs.c.id) & (events.c.id == jobs.c.last_event)
)
_QUOTING = sa.select(job_quotes, jobs.c.collection, jobs.c.state).select_from(job_quotes.join(jobs))


def _result(row: sa.RowMapping) -> sa.ColumnElement[bool]:
    return sa.and_(results.c.run_id == row["run_id"], results.c.case_id == row["case_id"])


def _rewrite_results(
    connection: sa.Connection, where: sa.ColumnElement[bool], changed: Callable[[Any], Any]
) -> None:
    """Each is locked as it is read, so that no other deletion's work is lost."""
    lock = results.update().where(where).values(position=results.c.position)
    for row in connection.execute(lock.returning(results)).mappings().all():
        connection.execute(results.update().where(_result(row)).values(data=changed(row["data"])))


def _job(row: sa.RowMapping) -> Job:
    shown = ("id", "owner", "collection", "question", "state", "last_event")
    return Job(
        **{name: row[name] for name in shown},
        created_at=datetime.fromtimestamp(row["created_at"], UTC),
        answer=Answer(**row["data"]) if row["state"] == "complete" else None,
        error=ErrorBody(**row["data"]) if row["state"] in ("failed", "cancelled") else None,
    )


def _visible_to(caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.role == "admin" else jobs.c.owner == caller.name
