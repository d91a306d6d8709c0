"""One table in a private, read-only SQLite database, with an index of its values."""

import calendar
import re
import sqlite3
import statistics
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple
from unicodedata import normalize

from manyhop.engine.documents.dates import MONTH_NAME, month_number
from manyhop.engine.documents.types import Column, Table
from manyhop.engine.errors import TooLarge
from manyhop.engine.retrieval.protocol import Alias
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.query import Value, identifier
from manyhop.engine.tables.words import Keys, keys, name_keys

_READABLE_ROWS = 25
_MONTH = re.compile(MONTH_NAME, re.IGNORECASE)
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_ID_KEYS = {"id", "no", "number", "num", "ref", "code", "key", "号"}


def is_data(source: str, rows: int) -> bool:
    """Whether a table is for computing over, unlike a short one that illustrates a text."""
    return rows > _READABLE_ROWS or source.lower().endswith((".csv", ".tsv", ".xlsx", ".xlsm"))


class Cell(NamedTuple):
    """A value of a text column, under its own spelling or an alias."""

    column: Column
    value: str
    spelling: str
    passage_id: str | None = None
    """What gives the alias."""


class _Median:
    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: float | None) -> None:
        if value is not None:
            self.values.append(value)

    def finalize(self) -> float | None:
        return statistics.median(self.values) if self.values else None


class Frame:
    """The database holds this table alone, so no query can reach another, a file or the network."""

    def __init__(self, table: Table) -> None:
        self.table = table.model_copy(update={"rows": ()})
        self.columns, self.row_count = table.columns, len(table.rows)
        self.digest = hash(table.rows)
        self.name = "_".join(table.title.split(":")[0].lower().split()[:6]) or "data"
        self.name = self.name.replace("sqlite_", "")  # a reserved prefix
        self.title_keys = frozenset(name_keys(f"{table.title} {table.source.rpartition('.')[0]}"))
        self.column_keys = {column: name_keys(column.name) for column in table.columns}
        self.values: dict[Column, list[Value]] = {}
        self.has_blanks: set[Column] = set()
        self.phrases: dict[Keys, list[Cell]] = defaultdict(list)
        self.phrases_with: dict[str, list[Keys]] = defaultdict(list)
        self.names: dict[Value, Alias] = {}
        """For a code: what it stands for."""
        cells = [
            self._index(column, [row[at] for row in table.rows])
            for at, column in enumerate(table.columns)
        ]
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._fill(zip(*cells, strict=True))

    def _index(self, column: Column, cells: list[Value | None]) -> list[Value | None]:
        """The cells, with `Late`, `LATE` and `late.` all in the commonest spelling."""
        if None in cells:
            self.has_blanks.add(column)
        counts = Counter(cell for cell in cells if cell is not None)
        if column.type != "text":
            self.values[column] = list(counts)
            return cells
        plain = {cell: normalize("NFKC", str(cell)).casefold().rstrip(".") for cell in counts}
        usual: dict[str, Value] = {}
        for cell, key in plain.items():
            if counts[cell] > counts[usual.setdefault(key, cell)]:
                usual[key] = cell
        self.values[column] = list(usual.values())
        for value in usual.values():
            self.add_spelling(Cell(column, str(value), str(value)))
            if _MONTH.fullmatch(str(value)) and keys(column.name)[-1:] in (("month",), ("period",)):
                name = calendar.month_name[month_number(str(value))]
                for other in {name, name[:3]} - {value}:
                    self.add_spelling(Cell(column, str(value), other))
        return [None if cell is None else usual[plain[cell]] for cell in cells]

    def _fill(self, rows: Iterable[tuple[Value | None, ...]]) -> None:
        database, name = self._database, identifier(self.name)
        columns = ", ".join(identifier(column.name) for column in self.columns)
        database.execute("PRAGMA temp_store = MEMORY")
        database.execute(f"CREATE TABLE {name} ({columns})")
        marks = ", ".join("?" * len(self.columns))
        database.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        database.commit()
        database.create_aggregate("MEDIAN", 1, _Median)  # type: ignore[arg-type]
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )

    def add_spelling(self, cell: Cell) -> None:
        phrase = keys(cell.spelling[:300])
        if phrase and phrase not in self.phrases:
            for key in set(phrase):
                self.phrases_with[key].append(phrase)
        if phrase:
            self.phrases[phrase].append(cell)

    def run(self, sql: str, timeout_s: float, max_rows: int) -> list[tuple[Any, ...]]:
        """Raises TooLarge when time runs out, and sqlite3.DatabaseError for anything but a read."""
        with self._lock:
            deadline = time.monotonic() + timeout_s
            self._database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            try:
                return self._database.execute(sql).fetchmany(max_rows)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                    raise
                raise TooLarge(f"the query took over {timeout_s:g} s (tables.timeout_s)") from None

    @property
    def is_data(self) -> bool:
        return is_data(self.table.source, self.row_count)

    def holds(self, text: str) -> bool:
        return keys(text) in self.phrases

    def is_unique(self, column: Column) -> bool:
        return len(self.values[column]) == self.row_count

    def is_id(self, column: Column) -> bool:
        return not _ID_KEYS.isdisjoint(self.column_keys[column][-1:])

    def is_year(self, column: Column) -> bool:
        values = self.values[column]
        return (
            column.type == "integer"
            and not self.currency(column)
            and all(isinstance(value, int) and 1800 <= value <= 2100 for value in values)
        )

    def is_measure(self, column: Column) -> bool:
        numeric = column.type in ("integer", "number")
        return numeric and not self.is_id(column) and not self.is_year(column)

    def true_values(self, column: Column) -> tuple[Value, ...]:
        """For a yes/no column, the ways in which it says yes."""
        values = self.values[column]
        if len(values) > 4 or {str(v).lower() for v in values} - vocabulary.TRUE - vocabulary.FALSE:
            return ()
        return tuple(value for value in values if str(value).lower() in vocabulary.TRUE)

    def currency(self, column: Column) -> str:
        marks = (column.unit.lower(), *self.column_keys[column])
        symbols = [vocabulary.CURRENCIES.get(mark, mark) for mark in marks]
        return next((s.upper() for s in symbols if s[-1:] in tuple("$£€¥₹")), "")

    def seconds(self, column: Column) -> int | None:
        """The length of the column's unit, if that is one of time."""
        own = {*self.column_keys[column], *keys(column.unit)}
        if "min" in own and len(own) > 1 and self.column_keys[column][0] != "min":
            return 60
        return next((n for unit, n in vocabulary.SECONDS.items() if keys(unit)[0] in own), None)
