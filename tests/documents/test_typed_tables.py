import datetime

import openpyxl
import pytest

from manyhop.engine.documents.splitting import count_tokens
from manyhop.engine.errors import BadInput
from tests.documents.files import holding, read, read_text

CLEAN = "id,仓库,shipped,weight\n00417,青禾仓库,2031-01-13,1200.5\n00418,白石仓库,2031-02-03,7.25\n"
ROWS = (("00417", "青禾仓库", "2031-01-13", 1200.5), ("00418", "白石仓库", "2031-02-03", 7.25))


def table(tmp_path, text, encoding="utf-8", **limits):
    (found,) = read_text(tmp_path, "a.csv", text, encoding, **limits).tables
    return found


def dated(first, second):
    return CLEAN.replace("2031-01-13", first).replace("2031-02-03", second)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN, "gb18030"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace("7.25", "7,25"), "utf-8"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("\n", "\r"), "utf-8"),
        ("sep=|\n" + CLEAN.replace(",", "|"), "utf-8"),
        (CLEAN.replace("1200.5", '"1,200.50"').replace("00417", '"=""00417"""'), "utf-8"),
        ("Shipments,,,\nExported,3 May 2031\n\n" + CLEAN.replace("\n", "\n,,,\n"), "utf-8"),
        (CLEAN + "Total,,,1207.75\nSource: the yard's own books\n", "utf-8"),
        (CLEAN.replace("00418", "id,仓库,shipped,weight\n00418"), "utf-8"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        (CLEAN.replace("仓库,2031-01", "仓库\0,2031-01"), "utf-8"),
        (dated("47861", "47882").replace("shipped", "date"), "utf-8"),
        (dated("47861", "47882.5").replace("shipped", "shippedAt"), "utf-8"),
        (dated("47861", "47882").replace("shipped", "Deadline"), "utf-8"),
        (dated("13/01/2031", "3/2/2031"), "utf-8"),
        (dated("13JAN31", "3feb31"), "utf-8"),
        (dated("13JAN2031", "03 Feb 31"), "utf-8"),
        (dated("13JAN31:08:30:00", "03/Feb/2031:23:05:10 +0100"), "utf-8"),
        (dated("13-JAN-31 08.30.00.000000 AM", "2031-02-03 08:30:00+00"), "utf-8"),
        (dated("2031-01-13 08:30 EST", "2031-02-03 08:30:00 UTC+01:00"), "utf-8"),
        (dated("1/13/31 0:00", "2/3/31 9:30 AM"), "utf-8"),
        (dated("13-Jan-31", '"February 3rd, 2031"'), "utf-8"),
        (CLEAN.replace("\n00418", "\n\ufeff" + CLEAN.split("\n")[0] + "\n00418"), "utf-8-sig"),
        (dated("2031年1月13日", "2031/2/3"), "gb18030"),
    ],
)
def test_one_csv_saved_in_many_ways_is_the_same_table(tmp_path, text, encoding):
    found = table(tmp_path, text, encoding)
    assert found.rows == ROWS
    assert [column.name for column in found.columns[:2]] == ["id", "仓库"]
    assert [column.type for column in found.columns] == ["text", "text", "date", "number"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("site,load\n,kg\nAsh,5\n", ["site", "load kg"], (("Ash", 5),)),
        ("site,2031\nAsh,5\n", ["site", "2031"], (("Ash", 5),)),
        ("a,b,c\nx,1,2\nInes\ny,3,4\n", ["a", "b", "c"], (("x", 1, 2), ("Ines", None, None))),
        ("a,b,c\nEast\nx,1,2\nWest\ny,3,4\n", ["a", "b", "c", "Section"], (("x", 1, 2, "East"),)),
    ],
)
def test_units_periods_and_bands_are_told_from_records(tmp_path, text, names, rows):
    found = table(tmp_path, text)
    assert [column.name for column in found.columns] == names
    assert found.rows[: len(rows)] == rows


def test_a_table_in_a_text_reads_commas_as_thousands(tmp_path):
    document = read_text(tmp_path, "a.md", "| Site | Visits |\n|-|-|\n| Ash | 12,500 |\n")
    assert document.tables[0].rows == (("Ash", 12500),)


def test_a_sheet_saved_as_text_is_a_table_and_a_tabbed_list_is_not(tmp_path):
    sheet = CLEAN.replace(",", "\t").replace("\n", "\r\n")
    assert read_text(tmp_path, "a.txt", sheet, "utf-16").tables[0].rows == ROWS
    for text in ("1.\tStir.\n2.\tWait.\n3.\tFire.", "To:\tAnn\nFrom:\tBo\nRoom:\t4"):
        document = read_text(tmp_path, "a.txt", text)
        assert not document.tables and document.passages[0].text == text


