"""DOCX as it reads with its tracked changes accepted, with text boxes and notes in place."""

import io
import zipfile
from pathlib import Path
from typing import BinaryIO

import mammoth
from lxml import etree

from manyhop.engine.documents.blocks import Parsed
from manyhop.engine.documents.limits import check_archive, check_table
from manyhop.engine.documents.readers.html import Element, parse_tree, read_tree
from manyhop.engine.documents.readers.text import with_typed_structure
from manyhop.engine.documents.settings import DocumentSettings

_STYLES = "p[style-name='Title'] => h1.title:fresh"
_BODY = "word/document.xml"
_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
_BOXES_WITHOUT_FALLBACK = (
    "//w:drawing//w:txbxContent[not(ancestor::w:del)]"
    "[not(ancestor::mc:AlternateContent/mc:Fallback//w:txbxContent)]"
)
_HIDDEN_RUNS = "//w:r[w:rPr/w:vanish[not(@w:val='0' or @w:val='false' or @w:val='off')]]"


def _as_shown(path: Path, settings: DocumentSettings) -> BinaryIO:
    """Mammoth reads hidden text, and only a text box's legacy copy, which some writers omit."""
    with zipfile.ZipFile(path) as archive:
        body = archive.read(_BODY) if _BODY in archive.namelist() else b""
        check_table(body.count(b"</w:tr>"), 0, settings)
        if b"txbxContent" not in body and b"<w:vanish" not in body:
            return path.open("rb")
        root = etree.fromstring(body, etree.XMLParser(resolve_entities=False))
        for run in root.xpath(_HIDDEN_RUNS, namespaces=_NAMESPACES):
            run.getparent().remove(run)
        for box in root.xpath(_BOXES_WITHOUT_FALLBACK, namespaces=_NAMESPACES):
            anchor = box.xpath("ancestor::w:p[1]", namespaces=_NAMESPACES)[0]
            for content in reversed(box):
                anchor.addnext(content)
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as out:
            for name in archive.namelist():
                out.writestr(name, etree.tostring(root) if name == _BODY else archive.read(name))
    return copy


def _place_notes(root: Element) -> None:
    """A note follows the paragraph or table that refers to it, and so gets the same headings."""
    notes = {note.get("id"): note for note in root.xpath("//li[contains(@id, 'note-')]")}
    for back_link in root.xpath("//a[contains(@href, 'note-ref-')]"):
        back_link.drop_tree()
    for mark in reversed(root.xpath("//sup/a[contains(@id, 'note-ref-')]")):
        note = notes.get(mark.get("href").lstrip("#"))
        outer = mark.xpath("ancestor::*[parent::body]")[0]
        mark.drop_tree()
        if note is not None and note.getparent() is not outer:
            note.tag = "div"
            outer.addnext(note)


def read(path: Path, settings: DocumentSettings) -> list[Parsed]:
    check_archive(path, settings)
    with _as_shown(path, settings) as file:
        markup = mammoth.convert_to_html(
            file, style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
        ).value
    root = parse_tree(markup)
    _place_notes(root)
    return [with_typed_structure(read_tree(root))]
