"""Plain text: Markdown's structure where it has any, and headings as typists write them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

from manyhop.engine.documents.blocks import Block, Grid, Heading, Parsed, Prose
from manyhop.engine.documents.context import header_fields
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.readers.delimited import parse_delimited
from manyhop.engine.documents.readers.markdown import parse_markdown
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.splitting import count_words

_NUMBERED = re.compile(
    r"(\d+(?:\.\d+)*)[.)]?\s+[A-Z\u3400-\u9fff]|[一二三四五六七八九十]+、|第.{1,4}[章节]"
)
_WIKI = re.compile(r"(={1,6})\s*+(.*?\S)\s*+\1")


def looks_like_heading(line: str) -> bool:
    """Short, and neither a sentence, a list item nor a `Key: value` field."""
    return (
        0 < count_words(line) <= 12
        and len(line) < 100
        and (line[0].isupper() or line[0].isdigit() or (line[0].isalpha() and not line.isascii()))
        and line[-1] not in ".,;:!?。，；：！？"
        and not re.search(r"[\n\t，。]|\.\s+[a-z]", line)
        and not header_fields(line)
    )


def _level(line: str, alone: bool) -> int | None:
    if not looks_like_heading(line):
        return None
    if (numbered := _NUMBERED.match(line)) and alone and not re.search(r"\d{4}", line):
        return 3 + (numbered[1] or "").count(".")
    if numbered and not numbered[1]:
        return 3
    if line.isupper() and line.isascii() and not re.search(r"\d\d", line):
        return 2
    return 5 if alone and count_words(line) <= 6 and not re.search(r"\d", line) else None


def with_headings(blocks: list[Block]) -> Iterator[Block]:
    """Turn the lines that are typed as headings into headings."""
    titled = any(isinstance(block, Heading) for block in blocks[:2])
    for at, block in enumerate(blocks):
        if not isinstance(block, Prose) or (at and block.gap == "\n"):  # an item of a list
            yield block
            continue
        line, _, rest = block.text.strip().partition("\n")
        line = line.strip()
        following = blocks[at + 1] if at + 1 < len(blocks) else None
        # A heading needs a body. A signature has none, and a wrapped line runs on in lower case.
        body = rest or (following.text if isinstance(following, Prose | Heading) else "")
        has_body = (bool(body) or following is not None) and not rest.lstrip()[:1].islower()
        if wiki := _WIKI.fullmatch(line):
            yield Heading(wiki[2], len(wiki[1]), block.page)
        elif (
            at == 0
            and not titled
            and has_body
            and looks_like_heading(line)
            and (len(blocks) < 3 or not any(isinstance(other, Grid) for other in blocks[1:3]))
            and (not rest or count_words(line) <= 8)
        ):
            yield Heading(line, 0, block.page)
        elif (
            has_body
            and (level := _level(line, not rest))
            and (level < 5 or not looks_like_heading(body))
        ):
            yield Heading(line, level, block.page)
        else:
            yield block
            continue
        if rest:
            yield Prose(rest, block.page)


def stated_subject(blocks: list[Block]) -> str:
    """Of an email or memo, among the fields that it opens with."""
    opening = (header_fields(b.text) if isinstance(b, Prose) else [] for b in blocks)
    fields = (field for fields in takewhile(bool, opening) for field in fields)
    return next((v for k, v in fields if k.lower() in ("subject", "title", "re", "主题")), "")


def with_typed_structure(parsed: Parsed) -> Parsed:
    """For a DOCX or PDF file, whose writer may have used no styles or fonts for headings."""
    blocks = parsed.blocks
    if not any(isinstance(block, Heading) for block in blocks):
        blocks = list(with_headings(blocks))
    return replace(parsed, blocks=blocks, title=stated_subject(blocks))


def _with_rules(text: str) -> str:
    """Columns typed between bars get the rule under their header that Markdown wants."""
    lines, ruled = text.split("\n"), []
    for bars, group in groupby(lines, lambda line: line.count("|")):
        header, *rows = group
        is_header = " | " in header and not re.search(r"\d\d", header)
        if bars > 1 and len(rows) > 1 and is_header and re.search(r"\w", rows[0]):
            cells = len(header.strip().strip("|").split("|"))
            ruled += ["", header, "|".join(["---"] * cells), *rows, ""]
        else:
            ruled += [header, *rows]
    return "\n".join(ruled)


def _is_sheet(text: str) -> bool:
    """A spreadsheet saved as text has as many tabs in every line. So has a list, as `1.<tab>`."""
    tabs = [line.count("\t") for line in text.split("\n") if line.strip()]
    is_regular = len(tabs) > 2 and min(tabs) == max(tabs) > 0
    return is_regular and bool(re.match(r"\n*[^\W\d][^\t]*(?<![.:)])\t", text))


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    text = read_text(path, settings)
    if _is_sheet(text):
        return [parse_delimited(text, settings)]
    parsed = parse_markdown(_with_rules(text), settings)
    title = parsed.title or stated_subject(parsed.blocks)
    return [replace(parsed, blocks=list(with_headings(parsed.blocks)), title=title)]
