"""Where durable state is kept, and for how long."""

from pydantic import Field

from manyhop.engine.records import Section


class StoreSettings(Section):
    url: str | None = Field(None, repr=False, pattern=r"^(postgres(ql)?(\+psycopg)?://|$)")
    """A postgresql:// address for a cluster. Without one, SQLite in the data folder."""
    retention_days: float | None = Field(None, gt=0)
    """Finished jobs older than this are deleted. By default they are kept."""
