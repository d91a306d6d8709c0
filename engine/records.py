"""Base classes of the engine's typed records and settings."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value that crosses processes and is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Section(BaseModel):
    """One table of the settings file. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
