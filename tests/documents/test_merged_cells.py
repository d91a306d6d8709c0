"""One table with merged cells gives the same rows in every format that can merge them."""

import docx
import openpyxl
import pytest
from reportlab import platypus

from tests.documents.files import holding, read

UP = "^"
"""The cell is merged with the one above."""


def spans(rows):
    """The column, first row and last row of each merged cell."""
    for at, column in enumerate(zip(*rows, strict=True)):
        starts = [n for n, cell in enumerate(column) if cell != UP]
        for top, end in zip(starts, [*starts[1:], len(column)], strict=True):
            if end - top > 1:
                yield at, top, end - 1


def as_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None if cell == UP else cell for cell in row])
    for at, top, bottom in spans(rows):
        book.active.merge_cells(None, top + 1, at + 1, bottom + 1, at + 1)
    book.save(path)


def as_docx(path, rows):
    document = docx.Document()
    table = document.add_table(len(rows), len(rows[0]))
    for at, top, bottom in spans(rows):
        table.cell(top, at).merge(table.cell(bottom, at))
    for n, row in enumerate(rows):
        for at, cell in enumerate(row):
            if cell != UP:
                table.cell(n, at).text = str(cell)
    document.save(path)


def as_html(path, rows):
    heights = {(top, at): bottom - top + 1 for at, top, bottom in spans(rows)}
    markup = "<table>"
    for n, row in enumerate(rows):
        own = [(heights.get((n, at), 1), cell) for at, cell in enumerate(row) if cell != UP]
        markup += "<tr>" + "".join(f"<td rowspan={height}>{cell}" for height, cell in own)
    path.write_text(markup, "utf-8")


def as_pdf(path, rows):
    style = [("SPAN", (at, top), (at, bottom)) for at, top, bottom in spans(rows)]
    style.append(("GRID", (0, 0), (-1, -1), 0.5, "black"))
    platypus.SimpleDocTemplate(str(path)).build([platypus.Table(rows, style=style)])


@pytest.fixture(params=[as_xlsx, as_docx, as_html, as_pdf])
def saved(request, tmp_path):
    def save(*rows):
        path = tmp_path / request.param.__name__.replace("_", ".")
        request.param(path, rows)
        return read(path)

    return save


@pytest.mark.parametrize(("shown", "amount"), [(500, 500), ("£1,200", 1200), (2000, 2000)])
def test_a_merged_amount_counts_once_and_a_merged_label_repeats(saved, shown, amount):
    document = saved(
        ("Region", "Store", "Rent"),
        ("East", "Ash", shown),
        (UP, "Birch", UP),
        ("West", "Cedar", 1950),
    )
    assert document.tables[0].rows == (
        ("East", "Ash", amount),
        ("East", "Birch", None),
        ("West", "Cedar", 1950),
    )
    assert ("Rent", str(shown)) in holding(document, "Birch").cells


def test_numbers_that_name_their_rows_repeat(saved):
    document = saved(
        ("Lot", "Item", "Tier", "Built", "Crates"),
        (7, "Ash", 1, 2004, 12),
        (UP, "Birch", UP, UP, UP),
        (8, "Cedar", 2, 2011, 5),
    )
    assert document.tables[0].rows[1] == (7, "Birch", 1, 2004, None)


def test_an_amount_in_the_first_column_counts_once(saved):
    document = saved(("Budget", "Team"), (500, "Ash"), (UP, "Birch"), (300, "Cedar"))
    assert [row[0] for row in document.tables[0].rows] == [500, None, 300]


def test_a_total_of_merged_amounts_is_left_out(saved):
    document = saved(("Store", "Rent"), ("Ash", 500), ("Birch", UP), ("Elm", 30), ("Overall", 530))
    assert document.tables[0].rows == (("Ash", 500), ("Birch", None), ("Elm", 30))


def test_a_row_that_is_merged_throughout_is_one_row(saved):
    document = saved(("Store", "Rent"), ("Ash", 500), (UP, UP), ("Elm", 30))
    assert document.tables[0].rows == (("Ash", 500), ("Elm", 30))


def test_an_empty_column_does_not_shift_what_counts_once(saved):
    document = saved(("", "Store", "Rent"), ("", "Ash", 500), ("", "Birch", UP))
    assert document.tables[0].rows == (("Ash", 500), ("Birch", None))


def test_a_rowspan_of_zero_reaches_the_end_of_its_group(tmp_path):
    (path := tmp_path / "a.html").write_text(
        "<table><thead><tr><th>Site<th>Kiln<th>Trays</thead>"
        "<tbody><tr><td rowspan=0>Ash<td>K1<td>4<tr><td>K2<td>5<tr><td>K3<td>6</tbody>"
        "<tbody><tr><td>Elm<td>K4<td>7</tbody></table>"
    )
    rows = (("Ash", "K1", 4), ("Ash", "K2", 5), ("Ash", "K3", 6), ("Elm", "K4", 7))
    assert read(path).tables[0].rows == rows
