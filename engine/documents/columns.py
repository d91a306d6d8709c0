"""Give a table's columns their types. A whole column decides how its values are read."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from manyhop.engine.documents.blocks import Row
from manyhop.engine.documents.dates import whole_date
from manyhop.engine.documents.layout import Layout
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.types import Column

Value = str | int | float | None

_MISSING = {"", "-", "--", "–", "—", "n/a", "#n/a", "null", "nan", "?"}
_NO_NUMBER = {"na", "n.a.", "none", "nil", "tbc", "tbd", "unknown", "无"}
_FAILED_FORMULA = re.compile(r"#[A-Z/0]+[!?]|-?inf")
_CURRENCY = (
    r"[A-Z]{0,2}[$£€¥₹]|USD|GBP|EUR|CNY|RMB|JPY|CHF|CAD|AUD|INR|SEK|NOK|DKK|NZD|SGD|HKD|ZAR"
    r"|(?:Rs|kr)\.?|R(?=[\d ,]+[.,]\d\d\b)"  # R20633 is a receipt, and no sum in rand
)
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[-−])?"
    r"(?P<digits>\d(?:[\d.,'’ ]*\d)?|[.,]\d+)(?P<power>[eE][-+]?\d\d?)?"
    r"\s*(?P<after>[%$£€¥]|[^\W\d_]{1,8}(?:/[a-z]{1,5})?)?(?P<minus>-)?(?(open)\))"
)
_ACCOUNTING = re.compile(rf"({_CURRENCY})\s*(?:\((.+)\)|-)")
"""A spreadsheet's accounting format puts the currency before the bracket, and a dash for 0."""
_SCALE = re.compile(r"k|mn?|bn|thousands?|[mb]illions?|[千万亿]+元?", re.IGNORECASE)
_GROUPED = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}'’ ]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}})"
        rf"(?:[{mark}]\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
_IDENTIFIER = re.compile(r"(?:^|[\s_])(?:id|code|zip|postcode|phone|sku|ref)$|编号|代码|电话", re.I)
_EPOCH = datetime.date(1899, 12, 30)
_RECENT_DAYS = range(32874, 54789)
"""1990 to 2049."""
_COMPACT_DATE = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)$")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_NAMES_DATES = re.compile(
    r"(?<!to )\bdate[ds]?\b|\b(?:dob|birthday|deadline|timestamp|datetime|expir(?:y|es))$"
    r"|(?:ed|due) (?:on|at)$|^(?:day|when|week (?:ending|commencing|starting))$"
    r"|^valid (?:from|to|until)$|日期|[^时小]时间$",
    re.IGNORECASE,
)
_NAMES_AMOUNTS = re.compile(
    r"[$£€¥%]|salar|wage|\bpay\b|cost|price|amount|total|revenue|sales|value|budget|income|fee"
    r"|balance|spend|count|qty|quantit|units|mile|\bkm\b|weight|population|[额价费量薪资]",
    re.IGNORECASE,
)
_NAMES_LABELS = re.compile(
    r"(?:year|quarter|month|week|tier|level|grade|band|floor|room|phase|order|invoice|account)"
    r"(?: number)?|.*(?:\bno\.?|[#号])",
    re.IGNORECASE,
)
_NAMES_RECORDS = re.compile(
    r"[#№号]|\b(?:id|no|nr|nbr|num|number|key)\.?$"
    r"|^(?:ticket|invoice|order|account|case|job|serial|reference)$",
    re.IGNORECASE,
)
_ESTIMATE = re.compile(
    r"(?:about|approx(?:\.|imately)?|around|roughly|circa|ca?\.|[~≈约])\s*\W?\d.*"
    r"|\W?\d[\d.,]*\s*(?:\?|or so|\(?(?:approx|est)\.?\)?|左右)",
    re.IGNORECASE,
)
_YEARS = range(1900, 2100)
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[- ]?)?totals?(?:\W.*)?|.*\s(?:sub-?)?total:?|sum|average|overall"
    r"|.{0,8}[合总小]\s*计[:：]?",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[A-Z]{1,2}\d{1,3}|\d{1,3}[ACDX]")
"""Among routes or rooms 7 and 12, `X4` and `9A` show that the numbers are names."""
_BARE_TOTAL = re.compile(r"(?:(?:grand|sub)[- ]?)?totals?:?|[合总小]\s*计[:：]?", re.IGNORECASE)


