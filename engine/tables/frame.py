"""One table in a private, read-only SQLite database, with an index of its values."""

import calendar
import math
import re
import sqlite3
import statistics
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import Any, NamedTuple
from unicodedata import normalize

from manyhop.engine.documents.dates import MONTH_NAME, MONTHS, month_number
from manyhop.engine.documents.types import Column, Table, is_data_file
from manyhop.engine.errors import TooLarge
from manyhop.engine.retrieval.protocol import Alias
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.headers import header_keys, may_be_short, spelt_by_title
from manyhop.engine.tables.query import Lookup, Value, identifier
from manyhop.engine.tables.units import Unit, unit_of
from manyhop.engine.tables.words import Keys, is_doer, keys, name_words, root, stem

_READABLE_ROWS = 25
_MAX_CATEGORIES = 60
_PARTICLES = ("up", "out", "off", "down", "over", "show", "ups", "outs", "offs", "shows")
_KINDS = frozenset(map(stem, vocabulary.KINDS))
_NUMBERED = frozenset(vocabulary.NUMBERED.split())
_MONTH = re.compile(MONTH_NAME, re.IGNORECASE)
_STYLED = re.compile(r"(?:Dr|Mrs?|Ms|[A-Z](?=\.))\.? [A-Z][a-z]")
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_ID_KEYS = {"id", "no", "number", "num", "ref", "code", "key", "号"}


def is_data(source: str, rows: int) -> bool:
    """Whether a table is for computing over, unlike a short one that illustrates a text."""
    return rows > _READABLE_ROWS or is_data_file(source)


class Cell(NamedTuple):
    """A value of a text column, under its own spelling or an alias."""

    column: Column
    value: str
    spelling: str
    passage_id: str | None = None
    """What gives the alias: a passage, or one of the frame's registers."""


class _Median:
    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: float | None) -> None:
        if value is not None:
            self.values.append(value)

    def finalize(self) -> float | None:
        return statistics.median(self.values) if self.values else None


def _with_labels(table: Table) -> Table:
    """Plant 64 and engine no. 8 are categories, although they are written as numbers."""

    def is_label(at: int, column: Column) -> bool:
        words = name_words(column.name)
        if column.type != "integer" or column.unit or not words:
            return False
        values = {value for row in table.rows if isinstance(value := row[at], int)}
        if not 1 < len(values) <= min(_MAX_CATEGORIES, len(table.rows) / 4):
            return False
        # A crew of 0 to 5 is a size; quantities seldom run from 61 to 64.
        is_serial = min(values) > 20 and max(values) - min(values) < 2 * len(values) < 30
        is_thing = len(words) == 1 and (words[0] in _NUMBERED or is_serial)
        return min(values) > 0 and (words[-1] in _ID_KEYS or (is_thing and words[0][-1] != "s"))

    labels = {at for at, column in enumerate(table.columns) if is_label(at, column)}
    if not labels:
        return table
    columns = tuple(
        column.model_copy(update={"type": "text"}) if at in labels else column
        for at, column in enumerate(table.columns)
    )
    rows = tuple(
        tuple(str(v) if at in labels and v is not None else v for at, v in enumerate(row))
        for row in table.rows
    )
    return table.model_copy(update={"columns": columns, "rows": rows})


def _is_serial(column: Column, cells: list[Value | None]) -> bool:
    """A long run of rising whole numbers with few gaps is the rows' numbering."""
    numbers = [cell for cell in cells if isinstance(cell, int)]
    if column.unit or len(numbers) != len(cells) or len(numbers) <= _READABLE_ROWS:
        return False
    return all(0 < later - earlier < 10 for earlier, later in pairwise(numbers))


