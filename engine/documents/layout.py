"""Find the tables in a grid: title rows, one or two header rows, group labels and notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from manyhop.engine.documents.blocks import Grid, Prose, Row
from manyhop.engine.documents.dates import whole_date

_NUMERIC = re.compile(r"[-+−(]?\s*+(?:[A-Z]{0,3}[$£€¥￥]|[A-Z]{3} )?\s*-?\d[\d.,'\s]*[%)$£€元]?")
_PERIOD = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Layout:
    caption: str
    headers: tuple[str, ...]
    header: str
    """Verbatim; empty if the table has none."""
    rows: tuple[Row, ...]
    groups: tuple[str, ...]
    """For each row, the label of the band that it is in."""


def _is_value(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell) or (re.search(r"\d\d", cell) and whole_date(cell)))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _is_label(row: Row) -> bool:
    """One text across a wider table: a title, a band's label or a note."""
    filled = _filled(row)
    return len(row.cells) > 1 and len(set(filled)) == 1 and not _is_value(filled[0])


def _is_header(row: Row) -> bool:
    """Words, or the years and months of a table of periods."""
    values = [cell for cell in _filled(row) if _is_value(cell)]
    if not values:
        return True
    years = all(map(_PERIOD.fullmatch, values))
    periods = years or (len(values) > 2 and all(map(whole_date, values)))
    return (periods and len(set(values)) > 1) or (years and not row.cells[0])


def _trimmed(rows: Sequence[Row]) -> list[Row]:
    """The same width throughout, without the columns that are empty."""
    used = sorted({at for row in rows for at, cell in enumerate(row.cells) if cell})
    if all(len(row.cells) == len(used) for row in rows):
        return list(rows)
    return [
        replace(
            row,
            cells=tuple(row.cells[at] if at < len(row.cells) else "" for at in used),
            exact=tuple(row.exact[at] if at < len(row.exact) else None for at in used),
            copies=frozenset(new for new, at in enumerate(used) if at in row.copies),
        )
        for row in rows
    ]


