"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from manyhop.engine.documents.blocks import Grid, Parsed, Row
from manyhop.engine.documents.limits import check_table
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput

_DECLARED = re.compile(r'"?sep=(.)"?[^\S\n]*\n', re.IGNORECASE)
_DOTTED_THOUSANDS = re.compile(r"(?<![\w.,:])[1-9]\d{0,2}\.\d{3}(?![\d.])")
_GUARDED = re.compile(r'="([^"]*)"|\'([-+=@\d].*)')
"""How exports stop a spreadsheet from reading text as a number or a formula."""


def _delimiter(text: str) -> str:
    """The one that gives most lines the same width. `csv.Sniffer` trips on title rows."""

    def regularity(delimiter: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, 200) if len(row) > 1)
        lines, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return lines, width if delimiter != "," else 0

    best = max("\t;|,", key=regularity)
    lines = sum(bool(line.strip()) for line in text[:100_000].split("\n")[:200])
    return best if regularity(best)[0] > min(1, lines - 1) else ","


def _cell(text: str) -> str:
    text = " ".join(text.split())
    guarded = _GUARDED.fullmatch(text)
    return (guarded[1] or guarded[2] or "") if guarded else text


def _usual_mark(text: str, delimiter: str) -> str | None:
    """Semicolons stand in for commas where those mark decimals. Tabs are used everywhere."""
    if delimiter == ";" or (delimiter != "," and _DOTTED_THOUSANDS.search(text)):
        return None
    return "."


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    text = read_text(path, settings)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _delimiter(text)
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    start = 0
    for number, fields in enumerate(reader, 1):
        verbatim = "".join(lines[start : reader.line_num]).strip("\n")
        if reader.line_num == len(lines) > start + 1 and verbatim.count('"') % 2:
            raise BadInput(f"line {start + 1} opens a quotation mark that is never closed")
        start = reader.line_num
        cells = [_cell(field) for field in fields]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not verbatim.startswith("```"):  # a fence, copied with the table
            rows.append(Row(tuple(cells), verbatim, number))
            check_table(len(rows), len(cells), settings)
    return [Parsed([Grid(tuple(rows), sheet="", decimal_mark=_usual_mark(text, delimiter))])]