class _Amount(NamedTuple):
    digits: str
    power: str
    negative: bool
    unit: str

    def marks(self) -> set[str]:
        """The decimal marks under which the digits are a well-formed number."""
        return {mark for mark, form in _GROUPED.items() if form.fullmatch(self.digits)}

    def value(self, mark: str) -> int | float:
        digits = re.sub(rf"[^\d{mark}]", "", self.digits).replace(mark, ".") + self.power
        number = int(digits) if digits.isdigit() else float(digits)
        return -number if self.negative else number


def _amount(cell: str) -> _Amount | None:
    if booked := _ACCOUNTING.fullmatch(cell):
        cell = f"({booked[1]}{booked[2]})" if booked[2] else f"{booked[1]}0"
    match = _AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell)) if len(cell) < 40 else None
    if match is None:
        return None
    negative = match["open"] or match["inner"] or match["minus"] or match["sign"] not in (None, "+")
    unit = " ".join(filter(None, (match["before"], match["after"])))
    amount = _Amount(match["digits"], match["power"] or "", bool(negative), unit)
    return amount if amount.marks() else None


def _amounts(name: str, counts: Counter[str]) -> dict[str, _Amount]:
    """Empty unless nearly all cells are quantities. Leading zeros mark an identifier."""
    if _IDENTIFIER.search(name) or any(re.fullmatch(r"0\d+|\d{16,}", cell) for cell in counts):
        return {}
    cells = [cell for cell in counts if cell.lower() not in _NO_NUMBER]
    rows = sum(counts[cell] for cell in cells)
    if (
        any(map(str.isdigit, cells))
        and sum(counts[c] for c in cells if _LABEL.fullmatch(c)) > rows / 20
    ):
        return {}
    amounts, others, other_rows = {}, 0, 0
    for cell in cells:
        if amount := _amount(cell):
            amounts[cell] = amount
        elif not _FAILED_FORMULA.fullmatch(cell):
            others, other_rows = others + 1, other_rows + counts[cell]
            # Where few numbers repeat down many rows, one stray is a large share of the values.
            if others > len(cells) / 4 and other_rows > rows / 20:
                return {}
    return amounts


def _settled_mark(amounts: Collection[_Amount]) -> set[str]:
    return {mark for amount in amounts if len(marks := amount.marks()) == 1 for mark in marks}


def _text(name: str, cells: Collection[str], problem: str = "") -> tuple[Column, dict[str, Value]]:
    """An accent that macOS stored apart from its letter makes no second value."""
    values: dict[str, Value] = {cell: unicodedata.normalize("NFC", cell) for cell in cells}
    return Column(name=name, type="text", problem=problem), values


def _left_out(kind: str, others: Sequence[str]) -> str:
    return f"values that are not {kind}, such as {others[0]!r}, are left out" if others else ""


def _numbers(
    name: str, cells: Collection[str], amounts: dict[str, _Amount], usual_mark: str | None
) -> tuple[Column, dict[str, Value]]:
    units = {amount.unit for amount in amounts.values()} - {""}
    if len({unit.lower().removesuffix("s") for unit in units}) > 1:
        return _text(name, cells, f"it mixes the units {', '.join(sorted(units)[:4])}")
    marks = _settled_mark(amounts.values())
    if len(marks) > 1:
        return _text(name, cells, "it mixes decimal points and decimal commas")
    unclear = next((cell for cell, a in amounts.items() if re.search("[.,]", a.digits)), None)
    mark = marks.pop() if marks else usual_mark
    if mark is None and unclear:
        advice = "set documents.decimal_mark and ingest the file again"
        return _text(name, cells, f"{unclear} could be a decimal or thousands; {advice}")
    unit = max(sorted(units), key=len, default="")
    for cell, amount in amounts.items():
        # Beside 1.2k, 300 may or may not be in thousands. Beside 12%, 0.15 may be 15%.
        size = 0 if amount.unit else abs(amount.value(mark or "."))
        if size and (_SCALE.fullmatch(unit) or (unit == "%" and size < 1)):
            return _text(name, cells, f"it mixes values in {unit} with bare ones, such as {cell}")
    values: dict[str, Value] = {cell: a.value(mark or ".") for cell, a in amounts.items()}
    others = [cell for cell in cells if cell not in amounts and cell.lower() not in _NO_NUMBER]
    column = Column(
        name=name,
        type="integer" if all(isinstance(value, int) for value in values.values()) else "number",
        unit=unit,
        problem=_left_out("numbers", others),
    )
    return column, values


