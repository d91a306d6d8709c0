"""Run a query and put its result in words."""

import re
from dataclasses import dataclass, field

from manyhop.engine.reasoning.types import Item
from manyhop.engine.tables import periods
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.query import Field, Query, Value
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Doubt
from manyhop.engine.tables.settings import TableSettings

_SCALE = re.compile(r"\bin (thousand|million|billion)s\b", re.IGNORECASE)


@dataclass
class Result:
    sql: str
    value: str | None = None
    items: tuple[Item, ...] = ()
    named_by: list[str] = field(default_factory=list)
    """The passages that give the names of the codes in the value."""
    doubts: list[Doubt] = field(default_factory=list)


def _digits(number: float, places: int) -> str:
    text = f"{number:,.{places}f}" if abs(number) >= 0.1 else f"{number:.3g}"
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _quantity(value: Value, query: Query, frame: Frame) -> str:
    if isinstance(value, str):
        return value
    if query.share:
        return f"{_digits(value, 2)}%"
    column = query.measure.column if query.measure else None
    if column is None or query.aggregate == "distinct" or query.across == "count":
        return _digits(value, 2)
    if not frame.is_measure(column):
        return f"{value:.15g}"
    derived = query.aggregate in ("avg", "median") or query.across == "avg" or query.scale != 1
    text = _digits(value, 2 if derived else 6)
    if currency := frame.currency(column):
        cents = "." in text and len(text.rpartition(".")[2]) < 2
        text = "-" * (value < 0) + currency + text.lstrip("-") + "0" * cents
    if column.unit == "%":
        return f"{text}%"
    scale = _SCALE.search(f"{column.name} {frame.table.title}")
    unit = "" if currency or query.scale != 1 else column.unit
    return " ".join(filter(None, (text, scale and scale[1].lower(), unit)))


def _label(value: Value, source: Field, frame: Frame, result: Result) -> str:
    if source.lookup:
        result.named_by.append(source.lookup.table_id)
    elif alias := frame.names.get((source.column, str(value))):
        result.named_by.append(alias.passage_id)
        return alias.text
    return periods.label(str(value), source)


def _cautions(query: Query, frame: Frame, settings: TableSettings) -> list[Doubt]:
    fields = [query.measure, query.group, *(c.field for c in (*query.where, *query.share))]
    doubts = [
        Doubt(INFERRED if one.column.type != "text" else DOUBTFUL, f"{one.column.name}: {problem}")
        for one in fields
        if one and (problem := one.column.problem)
    ]
    currency = next((c for c in frame.columns if frame.column_keys[c] == ("currenc",)), None)
    if currency and query.measure and frame.is_measure(query.measure.column):
        count = Query("distinct", Field(currency), query.where).sql(frame.name)
        if query.group != Field(currency) and frame.run(count, settings.timeout_s, 1) != [(1,)]:
            doubts.append(Doubt(DOUBTFUL, "the rows are in more than one currency"))
    return doubts


def compute(query: Query, frame: Frame, settings: TableSettings, yes_no: bool) -> Result:
    result = Result(query.sql(frame.name), doubts=_cautions(query, frame, settings))
    rows = frame.run(result.sql, settings.timeout_s, settings.max_result_rows + 1)
    rows = [row for row in rows if None not in row]
    if len(rows) > settings.max_result_rows:
        rows.pop()
        result.doubts.append(Doubt(INFERRED, f"only the first {len(rows)} results are given"))
    if not rows:
        result.doubts.append(Doubt(0, "no row meets the question's conditions"))
        return result
    labels = query.measure if query.aggregate == "list" else None if query.across else query.group
    if labels is None or (query.aggregate == "list" and frame.is_measure(labels.column)):
        result.items = tuple(Item(value=_quantity(row[0], query, frame)) for row in rows)
    elif query.aggregate == "list" or query.order or query.having:
        result.items = tuple(Item(value=_label(row[0], labels, frame, result)) for row in rows)
        if query.order and len(rows) > query.places[1] - query.places[0] + 1:
            # Where all are tied, the wrong thing was probably compared.
            is_all = len(rows) == len(frame.values[labels.column]) > 2
            result.doubts.append(Doubt(DOUBTFUL if is_all else INFERRED, f"{len(rows)} are tied"))
    else:
        result.items = tuple(
            Item(value=_quantity(value, query, frame), label=_label(label, labels, frame, result))
            for label, value in rows
        )
    result.value = ", ".join(f"{i.label}: {i.value}" if i.label else i.value for i in result.items)
    if yes_no and query.aggregate == "count" and labels is None:
        result.value = "yes" if rows[0][0] else "no"
    if len(result.items) == 1 and query.aggregate != "list":
        result.items = ()
    return result
