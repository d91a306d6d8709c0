"""Opening the store: SQLite or PostgreSQL through one code path, migrated to this version."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from manyhop.engine.errors import Conflict, Unavailable
from manyhop.engine.settings import Settings

metadata = sa.MetaData()
"""Each module of this package declares its tables here; `migrations/` creates them."""

_MIGRATION_LOCK = 0x6D616E79


def open_database(settings: Settings) -> sa.Engine:
    """Raises Conflict for a store written by a later release, and Unavailable if it is down."""
    if settings.store.url:
        url = sa.make_url(settings.store.url)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        waits = {"connect_timeout": 5}
        engine = sa.create_engine(url, pool_pre_ping=True, connect_args=waits, hide_parameters=True)
    else:
        settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
        url = sa.URL.create("sqlite", database=str(settings.store_file))
        engine = sa.create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        sa.event.listen(engine, "connect", _configure_sqlite)
    try:
        _migrate(engine)
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).splitlines()[0]
        raise Unavailable(f"cannot open the store at {engine.url}: {cause}") from None
    except CommandError as error:
        raise Conflict(f"the store was written by a later manyhop; upgrade ({error})") from None
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _migrate(engine: sa.Engine) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations"))
    with engine.begin() as connection:
        # Replicas start together, and only one may migrate.
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
