"""Limits on files, and the size of passages."""

from manyhop.engine.records import Section


class DocumentSettings(Section):
    pass
