import datetime

import docx
import pypdfium2
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from tests.documents.files import holding, read, read_text, rewrite_zip, write_pdf

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def test_a_pdf_cites_its_page_past_a_blank_one_and_drops_running_text(tmp_path):
    pages = [
        ["The works opened last spring."],
        [],
        ["Clay comes by barge."],
        ["The spare kiln key is kept by the night porter, who signs for it in", "the green book."],
        ["Visitors wear boots."],
    ]
    document = read(write_pdf(tmp_path / "a.pdf", pages, header="Alder Works handbook"))
    assert holding(document, "signs for it in the green book").location == "page 4"
    assert [passage.text for passage in document.passages] == [" ".join(p) for p in pages if p]


def test_wrapped_chinese_lines_join_without_a_space(tmp_path):
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    lines = ["青禾仓库每天都要清点货物并且登记入账，仓库的叉", "车型号为FX-207。"]
    document = read(write_pdf(tmp_path / "a.pdf", [lines], font="STSong-Light"))
    assert document.passages[0].text == "".join(lines)


def test_scanned_pages_among_others_are_reported(tmp_path):
    document = read(write_pdf(tmp_path / "a.pdf", [["Clay comes by barge."], None]))
    assert document.warnings == ("pages with only images were left out: 2",)


CAPTION = "Sales, in thousands"
REGIONS = {
    region: [["Depot", "Units", "Returns"]]
    + [[f"Depot {n}", str(base + n), str(n % 7)] for n in range(1, 81)]
    for region, base in (("North", 1000), ("South", 5000))
}


def twins_as_markdown(path):
    text = "# Sales report\n"
    for region, (header, *rows) in REGIONS.items():
        lines = ["|".join(["", *row, ""]) for row in (header, ["-"] * 3, *rows)]
        text += f"\n## {region}\n\n{CAPTION}\n\n" + "\n".join(lines) + "\n"
    path.write_text(text)


def twins_as_html(path):
    text = "<h1>Sales report</h1>"
    for region, rows in REGIONS.items():
        lines = "".join("<tr><td>" + "<td>".join(row) for row in rows)
        text += f"<h2>{region}</h2><table><caption>{CAPTION}</caption>{lines}</table>"
    path.write_text(text)


def twins_as_docx(path):
    document = docx.Document()
    document.add_heading("Sales report", 0)
    for region, rows in REGIONS.items():
        document.add_heading(region, 1)
        document.add_paragraph(CAPTION, style="Caption")
        table = document.add_table(0, 3)
        for row in rows:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    document.save(path)


def twins_as_pdf(path, style=(("GRID", (0, 0), (-1, -1), 0.5, "black"),), repeat=1):
    styles = getSampleStyleSheet()
    story = [platypus.Paragraph("Sales report", styles["Title"])]
    for region, rows in REGIONS.items():
        story.append(platypus.Paragraph(region, styles["Heading2"]))
        story.append(platypus.Paragraph(CAPTION, styles["Normal"]))
        story.append(platypus.Table(rows, style=style, repeatRows=repeat))
    platypus.SimpleDocTemplate(str(path)).build(story)


def twins_as_unruled_pdf(path):
    twins_as_pdf(path, style=(), repeat=0)


@pytest.mark.parametrize(
    ("suffix", "write", "location"),
    [
        ("md", twins_as_markdown, "Sales report > South"),
        ("html", twins_as_html, "Sales report > South"),
        ("docx", twins_as_docx, "Sales report > South"),
        ("pdf", twins_as_pdf, "page 5"),
        ("pdf", twins_as_unruled_pdf, "page 5"),
    ],
)
def test_rows_of_look_alike_tables_carry_heading_caption_and_header(
    tmp_path, suffix, write, location
):
    write(path := tmp_path / f"a.{suffix}")
    document = read(path)
    passage = holding(document, "5070")
    assert passage.in_context == (
        "Sales report. South. Sales, in thousands. Depot 70: the Units is 5070, the Returns is 0."
    )
    assert passage.location == location
    assert [len(table.rows) for table in document.tables] == [80, 80]
    assert document.tables[1].rows[69] == ("Depot 70", 5070, 0)


