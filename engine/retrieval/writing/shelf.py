"""A collection as its writers reach it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from manyhop.engine.retrieval.manifest import EmbedderLabel, Manifest, Part
from manyhop.engine.retrieval.storage import Storage
from manyhop.engine.settings import Settings
from manyhop.engine.store.document_changes import Change, changing
from manyhop.engine.store.documents import DocumentStore
from manyhop.engine.store.embeddings import EmbeddingStore
from manyhop.engine.store.jobs import JobStore


class Shelf:
    """Files are made durable first and listed second, so a crash leaves only unlisted files."""

    def __init__(
        self, settings: Settings, database: sa.Engine, collection: str, embedder: EmbedderLabel
    ) -> None:
        self.embedder = embedder
        self.settings = settings
        self.collection = collection
        self.storage = Storage(settings)
        self.store = DocumentStore(database)
        self.embeddings = EmbeddingStore(database)
        self._database = database

    def manifest(self) -> Manifest:
        return self.store.manifest(self.collection)

    def write(self, fill: Callable[[Path], None]) -> Part:
        return self.storage.write(self.store.collections()[self.collection], fill)

    @contextmanager
    def change(self, *written: Part | None, embeds: bool = False) -> Iterator[Change]:
        """Commit, then remove the folders that fell out of use, `written` ones included.

        A change that `embeds` adds vectors or work for the embedder, so it needs the right one.
        """
        with changing(self._database, self.collection) as change:
            if embeds:
                change.before.check_embedder(self.embedder)
                change.embedder = str(self.embedder)
            yield change
        folders = {part.folder for part in written if part}
        folders.update(*(entry.folders for entry in change.before.segments))
        self.storage.remove(folders.difference(*(e.folders for e in change.segments.values())))

    def blank_quotes(self, document_ids: Collection[str]) -> None:
        JobStore(self._database).blank_quotes(self.collection, document_ids)

    def sweep(self) -> None:
        used = {folder for entry in self.manifest().segments for folder in entry.folders}
        if folder := self.store.collections().get(self.collection):
            self.storage.sweep(folder, used)
