"""An immutable slice of a collection: its files, and how they are written, merged and read.

A passage is a row. A document's rows are adjacent, and its place among the segment's documents is
its ordinal. Its prose and its table rows are two blocks, the units that a search can leave out.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from manyhop.engine.documents.types import Document, Passage
from manyhop.engine.retrieval.bm25 import TermLists, term_table
from manyhop.engine.retrieval.keywords import Keywords, indexed_terms, write_keywords
from manyhop.engine.retrieval.names.collect import bearers, entries
from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.mentions import About, mentions
from manyhop.engine.retrieval.names.phrases import key
from manyhop.engine.retrieval.spelling import Vocabulary, word_table
from manyhop.engine.retrieval.vectors import Mask, Rows

_TEXT = pa.large_string()
_PASSAGES = pa.schema({"id": _TEXT, "json": _TEXT, "terms": _TEXT, "block": pa.int64()})
_NAMES = pa.schema({"key": pa.uint64(), "row": pa.int32(), "entry": _TEXT})
_MENTIONS = pa.schema({"key": pa.uint64(), "row": pa.int32(), "about": pa.int8()})
_BEARERS = pa.schema({"key": pa.uint64(), "row": pa.int32(), "bearer": pa.uint64()})
_POSTINGS = {"names": _NAMES, "mentions": _MENTIONS, "bearers": _BEARERS}
_IDS = pa.schema({"key": pa.uint64(), "row": pa.int32()})
Keys = NDArray[np.uint64]


def id_key(passage_id: str) -> int:
    return xxh3_64_intdigest(passage_id.encode())


def write_segment(folder: Path, documents: Sequence[Document]) -> None:
    _write_documents(folder, [document.passages for document in documents])


def write_renewed(folder: Path, segment: "Segment") -> None:
    """Write the same rows, with their names and terms collected by this release's rules."""
    documents: list[list[Passage]] = [[] for _ in range(segment.document_count)]
    for row, ordinal in enumerate(segment.ordinals.tolist()):
        documents[ordinal].append(Passage.model_validate_json(segment.value("json", row)))
    _write_documents(folder, documents)


def _write_documents(folder: Path, documents: Sequence[Sequence[Passage]]) -> None:
    passages: list[tuple[str, str, str, int]] = []
    lines: dict[str, list[tuple[int, int, object]]] = {name: [] for name in _POSTINGS}
    for ordinal, document in enumerate(documents):
        stated: set[Entry] = set()
        for passage in document:
            row = len(passages)
            about = mentions(passage)
            for entry in entries(passage):
                if entry not in stated:
                    stated.add(entry)
                    lines["names"].append((key(entry.text), row, json.dumps(entry)))
                if not {entry.kind, entry.other_kind} & {"title", "short"}:
                    about[key(entry.text)] = About.DEFINES
            lines["mentions"] += [(name, row, level) for name, level in about.items()]
            lines["bearers"] += [(part, row, whole) for part, whole in bearers(passage.text)]
            block = 2 * ordinal + bool(passage.cells)
            stored = passage.model_dump_json(exclude_defaults=True)
            passages.append((passage.id, stored, indexed_terms(passage), block))
    postings = {name: _table(lines[name], schema) for name, schema in _POSTINGS.items()}
    texts = (passage.in_context for document in documents for passage in document)
    _write(folder, _table(passages, _PASSAGES), postings, texts)


