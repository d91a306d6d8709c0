"""A query that can name only a table's real columns, and the SQL that it stands for."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from manyhop.engine.documents.types import Column

Aggregate = Literal["count", "distinct", "sum", "avg", "median", "min", "max", "list"]
Part = Literal["year", "quarter", "month", "weekday"]
Value = str | int | float


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Value) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"{value:.15g}".replace("inf", "9e999")


class Lookup(NamedTuple):
    """What a column of a register says of each of a table's values: the driver of each van."""

    header: str
    pairs: tuple[tuple[str, str], ...]
    table_id: str


@dataclass(frozen=True)
class Field:
    """A column, part of the date in it, or what a register says of its values."""

    column: Column
    part: Part | None = None
    lookup: Lookup | None = None

    def sql(self) -> str:
        name = identifier(self.column.name)
        if self.lookup:
            cases = (f"WHEN {literal(key)} THEN {literal(to)}" for key, to in self.lookup.pairs)
            return f"CASE {name} {' '.join(cases)} END"
        return {
            None: name,
            "year": f"strftime('%Y', {name})",
            "quarter": f"'Q' || ((strftime('%m', {name}) + 2) / 3) || strftime(' %Y', {name})",
            "month": f"strftime('%Y-%m', {name})",
            "weekday": f"strftime('%w', {name})",
        }[self.part]


@dataclass(frozen=True)
class Condition:
    field: Field
    test: Literal["in", "between", "<", "<=", ">", ">=", "contains", "filled"]
    values: tuple[Value | Field, ...] = ()
    negated: bool = False
    at: int = 0
    """The word of the question where it is stated."""
    alternative: "Condition | None" = None

    def sql(self) -> str:
        field = self.field.sql()
        values = [v.sql() if isinstance(v, Field) else literal(v) for v in self.values]
        match self.test:
            case "in":
                text = f"{field} IN ({', '.join(values)})"
            case "between":
                text = f"{field} BETWEEN {values[0]} AND {values[1]}"
            case "contains":
                text = f"instr(lower({field}), lower({values[0]})) > 0"
            case "filled":
                text = f"coalesce({field}, 0) <> 0"
            case _:
                text = f"{field} {self.test} {values[0]}"
        if self.negated:
            text = f"({text}) IS NOT TRUE"  # unlike NOT, this keeps rows whose cell is empty
        return f"({text} OR {self.alternative.sql()})" if self.alternative else text


def _all(conditions: tuple[Condition, ...]) -> str:
    return " AND ".join(condition.sql() for condition in conditions)


@dataclass(frozen=True)
class Query:
    """`aggregate` of `measure` over the rows `where`, for each `group`."""

    aggregate: Aggregate
    measure: Field | None = None
    where: tuple[Condition, ...] = ()
    share: tuple[Condition, ...] = ()
    """Give the percentage that the rows meeting these make up."""
    group: Field | None = None
    having: tuple[str, float] | None = None
    order: Literal["ASC", "DESC"] | None = None
    places: tuple[int, int] = (1, 1)
    """The first and last rank to keep, where there is an order."""
    across: Literal["count", "avg", "min", "max", "gap"] | None = None
    """What to compute over the groups' results."""
    scale: float = 1
    """From the column's unit to the one asked for."""

    def _value(self, only: tuple[Condition, ...] = ()) -> str:
        measure = self.measure.sql() if self.measure else "*"
        call = "COUNT(DISTINCT " if self.aggregate == "distinct" else f"{self.aggregate.upper()}("
        value = f"{call}{measure})" + (f" FILTER (WHERE {_all(only)})" if only else "")
        return value if self.scale == 1 else f"{value} * {float(self.scale)!r}"

    def sql(self, table: str) -> str:
        where, value = self.where, self._value()
        if self.share:
            value = f"100.0 * coalesce({self._value(self.share)}, 0) / {value}"
        elif self.group and self.aggregate == "count" and self._counts_empty_groups():
            where = tuple(c for c in where if c.field.column == self.group.column)
            value = self._value(tuple(c for c in self.where if c not in where))
        tests = [condition.sql() for condition in where]
        if labels := self.group or (self.measure if self.aggregate == "list" else None):
            tests.append(f"{labels.sql()} IS NOT NULL")
        rows = f"FROM {identifier(table)}" + (f" WHERE {' AND '.join(tests)}" if tests else "")
        if labels is None:
            return f"SELECT {value} {rows}"
        if self.group is None:
            return f"SELECT DISTINCT {labels.sql()} {rows}"
        columns, rows = f"{labels.sql()} AS label, {value} AS value", f"{rows} GROUP BY 1"
        if self.having:
            rows += f" HAVING {value} {self.having[0]} {literal(self.having[1])}"
        if self.across:
            outer = {"count": "COUNT(*)", "gap": "MAX(value) - MIN(value)"}
            result = outer.get(self.across, f"{self.across.upper()}(value)")
            return f"SELECT {result} FROM (SELECT {columns} {rows})"
        if self.order is None:
            return f"SELECT {columns} {rows}"
        rank = "RANK" if self.places[0] == 1 else "DENSE_RANK"
        place = f"{rank}() OVER (ORDER BY {value} {self.order} NULLS LAST) AS place"
        return (
            f"SELECT label, value FROM (SELECT {columns}, {place} {rows}) "
            f"WHERE place BETWEEN {self.places[0]} AND {self.places[1]} ORDER BY place"
        )

    def _counts_empty_groups(self) -> bool:
        """A group with no matching row has the fewest, so it must not be filtered away."""
        return self.order == "ASC" or bool(self.across == "gap" or "<" in (self.having or " ")[0])
