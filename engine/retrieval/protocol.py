"""How the engine reaches the index. Nothing outside the scope is ever returned."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from pydantic import SkipValidation

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Column, Passage, Table
from manyhop.engine.records import Record


class Alias(Record):
    """Another name for something, and the passage that says so."""

    text: str
    kind: Literal["name", "abbreviation", "code", "role", "short"]
    """What `text` is. A role's holder, or a code's meaning, is a "name"."""
    passage_id: str


class Name(Record):
    """A title or indexed name that occurs in a text, perhaps misspelt or in another case."""

    start: int
    end: int
    text: str
    """As the documents spell it."""
    kind: Literal["title", "name", "abbreviation", "code", "role", "short"]
    aliases: tuple[Alias, ...] = ()


class Candidate(NamedTuple):
    """Not a `Record`: it is never stored, and validating it slows a search."""

    passage: Passage
    score: float
    """Fused; comparable only within one search."""
    dense: float | None = None
    keyword: float | None = None
    titled: bool = False
    """The query names the passage's title."""


class Found(Record):
    candidates: SkipValidation[tuple[Candidate, ...]]
    """Best first."""
    names: tuple[Name, ...] = ()
    """The longest names in the query. Their aliases were searched too."""
    rarity: dict[str, float] = {}
    """For each search term of the query: 0 if it is everywhere, 1 if it is nowhere."""
    corrections: dict[str, str] = {}
    """For a search term that is nowhere: the near one that was searched in its place."""
    missing_shards: tuple[int, ...] = ()


class TableSchema(Record):
    id: str
    title: str
    source: str
    columns: tuple[Column, ...]
    row_count: int


class Catalog(Record):
    version: str
    """Changes whenever a search in this collection could return something else."""
    tables: tuple[TableSchema, ...] = ()


class Retriever(Protocol):
    async def search(self, text: str, scope: Scope, k: int) -> Found:
        """Dense and keyword search, fused, not yet reranked."""

    async def links(self, passage_ids: Sequence[str], scope: Scope) -> list[tuple[Passage, ...]]:
        """For each passage, those of other documents whose title or rare name it mentions."""

    async def names(self, texts: Sequence[str], scope: Scope) -> list[tuple[Name, ...]]:
        """The longest names in each text."""

    async def passages(self, passage_ids: Sequence[str], scope: Scope) -> list[Passage]:
        """Those of the passages that still exist, in order."""

    async def catalog(self, scope: Scope) -> Catalog: ...

    async def table(self, table_id: str, scope: Scope) -> Table:
        """Raises NotFound."""
