"""Invented documents, tables and questions of any size, from a seed."""

import csv
import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import docx
import lxml.html
import mammoth
import markdown_it
import openpyxl
import pypdfium2
from reportlab.pdfgen.canvas import Canvas

_SYLLABLES = [c + v for c in "bdfgklmnprstv" for v in "aeiou"]


class Project(NamedTuple):
    name: str
    lead: str
    city: str
    budget: int
    supplier: str

    @property
    def sentences(self) -> list[str]:
        return [
            f"{self.name} is led by {self.lead}.",
            f"The budget of {self.name} is ${self.budget:,}.",
            f"{self.name} was delayed because {self.supplier} delivered the pumps late.",
        ]


def projects(count: int, seed: int) -> list[Project]:
    pick = random.Random(seed)

    def word() -> str:
        return "".join(pick.choices(_SYLLABLES, k=3)).title()

    def one() -> Project:
        lead, budget = f"{word()} {word()}", 1000 * pick.randrange(20, 900)
        return Project(f"Project {word()}", lead, word(), budget, f"{word()} Works")

    return [one() for _ in range(count)]


def write_firm(folder: Path, some: list[Project]) -> None:
    """Two documents and five orders for each project, and a programme of the first three."""
    folder.mkdir(parents=True, exist_ok=True)
    texts = {p.name: " ".join(p.sentences) for p in some}
    texts |= {p.lead: f"{p.lead} is an engineer who was born in {p.city}." for p in some}
    listed = "{}, {} and {}".format(*(p.name for p in some))
    texts["Harbour Programme"] = f"The projects in the Harbour Programme are {listed}."
    rows = ({"id": title, "title": title, "text": text} for title, text in texts.items())
    write_lines(folder / "firm.jsonl", list(rows))
    orders = [
        f"SO-{n},{some[n % len(some)].supplier},{40 + n * 7 % 900},{'late' if n % 3 else 'on time'}"
        for n in range(5 * len(some))
    ]
    (folder / "orders.csv").write_text("\n".join(["order_id,supplier,amount,status", *orders]))


def questions(some: list[Project]) -> dict[str, tuple[str, str]]:
    """For each feature: its question, and the kind of step that the job must have."""
    one, other = some[3], some[4]
    return {
        "look-up": (f"Who leads {one.name}?", "lookup"),
        "chain": (f"Where was the leader of {one.name} born?", "lookup"),
        "operator": (f"Which has the larger budget, {one.name} or {other.name}?", "operator"),
        "for-each": ("Who leads each of the projects in the Harbour Programme?", "for_each"),
        "table": ("How many orders were late?", "table"),
        "open-ended": (f"Explain why {one.name} was delayed.", "explain"),
    }


def write_set(path: Path, some: list[Project]) -> Path:
    """A labelled set: for each project, a look-up, a chain and something that is not said."""
    path.write_text(
        "".join(
            f"=== {p.city}.md\n{p.lead} is an engineer who was born in {p.city}.\n"
            f"=== {p.budget}-{p.city}.md\n{' '.join(p.sentences)}\n"
            f"? one number What is the budget of {p.name}? -> ${p.budget:,}\n"
            f"? none person Who audits {p.name}? -> -\n"
            f"? hop Where was the leader of {p.name} born? => person Who leads {p.name}? -> "
            f"{p.lead} ;; place Where was #1 born? -> {p.city} @{p.city}.md\n"
            for p in some
        )
    )
    return path


def write_lines(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _text(form: str) -> Callable[[Path, list[Project]], object]:
    return lambda path, some: path.write_text(
        "".join(form.format(p.name, " ".join(p.sentences)) for p in some)
    )


def _jsonl(path: Path, some: list[Project]) -> None:
    write_lines(
        path, [{"id": p.name, "title": p.name, "text": " ".join(p.sentences)} for p in some]
    )


def _csv(path: Path, some: list[Project]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([Project._fields, *some])


def _xlsx(path: Path, some: list[Project]) -> None:
    book = openpyxl.Workbook()
    for row in (Project._fields, *some):
        book.active.append(tuple(row))
    book.save(path)


def _docx(path: Path, some: list[Project]) -> None:
    document = docx.Document()
    for project in some:
        document.add_heading(project.name)
        document.add_paragraph(" ".join(project.sentences))
    document.save(path)


def _pdf(path: Path, some: list[Project]) -> None:
    canvas = Canvas(str(path))
    for n, project in enumerate(some):
        for line, sentence in enumerate(project.sentences):
            canvas.drawString(72, 740 - 70 * (n % 8) - 14 * line, sentence)
        if n % 8 == 7:
            canvas.showPage()
    canvas.save()


class Format(NamedTuple):
    write: Callable[[Path, list[Project]], object]
    read: Callable[[Path], object]
    """The least that its library can do with a file."""


FORMATS = {
    "txt": Format(_text("{}\n\n{}\n\n"), Path.read_text),
    "md": Format(_text("# {}\n\n{}\n\n"), lambda p: markdown_it.MarkdownIt().parse(p.read_text())),
    "html": Format(_text("<h1>{}</h1><p>{}</p>"), lambda p: lxml.html.parse(str(p))),
    "jsonl": Format(_jsonl, lambda p: list(map(json.loads, p.read_text().splitlines()))),
    "csv": Format(_csv, lambda p: list(csv.reader(p.read_text().splitlines()))),
    "xlsx": Format(_xlsx, lambda p: list(openpyxl.load_workbook(p, read_only=True).active.values)),
    "docx": Format(_docx, lambda p: mammoth.convert_to_html(str(p))),
    "pdf": Format(
        _pdf, lambda p: [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(p)]
    ),
}
