"""The plan's table step: choose a table, build a query, run it and cite it."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage, Table, is_data_file
from manyhop.engine.errors import NotFound
from manyhop.engine.reasoning.types import Finding, Support, Task
from manyhop.engine.retrieval.protocol import Catalog
from manyhop.engine.services import Services
from manyhop.engine.tables import results
from manyhop.engine.tables.attempts import Attempt
from manyhop.engine.tables.choosing import best_attempt
from manyhop.engine.tables.frame import is_data
from manyhop.engine.tables.loading import by_overlap, load
from manyhop.engine.tables.query import Query
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, SETTLED
from manyhop.engine.tables.units import UNITS

Reader = Callable[[Task, Services], Awaitable[Finding]]

_CERTAIN = 0.95
_READABLE = 2
_CANDIDATES = 6
_FEW_ROWS = 20_000
_PLANNER_COLUMNS = 12
_AGGREGATES = re.compile(
    r"\b(?:how m(?:any|uch)|number of|count|total|sum|average|mean|median|most|least|m(?:ax|in)imum"
    r"|top|list|\w{3,}est)\b|多少|几|总|合计|平均|最|比例|占比",
    re.IGNORECASE,
)
_COMPUTES = re.compile(
    rf"{_AGGREGATES.pattern}|\b(?:avg|altogether|how (?:often|long|far)|percent(?:age)?|proportion"
    r"|share of|(?:add|tot) up|spen[dt]|worst|no\.? of|cost us|come to"
    r"|what (?:did we (?:pay|charge|bill|invoice|take)|were .*\b(?:sales|takings|fees|costs))"
    rf"|^(?:{'|'.join(unit for unit in UNITS if unit.endswith('s'))})"
    r"|(?:value|volume|weight|amount) of)\b",
    re.IGNORECASE,
)
_NAMES_FILE = re.compile(
    r"\b(?:in|on|to|from) the (?:[\w-]+ ){0,3}(?:log|sheet|spreadsheet|export|ledger|csv)\b", re.I
)
RANKS = re.compile(
    r"^(?:which|who|what \w+ (?:has|had|is|was))\b(?!.* or ).*\b(?:most|least|the \w{3,}est)\b",
    re.IGNORECASE,
)
"""No reader can compare the rows of a table, however small it is."""


def aggregates(question: str) -> bool:
    """Whether it is worded as a count, total or extreme, which a table might compute."""
    return bool(_COMPUTES.search(question))


def likely_tables(question: str, catalog: Catalog) -> tuple[str, ...]:
    """At most two data tables that share words with the question, as `title (column, column)`.

    Each costs the planner time, so one that is barely named needs a question that aggregates.
    """
    least = 0.5 if _AGGREGATES.search(question) else 2
    lines = [
        f"{schema.title.split(': ')[0] if len(schema.title) > 60 else schema.title} "
        f"({', '.join(column.name[:30] for column in schema.columns[:_PLANNER_COLUMNS])})"
        for score, schema in by_overlap(question, catalog)
        if score >= least and is_data(schema.source, schema.row_count)
    ]
    return tuple(dict.fromkeys(lines))[:2]


async def _supports(
    attempt: Attempt, named: Sequence[str], scope: Scope, services: Services
) -> tuple[Support, ...]:
    """The table, then the passages that say what its codes mean."""
    frame = attempt.reading.frame
    cited = [cell.passage_id for cell in attempt.reading.cells if cell.passage_id]
    ids = list(dict.fromkeys((*named, *cited)))[:4]
    tables = [frame.table, *(frame.registers[each] for each in ids if each in frame.registers)]
    ids = [each for each in ids if each not in frame.registers]
    passages = await services.retriever.passages(ids, scope) if ids else []
    quotes: list[tuple[Table | Passage, str]] = [(table, table.header) for table in tables]
    quotes += [(passage, passage.row or passage.text) for passage in passages]
    return tuple(
        Support(
            document_id=part.document_id,
            passage_id=part.id,
            source=part.source,
            location=part.location,
            quote=quote,
        )
        for part, quote in quotes
    )


async def _attempted(task: Task, services: Services) -> Attempt | None:
    text, scope = task.text, task.scope
    catalog = await services.retriever.catalog(scope)
    frames = []
    scored = by_overlap(text, catalog)
    ranked = [schema for _, schema in scored]
    # A question may name only values, which a schema does not show.
    data = [schema for schema in ranked if is_data(schema.source, schema.row_count)]
    small = [s for score, s in scored if score >= 0.25 and not is_data(s.source, s.row_count)]
    small = small if RANKS.search(text) else []
    for schema in dict.fromkeys((*data[:_CANDIDATES], *ranked[:3], *small[: 2 * _CANDIDATES])):
        with contextlib.suppress(NotFound):  # deleted since the catalog was read
            frames.append(await load(schema, catalog, scope, services))
    return await best_attempt(text, frames, scope, services) if frames else None


async def _finding(attempt: Attempt, task: Task, services: Services) -> Finding:
    frame, doubts = attempt.reading.frame, attempt.doubts
    result = None
    if attempt.query and attempt.answers:
        asked = attempt.reading.text  # without "can you check?"
        yes_no = re.match(r"\s*(?:is|are|was|were) there", asked, re.I) or (
            task.step.expects == "yesno" and not re.search(r"how many|number of", asked, re.I)
        )
        result = await asyncio.to_thread(
            results.compute, attempt.query, frame, services.settings.tables, bool(yes_no)
        )
        doubts += result.doubts
    reasons = (f"{frame.table.source}: {doubt.reason}" for doubt in doubts if doubt.reason)
    warnings = tuple(dict.fromkeys(reasons))
    if result is None or result.value is None:
        related = attempt.reading.titled or attempt.reading.evidence
        return Finding(error="retrieval", warnings=warnings[:3] if related else ())
    supports = await _supports(attempt, result.named_by, task.scope, services)
    confidence = min([_CERTAIN, *(doubt.confidence for doubt in doubts)])
    return Finding(
        value=result.value,
        items=result.items,
        confidence=confidence,
        error="reading" if confidence <= DOUBTFUL else None,
        supports=supports,
        evidence=tuple(dict.fromkeys(support.document_id for support in supports)),
        note=result.sql,
        warnings=warnings,
    )


async def run_table(task: Task, services: Services) -> Finding:
    """With no value, the finding's warnings say what stood in the way."""
    attempt = await _attempted(task, services)
    return await _finding(attempt, task, services) if attempt else Finding(error="retrieval")


