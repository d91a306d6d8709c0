"""How deep steps search and read."""

from manyhop.engine.records import Section


class ReasoningSettings(Section):
    pass
