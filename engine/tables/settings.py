"""Limits on table queries."""

from manyhop.engine.records import Section


class TableSettings(Section):
    pass
