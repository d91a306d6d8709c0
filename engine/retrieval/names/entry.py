"""What the index of names holds."""

from typing import Literal, NamedTuple

AliasKind = Literal["name", "abbreviation", "code", "role", "short"]


class Entry(NamedTuple):
    """A name that a passage gives, and what it says that the name stands for."""

    text: str
    kind: Literal["title"] | AliasKind
    other: str = ""
    other_kind: AliasKind = "name"