def _stacked(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """A sheet may hold several tables. A new one has a gap, then words above the last's numbers."""
    current: list[Row] = []
    for at, row in enumerate(rows):
        if current and row.number and row.number - (current[-1].number or 0) > 1:
            header = next((r for r in rows[at : at + 4] if not _is_label(r)), None)
            last = next((r for r in reversed(current) if not _is_label(r)), None)
            numbers = [i for i, cell in enumerate(last.cells) if _is_value(cell)] if last else []
            if (
                header
                and _is_header(header)
                and sum(not _is_label(r) for r in current[:20]) > 1
                and any(
                    len(header.cells[i]) > 3 and not _is_value(header.cells[i]) for i in numbers
                )
                and all(header.cells != r.cells for r in current[:6] if header is row)
                and not any(map(_is_value, header.cells))
                and at + 1 < len(rows)
            ):
                yield current
                current = []
        current.append(row)
    yield current


def _preamble(rows: Sequence[Row]) -> int:
    """How many rows precede the header: titles, and short lines such as `Exported, 3 May`."""
    usual = Counter(len(_filled(row)) for row in rows[:200] if not _is_label(row)).most_common(1)
    for at, row in enumerate(rows[:15]):
        filled = _filled(row)
        if _is_label(row) or (len(filled) == 1 < len(row.cells)):
            if not row.cells[0] and _has_subheader(rows[at:]):
                return at
        elif len(filled) > 2 or usual[0][0] <= len(filled) + 1 or _has_subheader(rows[at:]):
            return at
    return 0


def _has_subheader(rows: Sequence[Row]) -> bool:
    """Whether the first row has cells that span several of the second's."""
    if len(rows) < 3 or not _is_header(rows[1]) or any(map(_is_value, rows[0].cells[:1])):
        return False
    top, below = rows[0].cells, rows[1].cells
    spans = any(
        top[at - 1] and top[at] in ("", top[at - 1]) and "" != below[at - 1] != below[at] != ""
        for at in range(1, len(top))
    )
    tall = any(upper and lower in ("", upper) for upper, lower in zip(top, below, strict=True))
    repeats = len(set(_filled(rows[1]))) < len(_filled(rows[1]))
    if top[0] and not any(top[1:]):
        return False
    merged = len(set(top)) < len(top) and all(top)
    has_values = any(_is_value(cell) for row in rows[2:6] for cell in row.cells)
    if not has_values:
        return spans and merged and tall
    return spans and (tall or repeats or merged or not top[0])


def _headers(rows: Sequence[Row], width: int) -> tuple[str, ...]:
    levels = [list(row.cells) for row in rows]
    for upper, lower in pairwise(levels):
        for at in range(1, width):
            if not upper[at] and lower[at] and lower[at - 1]:
                upper[at] = upper[at - 1]
    names: list[str] = []
    for at in range(width):
        parts = dict.fromkeys(level[at] for level in levels if level[at].strip("-–—"))
        name = base = " ".join(" ".join(parts).split()) or f"Column {at + 1}"
        copy = 1
        while name.casefold() in map(str.casefold, names):
            name = f"{base} {(copy := copy + 1)}"
        names.append(name)
    return tuple(names)


def _table(rows: list[Row], grid: Grid) -> Iterator[Prose | Layout]:
    def prose(lines: Sequence[Row]) -> Iterator[Prose]:
        for line in lines:
            yield Prose(_filled(line)[0] if _is_label(line) else line.verbatim, line.page)

    start = 0 if grid.header_rows is not None and not _is_label(rows[0]) else _preamble(rows)
    end = len(rows)
    while end > start + 2 and _is_label(rows[end - 1]) and _is_note(rows[end - 1]):
        end -= 1
    titles, body, notes = rows[:start], _trimmed(rows[start:end]), rows[end:]
    if grid.header_rows is not None and not start:
        depth = grid.header_rows
    else:
        depth = 2 if _has_subheader(body) else int(_has_header(body))
    if depth == 1 and len(body) > 2 and _is_units(body[1], body[2]):
        depth = 2
    head = body[:depth]
    repeated = {row.cells for row in head}
    data = [row for row in body[depth:] if row.cells not in repeated]
    if not data or (len(body[0].cells) == 1 and len(body[0].verbatim.split()) > 2):
        yield from prose(rows)
        return
    yield from prose(titles)
    kept, groups, group = [], [], ""
    for at, row in enumerate(data):
        if (group or at == 0) and _is_band(row, data[at + 1 : at + 2]):
            group = _filled(row)[0]
        else:
            kept.append(row)
            groups.append(group)
    captions = [grid.caption, *(" ".join(dict.fromkeys(_filled(row))) for row in titles)]
    yield Layout(
        caption=". ".join(caption.rstrip(".") for caption in captions if caption),
        headers=_headers(head, len(body[0].cells)),
        header=max((row.verbatim for row in head), key=len, default=""),
        rows=tuple(kept),
        groups=tuple(groups),
    )
    yield from prose(notes)


def _is_note(row: Row) -> bool:
    """A lone short cell at the end may be a record with nothing filled in yet."""
    text = _filled(row)[0]
    return len(text.split()) > 2 or bool(re.search(r"^[*#(]|[:：。]", text))


def _is_band(row: Row, following: Sequence[Row]) -> bool:
    """A label above the rows that it applies to. A lone id is a sparse record instead."""
    if not _is_label(row) or not following or _is_label(following[0]) or len(row.cells) < 3:
        return False
    return all(row.cells) or (bool(row.cells[0]) and not re.search(r"\d", row.cells[0]))


def _has_header(rows: Sequence[Row]) -> bool:
    first, *rest = (row.cells for row in rows[:2])
    if len(first) == 2 and first[0].endswith((":", "：")):
        return False  # a form: `Label: | value`
    if _is_header(rows[0]):
        return True
    # `Region | 2031` heads a table if what stands under the year is no year.
    pairs = [
        pair for below in rest for pair in zip(first, below, strict=True) if _is_value(pair[0])
    ]
    return bool(pairs) and all(_is_period(top) and not _is_period(cell) for top, cell in pairs)


def _is_period(cell: str) -> bool:
    return bool(_PERIOD.fullmatch(cell) or whole_date(cell))


def _is_units(row: Row, below: Row) -> bool:
    """A row that has only a unit such as `kg` or `$` above each of some values."""
    pairs = [(cell, value) for cell, value in zip(row.cells, below.cells, strict=True) if cell]
    return all(_is_value(value) and not re.search(r"\d|.{12}", cell) for cell, value in pairs)


def lay_out(grid: Grid) -> Iterator[Prose | Layout]:
    """The grid's tables, and as prose whatever is in the grid but in no table."""
    if rows := _trimmed([row for row in grid.rows if any(row.cells)]):
        for part in _stacked(rows):
            yield from _table(_trimmed(part), grid)
