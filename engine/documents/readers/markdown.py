"""Markdown. Prose keeps its markup, so that every quote is a slice of the file."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from manyhop.client.types import Scalar
from manyhop.engine.documents.blocks import Block, Grid, Heading, Parsed, Prose, Row
from manyhop.engine.documents.limits import check_table
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.settings import DocumentSettings

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("inline")
_INLINE = MarkdownIt("commonmark")
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\w[\w -]*[:=].*?)\n\1[ \t]*(?:\n|$)", re.S)
_TABLE_ROW = re.compile(r"^\|[-:| ]*+[^\n]", re.MULTILINE)
_STRUCK = re.compile(r"~~[^~]+~~")
_SCALAR_FIELD = re.compile(r"^(\w[\w -]*?)[ \t]*[:=][ \t]*([^\s\[{|>].*?)[ \t]*$", re.MULTILINE)


def _plain(markup: str) -> str:
    if not re.search(r"[*_`\[<&\\\n]", markup):
        return markup.strip()
    tokens = _INLINE.parseInline(markup)[0].children or []
    breaks = ("softbreak", "hardbreak", "html_inline")
    return " ".join("".join(" " if t.type in breaks else t.content for t in tokens).split())


def _rows(tokens: Sequence[Token], start: int, lines: Sequence[str]) -> Iterator[Row]:
    cells: list[str] = []
    line = ""
    for at in range(start, len(tokens)):
        token = tokens[at]
        if token.type == "tr_open" and token.map:
            cells, line = [], lines[token.map[0]].strip()
        elif token.type == "inline":
            cells.append(_plain(_STRUCK.sub("", token.content)))
        elif token.type == "tr_close":
            yield Row(tuple(cells), line)
        elif token.type == "table_close":
            return


def parse_blocks(text: str) -> list[Block]:
    lines = text.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    tokens = _PARSER.parse(text)
    blocks: list[Block] = []
    previous_end: int | None = None
    for at, token in enumerate(tokens):
        if token.level or token.map is None:
            continue
        start = offsets[token.map[0]]
        source = text[start : offsets[token.map[1]]].rstrip()
        gap = None if previous_end is None else text[previous_end:start]
        previous_end = None
        if token.type == "heading_open" and "\n" not in tokens[at + 1].content:
            if heading := _plain(tokens[at + 1].content):
                blocks.append(Heading(heading, int(token.tag[1])))
        elif token.type == "table_open":
            rows = tuple(_rows(tokens, at, lines))
            blocks.append(Grid(rows, header_rows=int(any(rows[0].cells))))
        elif token.type == "html_block" and re.match(r"\s*<table", source, re.IGNORECASE):
            from manyhop.engine.documents.readers.html import parse_html

            blocks += parse_html(source).blocks
        elif token.type != "hr" and not re.fullmatch(r"\s*<!--(?:(?!-->).)*-->", source, re.S):
            blocks.append(Prose(source, gap=gap))
            previous_end = start + len(source)
    return blocks


def parse_markdown(text: str, settings: DocumentSettings) -> Parsed:
    check_table(len(_TABLE_ROW.findall(text)), 0, settings)
    metadata: dict[str, Scalar] = {}
    fields: list[Block] = []
    if front := _FRONT_MATTER.match(text):
        metadata = {key: value.strip("\"'") for key, value in _SCALAR_FIELD.findall(front[2])}
        text = text[front.end() :]
        if {key.lower() for key in metadata} - {"title", "date", "layout", "slug", "draft"}:
            fields = [Prose(front[2])]  # an owner or a status is a fact that people ask for
    title = next((str(metadata[key]) for key in metadata if key.lower() == "title"), "")
    blocks = parse_blocks(text)
    at = int(bool(blocks) and isinstance(blocks[0], Heading))
    return Parsed([*blocks[:at], *fields, *blocks[at:]], title=title, metadata=metadata)


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    return [parse_markdown(read_text(path, settings), settings)]