def test_the_accounting_format_is_read_as_amounts(tmp_path):
    found = table(tmp_path, 'item,cost\na," $1,200.50 "\nb, $-   \nc, $(30.00)\n')
    assert [row[1] for row in found.rows] == [1200.5, 0, -30]


def test_a_unit_that_changes_no_value_may_be_left_off(tmp_path):
    found = table(tmp_path, "item,rate,weight,cost\na,12%,3 kg,2k\nb,15,4,0\n")
    assert found.rows == (("a", 12, 3, 2), ("b", 15, 4, 0))


def test_eight_digits_are_a_date_only_under_a_header_that_says_so(tmp_path):
    found = table(tmp_path, "item,due date,sales\na,20310113,20310113\nb,20310203,20310203\n")
    assert found.rows == (("a", "2031-01-13", 20310113), ("b", "2031-02-03", 20310203))


def test_a_row_with_more_values_than_the_header_is_reported(tmp_path):
    (warning,) = read_text(tmp_path, "a.csv", "item,cost\na,5\nb,1,200\nc,7\n").warnings
    assert warning.startswith("row 3 has 3 values and most have 2")
    for text in ("item,cost\na,5,\nb,6\nc,7\n", "item,cost,note\na,5\nb,6,new\nc,7\nd,8\n"):
        assert not read_text(tmp_path, "a.csv", text).warnings


@pytest.mark.parametrize(
    ("number_format", "shown", "value"),
    [
        ('£#,##0,"k"', "£1,234,567", 1234567),
        ("0.0,,\\M", "1,234,567", 1234567),
        ("#,##0,_);(#,##0,)", "1,235", 1234.567),
    ],
)
def test_a_figure_formatted_in_thousands_keeps_its_size(tmp_path, number_format, shown, value):
    book = openpyxl.Workbook()
    for row in (("site", "sales"), ("North", 1234567)):
        book.active.append(row)
    book.active["B2"].number_format = number_format
    book.save(tmp_path / "a.xlsx")
    document = read(tmp_path / "a.xlsx")
    assert holding(document, "North").cells[1] == ("sales", shown)
    assert document.tables[0].rows == (("North", value),)


def test_amounts_keep_their_sign_and_unit(tmp_path):
    found = table(tmp_path, 'item,cost,rate\na,"£1,200",12%\nb,(£30.50),7.5 %\nc,n/a,-\n')
    assert found.rows == (("a", 1200, 12), ("b", -30.5, 7.5), ("c", None, None))
    assert [column.unit for column in found.columns] == ["", "£", "%"]


@pytest.mark.parametrize(
    ("values", "problem", "setting", "first"),
    [
        (("01/02/2031", "03/04/2031"), "01/02/2031 could be", {"date_order": "mdy"}, "2031-01-02"),
        (("1.234", "2.500"), "1.234 could be", {"decimal_mark": ","}, 1234),
        (("$5", "€5"), "mixes the units", {}, "$5"),
        (("1.2k", "300"), "mixes values in k with bare ones, such as 300", {}, "1.2k"),
        (("1.2万", "3000"), "mixes values in 万", {}, "1.2万"),
        (("12%", "0.15"), "mixes values in %", {}, "12%"),
        (("13/01/2031", "01/13/2031"), "mixes day-first", {}, "13/01/2031"),
    ],
)
def test_ambiguous_values_are_never_guessed(tmp_path, values, problem, setting, first):
    text = "item;value\na;{}\nb;{}\n".format(*values)
    document = read_text(tmp_path, "a.csv", text)
    assert document.tables[0].rows[0][1] == values[0]
    assert problem in document.warnings[0]
    assert table(tmp_path, text, **setting).rows[0][1] == first


def test_a_dot_before_three_digits_is_not_guessed_between_tabs(tmp_path):
    text = "item\tcount\na\t1.200\nb\t35\n"
    assert "1.200 could be" in read_text(tmp_path, "a.tsv", text).warnings[0]
    assert table(tmp_path, text.replace("35", "0.5")).rows[0] == ("a", 1.2)


def test_columns_that_disagree_on_the_decimal_mark_settle_nothing_for_a_third(tmp_path):
    text = "| site | cost | share | load |\n|-|-|-|-|\n| Ash | 1.200,50 | 7.5% | 1.500 |\n"
    (found,) = read_text(tmp_path, "a.md", text).tables
    assert found.rows == (("Ash", 1200.5, 7.5, "1.500"),)
    assert "documents.decimal_mark" in found.columns[3].problem


def test_a_failed_formula_leaves_a_short_column_numeric_and_is_reported(tmp_path):
    document = read_text(tmp_path, "a.csv", "item,cost\n,-\nb,5\na,#DIV/0!\n")
    assert document.tables[0].rows == (("b", 5), ("a", None))
    assert "column cost: " in document.warnings[0] and "#DIV/0!" in document.warnings[0]


