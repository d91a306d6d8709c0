from concurrent.futures import ThreadPoolExecutor

import docx
import openpyxl
import pytest

from manyhop.engine.documents import isolation
from manyhop.engine.errors import BadInput, TooLarge
from manyhop.engine.settings import Settings
from tests.documents.files import read, rewrite_zip, write_pdf


def test_each_bad_file_fails_alone_with_its_own_reason(tmp_path, misbehaving_parser):
    whole = write_pdf(tmp_path / "whole.pdf", [["Clay comes by barge."]]).read_bytes()
    (tmp_path / "cut.pdf").write_bytes(whole[: len(whole) // 2])
    write_pdf(tmp_path / "locked.pdf", [["Secret."]], encrypt="password")
    write_pdf(tmp_path / "scan.pdf", [None])
    (tmp_path / "empty.txt").touch()
    (tmp_path / "blank.txt").write_text(" \n")
    (tmp_path / "noise.txt").write_bytes(bytes(range(256)) * 4 + b"\0")
    good = [f"note{n}.md" for n in range(20)]
    for name in [*good, "hangs.md", "crashes.md", "grows.md", "fake.docx", "photo.png"]:
        (tmp_path / name).write_text(f"This is {name}.")
    reasons = {
        "cut.pdf": "truncated",
        "locked.pdf": "encrypted",
        "scan.pdf": "only images",
        "empty.txt": "is empty",
        "blank.txt": "holds no text",
        "noise.txt": "is not text",
        "hangs.md": "timed out",
        "crashes.md": "crashed",
        "grows.md": "more than 1024 MB",
        "fake.docx": "not an Office file",
        "photo.png": "not supported",
        "missing.md": "cannot be opened",
    }

    def attempt(name):
        limits = {"memory_mb": 1024, "timeout_s": 0.2 if name == "hangs.md" else 120}
        try:
            settings = Settings().changed({"documents": limits})
            return isolation.read_file(tmp_path / name, name, settings)[0].passages[0].text
        except BadInput as error:
            return str(error)

    names = [*good[:10], *reasons, *good[10:]]
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(names, pool.map(attempt, names), strict=True))
    assert [results[name] for name in good] == [f"This is {name}." for name in good]
    assert {n: results[n] for n, reason in reasons.items() if reason not in results[n]} == {}


def test_a_worker_is_reused_and_replaced_once_it_has_gone(tmp_path):
    isolation.close_workers()
    (path := tmp_path / "a.md").write_text("Clay.")
    isolation.read_file(path, "a.md", Settings())
    (worker,) = isolation._idle
    isolation.read_file(path, "a.md", Settings())
    assert isolation._idle == [worker]
    worker.process.kill()
    worker.process.wait()
    assert isolation.read_file(path, "a.md", Settings()) == [read(path)]
    isolation.close_workers()


def test_too_many_rows_are_refused_before_the_slow_parser_runs(tmp_path, monkeypatch):
    (tmp_path / "a.md").write_text("|a|b|\n|-|-|\n" + "|1|2|\n" * 10)
    (tmp_path / "a.html").write_text("<table>" + "<tr><td>1<td>2" * 11)
    rows = docx.Document()
    rows.add_table(11, 2)
    rows.save(tmp_path / "a.docx")
    assert len(read(tmp_path / "a.md", max_rows=11).tables[0].rows) == 10
    # The DOCX reader goes first, or importing it would bind the patched HTML function for good.
    for slow in ("docx.mammoth", "markdown.parse_blocks", "html.read_tree"):
        monkeypatch.setattr(f"manyhop.engine.documents.readers.{slow}", None)
    for name in ("a.md", "a.html", "a.docx"):
        with pytest.raises(TooLarge, match="more than 10 table rows"):
            read(tmp_path / name, max_rows=10)


def test_each_limit_is_refused_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n" + "1,2,3\n" * 500)
    write_pdf(tmp_path / "a.pdf", [["One."]] * 3)
    book = openpyxl.Workbook()
    for n in range(20):
        book.active.append(["a", n])
    book.save(tmp_path / "a.xlsx")
    docx.Document().save(tmp_path / "a.docx")
    rewrite_zip(tmp_path / "a.docx", {"padding": lambda _: " " * 3_000_000})
    for name, setting, limit in (
        ("a.csv", "max_file_mb", 0.001),
        ("a.csv", "max_rows", 100),
        ("a.csv", "max_columns", 2),
        ("a.xlsx", "max_rows", 10),
        ("a.pdf", "max_pages", 2),
        ("a.docx", "max_unpacked_mb", 2),
    ):
        with pytest.raises(TooLarge, match=f"more than {limit} .*documents.{setting}"):
            read(tmp_path / name, **{setting: limit})
