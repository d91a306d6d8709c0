"""Where the index lives and how it is searched."""

from manyhop.engine.records import Section


class IndexSettings(Section):
    pass
