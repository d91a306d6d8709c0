"""The HTTP server and the Ray cluster."""

from manyhop.engine.records import Section


class ServerSettings(Section):
    pass


class ClusterSettings(Section):
    pass
