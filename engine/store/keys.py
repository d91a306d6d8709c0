"""API keys. Only their digests are stored."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from typing import get_args

import sqlalchemy as sa

from manyhop.client.resources import KeyInfo
from manyhop.engine.access import OPERATOR, Caller, Role
from manyhop.engine.errors import BadInput, Conflict, NotFound
from manyhop.engine.store.database import metadata

# A revoked key keeps its row. Its name owns jobs that a new key must not inherit, and a store that
# has ever held a key must never look like one that runs without them.
keys = sa.Table(
    "keys",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("digest", sa.String, nullable=False, unique=True),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("groups", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)


def _digest(key: str) -> str:
    # A key is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


class KeyStore:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def create(self, name: str, role: Role = "read", groups: Iterable[str] = ()) -> str:
        """Return a new key, which cannot be shown again. Raises BadInput and Conflict."""
        if not re.fullmatch(r"\w[\w.@+ -]{0,63}", name):
            raise BadInput(f"a key's name is up to 64 letters, digits and . @ + - _, not {name!r}")
        if name == OPERATOR.name:
            raise BadInput(f"the name {name!r} is reserved for whoever runs commands directly")
        if role not in get_args(Role):
            raise BadInput(f"the role must be read, write or admin, not {role!r}")
        names = sorted({group.strip() for group in groups} - {""})
        if any("," in each for each in names):  # Uploads split there, so no document could have it.
            raise BadInput("a group's name cannot hold a comma; list each group apart")
        key = f"mh_{secrets.token_hex(32)}"
        row = keys.insert().values(
            name=name,
            digest=_digest(key),
            role=role,
            groups=names,
            created_at=time.time(),
        )
        try:
            with self._database.begin() as connection:
                connection.execute(row)
        except sa.exc.IntegrityError:
            raise Conflict(f"a key named {name!r} exists or was revoked; choose another") from None
        return key

    def revoke(self, name: str) -> None:
        """Takes effect on the key's next request. Raises NotFound."""
        revoked_at = sa.func.coalesce(keys.c.revoked_at, time.time())
        with self._database.begin() as connection:
            change = keys.update().where(keys.c.name == name).values(revoked_at=revoked_at)
            if not connection.execute(change).rowcount:
                raise NotFound(f"there is no key named {name!r}")

    def list(self) -> list[KeyInfo]:
        query = sa.select(*(keys.c[field] for field in KeyInfo.model_fields)).order_by(keys.c.name)
        with self._database.connect() as connection:
            return [KeyInfo(**row) for row in connection.execute(query).mappings()]

    def required(self) -> bool:
        """Whether a key was ever created."""
        with self._database.connect() as connection:
            return connection.scalar(sa.select(keys.c.name).limit(1)) is not None

    def caller(self, key: str) -> Caller | None:
        """Who holds the key; None if it is unknown or revoked."""
        query = sa.select(keys.c.name, keys.c.role, keys.c.groups).where(
            keys.c.digest == _digest(key), keys.c.revoked_at.is_(None)
        )
        with self._database.connect() as connection:
            row = connection.execute(query).mappings().first()
        return Caller(**row) if row else None
