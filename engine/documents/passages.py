"""Blocks in, a document out: the one place that decides what a passage is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from manyhop.engine.documents import context
from manyhop.engine.documents.blocks import Block, Grid, Heading, Parsed, Prose, Row
from manyhop.engine.documents.columns import typed_table
from manyhop.engine.documents.layout import Layout, lay_out
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.splitting import clip, count_tokens, count_words, sentences, split
from manyhop.engine.documents.types import Document, Passage, Table
from manyhop.engine.language import language_of

Cells = tuple[tuple[str, str], ...]

_RESERVED_TOKENS = 24
"""For the embedder's prefix and special tokens, and the stops between parts of the context."""
_NAME_HEADER = re.compile(r"(?:full )?name|item|field|key|property|column \d+|姓名|名称", re.I)
_EMPTY_HEADER = re.compile(r"details?|column \d+", re.IGNORECASE)
_CAPTION = re.compile(
    r"^(?:table|表)|[:：]$|单位|\b(?:thousands|millions|billions|below|following"
    r"|(?:figures|amounts|values|prices|rates) (?:are )?(?:in|per))\b",
    re.IGNORECASE,
)


def row_sentence(cells: Cells) -> str:
    """A row as prose that an extractive reader can use: `Hull H11: the Built is 2004.`"""
    cells = tuple((header.replace("_", " "), value) for header, value in cells)
    (key_header, key), *rest = cells
    named = _NAME_HEADER.fullmatch(key_header) or key.lower().startswith(f"{key_header.lower()} ")
    lead = key if named else f"{key_header} {key}"
    if language_of(" ".join(header for header, _ in cells)) == "zh":
        facts = "，".join(f"{header}为{value}" for header, value in rest)
        return f"{lead}：{facts}".rstrip("：。") + "。"
    facts = ", ".join(v if _EMPTY_HEADER.fullmatch(h) else f"the {h} is {v}" for h, v in rest)
    return f"{lead.rstrip(':')}: {facts}".rstrip(":. ") + "."


def _row_pieces(cells: Cells, tokens: int) -> Iterator[Cells]:
    """A row too wide for one passage is cut between cells, and each piece repeats its key."""
    sentence = row_sentence(cells)
    if len(sentence) <= tokens or count_tokens(sentence) <= tokens:
        yield cells
        return
    cells = tuple((clip(header, 12, 20), value) for header, value in cells)
    key = (cells[0][0], clip(cells[0][1], 12, 20))
    room = tokens - count_tokens(" ".join(key)) - 4
    piece, used = [key], 0
    for header, value in cells[1:] if key == cells[0] else cells:
        for part in split(value, 400, max(room - 24, 8)):
            size = count_tokens(f", the {header} is {part}")
            if used and used + size > room:
                yield tuple(piece)
                piece, used = [key], 0
            piece.append((header, part))
            used += size
    yield tuple(piece)


@dataclass(frozen=True)
class _Section:
    """A run of prose on one page, or a grid, with the headings above it."""

    path: tuple[str, ...]
    block: Prose | Grid


def _sections(blocks: Sequence[Block]) -> Iterator[_Section]:
    above: list[Heading] = []
    run: list[Prose] = []

    def flush() -> Iterator[_Section]:
        if run:
            text = run[0].text + "".join(f"{part.gap}{part.text}" for part in run[1:])
            yield _Section(tuple(h.text for h in above), Prose(text, run[0].page))
            run.clear()

    for at, block in enumerate(blocks):
        if isinstance(block, Prose):
            if run and (block.gap is None or block.page != run[-1].page):
                yield from flush()
            run.append(block)
            continue
        lead_in = [part.text for part in run[-2:]]
        yield from flush()
        if isinstance(block, Grid):
            block = replace(
                block, caption=block.caption or _caption(lead_in, blocks[at + 1 : at + 2])
            )
            yield _Section(tuple(h.text for h in above), block)
            continue
        above = [heading for heading in above if heading.level < block.level]
        following = blocks[at + 1] if at + 1 < len(blocks) else None
        empty = following is None or (
            isinstance(following, Heading) and following.level <= block.level
        )
        if empty or count_words(block.text) > 20:
            # No passage would carry all of these words as context, so they become one.
            yield _Section(tuple(h.text for h in above), Prose(block.text, block.page))
        above.append(block)
    yield from flush()


def _caption(lead_in: Sequence[str], following: Sequence[Block]) -> str:
    """The short paragraph above a table, or a sentence beside it that speaks of it."""
    if len(lead_in) > 1 and count_words(lead_in[0]) <= 6 and count_words(lead_in[1]) <= 8:
        return " ".join(context.plain(text).rstrip(". ") + "." for text in lead_in)
    before = context.plain(lead_in[-1][-2000:]).strip() if lead_in else ""
    after = [context.plain(block.text).strip() for block in following if isinstance(block, Prose)]
    if count_words(before) > 14 or len(sentences(before)) > 2:
        before = " ".join(filter(_CAPTION.search, sentences(before)[-2:]))
    if not before and after and count_words(after[0]) <= 25 and _CAPTION.search(after[0][:-1]):
        return after[0]
    return before


