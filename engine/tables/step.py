"""The plan's table step: choose a table, build a query, run it and cite it."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage, Table
from manyhop.engine.errors import NotFound
from manyhop.engine.reasoning.types import Finding, Support, Task
from manyhop.engine.retrieval.protocol import Catalog, Name
from manyhop.engine.services import Services
from manyhop.engine.tables import results, vocabulary
from manyhop.engine.tables.frame import Frame, is_data
from manyhop.engine.tables.hints import find_hints
from manyhop.engine.tables.intent import interpret
from manyhop.engine.tables.loading import by_overlap, load
from manyhop.engine.tables.query import Query
from manyhop.engine.tables.reading import DOUBTFUL, Doubt, Hint, Reading
from manyhop.engine.tables.values import respelt
from manyhop.engine.tables.words import stem

_CERTAIN, _UNNAMED = 0.95, 0.6
_SURE = 0.8
_CANDIDATES = 6
_PLANNER_COLUMNS = 12
_AGGREGATES = re.compile(
    r"\b(?:how m(?:any|uch)|number of|count|total|sum|average|mean|median|most|least|m(?:ax|in)imum"
    r"|top|list|\w{3,}est)\b|多少|几|总|合计|平均|最|比例|占比",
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


@dataclass(frozen=True)
class _Attempt:
    reading: Reading
    query: Query | None

    @property
    def unknown(self) -> set[int]:
        return {*self.reading.unexplained(), *self.reading.unknown_heads}

    @property
    def named(self) -> bool:
        """Whether the question names the table or its rows, and not only what is in them."""
        return bool(self.reading.titled - self.reading.numerals())

    @property
    def fit(self) -> float:
        """How well the table accounts for the question."""
        reading, frame = self.reading, self.reading.frame
        titled = len(reading.titled - reading.numerals()) + 0.2 * len(reading.titled)
        # The headings above a table in a text say less about it than a data file's name does.
        found = reading.evidence + (titled + 1 if frame.is_data else titled / 2)
        blocked = self.query is None or any(doubt.confidence == 0 for doubt in reading.doubts)
        return round(found - len(self.unknown) - 0.5 * blocked, 2)

    @property
    def doubts(self) -> list[Doubt]:
        reading = self.reading
        doubts = list(reading.doubts)
        asked = {word.key for word in reading.words}
        doubts += [Doubt(hint.confidence) for key, hint in reading.hints.items() if key in asked]
        for at in reading.unexplained():
            # A verb that merely links the asker's nouns is no condition, but one cannot be sure.
            verb = reading.low(at - 1) in ("we", "they", "i", "you") or (
                reading.low(at + 1) == "the" and reading.low(at + 2) in ("most", "least", "fewest")
            )
            mild = (verb or reading.links[at]) and reading.low(at) not in vocabulary.STRUCTURE_WORDS
            reason = f"nothing in the table stands for {reading.words[at].text!r}"
            doubts.append(Doubt(DOUBTFUL if mild else 0, reason))
        if not self.named:
            doubts.append(Doubt(_UNNAMED))
        if not reading.titled and not reading.used:
            doubts.append(Doubt(0, "no table fits the question"))
        if self.query is None:
            doubts.append(Doubt(0, "the question is not one that a query over the table answers"))
        return doubts

    @property
    def answers(self) -> bool:
        return all(doubt.confidence for doubt in self.doubts)


def _hyphens_closed(text: str, frame: Frame) -> str:
    """A file's name has "callouts" for what people type as "call-outs"."""

    def closed(word: re.Match[str]) -> str:
        return word[1] + word[2] if stem(word[1] + word[2]) in frame.title_keys else word[0]

    return re.sub(r"\b([A-Za-z]+)-([a-z]+)\b", closed, text)


def _attempt(text: str, frame: Frame, hints: Mapping[str, Hint]) -> _Attempt:
    attempt = _Attempt(*interpret(_hyphens_closed(text, frame), frame, hints))
    if (mended := respelt(attempt.reading)) != attempt.reading.text:
        changed = ", ".join(w for w in attempt.reading.text.split() if w not in mended.split())
        attempt = _Attempt(*interpret(mended, frame, hints))
        attempt.reading.doubt(0.7, f"took {changed.rstrip('?.')} to be misspelt")
    return attempt


