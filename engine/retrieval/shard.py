"""One part of the index. It holds nothing that the store and the segments cannot give again."""

import asyncio
import threading
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeVar

import sqlalchemy as sa

from manyhop.engine.access import Scope
from manyhop.engine.retrieval.manifest import SegmentEntry
from manyhop.engine.retrieval.segment import Segment
from manyhop.engine.retrieval.storage import Damaged, Storage
from manyhop.engine.retrieval.vectors import Vectors
from manyhop.engine.retrieval.view import Served, Sight, View, labelled
from manyhop.engine.settings import Settings
from manyhop.engine.store.documents import DocumentStore, Slots

T = TypeVar("T")

_THREAD_ABOVE = 150_000
"""Passages. Fewer are searched in about a millisecond, and a thread would add a tenth to that."""
_EMPTY = View()


@dataclass
class Request(Generic[T]):
    """Something to ask of every shard, as of `version` or later."""

    scope: Scope
    version: int
    slow: ClassVar[bool] = False
    """Whether its cost grows with the shard, as that of a look-up by key does not."""

    def run(self, sights: list[Sight]) -> T:
        raise NotImplementedError


class ShardHandle(Protocol):
    """A shard in this process or another."""

    async def ask(self, request: Request[T]) -> T: ...


class Shard:
    """Follows the store: a request that knows of a later version makes it catch up first."""

    def __init__(self, settings: Settings, database: sa.Engine, number: int = 0) -> None:
        self._settings = settings
        self._number = number
        self._store = DocumentStore(database)
        self._storage = Storage(settings)
        self._views: dict[str, View] = {}
        self._lock = threading.Lock()

    async def ask(self, request: Request[T]) -> T:
        view = self._views.get(request.scope.collection, _EMPTY)
        if view.version < request.version:
            view = await asyncio.to_thread(self.catch_up, request.scope.collection)
        if request.slow and view.passages > _THREAD_ABOVE:
            return await asyncio.to_thread(lambda: request.run(view.sights(request.scope)))
        return request.run(view.sights(request.scope))

    def warm(self) -> None:
        """Load every collection now, not at its first search."""
        for collection in self._store.collections():
            self.catch_up(collection)

    def catch_up(self, collection: str) -> View:
        with self._lock:
            while True:
                version = self._store.version(collection)
                try:
                    self._views[collection] = self._next_view(collection)
                    return self._views[collection]
                except (Damaged, OSError, RuntimeError, ValueError):
                    # A compaction may have removed a segment as it was being opened.
                    if self._store.version(collection) == version:
                        raise

    def _next_view(self, collection: str) -> View:
        view, shards = self._views.get(collection, _EMPTY), self._settings.index.shards
        manifest, slots = self._store.changes(collection, view.version, self._number, shards)
        served = {
            entry.id: self._serve(entry, view.served.get(entry.id), slots[entry.id])
            for entry in manifest.segments
            if entry.shard % shards == self._number
        }
        used = {folder for entry in manifest.segments for folder in entry.folders}
        self._storage.release(f for old in view.served.values() for f in old.entry.folders - used)
        return View(manifest.version, served)

    def _serve(self, entry: SegmentEntry, before: Served | None, slots: Slots) -> Served:
        if before and before.entry == entry and not slots:
            return before
        segment = before.segment if before else Segment(self._storage.fetch(entry.text))
        vectors = before.vectors if before and before.entry.vectors == entry.vectors else None
        if entry.vectors and not vectors:
            vectors = Vectors(self._storage.fetch(entry.vectors), self._settings.index.gpu)
        return labelled(entry, segment, vectors, before, slots)
