"""HTML, which is also the form that DOCX files pass through."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lxml import etree
from lxml import html as lxml_html

from manyhop.client.types import Scalar
from manyhop.engine.documents.blocks import Block, Grid, Heading, Parsed, Prose, Row
from manyhop.engine.documents.limits import check_table
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.readers.text import looks_like_heading
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.splitting import count_words

Element = Any

_UNSEEN = (
    "//head | //script | //style | //noscript | //template | //svg | //iframe | //select | //button"
    " | //nav | //*[@hidden or @role='navigation' or @role='search' or @role='banner']"
    " | //del | //s | //strike"
    " | //a[contains(@class, 'headerlink')] | //*[contains(@class, 'editsection')]"
)
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|text-decoration[^;]*line-through", re.IGNORECASE
)
_SITE_FRAME = "//body[.//main or .//article]/*[self::header[not(.//h1)] or self::footer]"
_LINES = {"li", "dt", "ul", "ol", "dl"}
_BLOCKS = _LINES | {
    "p", "div", "section", "article", "main", "aside", "header", "footer", "blockquote", "pre",
    "figure", "figcaption", "address", "details", "summary", "form", "fieldset", "hr", "table",
    "tr", "td", "th", "caption", "center", "h1", "h2", "h3", "h4", "h5", "h6",
}  # fmt: skip
_BOLD_LEVEL = 7
_MAX_SPAN = 500
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def _text(element: Element) -> str:
    """On one line, with blocks kept apart."""
    parts = []
    for event, node in etree.iterwalk(element, events=("start", "end")):
        if node.tag in _BLOCKS or node.tag in ("br", "dd"):
            parts.append(" ")
        if event == "start":
            parts.append(node.text or "")
        elif node is not element:
            parts.append(node.tail or "")
    return " ".join("".join(parts).split())


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "").strip()
    return min(max(int(value), 1), _MAX_SPAN) if value.isdecimal() else 1


def _grid(table: Element) -> Grid | None:
    """None for a table that only lays out a page."""
    lines = table.xpath("./tr | ./thead/tr | ./tbody/tr") + table.xpath("./tfoot/tr")
    if len(lines) < 2 or table.xpath(".//table | .//h1 | .//h2 | self::*[@role='presentation']"):
        return None
    rows, marked = [], []
    hanging: dict[int, tuple[str, int]] = {}
    group_ends = {line.getparent(): end for end, line in enumerate(lines, 1)}
    for number, line in enumerate(lines):
        places = {at: text for at, (text, until) in hanging.items() if until > number}
        own = [(cell, _text(cell)) for cell in line if cell.tag in ("td", "th")]
        at, starts = 0, set()
        for cell, text in own:
            while at in places:
                at += 1
            starts.add(at)
            until = number + _span(cell, "rowspan")
            if cell.get("rowspan", "").strip() == "0":  # to the end of its head, body or foot
                until = group_ends[line.getparent()]
            for place in range(at, at + _span(cell, "colspan")):
                places[place] = text
                hanging[place] = (text, until)
        cells = tuple(places.get(at, "") for at in range(max(places, default=-1) + 1))
        if verbatim := "\t".join(text for _, text in own if text):
            rows.append(Row(cells, verbatim, copies=frozenset(places.keys() - starts)))
            in_head = line.getparent().tag == "thead"
            marked.append(in_head or all(cell.tag == "th" for cell, text in own if text))
    if max((len(row.cells) for row in rows), default=0) < 2:
        return None
    header_rows = marked.index(False) if False in marked and marked[0] else None
    if header_rows is None and all(line.xpath("./*[1][self::th]") for line in lines[1:]):
        header_rows = 0 if len(rows[-1].cells) == 2 else None
    caption = " ".join(map(_text, table.findall("caption")))
    return Grid(tuple(rows), caption=caption, header_rows=header_rows)


def _heading(element: Element) -> Heading | None:
    if re.fullmatch(r"h[1-6]", element.tag):
        level = 0 if element.get("class") == "title" and element.tag == "h1" else element.tag[1]
        return Heading(_text(element), int(level))
    # Many writers make a heading by setting a short paragraph in bold.
    if element.tag == "p" and len(element) == 1 and element[0].tag in ("b", "strong"):
        text = _text(element)
        if text == _text(element[0]) and looks_like_heading(text) and count_words(text) <= 8:
            return Heading(text, _BOLD_LEVEL)
    return None


class _Walker:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.parts: list[str] = []
        self.gap = "\n\n"

    def flush(self, gap: str = "\n\n") -> None:
        lines = (" ".join(line.split()) for line in "".join(self.parts).split("\n"))
        if text := "\n".join(filter(None, lines)):
            self.blocks.append(Prose(text, gap=self.gap))
            self.gap = gap
        self.parts.clear()

    def visit(self, element: Element, in_list: bool = False, preformatted: bool = False) -> None:
        tag = element.tag
        if block := (_grid(element) if tag == "table" else _heading(element)):
            self.flush()
            self.gap = "\n\n"
            if isinstance(block, Grid) or block.text:
                self.blocks.append(block)
            return
        inside = in_list or tag in _LINES
        preformatted = preformatted or tag == "pre"
        if tag in _BLOCKS:
            self.flush()
            if inside:
                self.gap = "\n"  # a list stays with its lead-in
        elif tag in ("br", "dd"):
            self.parts.append("\n")
        self._add(element.text, preformatted)
        for child in element:
            self.visit(child, inside, preformatted)
            self._add(child.tail, preformatted)
        if tag in _BLOCKS:
            self.flush()
            self.gap = "\n" if in_list else "\n\n"

    def _add(self, text: str | None, preformatted: bool) -> None:
        if text:
            self.parts.append(text if preformatted else text.replace("\n", " "))


def parse_tree(markup: str) -> Element:
    parser = lxml_html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    return lxml_html.document_fromstring(markup.strip().encode() or b"<p>", parser)


def read_tree(root: Element) -> Parsed:
    metadata: dict[str, Scalar] = {}
    for meta in root.xpath("//meta[@content]"):
        key = (meta.get("name") or meta.get("property") or "").lower()
        if re.search(r"(?:^|[.:])(?:author|date|published_time|issued)$", key):
            metadata["author" if key.endswith("author") else "date"] = meta.get("content")
    title = " ".join(root.xpath("string(//head/title)").split())
    styled = [one for one in root.xpath("//*[@style]") if _HIDING_STYLE.search(one.get("style"))]
    for element in dict.fromkeys([*root.xpath(f"{_UNSEEN} | {_SITE_FRAME}"), *styled]):
        if element.tag not in ("html", "body"):
            element.drop_tree()
    for raised in root.xpath("//sup[not(*)]"):  # or 10<sup>2</sup> would read as 102
        raised.text = (raised.text or "").translate(_SUPERSCRIPTS)
    walker = _Walker()
    walker.visit(root)
    walker.flush()
    blocks = walker.blocks
    bold = [b for b in blocks if isinstance(b, Heading) and b.level == _BOLD_LEVEL]
    if len(bold) == 1 and blocks[0] is bold[0]:
        blocks[0] = replace(bold[0], level=0)
    return Parsed(blocks, fallback_title=title, metadata=metadata)


def parse_html(markup: str) -> Parsed:
    return read_tree(parse_tree(markup))


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    root = parse_tree(read_text(path, settings))
    check_table(int(root.xpath("count(//tr)")), 0, settings)
    return [read_tree(root)]