class _Builder:
    def __init__(self, parsed: Parsed, source: str, settings: DocumentSettings) -> None:
        self.source, self.settings, self.parsed = source, settings, parsed
        self.id = source if parsed.record_id is None else parsed.record_id
        heading = context.title_heading(parsed.blocks)
        if heading and parsed.title and heading.text.casefold() != parsed.title.casefold():
            heading = None
        self.root = (heading.text,) if heading else ()
        title = parsed.title or (heading and heading.text) or parsed.fallback_title
        if parsed.record_id is None:
            title = title or context.title_from_name(source)
        self.title = clip(title, 30, 60)
        self.blocks = [block for block in parsed.blocks if block is not heading]
        if heading and (not self.blocks or self.title != " ".join(heading.text.split())):
            self.blocks.insert(0, Prose(heading.text, heading.page))
        self.opening = context.opening(self.blocks)
        self.subject = context.subject_of(self.opening)
        self.drafts: list[dict[str, Any]] = []
        self.tables: list[Table] = []

    def build(self) -> Document:
        for section in _sections(self.blocks):
            if isinstance(section.block, Prose):
                self._add_prose(section.path, section.block)
            else:
                for part in lay_out(section.block):
                    if isinstance(part, Prose):
                        self._add_prose(section.path, part)
                    else:
                        self._add_table(section.path, section.block, part)
        date = context.date_of(
            self.parsed, self.title, self.opening, self.source, self.settings.date_order
        )
        shared = {"document_id": self.id, "source": self.source, "title": self.title, "date": date}
        passages = tuple(
            Passage(
                id=f"{self.id}#{at}", position=at, subject=self._subject(draft), **shared, **draft
            )
            for at, draft in enumerate(self.drafts)
        )
        columns = [column for table in self.tables for column in table.columns]
        problems = [f"column {c.name}: {c.problem}" for c in columns if c.problem]
        return Document(
            id=self.id,
            source=self.source,
            title=self.title,
            metadata=self.parsed.metadata,
            passages=passages,
            tables=tuple(self.tables),
            warnings=(*self.parsed.warnings, *problems),
        )

    def _subject(self, draft: dict[str, Any]) -> str:
        """Left out where the passage or its caption says it already, in whatever markup."""
        if len(self.drafts) == 1 or self.subject.rstrip(".") in " ".join(draft["headings"]):
            return ""
        opens = draft is self.drafts[0] and "row" not in draft
        return "" if opens and self.subject not in draft["text"] else self.subject

    def _context(self, path: Sequence[str]) -> tuple[tuple[str, ...], int]:
        """The headings that a passage carries, and the tokens left for its text."""
        headings = [clip(heading, 25, 50) for heading in path if heading and heading != self.title]
        room = self.settings.passage_tokens - _RESERVED_TOKENS
        room -= count_tokens(f"{self.title} {self.subject}")
        while count_tokens(" ".join(headings)) > room // 3:
            headings.pop(0)
        return tuple(headings), room - count_tokens(" ".join(headings))

    def _location(self, path: Sequence[str], page: int | None) -> str:
        if page is not None:
            return f"page {page}"
        return " > ".join(clip(part, 25, 50) for part in (*self.root, *path)) or self.title

    def _add_prose(self, path: tuple[str, ...], prose: Prose) -> None:
        headings, tokens = self._context(path)
        words = self.settings.passage_words
        if self.parsed.record_id is not None and count_words(prose.text) <= (
            record_words := self.settings.record_words
        ):
            words = record_words
        location = self._location(path, prose.page)
        for text in split(prose.text, words, tokens):
            self.drafts.append({"location": location, "headings": headings, "text": text})

    def _rows_location(self, path: Sequence[str], grid: Grid, rows: Sequence[Row]) -> str:
        first, last = rows[0], rows[-1]
        if grid.sheet is None:
            if first.page != last.page:
                return f"pages {first.page}-{last.page}"
            return self._location(path, first.page)
        span = f"row {first.number}" if first is last else f"rows {first.number}-{last.number}"
        return f"sheet {grid.sheet}, {span}" if grid.sheet else span

    def _add_table(self, path: tuple[str, ...], grid: Grid, layout: Layout) -> None:
        sheet = (
            "" if re.fullmatch(r"(?:sheet|工作表)\s*\d*", grid.sheet or "", re.I) else grid.sheet
        )
        above = (*path, sheet or "", layout.caption)
        contexts = {group: self._context((*above, group)) for group in set(layout.groups)}
        for row, group in zip(layout.rows, layout.groups, strict=True):
            headings, tokens = contexts[group]
            cells = tuple(pair for pair in zip(layout.headers, row.cells, strict=True) if pair[1])
            for piece in _row_pieces(cells, tokens):
                self.drafts.append(
                    {
                        "location": self._rows_location(path, grid, [row]),
                        "headings": headings,
                        "text": row_sentence(piece),
                        "cells": piece,
                        "row": row.verbatim,
                    }
                )
        if layout.header:
            columns, rows = typed_table(layout, grid.decimal_mark, self.settings)
            names = dict.fromkeys(clip(part, 25, 50) for part in (self.title, *above) if part)
            self.tables.append(
                Table(
                    id=f"{self.id}#table{len(self.tables) + 1}",
                    document_id=self.id,
                    source=self.source,
                    location=self._rows_location(path, grid, layout.rows),
                    title=": ".join(name.rstrip(".:") for name in names),
                    columns=columns,
                    rows=rows,
                    header=layout.header,
                )
            )


def build_document(parsed: Parsed, source: str, settings: DocumentSettings) -> Document:
    return _Builder(parsed, source, settings).build()
