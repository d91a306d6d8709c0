"""A PDF's lines, and the tables among them that have no rules between their columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby, pairwise, takewhile
from statistics import median
from typing import NamedTuple, TypeGuard, cast

from manyhop.engine.documents.blocks import Grid, Row
from manyhop.engine.documents.splitting import count_words
from manyhop.engine.language import HAN

_CELL_LINES = 5
_BREAK_IN_WORD = re.compile(rf"(?<=[{HAN}])\n(?=[{HAN}])|(?<=\w-)\n")


class Segment(NamedTuple):
    text: str
    left: float
    right: float


@dataclass(frozen=True)
class Line:
    segments: tuple[Segment, ...]
    """Runs of words with wide gaps between them."""
    page: int
    bottom: float
    size: float
    bold: bool
    in_margin: bool

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)


Item = Line | Grid


def unwrapped(cell: str) -> str:
    """On one line. A date or code that broke at a hyphen is whole again."""
    return " ".join(_BREAK_IN_WORD.sub("", cell).split())


def _aligned(lines: Sequence[Line]) -> Grid | None:
    """The lines as a table, if their segments are short and fall into columns."""
    width, count = Counter(len(line.segments) for line in lines).most_common(1)[0]
    full = [line.segments for line in lines if len(line.segments) == width]
    spans = [(min(s[at].left for s in full), max(s[at].right for s in full)) for at in range(width)]
    wordy = min(median(count_words(s[at].text) for s in full) for at in range(width)) > 5
    if len(lines) < 3 or count < 2 or wordy or any(a[1] > b[0] for a, b in pairwise(spans)):
        return None
    rows = []
    for line in lines:
        cells = [""] * width
        for text, left, right in line.segments:
            at = max(range(width), key=lambda n: min(right, spans[n][1]) - max(left, spans[n][0]))
            cells[at] = f"{cells[at]} {text}".strip()
        rows.append(Row(tuple(cells), line.text, page=line.page))
    return Grid(tuple(rows))


def _wrapped(above: Segment, below: Segment) -> Segment:
    text = unwrapped(f"{above.text}\n{below.text}")
    return Segment(text, min(above.left, below.left), max(above.right, below.right))


def _continued(row: Line, line: Line) -> Line | None:
    """The row with a line that carries it on. Cells are drawn in turn, each with all its lines."""
    cells, (first, *rest) = list(row.segments), line.segments
    drop = (line.bottom - row.bottom) / row.size
    if line.page != row.page or abs(line.size - row.size) > 1:
        return None
    if first.left > cells[-1].right and -8 < drop < 0.5:
        return replace(line, segments=(*cells, first, *rest))
    above = [at for at, c in enumerate(cells) if c.left < first.right and first.left < c.right]
    beyond = all(segment.left > cells[-1].right for segment in rest)
    if len(above) != 1 or above == [0] or not beyond or not -1 < drop < 2:
        return None
    cells[above[0]] = _wrapped(cells[above[0]], first)
    return replace(line, segments=(*cells, *rest))


def _is_row(item: Item | None) -> TypeGuard[Line]:
    return isinstance(item, Line) and len(item.segments) > 1


def _opens(lines: Sequence[Line], before: Line, row: Line, row_start: Line) -> bool:
    """Whether lines between two rows begin the second's first cell, and are no label of a band."""
    if not all(one.page == row.page and one.bold == row_start.bold for one in lines):
        return False
    drop = row_start.bottom - lines[-1].bottom
    set_apart = before.page != row.page or lines[0].bottom - before.bottom > drop + 1
    narrow = all(one.segments[0].right < row.segments[1].left for one in lines)
    return narrow and 0 < drop < 1.5 * row.size and (set_apart or not _is_row(row_start))


def _rows(items: Sequence[Item]) -> list[tuple[Item, list[Item]]]:
    """The items with each row of wrapped cells as one line, and what each was made of."""
    joined: list[tuple[Item, list[Item]]] = []
    for item in items:
        last = joined[-1][0] if joined else None
        if isinstance(item, Line) and isinstance(last, Line) and (row := _continued(last, item)):
            joined[-1] = row, [*joined[-1][1], item]
        else:
            joined.append((item, [item]))
    rows: list[tuple[Item, list[Item]]] = []
    for item, parts in joined:
        recent = (one for one, _ in reversed(rows[-_CELL_LINES:]))
        lone = [*takewhile(lambda one: isinstance(one, Line) and not _is_row(one), recent)][::-1]
        before = rows[-len(lone) - 1][0] if 0 < len(lone) < len(rows) else None
        lines, start = cast(list[Line], lone), cast(Line, parts[0])
        if _is_row(item) and _is_row(before) and _opens(lines, before, item, start):
            key = reduce(_wrapped, [one.segments[0] for one in (*lines, item)])
            item, parts = replace(item, segments=(key, *item.segments[1:])), [*lone, *parts]
            del rows[-len(lone) :]
        rows.append((item, parts))
    return rows


def with_tables(items: Sequence[Item]) -> list[Item]:
    """Find unruled tables, and join a table to its continuation on the next page."""
    found: list[Item] = []
    for tabular, group in groupby(_rows(items), lambda row: _is_row(row[0])):
        run = list(group)
        grid = _aligned([line for line, _ in run if isinstance(line, Line)]) if tabular else None
        for item in [grid] if grid else [part for _, parts in run for part in parts]:
            last = found[-1] if found else None
            if (
                isinstance(item, Grid)
                and isinstance(last, Grid)
                and item.rows[0].page != last.rows[-1].page
                and len(item.rows[0].cells) == len(last.rows[-1].cells)
            ):
                found[-1] = Grid(last.rows + item.rows)
            else:
                found.append(item)
    return found