def test_an_accent_stored_apart_makes_no_second_value(tmp_path):
    found = table(tmp_path, "city,vans\nZ\u00fcrich,1\nZu\u0308rich,2\n")
    assert {city for city, _ in found.rows} == {"Zürich"}


def test_subtotals_are_left_out_but_a_firm_called_total_is_not(tmp_path):
    text = "firm,cost\nAsh,5\nTotal Freight,7\nTotal north,12\nElm,1\nGrand total,13\n"
    document = read_text(tmp_path, "a.csv", text)
    assert document.tables[0].rows == (("Ash", 5), ("Total Freight", 7), ("Elm", 1))
    assert holding(document, "Grand total").row == "Grand total,13"


def test_an_unclosed_quote_is_refused_rather_than_swallowing_rows(tmp_path):
    with pytest.raises(BadInput, match="line 2 opens a quotation"):
        table(tmp_path, 'a,b\n1,"x\n2,y\n3,z\n')


def test_a_wide_row_is_split_and_each_piece_has_its_key(tmp_path):
    header = ",".join(f"measure {n}" for n in range(200))
    document = read_text(tmp_path, "a.csv", f"site,{header}\nAsh,{','.join(['7.5'] * 200)}\n")
    assert sum(len(passage.cells) - 1 for passage in document.passages) == 200
    for passage in document.passages:
        assert passage.cells[0] == ("site", "Ash")
        assert count_tokens(passage.in_context) < 512


