"""DOCX as it reads with its tracked changes accepted, with text boxes and notes in place."""

import io
import re
import zipfile
from collections import ChainMap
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
_TEXT_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_STYLES_PART = "word/styles.xml"
_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
_BOXES_WITHOUT_FALLBACK = (
    "//w:drawing//w:txbxContent[not(ancestor::w:del)]"
    "[not(ancestor::mc:AlternateContent/mc:Fallback//w:txbxContent)]"
)
_W = f"{{{_NAMESPACES['w']}}}"
_UNSEEN = ("vanish", "dstrike", "strike")
"""The properties of a run that is hidden or struck out."""
_MISREAD = re.compile(rb"txbxContent|<w:(?:vanish|dstrike|fldSimple|cr)\b")

Marks = dict[str, bool]


def _parse(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _marks(owner: Element) -> Marks:
    """Which of `_UNSEEN` a run or a style switches on or off."""
    found = {name: owner.find(f"{_W}rPr/{_W}{name}") for name in _UNSEEN}
    return {
        name: mark.get(f"{_W}val") not in ("0", "false", "off")
        for name, mark in found.items()
        if mark is not None
    }


def _style_marks(xml: bytes) -> dict[str, Marks]:
    """For each style that has any, its own marks over those of the styles that it is based on."""
    styles = {style.get(f"{_W}styleId"): style for style in _parse(xml).iter(f"{_W}style")}
    marks: dict[str, Marks] = {}
    for name in styles:
        chain = [name]
        while (base := _value(styles[chain[-1]], "w:basedOn")) in styles and base not in chain:
            chain.append(base)
        if found := {k: on for one in reversed(chain) for k, on in _marks(styles[one]).items()}:
            marks[name] = found
    return marks


def _value(element: Element, path: str) -> str:
    return str(element.xpath(f"string({path}/@w:val)", namespaces=_NAMESPACES))


def _mended(xml: bytes, styles: dict[str, Marks]) -> bytes:
    root = _parse(xml)
    for run in list(root.iter(f"{_W}r")):
        paths = ("ancestor::w:p[1]/w:pPr/w:pStyle", "w:rPr/w:rStyle") if styles else ()
        inherited = [styles.get(_value(run, path), {}) for path in paths]
        if any(ChainMap(_marks(run), *reversed(inherited)).values()):
            run.getparent().remove(run)
    for box in root.xpath(_BOXES_WITHOUT_FALLBACK, namespaces=_NAMESPACES):
        anchor = box.xpath("ancestor::w:p[1]", namespaces=_NAMESPACES)[0]
        for content in reversed(box):
            anchor.addnext(content)
    etree.strip_tags(root, f"{_W}fldSimple")
    for line_break in root.iter(f"{_W}cr"):
        line_break.tag = f"{_W}br"
    return bytes(etree.tostring(root))


def _as_shown(path: Path, settings: DocumentSettings) -> BinaryIO:
    """The file without what Mammoth misreads.

    It reads hidden text, skips a simple field's result and one kind of line break, and reads only
    a text box's legacy copy, which some writers omit.
    """
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        parts = {name: archive.read(name) for name in names if _TEXT_PARTS.fullmatch(name)}
        check_table(sum(xml.count(b"</w:tr>") for xml in parts.values()), 0, settings)
        styles = _style_marks(archive.read(_STYLES_PART)) if _STYLES_PART in names else {}
        mended = {
            name: _mended(xml, styles)
            for name, xml in parts.items()
            if styles or _MISREAD.search(xml)
        }
        if not mended:
            return path.open("rb")
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as out:
            for name in names:
                out.writestr(name, mended.get(name) or archive.read(name))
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
