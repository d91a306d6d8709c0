"""XLSX: each visible sheet's cells as the spreadsheet shows them, and the numbers behind them."""

import datetime
import re
import zipfile
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.cell import get_column_letter, range_boundaries

from manyhop.engine.documents.blocks import Block, Grid, Parsed, Row
from manyhop.engine.documents.limits import check_archive, check_table
from manyhop.engine.documents.settings import DocumentSettings

# The streaming reader knows neither merged ranges nor, until it has read them all, how many rows
# hold values. Scanning the sheet's XML for them takes a fraction of its time.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_HIDDEN_COLUMNS = re.compile(rb'<(?:\w+:)?col\s[^>]*\bhidden="(?:1|true)"[^>]*>')
_FILLED_ROW = re.compile(rb"</(?:v|is)></c>(?:<c [^>]*/>)*</row>")
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_CURRENCY = re.compile(r'\[\$([^\]-]+)|"\s*([^"]{1,8}?)\s*"|(?<!\[)([$£€¥￥])')
_SCALED = re.compile(r"(?<=[0#])(,+)([^0#]*)$")
"""Each comma after a format's last digit shows the value a thousand times smaller."""
_LAST_COLUMN = 16_384

Shown = tuple[str, int | float | None]


def _number(value: float, number_format: str) -> Shown:
    style = number_format.split(";")[0]
    digits = re.sub(r'\[[^\]]*\]|"[^"]*"|[\\_*].', "", style)
    if re.fullmatch(r"0{2,}", digits) and value == int(value):
        return str(int(value)).zfill(len(digits)), None
    if scale := _SCALED.search(style):
        if re.search(r"[^\W\d_]", scale[2]):  # 1,235k is given in full
            style, digits = style[: scale.start()], "#,##0"
        else:  # a caption says "in thousands"
            value /= 1000 ** len(scale[1])
    exact = float(f"{value * 100 if '%' in digits else value:.15g}")
    text = f"{abs(exact):.15g}"
    if "0" in digits and not re.search("[Ee/]", digits) and abs(exact) < 1e15:
        places = len(re.sub("[^0#]", "", digits.partition(".")[2]))
        rounded = Decimal(text).quantize(Decimal(10) ** -min(places, 10), ROUND_HALF_UP)
        text = f"{rounded:,f}" if "," in digits else f"{rounded:f}"
    if "%" in digits:
        text += "%"
    elif unit := _CURRENCY.search(style):
        name = unit[1] or unit[2] or unit[3]
        if not name.isalpha():
            text = name + text if re.search("[$£€¥￥]", name) else text
        else:
            text = f"{text} {name}"
    return "-" * (exact < 0) + text, int(exact) if exact.is_integer() else exact


def _shown(cell: Any) -> Shown:
    value = cell.value
    if value is None:
        return "", None
    if isinstance(value, bool):
        return str(value).upper(), None
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime.datetime | datetime.time):
        return re.sub(r"( 00:00)?:00(\.\d+)?$", "", str(value)), None
    return " ".join(str(value).split()), None


def _hidden_columns(xml: bytes) -> set[int]:
    """From 0. Those of a collapsed group are only folded away, with a button to show them."""
    hidden: set[int] = set()
    for tag in _HIDDEN_COLUMNS.findall(xml.partition(b"sheetData")[0]):
        given = {key: int(value) for key, value in re.findall(rb'(\w+)="(\d+)"', tag)}
        if not given.get(b"outlineLevel"):
            hidden.update(range(given[b"min"] - 1, min(given[b"max"], _LAST_COLUMN)))
    return hidden


def _rows(sheet: Any, xml: bytes, settings: DocumentSettings) -> tuple[list[Row], set[int]]:
    """The rows, and the hidden columns whose values were left out of them."""
    hidden = _hidden_columns(xml)
    rows: list[Row] = []
    left_out: set[int] = set()
    merged: dict[int, list[tuple[int, int, int]]] = {}
    for reference in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(reference.decode())
        merged.setdefault(top, []).append((left - 1, min(right, settings.max_columns), bottom))
    covering: list[tuple[int, int, int, Shown]] = []
    count = 0
    sheet.reset_dimensions()  # some writers declare them wrongly
    for number, cells in enumerate(sheet.iter_rows(), 1):
        shown = [_shown(cell) for cell in cells]
        while shown and not shown[-1][0]:
            shown.pop()
        if not shown:
            continue
        check_table(count := count + 1, len(shown), settings)
        covering = [span for span in covering if span[2] >= number]
        starting = []
        for left, right, bottom in merged.get(number, ()):
            # A merged cell shows in the first visible column that it covers.
            first = next((at for at in range(left, right) if at not in hidden), None)
            if left < len(shown) and first is not None:
                shown += [("", None)] * (first + 1 - len(shown))
                shown[left], shown[first] = ("", None), shown[left]
                starting.append((first, right, bottom))
        left_out.update(at for at, (text, _) in enumerate(shown) if text and at in hidden)
        verbatim = "\t".join(
            text for at, (text, _) in enumerate(shown) if text and at not in hidden
        )
        if not verbatim:
            continue
        covering += [(left, right, bottom, shown[left]) for left, right, bottom in starting]
        copies: set[int] = set()
        for left, right, _, value in covering:
            shown += [("", None)] * (right - len(shown))
            shown[left:right] = [value] * (right - left)
            copies.update(range(left, right))
        copies -= {left for left, _, _ in starting}
        shown = [("", None) if at in hidden else one for at, one in enumerate(shown)]
        texts, numbers = zip(*shown, strict=True)
        rows.append(Row(texts, verbatim, number, exact=numbers, copies=frozenset(copies)))
    return rows, left_out


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    check_archive(path, settings)
    blocks: list[Block] = []
    warnings = []
    with path.open("rb") as file, zipfile.ZipFile(path) as archive:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        rows = 0
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                warnings.append(f"the hidden sheet {sheet.title} was left out")
                continue
            xml = archive.read(sheet._worksheet_path)
            check_table(rows := rows + len(_FILLED_ROW.findall(xml)), 0, settings)
            if _UNCOMPUTED.search(xml):
                warnings.append(
                    f"sheet {sheet.title} has formulas without results; "
                    "open and save it in a spreadsheet program"
                )
            grid, left_out = _rows(sheet, xml, settings)
            if left_out:
                letters = ", ".join(get_column_letter(at + 1) for at in sorted(left_out))
                warnings.append(f"hidden columns of sheet {sheet.title} were left out: {letters}")
            blocks.append(Grid(tuple(grid), sheet=sheet.title))
    return [Parsed(blocks, warnings=tuple(warnings))]