def _with_aliases(text: str, names: Sequence[Name], frame: Frame) -> str:
    """Names that the table has only under another, where its column was too large to look up."""
    for name in sorted(names, key=lambda name: -name.start):
        held = [alias.text for alias in name.aliases if frame.holds(alias.text)]
        if len(held) == 1 and not frame.holds(name.text):
            text = text[: name.start] + held[0] + text[name.end :]
    return text


async def _refined(attempt: _Attempt, scope: Scope, services: Services) -> _Attempt:
    """The attempt again, with what can be learned about the words that it could not place."""
    text, frame = attempt.reading.text, attempt.reading.frame
    doubts = [doubt for doubt in attempt.reading.doubts if doubt.reason.endswith("misspelt")]
    if attempt.reading.unexplained():
        (names,) = await services.retriever.names([text], scope)
        renamed = _attempt(_with_aliases(text, names, frame), frame, {})
        attempt = max(attempt, renamed, key=lambda one: one.fit)
    if hints := await find_hints(attempt.reading, scope, services):
        attempt = _attempt(attempt.reading.text, frame, hints)
    attempt.reading.doubts += doubts
    return attempt


async def _best(text: str, frames: Sequence[Frame], scope: Scope, services: Services) -> _Attempt:
    def order(attempt: _Attempt) -> tuple[float, int]:
        return -attempt.fit, -attempt.reading.frame.row_count

    attempts = await asyncio.to_thread(lambda: [_attempt(text, frame, {}) for frame in frames])
    attempts.sort(key=order)
    if attempts[0].unknown:
        close = [attempt for attempt in attempts[:3] if attempt.fit > attempts[0].fit - 1]
        attempts = await asyncio.gather(*(_refined(one, scope, services) for one in close))
    best, *others = sorted(attempts, key=order)
    for rival in others:
        frame = rival.reading.frame
        # A log of delays has passengers too, but only those who were delayed.
        as_likely = (
            not best.named and not rival.unknown and rival.reading.evidence >= best.reading.evidence
        )
        tied = rival.fit == best.fit and rival.answers
        if (tied or as_likely) and frame.digest != best.reading.frame.digest:
            reason = f"{frame.table.title} ({frame.table.source}) fits the question as well"
            best.reading.doubt(DOUBTFUL, reason)
    return best


async def _supports(
    attempt: _Attempt, named: Sequence[str], scope: Scope, services: Services
) -> tuple[Support, ...]:
    """The table, then the passages that say what its codes mean."""
    table = attempt.reading.frame.table
    cited = [cell.passage_id for cell in attempt.reading.cells if cell.passage_id]
    ids = list(dict.fromkeys((*named, *cited)))[:4]
    passages = await services.retriever.passages(ids, scope) if ids else []
    quotes: list[tuple[Table | Passage, str]] = [(table, table.header)]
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


async def run_table(task: Task, services: Services) -> Finding:
    """With no value, the finding's warnings say what stood in the way."""
    text, scope = task.text, task.scope
    catalog = await services.retriever.catalog(scope)
    frames = []
    ranked = [schema for _, schema in by_overlap(text, catalog)]
    # A question may name only values, which a schema does not show.
    data = [schema for schema in ranked if is_data(schema.source, schema.row_count)]
    for schema in dict.fromkeys((*data[:_CANDIDATES], *ranked[:3])):
        with contextlib.suppress(NotFound):  # deleted since the catalog was read
            frames.append(await load(schema, catalog.version, scope, services))
    if not frames:
        return Finding(error="retrieval")
    attempt = await _best(text, frames, scope, services)
    frame, doubts = attempt.reading.frame, attempt.doubts
    result = None
    if attempt.query and attempt.answers:
        yes_no = task.step.expects == "yesno" or re.match(
            r"\s*(?:is|are|was|were) there", text, re.I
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
    supports = await _supports(attempt, result.named_by, scope, services)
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


async def computed_over_table(task: Task, services: Services) -> Finding | None:
    """A total is computed over the table, even if the planner wrote a look-up for it."""
    if not _AGGREGATES.search(task.text):
        return None
    catalog = await services.retriever.catalog(task.scope)
    if not likely_tables(task.text, catalog) and not (catalog.tables and RANKS.search(task.text)):
        return None
    finding = await run_table(task, services)
    # Where the question names the file, no reading of a few of its rows can do better.
    is_named = _NAMES_FILE.search(task.text) and finding.warnings + finding.supports
    return finding if finding.confidence >= _SURE or is_named else None