def test_a_sheet_with_a_title_and_a_merged_header_keeps_ids_and_percentages(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Stores"
    for row in (
        ["Store results"],
        [],
        ["Region", "Store", "First half", None, "Opened"],
        [None, None, "Sales", "Growth"],
        ["East", 417, 1200.456, 0.12, datetime.date(2031, 2, 1)],
        [None, "00418", 300, 0.07, datetime.datetime(2031, 3, 1, 9, 30)],
        ["Total", None, 1500.456],
        [],
        ["Staff"],
        ["Name", "Grade", "Hours"],
        ["Ines", "A", 30],
    ):
        sheet.append(row)
    for cells in ("A1:E1", "A3:A4", "B3:B4", "C3:D3", "E3:E4", "A5:A6"):
        sheet.merge_cells(cells)
    for cell, style in {"B5": "00000", "C5": '"£"#,##0.00', "D5": "0%", "D6": "0.0%"}.items():
        sheet[cell].number_format = style
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(path := tmp_path / "a.xlsx")

    document = read(path)
    passage = holding(document, "00417")
    assert passage.cells == (
        ("Region", "East"),
        ("Store", "00417"),
        ("First half Sales", "£1,200.46"),
        ("First half Growth", "12%"),
        ("Opened", "2031-02-01"),
    )
    assert passage.location == "sheet Stores, row 5"
    assert passage.headings == ("Stores", "Store results")
    stores, staff = document.tables
    assert stores.rows == (
        ("East", "00417", 1200.456, 12, "2031-02-01"),
        ("East", "00418", 300, 7, "2031-03-01"),
    )
    assert staff.rows == (("Ines", "A", 30),)
    assert document.warnings == ("the hidden sheet Old was left out",)


@pytest.mark.parametrize(
    ("header", "is_doubted"),
    [
        ("shipped", True),
        ("Month", True),
        ("Salary", False),
        ("Ticket #", False),
        ("PRO_NBR", False),
        ("Entry No", False),
        ("ticketId", False),
        ("Invoice", False),
    ],
)
def test_figures_that_may_be_day_serials_stay_numbers_and_say_so(tmp_path, header, is_doubted):
    text = dated("47861", "47882").replace("shipped", header)
    document = read_text(tmp_path, "a.csv", text)
    assert [row[2] for row in document.tables[0].rows] == [47861, 47882]
    assert any("dates that lost their format" in w for w in document.warnings) == is_doubted


@pytest.mark.parametrize("word", ["Average", "Total loss"])
def test_a_sparse_record_with_a_word_for_a_total_is_a_row(tmp_path, word):
    text = f"name,verdict,team,fee\nAnn,{word},,3\nBob,Good,Ops,4\nCy,Poor,Ops,1\n"
    assert [row[0] for row in table(tmp_path, text).rows] == ["Ann", "Bob", "Cy"]


@pytest.mark.parametrize("summary", ["East,Average,,3", "All,Total,,99", "All,Sum,,6"])
def test_a_summary_beside_a_label_is_no_row(tmp_path, summary):
    text = f"region,store,head,fee\nEast,Ash,Ann,2\nEast,Elm,Bob,4\n{summary}\n"
    assert [row[1] for row in table(tmp_path, text).rows] == ["Ash", "Elm"]


def test_one_stray_value_among_many_repeated_numbers_is_left_out_with_a_warning(tmp_path):
    text = "item,crates\n" + "Tea,1\nCake,2\n" * 10 + "Soup,about 3\n"
    document = read_text(tmp_path, "a.csv", text)
    assert [row[1] for row in document.tables[0].rows[-2:]] == [2, None]
    assert "'about 3'" in document.warnings[0]


@pytest.mark.parametrize("name", ["X4", "9A"])
def test_a_lettered_route_shows_that_the_numbered_ones_are_names(tmp_path, name):
    text = "route,miles\n" + f"7,1\n12,2\n23,3\n41,4\n{name},5\n" * 6
    assert {row[0] for row in table(tmp_path, text).rows} == {"7", "12", "23", "41", name}


def test_rand_are_amounts_and_receipt_numbers_are_not(tmp_path):
    text = 'receipt,cost\nR20633,"R 13,347.00"\nR20634,R90.50\n'
    assert table(tmp_path, text).rows == (("R20633", 13347), ("R20634", 90.5))


def test_a_stray_nul_does_not_make_a_short_file_binary(tmp_path):
    assert table(tmp_path, "item,crates\nTea\0,1\nCake,2\n").rows == (("Tea", 1), ("Cake", 2))


@pytest.mark.parametrize("cell", ["LOT13JAN31", "13JAN31B", "31 Feb 31", "13 Jan 12:30:00"])
def test_codes_and_dates_without_a_year_stay_text(tmp_path, cell):
    assert table(tmp_path, f"item,mark,crates\nTea,{cell},1\n").rows == (("Tea", cell, 1),)


@pytest.mark.parametrize(
    ("header", "word", "warns"),
    [
        ("crates", "about 3", True),
        ("Price", "call us", True),
        ("Room", "Annex", False),
        ("Value", "Leeds", False),
        ("Account", "Cash", False),
    ],
)
def test_a_word_that_makes_a_few_amounts_text_is_named(tmp_path, header, word, warns):
    document = read_text(tmp_path, "a.csv", f"item,{header}\nTea,1\nCake,2\nSoup,{word}\n")
    assert [row[1] for row in document.tables[0].rows] == ["1", "2", word]
    assert any(repr(word) in warning for warning in document.warnings) == warns


@pytest.mark.parametrize("second", ['"Little Jo', '"Jo, Little"', 'Jo "the" Little'])
@pytest.mark.parametrize("separator", [",", ";", ", "])
def test_stray_quotes_that_join_rows_are_refused_by_line(tmp_path, second, separator):
    text = f'n|name|fee\n1|Ann|5\n2|"Big Al|6\n3|Cy|7\n4|{second}|8\n5|Di|9\n'
    with pytest.raises(BadInput, match=r"line 3 opens .* up to line 5"):
        table(tmp_path, text.replace("|", separator))


@pytest.mark.parametrize("rest", ['2,Pipe 12",6\n', '2,Cy,6\n3,Di,7"\n4,Ed,8\n'])
def test_stray_quotes_that_pair_up_get_a_warning_by_line(tmp_path, rest):
    document = read_text(tmp_path, "a.csv", f'n,name,fee\n1,"Big Al,5\n{rest}')
    assert "one row of lines 2 to" in document.warnings[0]


@pytest.mark.parametrize(
    "cell", ['"Mill Lane, Flat 2\nLeeds, LS1"', '"Said ""no""\n\nthen left" ', '"a,b\nc\nd"']
)
def test_a_quoted_cell_may_have_several_lines(tmp_path, cell):
    document = read_text(tmp_path, "a.csv", f"n,note,fee\n1,{cell},5\n2,Paid,6\n")
    assert [row[2] for row in document.tables[0].rows] == [5, 6]
    assert not document.warnings


def test_hidden_columns_are_left_out_and_hidden_rows_are_kept(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Spring prices"])
    sheet.append(["Margin", "Item", "Buyer", "Memo", "Price", "Crates"])
    sheet.append([0.4, "Tea", "Ines", "haggle", 5, 1])
    sheet.append([0.3, "Cake", "Omar", "haggle", 7, 2])
    sheet.merge_cells("A1:F1")
    sheet.row_dimensions[4].hidden = True
    for letter in "ACH":
        sheet.column_dimensions[letter].hidden = True
    sheet.column_dimensions["C"].min, sheet.column_dimensions["C"].max = 3, 4
    sheet.column_dimensions.group("F", hidden=True)
    book.save(path := tmp_path / "a.xlsx")

    document = read(path)
    assert document.tables[0].rows == (("Tea", 5, 1), ("Cake", 7, 2))
    assert "Spring prices" in document.tables[0].title
    assert not any(word in document.model_dump_json() for word in ("Margin", "Ines", "haggle"))
    assert document.warnings == ("hidden columns of sheet Sheet were left out: A, C, D",)
