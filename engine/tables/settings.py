"""Limits on table queries."""

from pydantic import Field

from manyhop.engine.records import Section


class TableSettings(Section):
    timeout_s: float = Field(5, gt=0)
    """The longest that one query may run."""
    max_result_rows: int = Field(50, ge=1)
    """A longer result is cut, with a warning."""
    cache_cells: int = Field(10_000_000, ge=0)
    """How many cells of loaded tables a process keeps."""
