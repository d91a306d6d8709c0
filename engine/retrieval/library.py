"""The life cycle of documents: add, replace, list, delete."""

import asyncio
import tempfile
from collections.abc import Collection, Coroutine, Iterable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from manyhop.client.documents import DocumentInfo
from manyhop.client.types import CollectionName, Scalar
from manyhop.engine.access import OPERATOR, Caller
from manyhop.engine.documents.reading import SUFFIXES
from manyhop.engine.errors import BadInput
from manyhop.engine.faults import logger
from manyhop.engine.models.protocols import Embedder
from manyhop.engine.progress import Progress
from manyhop.engine.retrieval.manifest import EmbedderLabel
from manyhop.engine.retrieval.reports import IngestReport
from manyhop.engine.retrieval.writing import removal
from manyhop.engine.retrieval.writing.compaction import compact, renew
from manyhop.engine.retrieval.writing.embedding import embed_segment
from manyhop.engine.retrieval.writing.indexing import Indexer
from manyhop.engine.retrieval.writing.shelf import Shelf
from manyhop.engine.retrieval.writing.sources import (
    Source,
    claim,
    find_sources,
    upload_name,
)
from manyhop.engine.retrieval.writing.status import file_reports, list_documents
from manyhop.engine.retrieval.writing.workers import LocalWorkers, Workers
from manyhop.engine.settings import Settings
from manyhop.engine.store.document_tables import canonical, chunks
from manyhop.engine.store.documents import DocumentStore
from manyhop.engine.store.jobs import JobStore

T = TypeVar("T")

_COLLECTION: TypeAdapter[str] = TypeAdapter(CollectionName)
_METADATA = TypeAdapter(dict[str, Scalar])


def _silent(task: str, done: int, total: int | None) -> None:
    pass


