"""Candidate changes, and the numbered releases that approved ones become."""

from datetime import UTC, datetime

import sqlalchemy as sa

from manyhop.client.evaluation import Release, Rewrite
from manyhop.engine.errors import Conflict, NotFound
from manyhop.engine.overrides import Overrides
from manyhop.engine.store.evaluation_tables import releases, rewrites


def overrides_of(release: Release) -> Overrides:
    return Overrides(prompts=release.prompts, settings=release.settings)


class ReleaseStore:
    """Releases are only ever added, so the list is also the record of who changed what."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def live(self) -> Overrides:
        """What new jobs run with."""
        return overrides_of(self.releases(1)[0])

    def releases(self, limit: int | None = None) -> list[Release]:
        """Newest first, down to release 0."""
        wanted = sa.select(releases.c.data).order_by(releases.c.version.desc()).limit(limit)
        with self._database.connect() as connection:
            found = [Release(**data) for data in connection.scalars(wanted)]
        return [*found, Release(version=0, note="as shipped")][:limit]

    def release(
        self, after: int, overrides: Overrides, by: str, note: str, approved: Rewrite | None = None
    ) -> Release:
        """Raises Conflict unless `after` is still the live version, and the rewrite pending."""
        new = Release(
            version=after + 1, **vars(overrides), by=by, note=note, created_at=datetime.now(UTC)
        )
        try:
            with self._database.begin() as connection:
                row = {"version": new.version, "data": new.model_dump(mode="json")}
                connection.execute(releases.insert(), row)
                if approved:
                    _update(connection, approved, was="pending")
        except sa.exc.IntegrityError:
            raise Conflict("another change went live meanwhile; try again") from None
        return new

    def add(self, rewrite: Rewrite) -> Rewrite:
        row = {"id": rewrite.id, "created_at": rewrite.created_at.timestamp(), **_row(rewrite)}
        with self._database.begin() as connection:
            connection.execute(rewrites.insert(), row)
        return rewrite

    def update(self, rewrite: Rewrite, was: str) -> Rewrite:
        """Raises Conflict unless its stored status is still `was`."""
        with self._database.begin() as connection:
            _update(connection, rewrite, was)
        return rewrite

    def rewrite(self, id: str) -> Rewrite:
        with self._database.connect() as connection:
            data = connection.scalar(sa.select(rewrites.c.data).where(rewrites.c.id == id))
        if data is None:
            raise NotFound("there is no such rewrite")
        return Rewrite(**data)

    def rewrites(self, status: str | None = None) -> list[Rewrite]:
        """Newest first."""
        wanted = sa.select(rewrites.c.data).order_by(rewrites.c.created_at.desc())
        if status:
            wanted = wanted.where(rewrites.c.status == status)
        with self._database.connect() as connection:
            return [Rewrite(**data) for data in connection.scalars(wanted)]


def _row(rewrite: Rewrite) -> dict[str, object]:
    return {"status": rewrite.status, "data": rewrite.model_dump(mode="json")}


def _update(connection: sa.Connection, rewrite: Rewrite, was: str) -> None:
    unchanged = rewrites.update().where(rewrites.c.id == rewrite.id, rewrites.c.status == was)
    if not connection.execute(unchanged.values(_row(rewrite))).rowcount:
        raise Conflict(f"the rewrite is no longer {was}")