def _dates(name: str, cells: Collection[str], order: str) -> tuple[Column, dict[str, Value]] | None:
    spelt, others = {}, []
    for cell in cells:
        if date := whole_date(cell):
            spelt[cell] = date
        elif cell.lower() not in _NO_NUMBER:
            others.append(cell)
            if len(others) > len(cells) / 4:
                return None
    if not spelt:
        return None
    orders = {date.order for date in spelt.values() if date.order}
    if len(orders) > 1:
        return _text(name, cells, "it mixes day-first and month-first dates")
    order = orders.pop() if orders else order
    values: dict[str, Value] = {}
    for cell, date in spelt.items():
        if (day := date.read(order)) is None:
            advice = "set documents.date_order and ingest the file again"
            return _text(name, cells, f"{cell} could be day first or month first; {advice}")
        values[cell] = day.isoformat()
    return Column(name=name, type="date", problem=_left_out("dates", others)), values


def _are_serials(cells: Collection[str]) -> bool:
    """Whether they could be dates that lost their format in a spreadsheet, which counts days."""
    return bool(cells) and all(re.fullmatch(r"[2-6]\d{4}(?:\.\d+)?", cell) for cell in cells)


def _serial_dates(name: str, cells: Collection[str]) -> tuple[Column, dict[str, Value]] | None:
    """Figures that only their header shows to be dates: 47861, or 20310113."""
    if not _NAMES_DATES.search(_CAMEL.sub(" ", name)):
        return None
    dashed = {cell: _COMPACT_DATE.sub(r"\1-\2-\3", cell) for cell in cells}
    if dashed.keys() != set(dashed.values()) and (typed := _dates(name, dashed.values(), "auto")):
        return typed[0], {cell: typed[1].get(dashed[cell]) for cell in cells}
    if not _are_serials(cells):
        return None
    days = {cell: _EPOCH + datetime.timedelta(int(cell[:5])) for cell in cells}
    return Column(name=name, type="date"), {cell: day.isoformat() for cell, day in days.items()}


def _doubted(column: Column, cells: Collection[str]) -> Column:
    """Under `shipped`, 47861 may be a quantity or a day. It stays a number, and says so."""
    is_recent = _are_serials(cells) and all(int(cell[:5]) in _RECENT_DAYS for cell in cells)
    name = _CAMEL.sub(" ", column.name)
    if not is_recent or _NAMES_AMOUNTS.search(name) or _NAMES_RECORDS.search(name):
        return column
    problem = (
        f"values such as {next(iter(cells))} were read as numbers; if they are dates that lost "
        "their format, put the word date in the header"
    )
    return column.model_copy(update={"problem": problem})


def _stray(name: str, counts: Counter[str]) -> str:
    """The problem of a column too short to outvote one word, if it is plainly one of amounts."""
    if counts.total() > 20 or _IDENTIFIER.search(name):
        return ""
    cells = [cell for cell in counts.elements() if cell.lower() not in _NO_NUMBER]
    words = [cell for cell in cells if not _amount(cell)]
    if len(words) != 1 or len(cells) < 3 or _NAMES_RECORDS.search(_CAMEL.sub(" ", name)):
        return ""
    # A list of properties has all kinds of things under `Value`.
    names_amounts = _NAMES_AMOUNTS.search(name) and name.lower() != "value"
    if names_amounts or _ESTIMATE.fullmatch(words[0]):
        return f"it was read as text because {words[0]!r} is not a number"
    return ""


def _are_labels(column: Column, values: Collection[Value], is_first: bool) -> bool:
    """Whether a column's numbers name their rows, as years and tiers do, and are not for adding."""
    if column.unit or column.type != "integer":
        return False
    if _NAMES_LABELS.fullmatch(_CAMEL.sub(" ", column.name)):
        return True
    is_round = all(value in _YEARS[::50] for value in values)  # as amounts tend to be
    are_years = not is_round and all(value in _YEARS for value in values)
    return (is_first or are_years) and not _NAMES_AMOUNTS.search(column.name)


