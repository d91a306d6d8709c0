"""Who is asking, and what they may see."""

from manyhop.client.resources import Role as Role
from manyhop.client.types import Filter
from manyhop.engine.records import Record


class Scope(Record):
    """The documents that a search may touch. Every search, link, name and table carries one."""

    collection: str = "default"
    groups: tuple[str, ...] | None = ()
    """The caller's groups. None is the operator of the machine, who sees everything."""
    filter: Filter | None = None


class Caller(Record):
    name: str
    role: Role = "read"
    groups: tuple[str, ...] | None = ()

    def scope(self, collection: str, filter: Filter | None = None) -> Scope:
        return Scope(collection=collection, groups=self.groups, filter=filter)


OPERATOR = Caller(name="operator", role="admin", groups=None)
"""Whoever runs a command directly on the data folder."""
