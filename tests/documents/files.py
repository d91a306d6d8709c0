"""Write small invented files of each format, and read them back."""

import io
import zipfile

from PIL import Image
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from manyhop.engine.documents.reading import read_file
from manyhop.engine.settings import Settings


def read(path, **limits):
    (document,) = read_file(path, path.name, Settings().changed({"documents": limits}))
    return document


def read_text(folder, name, text, encoding="utf-8", **limits):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return read(path, **limits)


def holding(document, words):
    """The one passage whose text has the words."""
    (passage,) = [passage for passage in document.passages if words in passage.text]
    return passage


def write_pdf(path, pages, font="Helvetica", header=None, **options):
    """Each page is a list of lines; None makes a page that is only an image."""
    canvas = Canvas(str(path), pagesize=A4, **options)
    for number, lines in enumerate(pages, 1):
        canvas.setFont(font, 11)
        if lines is None:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 100, 400)
        elif header:
            canvas.drawString(72, 810, header)
            canvas.drawString(72, 30, f"Internal, sheet {number}")
        for at, line in enumerate(lines or ()):
            canvas.drawString(72, 740 - 14 * at, line)
        canvas.showPage()
    canvas.save()
    return path


def rewrite_zip(path, changes):
    """Apply a function to the text of each named entry, which need not exist."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for name, change in changes.items():
        entries[name] = change(entries.get(name, b"").decode()).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