def _without_totals(layout: Layout) -> list[tuple[Row, str]]:
    """A total would be counted twice. A firm called Total Freight has its other cells filled."""

    def words(row: Row) -> list[str]:
        return list(dict.fromkeys(c for c in row.cells if c not in _MISSING and not _amount(c)))

    def is_total(row: Row, at: int) -> bool:
        label = next((cell for cell in row.cells if cell), "")
        if not any(map(_TOTAL.fullmatch, row.cells[:3])) or len(texts := words(row)) > 2:
            return False
        sparse = len(texts) < max(
            len(words(other)) for other in layout.rows[max(0, at - 3) : at + 3]
        )
        if sparse and len(texts) == 2 and not _TOTAL.fullmatch(texts[0]):
            # `East | Average` sums up the rows above. In `Ann | Average` it is Ann's rating.
            above = [r for r, _ in kept[-5000:]]
            repeats = bool(above) and texts[0] in above[-1].cells
            return repeats or bool(_BARE_TOTAL.fullmatch(texts[1])) or _adds_up(row, above)
        if sparse or _BARE_TOTAL.fullmatch(label):
            return len(texts) == 1 or sparse
        return bool(_TOTAL.fullmatch(label)) and _adds_up(row, [r for r, _ in kept[-5000:]])

    kept: list[tuple[Row, str]] = []
    for at, (row, group) in enumerate(zip(layout.rows, layout.groups, strict=True)):
        if not is_total(row, at):
            kept.append((row, group))
    return kept


def _adds_up(row: Row, above: Sequence[Row]) -> bool:
    """Whether one of the row's numbers is the sum of two or more of those directly above it."""

    def number(cell: str) -> float:
        amount = _amount(cell)
        return amount.value(max(amount.marks())) if amount else 0

    for at, cell in enumerate(row.cells):
        target, total = number(cell), 0.0
        for count, other in enumerate(reversed(above) if target else ()):
            total += 0 if at in other.copies else number(other.cells[at])
            if count and abs(total - target) < 0.011:
                return True
    return False


def typed_table(
    layout: Layout, decimal_mark: str | None, settings: DocumentSettings
) -> tuple[tuple[Column, ...], tuple[tuple[Value, ...], ...]]:
    """Columns and rows. What cannot be read safely stays text, and its column says why."""
    kept = _without_totals(layout)
    rows = [row for row, _ in kept]
    distinct = [
        Counter(row.cells[at] for row in rows if row.cells[at].lower() not in _MISSING)
        for at in range(len(layout.headers))
    ]
    amounts = [_amounts(name, cells) for name, cells in zip(layout.headers, distinct, strict=True)]
    marks = _settled_mark([amount for column in amounts for amount in column.values()])
    if settings.decimal_mark != "auto":
        decimal_mark = settings.decimal_mark
    elif marks:
        decimal_mark = marks.pop() if len(marks) == 1 else None

    columns, values = [], []
    for at, (name, cells) in enumerate(zip(layout.headers, distinct, strict=True)):
        typed = _dates(name, cells, settings.date_order)
        typed = typed or _serial_dates(name, cells)
        if typed is None and amounts[at]:
            typed = _numbers(name, cells, amounts[at], decimal_mark)
            typed = _doubted(typed[0], cells), typed[1]
        column, reading = typed or _text(name, cells, _stray(name, cells))
        read = [reading.get(row.cells[at]) for row in rows]
        if column.type in ("integer", "number"):
            # A sheet shows 2.5 as 3 under some formats; sums use what it stores.
            exact = [row.exact[at] if row.exact else None for row in rows]
            read = [shown if e is None else e for shown, e in zip(read, exact, strict=True)]
            if any(isinstance(value, float) for value in read):
                column = column.model_copy(update={"type": "number"})
            if not _are_labels(column, reading.values(), is_first=at == 0):
                # An amount in a merged cell counts once.
                read = [None if at in r.copies else v for r, v in zip(rows, read, strict=True)]
        columns.append(column)
        values.append(read)
    if any(layout.groups) and "section" not in map(str.casefold, layout.headers):
        columns.append(Column(name="Section", type="text"))
        values.append([group or None for _, group in kept])
    return tuple(columns), tuple(zip(*values, strict=True))
