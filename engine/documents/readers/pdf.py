"""PDF: lines with their fonts and ruled tables from each page, for `pdf_layout` to arrange."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pdfplumber
import pypdfium2
from pdfplumber.page import Page

from manyhop.engine.documents.blocks import Grid, Parsed, Row
from manyhop.engine.documents.limits import check_limit
from manyhop.engine.documents.readers.pdf_layout import arrange
from manyhop.engine.documents.readers.pdf_tables import Line, Segment, unwrapped
from manyhop.engine.documents.readers.text import with_typed_structure
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.splitting import LIST_MARK
from manyhop.engine.errors import BadInput

Word = dict[str, Any]

_MARGIN = 0.09
"""The share of a page's height, at either end, where running headers and footers are."""
_CELL_GAP = 0.9
"""In ems. A wider gap between words separates cells."""
_JUNK_TITLE = re.compile(r"untitled|anonymous|^microsoft |\.\w{3,4}$|^document\d*$", re.IGNORECASE)


def _check(path: Path, settings: DocumentSettings) -> None:
    """PDFium tells in a moment what the slower parser would find late, or pass over."""
    with path.open("rb") as file:
        if b"%PDF-" not in file.read(1024):
            raise BadInput("it is not a PDF file")
        file.seek(max(0, path.stat().st_size - 65536))
        if b"%%EOF" not in file.read():
            raise BadInput("the PDF is truncated")
    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise BadInput("the PDF is encrypted; save a copy without a password") from None
        raise BadInput("the PDF is damaged") from None
    pages = len(document)
    document.close()
    check_limit(pages, "pages", "max_pages", settings)


def _line(words: list[Word], page: Any) -> Line:
    chars = [char for word in words for char in word["chars"]]
    size = Counter(round(char["size"], 1) for char in chars).most_common(1)[0][0]
    segments: list[Segment] = []
    for word in words:
        last = segments[-1] if segments else None
        bullet = len(segments) == 1 and re.fullmatch(LIST_MARK, f"{segments[0].text} ")
        if last and (bullet or word["x0"] - last.right < _CELL_GAP * size):
            segments[-1] = Segment(f"{last.text} {word['text']}", last.left, word["x1"])
        else:
            segments.append(Segment(word["text"], word["x0"], word["x1"]))
    middle = (words[0]["top"] + words[0]["bottom"]) / 2
    return Line(
        segments=tuple(segments),
        page=page.page_number,
        bottom=words[0]["bottom"],
        size=size,
        bold=all(re.search("bold|black|heavy", str(char["fontname"]), re.I) for char in chars),
        in_margin=not _MARGIN < middle / page.height < 1 - _MARGIN,
    )


def _upright(page: Any) -> Any:
    """The page, turned so that most of its text runs from left to right."""
    turns = Counter(round(math.atan2(*c["matrix"][1::-1]) / (math.pi / 2)) % 4 for c in page.chars)
    if not turns or not (turn := turns.most_common(1)[0][0]):
        return page
    page.close()
    source = page.page_obj
    source.rotate = source.attrs["Rotate"] = (source.rotate + 90 * turn) % 360
    return Page(page.pdf, source, page.page_number)


def _only_shaded(table: Any, page: Any) -> bool:
    """Whether it is a shaded row or two of a longer table, with no rule between its columns."""
    middle = (table.rows[0].bbox[1] + table.rows[0].bbox[3]) / 2
    across = (
        s for s in (*page.lines, *page.rects, *page.curves) if s["top"] < middle < s["bottom"]
    )
    return len(table.rows) < 3 and not any(s["stroke"] or s["width"] < 3 for s in across)


def _ruled_rows(table: Any, page_number: int) -> Iterator[Row]:
    """A place has no box of its own where a merged cell covers it."""
    above: dict[int, tuple[str, float]] = {}
    for line, raw in zip(table.rows, table.extract(), strict=True):
        own = [unwrapped((cell or "").replace("\0", "")) for cell in raw]
        hanging = {at: text for at, (text, bottom) in above.items() if bottom > line.bbox[1]}
        above |= {at: (own[at], box[3]) for at, box in enumerate(line.cells) if box}
        if verbatim := " ".join(filter(None, own)):
            copies = frozenset(at for at in hanging if line.cells[at] is None)
            cells = tuple(hanging[at] if at in copies else text for at, text in enumerate(own))
            yield Row(cells, verbatim, page=page_number, copies=copies)


def _ruled_tables(page: Any) -> Iterator[tuple[tuple[float, ...], Grid]]:
    for table in page.find_tables() if page.edges else ():
        rows = [] if _only_shaded(table, page) else list(_ruled_rows(table, page.page_number))
        # A box around a paragraph, or shading behind whole rows, is no table.
        if sum(sum(map(bool, row.cells)) > 1 for row in rows) > len(rows) / 2:
            yield table.bbox, Grid(tuple(rows))


def _items(page: Any) -> Iterator[Line | Grid]:
    """In the order drawn, which follows columns of text better than position does."""
    tables = list(_ruled_tables(page))
    placed: set[int] = set()
    words: list[Word] = []
    drawn: set[tuple[str, int, int]] = set()
    for word in page.extract_words(use_text_flow=True, return_chars=True, x_tolerance_ratio=0.15):
        place = (word["text"], round(word["x0"] / 2), round(word["top"] / 2))
        if place in drawn:  # bold is sometimes faked by drawing twice
            continue
        drawn.add(place)
        word["text"] = word["text"].replace("(cid:127)", "•").replace("\0", "")
        x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
        inside = [n for n, (b, _) in enumerate(tables) if b[0] <= x <= b[2] and b[1] <= y <= b[3]]
        last = words[-1] if words else None
        if last and (inside or not last["top"] - 1 < y < last["bottom"] + 1 or x < last["x0"]):
            yield _line(words, page)
            words = []
        if not inside:
            words += [word] if word["text"] else []
        elif inside[0] not in placed:
            placed.add(inside[0])
            yield tables[inside[0]][1]
    if words:
        yield _line(words, page)


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    _check(path, settings)
    items: list[Line | Grid] = []
    scanned, unmapped = [], []
    with pdfplumber.open(path) as document:
        title = document.metadata.get("Title")
        for page in map(_upright, document.pages):
            found = list(_items(page))
            if any(char["text"] == "\0" for char in page.chars):
                unmapped.append(str(page.page_number))
            if not found and page.images:
                scanned.append(str(page.page_number))
            items += found
            page.close()
    if not items:
        raise BadInput(
            "the PDF has only images and no text; run OCR on it first"
            if scanned
            else "the PDF has no text"
        )
    text = "".join(item.text for item in items if isinstance(item, Line))
    if text.count("(cid:") * 14 > len(text):
        raise BadInput("the PDF's fonts do not map to text; run OCR on it first")
    warnings = [f"pages with only images were left out: {', '.join(scanned)}"] if scanned else []
    if unmapped:
        warnings.append(f"characters that a font lacks were left out: page {', '.join(unmapped)}")
    title = title.strip() if isinstance(title, str) and not _JUNK_TITLE.search(title) else ""
    parsed = Parsed(arrange(items), fallback_title=title, warnings=tuple(warnings))
    return [with_typed_structure(parsed)]
