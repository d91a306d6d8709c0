"""From parsed files to segments that keyword search can serve."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from manyhop.engine.documents.types import Document
from manyhop.engine.retrieval.identity import may_see, revision_of, same_words, stamped
from manyhop.engine.retrieval.manifest import SegmentEntry
from manyhop.engine.retrieval.segment import write_segment
from manyhop.engine.retrieval.writing.shelf import Shelf
from manyhop.engine.retrieval.writing.sources import Source
from manyhop.engine.retrieval.writing.workers import Parsed
from manyhop.engine.store.document_changes import Change
from manyhop.engine.store.documents import Row

_COMMIT_EVERY_S = 20
"""Slow parsing commits this often, which bounds both the wait to search and the loss in a crash."""


class _New(NamedTuple):
    document: Document
    revision: str
    source: Source


class Indexer:
    """Gathers files and commits them in batches. A file's change is never split over commits."""

    def __init__(
        self, shelf: Shelf, held: Sequence[str] | None, unchanged: Iterable[Source]
    ) -> None:
        self._shelf = shelf
        self._held = held
        self._new: dict[str, _New] = {}
        self._finished: list[tuple[Source, set[str]]] = []
        self._settled = {source.file_id: source.name for source in unchanged}
        """The files of this run whose documents are in the store as they should be."""
        self._passages = 0
        self._since = time.monotonic()
        self.removed: list[str] = []
        self.warnings: list[str] = []

    def add(self, source: Source, parsed: Parsed) -> None:
        if isinstance(parsed, str):
            return self._fail(source, parsed)
        revisions = {document.id: revision_of(document) for document in parsed}
        if not self._new.keys().isdisjoint(revisions):
            self.commit()
        current = self._shelf.store.documents(self._shelf.collection, revisions)
        for id, row in current.items():
            # A later run updates a record by its id, but in one run neither file is the later.
            rival = self._settled.get(row.file_id)
            if rival and not same_words(row.revision, revisions[id]):
                return self._fail(source, f"{rival} has another record with the id {id}")
        for document in parsed:
            revision, old = revisions[document.id], current.get(document.id)
            if not old or (old.file_id, old.revision) != (source.file_id, revision):
                self._new[document.id] = _New(stamped(document, revision), revision, source)
                self._passages += len(document.passages)
            self.warnings += [f"{source.name}: {warning}" for warning in document.warnings]
        self._finished.append((source, set(revisions)))
        full = self._passages >= self._shelf.settings.index.segment_passages
        if full or time.monotonic() - self._since > _COMMIT_EVERY_S:
            self.commit()

    def commit(self) -> None:
        if not self._finished:
            return
        written = [(self._write(shard, batch), batch) for shard, batch in self._batches()]
        with self._shelf.change(*(entry.text for entry, _ in written), embeds=True) as change:
            # A file that was deleted meanwhile has no row of this id, and stays deleted.
            files = change.files("id", [source.file_id for source, _ in self._finished])
            replaced = self._replace(change, files)
            for entry, batch in written:
                contents = []
                for document, revision, source in batch:
                    file, old = files.get(source.file_id), replaced.get(document.id)
                    groups = (file and file.groups) or (old and old.groups) or "[]"
                    contents.append((document, revision, file, groups))
                change.add(entry, contents)
            removed = self._finish_files(change, files)
            self._note_takeovers(change, replaced)
        self._shelf.blank_quotes(removed)
        self.removed += removed
        self._settled |= {source.file_id: source.name for source, _ in self._finished}
        self._new, self._finished, self._passages, self._since = {}, [], 0, time.monotonic()

    def _fail(self, source: Source, reason: str) -> None:
        with self._shelf.change() as change:
            change.update_file(source.file_id, status="failed", error=reason)

    def _batches(self) -> list[tuple[int, list[_New]]]:
        options = self._shelf.settings.index
        sizes: Counter[int] = Counter()
        batches: dict[tuple[int, int], list[_New]] = defaultdict(list)
        for id, new in self._new.items():
            shard = shard_of(id, options.shards)
            batches[shard, sizes[shard] // options.segment_passages].append(new)
            sizes[shard] += len(new.document.passages)
        return [(shard, batch) for (shard, _), batch in batches.items()]

    def _write(self, shard: int, batch: list[_New]) -> SegmentEntry:
        documents = [new.document for new in batch]
        text = self._shelf.write(partial(write_segment, documents=documents))
        return SegmentEntry(
            text=text, shard=shard, passages=sum(len(d.passages) for d in documents)
        )

    def _replace(self, change: Change, files: dict[str, Row]) -> dict[str, Row]:
        """Remove the earlier versions. A file that may not do so fails, and leaves `files`."""
        earlier = change.documents(self._new)
        for id, row in earlier.items():
            source = self._new[id].source
            if row.file_id != source.file_id and not may_see(self._held, row.groups):
                change.update_file(source.file_id, status="failed", error=f"the id {id} is taken")
                files.pop(source.file_id, None)
        earlier = {id: row for id, row in earlier.items() if self._new[id].source.file_id in files}
        passages = (p for id in earlier for p in self._new[id].document.passages)
        change.remove(earlier.values(), {self._shelf.embedder.key(p.in_context) for p in passages})
        return earlier

    def _finish_files(self, change: Change, files: dict[str, Row]) -> list[str]:
        removed: list[Row] = []
        for source, ids in self._finished:
            if source.file_id in files:
                rows = change.documents_where("file_id", source.file_id)
                removed += [row for row in rows if row.id not in ids]
                # Another writer may have taken or deleted a record that seemed unchanged.
                digest = source.digest if ids <= {row.id for row in rows} else None
                change.update_file(source.file_id, status="indexed", error=None, digest=digest)
                change.apply_groups(files[source.file_id])
        change.remove(removed)
        return [row.id for row in removed]

    def _note_takeovers(self, change: Change, replaced: dict[str, Row]) -> None:
        taken = Counter(
            (row.file_id, self._new[id].source.name)
            for id, row in replaced.items()
            if row.file_id != self._new[id].source.file_id
        )
        for (file_id, name), count in taken.items():
            change.update_file(file_id, digest=None)
            loser = change.files("id", [file_id])[file_id].name
            self.warnings.append(f"{name} replaced {count} documents of {loser} with the same ids")


def shard_of(document_id: str, shards: int) -> int:
    return xxh3_64_intdigest(document_id.encode()) % shards
