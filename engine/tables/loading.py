"""Choose the tables that a question may be about, and keep them loaded."""

import asyncio
import threading
from collections import OrderedDict
from functools import lru_cache

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Column
from manyhop.engine.retrieval.protocol import Catalog, TableSchema
from manyhop.engine.services import Services
from manyhop.engine.tables.frame import Cell, Frame, is_data
from manyhop.engine.tables.glossary import learn_glossary
from manyhop.engine.tables.places import place_names
from manyhop.engine.tables.words import Sentence, is_plain, name_keys, synonyms

_MAX_ALIASED_VALUES = 300
"""The aliases of a column with more values are found from the question's side instead."""

_frames: OrderedDict[tuple[str, ...], Frame] = OrderedDict()
_lock = threading.Lock()


@lru_cache(maxsize=20_000)
def _schema_keys(schema: TableSchema) -> tuple[frozenset[str], frozenset[str]]:
    title = name_keys(f"{schema.title} {schema.source.rpartition('.')[0]}")
    return frozenset(title), frozenset(k for c in schema.columns for k in name_keys(c.name))


def by_overlap(question: str, catalog: Catalog) -> list[tuple[float, TableSchema]]:
    """Every table, with how much of the question its title and columns have; best first."""
    asked = {word.key: word for word in Sentence(question).words}

    def overlap(schema: TableSchema) -> float:
        title, columns = _schema_keys(schema)
        score = 0.0
        for key, word in asked.items():
            exact = 2 if key in title else 1 if key in columns else 0
            related = 0.5 * (not synonyms(key).isdisjoint(title | columns))
            score += (exact or related) * (0.2 if is_plain(word) or key.isdigit() else 1)
        return score if is_data(schema.source, schema.row_count) else score / 2

    scored = [(overlap(schema), schema) for schema in catalog.tables]
    return sorted(scored, key=lambda pair: (-pair[0], -pair[1].row_count))


async def _learn_aliases(frame: Frame, scope: Scope, services: Services) -> None:
    cells: list[tuple[Column, str]] = [
        (column, str(value))
        for column, values in frame.values.items()
        if column.type == "text" and len(values) <= _MAX_ALIASED_VALUES
        if frame.row_count <= 30 or not frame.is_unique(column)
        for value in values
        if len(str(value)) <= 60 and not str(value).isdigit()
    ]
    found = await services.retriever.names([value for _, value in cells], scope) if cells else []
    for (column, value), names in zip(cells, found, strict=True):
        for name in names:
            for alias in name.aliases if name.end - name.start == len(value) else ():
                frame.add_spelling(Cell(column, value, alias.text, alias.passage_id))
                if alias.kind == "name" and name.kind in ("code", "abbreviation"):
                    frame.names.setdefault((column, value), alias)


async def load(schema: TableSchema, catalog: Catalog, scope: Scope, services: Services) -> Frame:
    """Kept by scope, because aliases come from documents that not every caller may see."""
    key = (str(services.settings.data), catalog.version, scope.model_dump_json(), schema.id)
    with _lock:
        if key in _frames:
            _frames.move_to_end(key)
            return _frames[key]
    frame = await asyncio.to_thread(Frame, await services.retriever.table(schema.id, scope))
    for cell in place_names(frame):
        frame.add_spelling(cell)
    await _learn_aliases(frame, scope, services)
    if frame.is_data:
        await learn_glossary(frame, catalog, scope, services)
    with _lock:
        _frames[key] = frame
        # Even a tiny database costs about as much as a few thousand cells.
        held = sum(2000 + kept.row_count * len(kept.columns) for kept in _frames.values())
        while _frames and held > services.settings.tables.cache_cells:
            _, oldest = _frames.popitem(last=False)
            held -= 2000 + oldest.row_count * len(oldest.columns)
    return frame