async def _is_worth_trying(task: Task, services: Services) -> tuple[bool, bool]:
    """Whether any table might compute it, and whether its words point to one."""
    if not aggregates(task.text):
        return False, False
    catalog = await services.retriever.catalog(task.scope)
    is_ranking = catalog.tables and RANKS.search(task.text)
    is_likely = _AGGREGATES.search(task.text) and (is_ranking or likely_tables(task.text, catalog))
    # A question may name only values, which are not known until a table is loaded.
    data_rows = [s.row_count for s in catalog.tables if is_data(s.source, s.row_count)]
    is_cheap = len(data_rows) <= _CANDIDATES and sum(data_rows) <= _FEW_ROWS
    is_possible = data_rows and (is_cheap or _NAMES_FILE.search(task.text))
    return bool(is_likely or is_possible), bool(is_likely)


async def _is_crowded(attempt: Attempt, services: Services) -> bool:
    """Whether it asks for a total over more rows of a data file than a reader could take in."""
    reading, query = attempt.reading, attempt.query
    if not reading.frame.is_data or not (reading.conditions or attempt.named):
        return False
    if not (aggregates(reading.text) or (query and query.aggregate != "list")):
        return False
    sql = Query("count", where=tuple(reading.conditions)).sql(reading.frame.name)
    rows = await asyncio.to_thread(reading.frame.run, sql, services.settings.tables.timeout_s, 1)
    return bool(rows[0][0] > _READABLE)


async def computed_or_read(task: Task, services: Services, read: Reader) -> Finding:
    """A total is computed over the table, even if the planner wrote a look-up for it.

    Where the table is only probably meant, a document that states the figure comes first.
    """
    is_possible, is_likely = await _is_worth_trying(task, services)
    stated = None if is_possible else await read(task, services)
    if stated and not (stated.logs_read or any(map(is_data_file, stated.evidence[:1]))):
        return stated
    attempt = await _attempted(task, services)
    if attempt is None or not (is_likely or attempt.reading.frame.is_data):
        return stated or await read(task, services)
    is_crowded = await _is_crowded(attempt, services)
    if stated and not is_crowded:
        return stated
    frame, computed = attempt.reading.frame, await _finding(attempt, task, services)
    noted = {"whole_log": frame.table.source if is_crowded else None}
    # Where the question names the file, no reading of a few of its rows can do better.
    is_named = _NAMES_FILE.search(task.text) or (attempt.reading.filed and computed.value)
    is_sure = computed.confidence >= (INFERRED if frame.is_data else SETTLED)
    if is_sure or (is_named and computed.warnings + computed.supports):
        return computed.model_copy(update=noted)
    stated = stated or await read(task, services)
    is_better = frame.is_data and computed.confidence > max(stated.confidence, DOUBTFUL)
    is_misread = noted["whole_log"] in stated.logs_read
    return (computed if is_better or is_misread else stated).model_copy(update=noted)