def write_merged(folder: Path, sources: Sequence[tuple["Segment", Mask]]) -> None:
    """Write the marked rows of each segment, in order, without collecting their names again."""
    passages = []
    parts: dict[str, list[pa.Table]] = {name: [] for name in _POSTINGS}
    rows = documents = 0
    for segment, keep in sources:
        blocks = segment.blocks[keep]
        kept, ordinals = np.unique(blocks // 2, return_inverse=True)
        blocks = 2 * (ordinals + documents) + blocks % 2
        passages.append(segment.table.filter(keep).set_column(3, "block", pa.array(blocks)))
        new_rows = (np.cumsum(keep) - 1 + rows).astype(np.int32)
        for name in _POSTINGS:
            parts[name].append(getattr(segment, name).moved(keep, new_rows))
        rows, documents = rows + len(blocks), documents + len(kept)
    merged = pa.concat_tables(passages)
    texts = (Passage.model_validate_json(text.as_py()).in_context for text in merged["json"])
    _write(folder, merged, {name: pa.concat_tables(parts[name]) for name in parts}, texts)


def _table(rows: Sequence[tuple[object, ...]], schema: pa.Schema) -> pa.Table:
    return pa.table([[row[i] for row in rows] for i in range(len(schema))], schema=schema)


def _write(
    folder: Path, passages: pa.Table, postings: dict[str, pa.Table], prose: Iterable[str]
) -> None:
    texts = passages["terms"].to_pylist()
    write_keywords(folder / "keywords", texts, passages["block"].to_pylist())
    ids = _table([(id_key(id), row) for row, id in enumerate(passages["id"].to_pylist())], _IDS)
    length = sum(text.count(" ") for text in texts) // 2
    # A look-up reads only the first entries of a key, so titles go first.
    is_alias = [
        Entry(*json.loads(e)).kind != "title" for e in postings["names"]["entry"].to_pylist()
    ]
    postings["names"] = postings["names"].take(np.argsort(is_alias, kind="stable"))
    tables = {
        "passages": passages.replace_schema_metadata({"terms": str(length)}),
        "terms": term_table(passages["terms"]),
        "words": word_table(prose),
        **{name: table.sort_by("key") for name, table in (postings | {"ids": ids}).items()},
    }
    for name, table in tables.items():
        with pa.ipc.new_file(str(folder / f"{name}.arrow"), table.schema) as writer:
            writer.write_table(table.combine_chunks())


def _read(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


class Postings:
    """A table sorted by key, whose lines point at rows."""

    def __init__(self, path: Path) -> None:
        self.table = _read(path)
        self._keys: Keys = self.table["key"].to_numpy()
        self.rows: NDArray[np.int32] = self.table["row"].to_numpy()

    def find(self, keys: Keys, visible: Mask) -> Iterator[tuple[int, Rows]]:
        """Each key that visible rows have, with its lines for those."""
        if not (len(self._keys) and len(keys)):
            return
        starts = self._keys.searchsorted(keys)
        (present,) = (self._keys.take(starts, mode="clip") == keys).nonzero()
        if not len(present):
            return
        keys, starts = keys[present], starts[present]
        ends = self._keys.searchsorted(keys, "right")
        for found, start, end in zip(keys.tolist(), starts.tolist(), ends.tolist(), strict=True):
            lines = visible[self.rows[start:end]].nonzero()[0] + start
            if len(lines):
                yield found, lines

    def moved(self, keep: Mask, new_rows: NDArray[np.int32]) -> pa.Table:
        table = self.table.set_column(1, "row", pa.array(new_rows[self.rows]))
        return table.filter(keep[self.rows])


class _Texts:
    """A column of strings, read straight from its buffers: Arrow's scalars cost far more."""

    def __init__(self, column: pa.LargeStringArray) -> None:
        _, offsets, data = column.buffers()
        self._offsets, self._data = memoryview(offsets).cast("q"), memoryview(data)

    def __getitem__(self, row: int) -> str:
        return str(self._data[self._offsets[row] : self._offsets[row + 1]], "utf-8")


class Segment:
    """Files are mapped, not read, so memory is spent on what searches touch."""

    def __init__(self, folder: Path) -> None:
        self.table = _read(folder / "passages.arrow")
        self.term_count = int(self.table.schema.metadata[b"terms"])
        self.blocks: Rows = self.table["block"].to_numpy()
        self.ordinals = self.blocks // 2
        self.document_count = int(self.ordinals[-1]) + 1
        self.has_tables = bool((self.blocks % 2).any())
        # The first release did not write this file.
        listed = folder / "terms.arrow"
        self.terms = TermLists(
            _read(listed) if listed.exists() else term_table(self.table["terms"])
        )
        self.ids = Postings(folder / "ids.arrow")
        self.names = Postings(folder / "names.arrow")
        self.mentions = Postings(folder / "mentions.arrow")
        self.about: NDArray[np.int8] = self.mentions.table["about"].to_numpy()
        self.bearers = Postings(folder / "bearers.arrow")
        self.bearer: Keys = self.bearers.table["bearer"].to_numpy()
        self.vocabulary = Vocabulary(_read(folder / "words.arrow"))
        self.keywords = Keywords(folder / "keywords")
        self._columns = {name: _Texts(self.table[name].chunk(0)) for name in ("id", "json")}
        self._entries = self.names.table["entry"]

    def __len__(self) -> int:
        return len(self.blocks)

    @cached_property
    def passage_ids(self) -> NDArray[np.object_]:
        ids: NDArray[np.object_] = self.table["id"].to_numpy()
        return ids

    def value(self, column: str, row: int) -> str:
        return self._columns[column][row]

    def entry(self, line: int) -> Entry:
        return Entry(*json.loads(self._entries[line].as_py()))

    def rows_of_document(self, row: int) -> Rows:
        ordinal = self.ordinals[row]
        return np.arange(*self.ordinals.searchsorted([ordinal, ordinal + 1]))