ORDERS = [
    [
        f"Yard {n}" + " by the old northern barge quay" * (n % 4 == 2),
        f"2031-01-{n + 1:02}",
        "Tarn Freight" + " and Haulage of the Upper Valley" * (n % 3 == 1),
        str(n * 10),
    ]
    for n in range(30)
]
LOOKS = {
    "ruled": [("GRID", (0, 0), (-1, -1), 0.5, "black")],
    "lined": [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black")],
    "striped": [
        ("BACKGROUND", (x, y), (x, y), "lightgrey") for x in range(4) for y in range(0, 31, 2)
    ],
}


def orders_as_pdf(path, style):
    body = getSampleStyleSheet()["Normal"]
    rows = [["site", "shipped", "customer", "crates"], *ORDERS]
    cells = [[platypus.Paragraph(cell, body) for cell in row] for row in rows]
    table = platypus.Table(cells, [100, 80, 110, 60], style=style, repeatRows=1)
    platypus.SimpleDocTemplate(str(path)).build([platypus.Paragraph("Orders so far.", body), table])
    return path


@pytest.mark.parametrize("align", ["TOP", "MIDDLE", "BOTTOM"])
@pytest.mark.parametrize("look", LOOKS)
def test_a_pdf_table_with_wrapped_cells_keeps_every_row(tmp_path, look, align):
    style = [("VALIGN", (0, 0), (-1, -1), align), *LOOKS[look]]
    (table,) = read(orders_as_pdf(tmp_path / "a.pdf", style)).tables
    assert [list(map(str, row)) for row in table.rows] == ORDERS


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_turned_pages_read_as_upright_ones(tmp_path, degrees):
    expected = read(path := orders_as_pdf(tmp_path / "a.pdf", LOOKS["ruled"]))
    pdf = pypdfium2.PdfDocument(path.read_bytes())
    for page in pdf:
        page.set_rotation(degrees)
    pdf.save(path)
    assert read(path) == expected


def test_a_date_that_wraps_at_a_hyphen_is_a_date(tmp_path):
    rows = [["site", "shipped"], ["Tarn", "2031-01-\n13"], ["Brask", "2031-02-\n14"]]
    table = platypus.Table(rows, style=LOOKS["ruled"])
    platypus.SimpleDocTemplate(str(tmp_path / "a.pdf")).build([table])
    assert read(tmp_path / "a.pdf").tables[0].rows[0] == ("Tarn", "2031-01-13")


def test_a_memo_without_styles_has_one_title_and_headings_in_every_format(tmp_path):
    lines = ["From: Ines", "Subject: Clay", "", "It came today.", "", "STORAGE", "", "Keep it dry."]
    memo = docx.Document()
    for line in lines:
        memo.add_paragraph(line)
    memo.save(tmp_path / "a.docx")
    saved = [read(tmp_path / "a.docx"), read(write_pdf(tmp_path / "a.pdf", [lines]))]
    for document in (*saved, read_text(tmp_path, "a.txt", "\n".join(lines))):
        assert (document.title, holding(document, "dry").headings) == ("Clay", ("STORAGE",))


def test_the_last_item_of_a_docx_list_is_no_heading(tmp_path):
    note = docx.Document()
    note.add_paragraph("Bring these:")
    for item in ("Badge", "Boots"):
        note.add_paragraph(item, "List Bullet")
    note.add_paragraph("The gate opens at nine.")
    note.save(tmp_path / "a.docx")
    assert holding(read(tmp_path / "a.docx"), "Boots").headings == ()


def text_box(words, legacy):
    content = f"<w:txbxContent><w:p><w:r><w:t>{words}</w:t></w:r></w:p></w:txbxContent>"
    fallback = f"<mc:Fallback><w:pict><v:shape><v:textbox>{content}</v:textbox></v:shape></w:pict></mc:Fallback>"  # noqa: E501
    return parse_xml(
        f'<w:r {W} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
        'xmlns:v="urn:schemas-microsoft-com:vml"><mc:AlternateContent><mc:Choice Requires="wps">'
        f"<w:drawing>{content}</w:drawing></mc:Choice>{fallback * legacy}"
        "</mc:AlternateContent></w:r>"
    )


def test_a_docx_gives_boxes_notes_and_accepted_changes_once(tmp_path):
    source = docx.Document()
    source.add_heading("Supply terms", 0)
    source.add_heading("Payment", 1)
    paragraph = source.add_paragraph("Invoices are due in ")._p
    paragraph.append(parse_xml(f"<w:del {W}><w:r><w:delText>30</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {W}><w:r><w:t>45</w:t></w:r></w:ins>"))
    paragraph.append(parse_xml(f'<w:r {W}><w:t> days.</w:t><w:footnoteReference w:id="2"/></w:r>'))
    source.add_heading("Delivery", 1)
    source.add_paragraph("Use the yard.")._p.append(text_box("The gate code is 7731.", True))
    source.add_paragraph("Ring first.")._p.append(text_box("The bell is blue.", False))
    source.save(path := tmp_path / "terms.docx")
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Late fees are 2%.</w:t></w:r></w:p></w:footnote>'
    rewrite_zip(path, {"word/footnotes.xml": lambda _: f"<w:footnotes {W}>{note}</w:footnotes>"})

    payment, delivery = read(path).passages
    assert payment.text == "Invoices are due in 45 days.\n\nLate fees are 2%."
    assert payment.location == "Supply terms > Payment"
    assert delivery.text.split("\n\n") == [
        "Use the yard.",
        "The gate code is 7731.",
        "Ring first.",
        "The bell is blue.",
    ]


def test_a_docx_gives_the_result_of_a_field(tmp_path):
    source = docx.Document()
    paragraph = source.add_paragraph("The fee is ")._p
    field = f'<w:fldSimple {W} w:instr="DOCPROPERTY Fee"><w:r><w:t>£40</w:t></w:r></w:fldSimple>'
    paragraph.append(parse_xml(field))
    paragraph.append(parse_xml(f"<w:r {W}><w:cr/><w:t>a day.</w:t></w:r>"))
    source.save(path := tmp_path / "a.docx")
    assert read(path).passages[0].text == "The fee is £40\na day."


@pytest.mark.parametrize("kind", ["footnote", "endnote"])
def test_hidden_text_in_a_docx_note_is_left_out(tmp_path, kind):
    source = docx.Document()
    mark = parse_xml(f'<w:r {W}><w:{kind}Reference w:id="2"/></w:r>')
    source.add_paragraph("The fee is £40.")._p.append(mark)
    source.save(path := tmp_path / "a.docx")
    hidden = "<w:r><w:rPr><w:vanish/></w:rPr><w:t>We would take £30.</w:t></w:r>"
    note = f'<w:{kind} w:id="2"><w:p><w:r><w:t>Before tax.</w:t></w:r>{hidden}</w:p></w:{kind}>'
    rewrite_zip(path, {f"word/{kind}s.xml": lambda _: f"<w:{kind}s {W}>{note}</w:{kind}s>"})
    assert read(path).passages[0].text == "The fee is £40.\n\nBefore tax."


def test_text_that_a_docx_style_hides_is_left_out(tmp_path):
    source = docx.Document()
    aside = source.styles.add_style("Aside", WD_STYLE_TYPE.CHARACTER)
    guidance = source.styles.add_style("Guidance", WD_STYLE_TYPE.PARAGRAPH)
    aside.font.hidden = guidance.font.hidden = True
    hint = source.styles.add_style("Hint", WD_STYLE_TYPE.PARAGRAPH)
    hint.base_style = guidance
    source.add_paragraph("The fee is £40.").add_run(" We would take £30.", aside)
    source.add_paragraph("Ask for more.", hint).add_run("Tax is extra.").font.hidden = False
    source.save(path := tmp_path / "a.docx")
    assert read(path).passages[0].text == "The fee is £40.\n\nTax is extra."


def test_struck_and_hidden_text_is_left_out(tmp_path):
    file = docx.Document()
    paragraph = file.add_paragraph("Notice is ")
    paragraph.add_run("30 ").font.strike = True
    paragraph.add_run("35 ").font.double_strike = True
    paragraph.add_run("60 ").font.hidden = True
    paragraph.add_run("45 days.").font.hidden = False
    file.save(tmp_path / "a.docx")
    page = (
        '<p>Notice is <del>30</del> <b style="DISPLAY : None">60</b>'
        '<i style="text-decoration: line-through"><s>90</s></i> <ins>45</ins> days.'
    )
    for document in (read(tmp_path / "a.docx"), read_text(tmp_path, "a.html", page)):
        assert [passage.text for passage in document.passages] == ["Notice is 45 days."]
    cells = read_text(tmp_path, "a.md", "| Term | Days |\n|-|-|\n| Notice | ~~30~~ 45 |")
    assert cells.tables[0].rows == (("Notice", 45),)


def test_a_web_page_gives_what_a_visitor_reads(tmp_path):
    page = """<html><head><title>Kilns | Alder</title><meta name="date" content="2031-02-03">
    <script>track()</script></head><body><nav>Home</nav><main><h1>Kilns</h1>
    <p>The floor is 10<sup>2</sup> m&sup2; &amp; <b>dry</b>.<!-- draft --><span hidden>No.</span>
    <p>Bring:<ul><li>boots<li>a
    mask</ul><table><tr><th>Built<td>1990<tr><th>Fuel<td>Gas</table>
    <table><tr><th rowspan=2>Kiln<th colspan=2>Trays<tr><th>Day<th>Night<tr><td>K1<td>4<td>6</table>
    </main><footer>Cookies</footer>"""
    document = read_text(tmp_path, "a.html", page)
    assert [passage.text for passage in document.passages] == [
        "The floor is 10² m² & dry.\n\nBring:\nboots\na mask",
        "Built: 1990.",
        "Fuel: Gas.",
        "Kiln K1: the Trays Day is 4, the Trays Night is 6.",
    ]
    assert (document.title, document.passages[0].date) == ("Kilns", datetime.date(2031, 2, 3))
