"""What the caller's other documents say about a table: its rows, its codes and their registers."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from manyhop.engine.access import Scope
from manyhop.engine.documents.splitting import sentences
from manyhop.engine.documents.types import Column, Passage, Table
from manyhop.engine.errors import NotFound
from manyhop.engine.retrieval.protocol import Alias, Catalog
from manyhop.engine.services import Services
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.query import Lookup
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    EXCEPTIONS,
    Sentence,
    is_function,
    is_plain,
    keys,
    name_keys,
    name_words,
    root,
)

_PASSAGES = 30
_MAX_COLUMNS, _MAX_REGISTERS, _MAX_REGISTER_ROWS = 8, 8, 500
_CODE = re.compile(r"[A-Z\d][A-Z\d&/-]*")
_NAME_HEADER = re.compile(r"name|meaning|description|stands for|definition", re.IGNORECASE)
_DEFINES = r"(?:[:=(–—-]|(?:is|are|means|for|stands for|denotes|indicates|marks)\b)"
_GLOSS = re.compile(r"^[-* `]*(\w{2,})[*`]* ?[:=–—-][*\s]+(.+)", re.MULTILINE)
_DESCRIBES = re.compile(
    r"\b(?:lists?|covers?|contains?|records?|holds?|includes?|shows?|tracks?|has|have|is|are)\b"
)
_PER_ROW = re.compile(r"\b(?:(?:one|each|a) (?:line|row|entry)|^every)\b", re.IGNORECASE)
_EXCLUDES = re.compile(
    r"\b(?:not|no|never|except|exclud\w+|without|omits?|left out|kept|separately|elsewhere)\b", re.I
)
_FILES = frozenset(keys(" ".join(vocabulary.FILES)))


def _names_table(text: str, frame: Frame) -> bool:
    said = set(map(root, keys(text)))
    own = {root(key) for key in frame.title_keys - _FILES if key.isalpha() and len(key) > 2}
    return bool(own & said) and not _FILES.isdisjoint(keys(text))


def _learn_rows(frame: Frame, passage: Passage) -> None:
    """The words that a document applies to the whole table: `the export covers routine jobs`."""
    headed = any(_names_table(heading, frame) for heading in passage.headings[-1:])
    codes = {str(v) for column in frame.categories for v in frame.values[column]}
    for line in passage.text.split("\n"):
        is_topic = headed
        for sentence in sentences(line):
            verb = _DESCRIBES.search(sentence)
            subject = sentence[: verb.start()] if verb else ""
            is_stated = _names_table(sentence if _PER_ROW.search(sentence) else subject, frame)
            is_note = headed and _FILES.isdisjoint(keys(subject))
            is_topic = is_stated or is_note or (is_topic and _FILES.isdisjoint(keys(subject)))
            if not is_topic or not codes.isdisjoint(re.findall(r"[\w-]+", sentence)):
                continue
            for clause in re.split(r";|,(?= (?:not|so|but)\b)", sentence):
                if _EXCLUDES.search(clause):
                    frame.left_out.update(map(root, keys(clause)))
                elif is_stated or is_note:
                    # A note on a column may mention what befalls only some rows.
                    said = set(keys(clause)) - (set() if is_stated else EXCEPTIONS)
                    frame.described.update(map(root, said))


def _meanings(text: str, values: Sequence[str]) -> Iterator[tuple[str, str]]:
    """From a list or a series: `OK means complete, LT late and DM damaged`."""
    code = rf"(?<![\w-])(?:{'|'.join(map(re.escape, values))})(?![\w-])"
    ending = rf"(?=[,;.()\n]|$| (?:and|or) (?:{code}|[A-Z]{{2}}))"
    entry = rf"({code})[*_\"”]* ?({_DEFINES})?[*_ ]*(?:an? |the )?([^\W\d][^,;.()\n]*?){ending}"
    for sentence in re.split(r"\n|(?<=\.) ", text):
        in_series = False
        for value, defines, meaning in re.findall(entry, sentence):
            in_series = (in_series or bool(defines)) and not value.islower()
            is_defined = in_series or defines in (":", "=", "means")
            if is_defined and len(meaning.split()) <= 8:
                yield value, meaning.strip("*_ ")


def _name(frame: Frame, cell: Cell) -> None:
    assert cell.passage_id
    frame.add_spelling(cell)
    if _CODE.fullmatch(cell.value):
        alias = Alias(text=cell.spelling, kind="name", passage_id=cell.passage_id)
        frame.names.setdefault((cell.column, cell.value), alias)


def _learn_meanings(frame: Frame, column: Column, passage: Passage) -> None:
    values = [str(value) for value in frame.values[column] if not str(value).isdigit()]
    if frame.is_people(column):  # What a list says of a person is no other name for them.
        values = list(filter(_CODE.fullmatch, values))
    found = dict(_meanings(passage.text, values)) if values else {}
    # A sentence about one of the values is a remark, not a key to them.
    if len(found) >= max(2, len(values) / 2):
        for value, meaning in found.items():
            _name(frame, Cell(column, value, meaning, passage.id))
    for value, meaning in found.items():
        # "DNA: did not attend, a no-show"
        if other := re.search(rf"{re.escape(meaning)}, (?:an?|or) ([\w -]+)[.\n]", passage.text):
            frame.add_spelling(Cell(column, value, other[1], passage.id))


def _learn_headers(frame: Frame, passages: Sequence[Passage]) -> None:
    """`SCC: somatic cell count` explains a header. A word that prose has is no abbreviation."""
    names = [column.name for column in frame.columns if not frame.is_id(column)]
    terms = {*names, *(word for name in names for word in re.findall(r"[A-Za-z]{2,}", name))}
    terms |= {term.upper() for term in terms}
    for passage in passages:
        frame.short_words.difference_update(re.findall(r"\b[a-z]+\b", passage.text))
        entries = [(passage.cells[0][1], passage.cells[1][1])] if passage.cells[1:] else []
        entries += _GLOSS.findall(passage.text)
        for term, meaning in entries:
            words = Sentence(re.split(r"[,.;(]| (?:in|as|for|at|of|per) ", meaning)[0]).words
            said = tuple(word.key for word in words if not is_function(word))
            if term in terms and (term.isupper() or "_" in term) and 0 < len(said) <= 4:
                own = [word for word in name_words(term) if word not in UNITS]
                frame.glosses.setdefault(said, " ".join(own) or term)


def _key_position(frame: Frame, column: Column, table: Table) -> int | None:
    """Of the column in which a register lists the values, each once."""
    values = set(frame.values[column])
    for at, header in enumerate(table.columns[:2]):
        listed = [str(row[at]) for row in table.rows]
        heads = name_keys(" ".join((table.title, *(c.name for c in table.columns[:2]))))
        # Small numbers are in every table.
        is_chance = header.type != "text" and (
            frame.column_keys[column][0] not in heads and (values != set(listed) or "1" in values)
        )
        is_key = len(set(listed)) == len(listed) and not is_chance
        if is_key and len(values & set(listed)) >= max(2, len(values) / 2):
            return at
    return None


def _learn_register(frame: Frame, column: Column, table: Table) -> None:
    if (key := _key_position(frame, column, table)) is None:
        return
    values = set(frame.values[column])
    rows = [row for row in table.rows if str(row[key]) in values]
    frame.registers[table.id] = table.model_copy(update={"rows": ()})
    subject = [part for part in table.title.split(": ")[:2] if part.count(" ") < 4 and not key]
    nouns = Sentence(" ".join((*subject, table.columns[key].name))).words
    frame.nouns[column].update(
        word.key for word in nouns if word.low.isalpha() and not is_plain(word)
    )
    for at, header in enumerate(table.columns):
        if at == key or header.type != "text":
            continue
        pairs = tuple((str(row[key]), str(row[at])) for row in rows if row[at] is not None)
        frame.lookups.append((column, Lookup(header.name, pairs, table.id)))
        is_name = at < 2 and (
            len(table.columns) == 2 or name_keys(header.name) == frame.column_keys[column][:1]
        )
        for value, text in pairs:
            cell = Cell(column, value, text, table.id)
            if is_name or _NAME_HEADER.fullmatch(header.name):
                _name(frame, cell)
            elif re.match(r"(?:\d+-)?[^\W\d]", text) and len(text) <= 60:
                frame.add_attribute(cell)


async def _registers(
    frame: Frame,
    column: Column,
    passages: Sequence[Passage],
    catalog: Catalog,
    scope: Scope,
    services: Services,
) -> list[Table]:
    """A search returns only some rows of a table, so those that hold a value are read whole."""
    values = set(frame.values[column])
    rows = [p for p in passages if any(value in values for _, value in p.cells[:2])]
    small = [schema for schema in catalog.tables if schema.row_count <= _MAX_REGISTER_ROWS]
    ids = [
        schema.id
        for source, header in dict.fromkeys((row.source, row.cells[0][0]) for row in rows)
        for schema in small
        if (schema.source, schema.columns[0].name) == (source, header)
    ]
    own = set(frame.column_keys[column])
    ids += [
        s.id for s in small if own & set(name_keys(s.columns[0].name)) and s.id != frame.table.id
    ]
    tables = []
    for table_id in list(dict.fromkeys(ids))[:_MAX_REGISTERS]:
        with contextlib.suppress(NotFound):  # deleted since the catalog was read
            tables.append(await services.retriever.table(table_id, scope))
    return tables


async def learn_glossary(frame: Frame, catalog: Catalog, scope: Scope, services: Services) -> None:
    """A search for the table's name, one for its headers, and one for each column of categories."""
    columns = frame.categories[:_MAX_COLUMNS]
    queries = [
        " ".join((column.name.replace("_", " "), *map(str, frame.values[column][:8])))[:200]
        for column in columns
    ]
    title = " ".join(re.findall(r"[^\W\d_]{3,}", frame.table.title)[:6])
    headers = " ".join(column.name for column in frame.columns)
    searches = (
        services.retriever.search(q, scope, _PASSAGES)
        for q in (*queries, f"{title} log export covers one row", headers[:200])
    )
    found = [
        [c.passage for c in result.candidates if c.passage.document_id != frame.table.document_id]
        for result in await asyncio.gather(*searches)
    ]
    prose = {passage.id: passage for some in found for passage in some if not passage.cells}
    for passage in prose.values():
        _learn_rows(frame, passage)
    _learn_headers(frame, [p for p in found[-1] if not p.is_data_row] + list(prose.values()))
    for column, passages in zip(columns, found, strict=False):
        naming = [alias.passage_id for (own, _), alias in frame.names.items() if own == column]
        passages = [*await services.retriever.passages(naming[:2], scope), *passages]
        for table in await _registers(frame, column, passages, catalog, scope, services):
            _learn_register(frame, column, table)
        for passage in prose.values():
            _learn_meanings(frame, column, passage)
        # Of the gala pool and the diving pool, "pool" names neither but their column.
        heads = Counter(k for v in frame.values[column] for k in keys(frame.meaning(column, v))[1:])
        least = max(3, len(frame.values[column]) / 2)
        frame.nouns[column].update(
            k for k, n in heads.items() if n >= least and not frame.is_kind(column)
        )
