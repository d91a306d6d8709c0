"""Suites of questions, their runs and each run's results."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import sqlalchemy as sa

from manyhop.client.evaluation import Case, Provenance, Result, RunStatus
from manyhop.engine.errors import NotFound
from manyhop.engine.hashing import digest
from manyhop.engine.overrides import Overrides
from manyhop.engine.records import Record
from manyhop.engine.store.blanking import DELETED, overtaken
from manyhop.engine.store.evaluation_tables import results, runs, suites
from manyhop.engine.store.job_tables import locked_log, quotes_in, upsert

LEASE_S = 15.0
"""A run whose process is silent for this long may be resumed by another."""

Purpose = Literal["request", "command", "baseline", "candidate", "retry"]
_OF_THE_LIVE_SYSTEM = runs.c.purpose.in_(("request", "command", "baseline"))


class Suite(Record):
    name: str
    cases: list[Case]
    """Each with its id and its collection."""
    groups: tuple[str, ...] | None
    """The questions are asked with these."""

    @cached_property
    def id(self) -> str:
        return digest((self.cases, self.groups))


class Run(RunStatus):
    purpose: Purpose
    overrides: Overrides
    provenance: Provenance


class RunStore:
    """Every method blocks on the database, so async code calls it in a thread."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def add_suite(self, suite: Suite) -> None:
        data = suite.model_dump(mode="json", exclude_defaults=True)
        row = {"id": suite.id, "name": suite.name, "size": len(suite.cases), "data": data}
        self._write(upsert(self._database, suites).values(row).on_conflict_do_nothing())

    def suite(self, suite_id: str) -> Suite:
        return Suite(**self._rows(suites.select().where(suites.c.id == suite_id))[0]["data"])

    def create(
        self,
        suite: Suite,
        overrides: Overrides,
        provenance: Provenance,
        purpose: Purpose,
        rewrite_id: str | None = None,
    ) -> Run:
        """The caller holds its lease."""
        self.add_suite(suite)
        run_id, now = uuid.uuid4().hex, time.time()
        self._write(
            runs.insert().values(
                id=run_id,
                suite_id=suite.id,
                purpose=purpose,
                rewrite_id=rewrite_id,
                fingerprint=digest(provenance.versions),
                overrides=overrides.model_dump(mode="json"),
                provenance=provenance.model_dump(mode="json"),
                state="running",
                created_at=now,
                leased_until=now + LEASE_S,
            )
        )
        return self.run(run_id)

    def run(self, run_id: str) -> Run:
        if found := self._runs(runs.c.id == run_id):
            return found[0]
        raise NotFound("there is no such run")

    def runs(self, limit: int, offset: int = 0) -> list[Run]:
        """Newest first."""
        return self._runs(limit=limit, offset=offset)

    def latest(self) -> Run | None:
        """The last complete run of whatever was live at the time."""
        return next(iter(self._runs(_OF_THE_LIVE_SYSTEM, runs.c.state == "complete")), None)

    def latest_like(self, suite: Suite, provenance: Provenance) -> Run | None:
        """The last run of the suite on these versions that is complete, or on its way."""
        is_served = (runs.c.state == "running") & (runs.c.purpose != "command")
        found = self._runs(
            runs.c.suite_id == suite.id,
            runs.c.fingerprint == digest(provenance.versions),
            (runs.c.state == "complete") | is_served,
        )
        return found[0] if found else None

    def renew(self, run_id: str) -> bool:
        """False once the run has ended or been cancelled."""
        return self._change(run_id, leased_until=time.time() + LEASE_S)

    def claim(self, run_id: str) -> bool:
        """Take over a run whose lease has run out."""
        now = time.time()
        return self._change(run_id, runs.c.leased_until < now, leased_until=now + LEASE_S)

    def orphans(self) -> list[Run]:
        return self._runs(runs.c.state == "running", runs.c.leased_until < time.time(), limit=100)

    def end(self, run_id: str, state: str, error: str | None = None) -> None:
        self._change(run_id, state=state, error=error)

    def add_results(self, run_id: str, found: Sequence[Result], first_position: int) -> None:
        """A case's first result stands."""
        insert = upsert(self._database, results).on_conflict_do_nothing()
        with self._database.begin() as connection:
            for position, result in enumerate(found, first_position):
                data = result.model_dump(mode="json")
                # A deletion either waits for the lock and finds this row, or shows in the log.
                log = list(locked_log(connection, result.job_id).values())
                if any(support["quote"] == DELETED for support in quotes_in(log)):
                    data = overtaken(data, log[-1])
                row = {"run_id": run_id, "case_id": result.id, "job_id": result.job_id}
                connection.execute(insert, row | {"position": position, "data": data})

    def results(self, run_id: str, offset: int = 0, limit: int | None = None) -> list[Result]:
        """In the order in which they came."""
        wanted = results.select().where(results.c.run_id == run_id)
        wanted = wanted.order_by(results.c.position, results.c.case_id).offset(offset).limit(limit)
        return [Result(**row["data"]) for row in self._rows(wanted)]

    def _runs(self, *where: sa.ColumnElement[bool], limit: int = 1, offset: int = 0) -> list[Run]:
        done = sa.select(sa.func.count()).where(results.c.run_id == runs.c.id).scalar_subquery()
        wanted = sa.select(runs, suites.c.name, suites.c.size, done.label("done")).join(suites)
        wanted = wanted.where(*where).order_by(runs.c.created_at.desc())
        return [_run(row) for row in self._rows(wanted.limit(limit).offset(offset))]

    def _change(self, run_id: str, *where: sa.ColumnElement[bool], **values: object) -> bool:
        running = runs.update().where(runs.c.id == run_id, runs.c.state == "running", *where)
        return bool(self._write(running.values(values)))

    def _write(self, statement: sa.Executable) -> int:
        with self._database.begin() as connection:
            return connection.execute(statement).rowcount

    def _rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        with self._database.connect() as connection:
            return list(connection.execute(statement).mappings())


def _run(row: sa.RowMapping) -> Run:
    kept = (
        "suite_id",
        "state",
        "done",
        "rewrite_id",
        "error",
        "purpose",
        "overrides",
        "provenance",
    )
    return Run(
        **{name: row[name] for name in kept},
        run_id=row["id"],
        suite=row["name"],
        total=row["size"],
        created_at=datetime.fromtimestamp(row["created_at"], UTC),
    )
