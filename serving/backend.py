"""What the routes use: the same objects behind Serve handles, or in this process."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa

from manyhop.client.types import Answer, Event, Query, SearchRequest, SearchResponse
from manyhop.engine.access import Caller
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.settings import Settings
from manyhop.engine.store.jobs import JobStore
from manyhop.engine.store.keys import KeyStore
from manyhop.learning.service import Learning
from manyhop.serving.metrics import Refusals, Snapshot

if TYPE_CHECKING:
    from manyhop.engine.retrieval.library import Library


class Coordinating(Protocol):
    """Admission happens behind each of the first three: they raise Overloaded at once."""

    async def submit(self, query: Query, caller: Caller, priority: int = 0) -> str: ...

    async def answer(self, query: Query, caller: Caller, priority: int = 0) -> Answer: ...

    def stream(
        self, query: Query, caller: Caller, priority: int = 0
    ) -> AsyncGenerator[list[Event], None]: ...

    async def search(self, request: SearchRequest, caller: Caller) -> SearchResponse: ...


class Watching(Protocol):
    async def require_ready(self) -> None:
        """Raises Unavailable, naming what a question would wait for."""

    async def snapshot(self) -> Snapshot: ...


@dataclass
class Backend:
    settings: Settings
    database: sa.Engine
    coordinator: Coordinating
    library: "Library"
    retriever: Retriever
    replicas: Watching
    learning: Learning
    keys: KeyStore = field(init=False)
    jobs: JobStore = field(init=False)
    refusals: Refusals = field(init=False)

    def __post_init__(self) -> None:
        self.keys = KeyStore(self.database)
        self.jobs = JobStore(self.database)
        self.refusals = Refusals(self.jobs)