class Frame:
    """The database holds this table alone, so no query can reach another, a file or the network."""

    def __init__(self, table: Table) -> None:
        table = _with_labels(table)
        self.table = table.model_copy(update={"rows": ()})
        self.columns, self.row_count = table.columns, len(table.rows)
        self.digest = hash(table.rows)
        self.name = "_".join(table.title.split(":")[0].lower().split()[:6]) or "data"
        self.name = self.name.replace("sqlite_", "")  # a reserved prefix
        title = name_words(f"{table.title} {table.source.rpartition('.')[0]}")
        self.title_keys = frozenset(
            stem(word) for word in (*title, *(a + b for a, b in pairwise(title) if b in _PARTICLES))
        )
        """The title's words, with `top-up` as one."""
        nouns = [word for word in name_words(table.title) if word not in vocabulary.FILES]
        nouns = list(takewhile(lambda word: word.isalpha() and word[:3] not in MONTHS, nouns))
        self.qualifiers = {stem(word) for word in nouns[:-1] if word[-1] != "s" and self.is_data}
        """Of `van sessions`, the rows are sessions and not vans."""
        headers = [word for column in table.columns for word in name_words(column.name)]
        self.long_words = spelt_by_title(headers, title)
        self.column_keys = {c: header_keys(c, self.long_words) for c in table.columns}
        self.name_words = {*title, *headers}
        self.name_keys = self.title_keys.union(*self.column_keys.values())
        """The words of the title and the headers."""
        self.keys = set(self.name_keys)
        """Every word of the table."""
        self.short_words = {
            w for w in self.name_words if may_be_short(w) and stem(w) in self.name_keys
        }
        self.short_words -= {*MONTHS}
        """The words of headers that may be abbreviations."""
        self._serials = {
            column
            for at, column in enumerate(table.columns[:1])
            if _is_serial(column, [row[at] for row in table.rows])
        }
        self._units = {
            c: unit_of(name_words(f"{c.name} {c.unit}")) if c.type != "text" else None
            for c in table.columns
        }
        self.values: dict[Column, list[Value]] = {}
        self.has_blanks: set[Column] = set()
        self.phrases: dict[Keys, list[Cell]] = defaultdict(list)
        self.phrases_with: dict[str, list[Keys]] = defaultdict(list)
        """By the root of each word, for both the phrases and the attributes."""
        # What other documents say, filled in once when the table is loaded.
        self.names: dict[tuple[Column, Value], Alias] = {}
        """For a code: what it stands for."""
        self.attributes: dict[Keys, list[Cell]] = defaultdict(list)
        """The values of which a register says this: the vans of one depot."""
        self.glosses: dict[Keys, str] = {}
        """The words of headers, by what they stand for."""
        self.lookups: list[tuple[Column, Lookup]] = []
        self.registers: dict[str, Table] = {}
        self.nouns: dict[Column, set[str]] = defaultdict(set)
        """The words under which registers list a column's values."""
        self.described: set[str] = set()
        """The roots of the words that are said of every row."""
        self.left_out: set[str] = set()
        cells = [
            self._index(column, [row[at] for row in table.rows])
            for at, column in enumerate(table.columns)
        ]
        self.categories = [
            column
            for column, values in self.values.items()
            if column.type == "text" and 1 < len(values) <= min(_MAX_CATEGORIES, self.row_count - 1)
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

    def _file(self, cell: Cell, index: dict[Keys, list[Cell]]) -> None:
        if not (phrase := keys(cell.spelling[:300])):
            return
        if phrase not in self.phrases and phrase not in self.attributes:
            is_name = not cell.passage_id or cell.spelling.istitle()
            self.keys.update(phrase if index is self.phrases and is_name else ())
            for key in set(map(root, phrase)):
                self.phrases_with[key].append(phrase)
        if all(known[:3] != cell[:3] for known in index[phrase]):
            index[phrase].append(cell)

    def add_spelling(self, cell: Cell) -> None:
        self._file(cell, self.phrases)

    def add_attribute(self, cell: Cell) -> None:
        self._file(cell, self.attributes)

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
        phrase = keys(text)
        return phrase in self.phrases or phrase in (*self.attributes, *self.column_keys.values())

    def knows(self, key: str) -> bool:
        return key in self.keys or root(key) in self.phrases_with

    def is_noun(self, key: str) -> bool:
        return any(key in nouns for nouns in self.nouns.values())

    def meaning(self, column: Column, value: Value) -> str:
        return alias.text if (alias := self.names.get((column, value))) else str(value)

    def is_kind(self, column: Column) -> bool:
        """Whether it says what sort of thing a row is, rather than who or where."""
        name = self.column_keys[column]
        if column not in self.categories or "shift" in name:
            return False
        is_named = not _KINDS.isdisjoint(name[:-1] if name[1:] == ("code",) else name)
        is_coded = [v for v in self.values[column] if (column, v) in self.names]
        return is_named or any(self.meaning(column, value).islower() for value in is_coded)

    def is_people(self, column: Column) -> bool:
        """Whether it says who did something: `Fitter`, `Agent Name`, `Issued By`."""
        words = [word for word in name_words(column.name) if word not in vocabulary.NAMING]
        if column.type != "text" or not words or self.true_values(column):
            return column.type == "text" and self.column_keys[column] == ("name",)
        if all(_STYLED.match(str(value)) for value in self.values[column][:5]):
            return True
        is_agent = words[-1] == "by" or words[0] == "assigned" or is_doer(words[-1])
        return is_agent and not any(str(value).islower() for value in self.values[column][:1])

    def is_coded(self, column: Column) -> bool:
        """Whether it has codes that no document was found to explain."""
        return any(self.meaning(column, value).isupper() for value in self.values[column])

    def is_unique(self, column: Column) -> bool:
        return len(self.values[column]) == self.row_count

    def is_key(self, column: Column) -> bool:
        """Whether rows with one value have one date, as the lines of an order do."""
        dates = [identifier(other.name) for other in self.columns if other.type == "date"]
        pairs = ", ".join((identifier(column.name), *dates[:1]))
        sql = f"SELECT COUNT(*) FROM (SELECT DISTINCT {pairs} FROM {identifier(self.name)})"
        return bool(self.run(sql, math.inf, 1)[0][0] <= len(self.values[column]) + 1)

    def is_id(self, column: Column) -> bool:
        return column in self._serials or not _ID_KEYS.isdisjoint(self.column_keys[column][-1:])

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

    def size(self, column: Column) -> float:
        """The middle one of a measure's values; 0 for any other column."""
        values = self.values[column] if self.is_measure(column) else []
        return statistics.median(abs(float(value)) for value in values) if values else 0

    def is_tally(self, column: Column) -> bool:
        """A number of things, such as passengers."""
        is_plain = not (self.unit(column) or self.currency(column) or self.true_values(column))
        return column.type == "integer" and self.is_measure(column) and is_plain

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

    def unit(self, column: Column) -> Unit | None:
        return self._units[column]