class Library:
    """Any number of these, in any processes, may write while indexes serve.

    Wherever `groups` or `metadata` is None, a known file keeps what it has. No groups at all,
    `()`, opens it to everyone.
    """

    def __init__(
        self,
        settings: Settings,
        database: sa.Engine,
        embedder: Embedder,
        workers: Workers | None = None,
    ) -> None:
        self._settings = settings
        self._database = database
        self._store = DocumentStore(database)
        self._label = EmbedderLabel.of(settings)
        self._workers = workers or LocalWorkers(settings, embedder)
        self._embedding: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._background: set[asyncio.Task[object]] = set()
        self._compacting = asyncio.Lock()

    async def ingest(
        self,
        paths: Sequence[Path | str],
        collection: str = "default",
        groups: Iterable[str] | None = None,
        metadata: Mapping[str, Scalar] | None = None,
        progress: Progress | None = None,
        prune: bool = False,
    ) -> IngestReport:
        """Add or update files and folders. With `prune`, files gone from those folders go too.

        A bad file fails alone, in the report. Raises BadInput for a path that does not exist, and
        Conflict if the index was built with another embedder.
        """
        shelf, given = self._shelf(collection), [Path(path).expanduser() for path in paths]
        sources, skipped = await asyncio.to_thread(find_sources, given, self._settings)
        if not sources and not prune:
            raise BadInput(f"found no file of a supported type ({' '.join(sorted(SUFFIXES))})")
        progress = progress or _silent
        report = await self._index(shelf, sources, OPERATOR, groups, metadata, progress)
        embedded = await self._embed(shelf, None, progress)
        pruned = await asyncio.to_thread(removal.prune, shelf, given) if prune else []
        await self._compact(shelf)
        return report.model_copy(
            update={
                "files": await asyncio.to_thread(file_reports, shelf, sources),
                "skipped": tuple(skipped),
                "removed": (*report.removed, *pruned),
                "embedded": embedded,
            }
        )

    async def upload(
        self,
        files: Sequence[tuple[str, bytes]],
        caller: Caller = OPERATOR,
        collection: str = "default",
        groups: Iterable[str] | None = None,
        metadata: Mapping[str, Scalar] | None = None,
        wait: bool = True,
    ) -> IngestReport:
        """Add (name, contents) pairs, each replacing any file of its name.

        Without `wait` this returns once keyword search serves them, and embeds in the background.
        Raises Conflict if a name belongs to a file that the caller may not see.
        """
        shelf, names = self._shelf(collection), [upload_name(name) for name, _ in files]
        if len(set(names)) < len(names):
            raise BadInput("two of the files have the same name; put a folder before one")
        with tempfile.TemporaryDirectory(prefix="manyhop-upload-") as folder:
            sources = [Source(Path(folder, str(n)), name, None) for n, name in enumerate(names)]
            for source, (_, contents) in zip(sources, files, strict=True):
                await asyncio.to_thread(source.path.write_bytes, contents)
            report = await self._index(shelf, sources, caller, groups, metadata, _silent)

        async def complete() -> int:
            rows = await asyncio.to_thread(self._store.summaries, [s.file_id for s in sources])
            embedded = await self._embed(shelf, {row.segment for row in rows}, _silent)
            self._start(self._compact(shelf))
            return embedded

        # The files are acknowledged to be there, so a client that leaves must not stop this.
        task = self._start(complete())
        embedded = await asyncio.shield(task) if wait else 0
        reports = await asyncio.to_thread(file_reports, shelf, sources)
        return report.model_copy(update={"files": reports, "embedded": embedded})

    async def documents(
        self,
        caller: Caller = OPERATOR,
        collection: str = "default",
        limit: int = 1000,
        offset: int = 0,
    ) -> list[DocumentInfo]:
        """The documents that the caller may see, and the files that gave none, by name."""
        shelf = self._shelf(collection)
        return await asyncio.to_thread(list_documents, shelf, caller.groups, limit, offset)

    async def collections(self, caller: Caller = OPERATOR) -> list[str]:
        """Those in which the caller may see a document."""
        names = await asyncio.to_thread(self._store.collections)
        return [name for name in names if await self.documents(caller, name, limit=1)]

    async def delete(
        self, id: str, caller: Caller = OPERATOR, collection: str = "default"
    ) -> list[str]:
        """Delete a document, or a file with all of its documents, and return their ids.

        Once this returns, no search finds them and no stored job quotes them. Raises NotFound,
        also for what the caller may not see.
        """
        shelf = self._shelf(collection)
        deleted = await asyncio.to_thread(removal.delete, shelf, id, caller.groups)
        self._start(self._compact(shelf))
        return deleted

    async def finish(self, progress: Progress | None = None) -> int:
        """Embed what interrupted runs left, and return how many texts that was."""
        return sum([await self._embed(s, None, progress or _silent) for s in await self._shelves()])

    async def compact(self) -> None:
        """Merge all that can be, even out the shards, and erase deleted text from the segments."""
        for shelf in await self._shelves():
            await self._compact(shelf, thorough=True)
        await asyncio.to_thread(JobStore(self._database).blank_missed_quotes)

    async def rebuild(self, progress: Progress | None = None) -> IngestReport:
        """Index every stored passage again, by the configured embedder and today's rules for names.

        Keyword search serves meanwhile. The files of a damaged segment are reported as failed, to
        be ingested again.
        """
        lost = []
        for shelf in await self._shelves():
            lost += await asyncio.to_thread(removal.reset_vectors, shelf)
            await asyncio.to_thread(renew, shelf)
        embedded = await self.finish(progress)
        await self.compact()
        return IngestReport(files=tuple(lost), embedded=embedded)

    async def settle(self) -> None:
        """Wait for the embedding and compaction that run in the background."""
        while self._background:
            await asyncio.wait(self._background)

    async def aclose(self) -> None:
        """Stop background work, which the next ingest or `finish` takes up again."""
        for task in self._background:
            task.cancel()
        await self.settle()

    def _shelf(self, collection: str) -> Shelf:
        try:
            name = _COLLECTION.validate_python(collection)
        except ValidationError:
            raise BadInput(
                "a collection's name is 1 to 64 letters, digits, dots, hyphens or underscores, "
                "and starts with a letter or digit"
            ) from None
        return Shelf(self._settings, self._database, name, self._label)

    async def _shelves(self) -> list[Shelf]:
        return [self._shelf(name) for name in await asyncio.to_thread(self._store.collections)]

    def _start(self, work: Coroutine[object, object, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("background work on the index failed", exc_info=error)

    async def _index(
        self,
        shelf: Shelf,
        sources: list[Source],
        caller: Caller,
        groups: Iterable[str] | None,
        metadata: Mapping[str, Scalar] | None,
        progress: Progress,
    ) -> IngestReport:
        labels, warnings = _labels(groups, metadata), []

        def prepare() -> None:
            for batch in chunks(sources, 500):
                for source in batch:
                    source.fingerprint(self._settings)
                with shelf.change(embeds=True) as change:
                    warnings.extend(claim(change, batch, *labels, caller.groups))

        await asyncio.to_thread(prepare)
        changed = [source for source in sources if not source.unchanged and not source.error]
        indexer = Indexer(shelf, caller.groups, (s for s in sources if s.unchanged))
        if changed:
            progress("Reading", done := 0, len(changed))
            async with aclosing(
                self._workers.parse([(s.path, s.name) for s in changed])
            ) as results:
                async for position, parsed in results:
                    await asyncio.to_thread(indexer.add, changed[position], parsed)
                    progress("Reading", done := done + 1, len(changed))
            await asyncio.to_thread(indexer.commit)
        return IngestReport(removed=tuple(indexer.removed), warnings=(*warnings, *indexer.warnings))

    async def _embed(self, shelf: Shelf, only: Collection[str] | None, progress: Progress) -> int:
        embedded = 0
        manifest = await asyncio.to_thread(shelf.manifest)
        for segment in [entry.id for entry in manifest.segments if not entry.vectors]:
            if only is not None and segment not in only:
                continue
            async with self._embedding.setdefault(segment, asyncio.Lock()):
                manifest = await asyncio.to_thread(shelf.manifest)
                for entry in manifest.segments:
                    if entry.id == segment and entry.live and not entry.vectors:
                        manifest.check_embedder(shelf.embedder)
                        embedded += await embed_segment(shelf, entry, self._workers, progress)
        return embedded

    async def _compact(self, shelf: Shelf, thorough: bool = False) -> None:
        async with self._compacting:
            await asyncio.to_thread(compact, shelf, thorough)


def _labels(
    groups: Iterable[str] | None, metadata: Mapping[str, Scalar] | None
) -> tuple[str | None, str | None]:
    """As the store holds them."""
    try:
        fields = None if metadata is None else canonical(_METADATA.validate_python(metadata))
    except ValidationError:
        raise BadInput("metadata maps names to texts, numbers or booleans") from None
    if groups is None:
        return None, fields
    names = {group.strip() for group in groups}
    if "" in names:
        raise BadInput("a group's name is empty")
    return canonical(sorted(names)), fields
