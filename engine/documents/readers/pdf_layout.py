"""Recover a PDF's structure from its lines: running text, headings and paragraphs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from manyhop.engine.documents.blocks import Block, Grid, Heading, Prose
from manyhop.engine.documents.readers.pdf_tables import Item, Line, with_tables
from manyhop.engine.documents.readers.text import looks_like_heading
from manyhop.engine.documents.splitting import LIST_MARK, count_words

_PAGE_NUMBER = re.compile(
    r"[-–—\s]*+(?:page|p\.|第)?\s*\d{1,4}\s*页?(?:\s*(?:of|/|，?共)\s*\d{1,4}\s*页?)?[-–—\s]*", re.I
)


def _without_running_text(items: Sequence[Item], body_size: float) -> list[Item]:
    """Drop page numbers, and what stands in the margin of half the pages but for its number."""

    def keys(line: Line) -> list[tuple[str, int]]:
        numbered = [
            (line.text[: number.start()] + line.text[number.end() :], int(number[0]) - line.page)
            for number in re.finditer(r"\d{1,4}", line.text)
        ]
        return [(line.text, 0), *numbered]

    marginal: dict[int, Line] = {}
    for at, (line, following) in enumerate(pairwise([*items, None])):
        if isinstance(line, Line) and line.in_margin and line.size < body_size * 1.12:
            width = len(following.segments) if isinstance(following, Line) else 0
            is_row = len(line.segments) == width > 1 and not getattr(following, "in_margin", False)
            if not is_row:
                marginal[at] = line
    pages_with: dict[tuple[str, int], set[int]] = defaultdict(set)
    for line in marginal.values():
        for key in keys(line):
            pages_with[key].add(line.page)
    pages = {item.page if isinstance(item, Line) else item.rows[0].page for item in items}
    enough = max(2, len(pages) // 2)
    running = {
        at
        for at, line in marginal.items()
        if _PAGE_NUMBER.fullmatch(line.text)
        or any(len(pages_with[k]) >= enough for k in keys(line))
    }
    return [item for at, item in enumerate(items) if at not in running] or list(items)


def _joint(line: Line, following: Line, right_edge: float) -> str | None:
    """What joins two lines of one paragraph; None if they are not."""
    drop = following.bottom - line.bottom
    if following.page != line.page or abs(following.size - line.size) > 1:
        return None
    runs_on = following.text[0].islower() and line.text[-1] not in ".!?:"
    if not runs_on and not 0 < drop < 1.65 * line.size:
        return None
    first = following.segments[0]
    per_char = (first.right - first.left) / len(first.text)
    next_word = len(first.text.split()[0]) if first.text.isascii() else 2
    wrapped = runs_on or line.segments[-1].right + (next_word + 2) * per_char > right_edge
    field = re.match(rf"{LIST_MARK}|[A-Z][\w ]{{0,20}}: ", following.text)
    if not wrapped or field or line.text.endswith("-"):
        return "\n"
    return " " if min(line.text[-1], following.text[0]) < "\u2e80" else ""


def _blocks(items: Sequence[Item], body_size: float, body_bold: bool) -> Iterator[Block]:
    right_edges: dict[int, float] = defaultdict(float)
    for line in items:
        if isinstance(line, Line):
            right_edges[line.page] = max(right_edges[line.page], line.segments[-1].right)

    def level(line: Line) -> int | None:
        if line.size >= body_size * 1.12:
            return max(1, 200 - round(line.size))
        return 200 if line.bold and not body_bold and looks_like_heading(line.text) else None

    def block(first: Line, text: str) -> Block:
        if (depth := level(first)) and count_words(text) <= 25 and text[-1] not in ".。":
            return Heading(" ".join(text.split()), depth, first.page)
        return Prose(text, first.page)

    first: Line | None = None
    last, text = first, ""
    for item in [*items, None]:
        if first and last and isinstance(item, Line):
            joint = _joint(last, item, right_edges[item.page])
            if joint is not None and level(item) == level(first):
                last, text = item, text + joint + item.text
                continue
        if first:
            yield block(first, text)
        if isinstance(item, Grid):
            yield item
        first = last = item if isinstance(item, Line) else None
        text = first.text if first else ""


def arrange(items: Sequence[Item]) -> list[Block]:
    fonts: Counter[tuple[float, bool]] = Counter()
    for item in items:
        if isinstance(item, Line):
            fonts[item.size, item.bold] += len(item.text)
        else:
            # Beside large tables the only lines may be headings. Tables are set at about 10 points.
            fonts[10, False] += 8 * len(item.rows)
    size, bold = fonts.most_common(1)[0][0]
    return list(_blocks(with_tables(_without_running_text(items, size)), size, bold))
