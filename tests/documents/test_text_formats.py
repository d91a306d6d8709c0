import datetime
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.documents.passages import build_document
from manyhop.engine.documents.readers.markdown import parse_markdown
from manyhop.engine.documents.reading import read_file
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.documents.splitting import count_tokens, count_words, sentences, split
from manyhop.engine.errors import BadInput
from manyhop.engine.settings import Settings
from tests.documents.files import holding, read_text

POLICY = """# Kiln rules

- Owner: Works Manager
- Effective: 3 March 2031

## Firing

### Cooling

Before opening a kiln, check **all** of these:

- It is under 80 degrees.
- The vents are open.

## Kilns

Capacity in trays:

| Kiln | Name | Trays |
|---|---|---|
| K1 | *Old Bess* | 40 |
"""


def test_a_section_is_one_passage_that_carries_its_context(tmp_path):
    passage = holding(read_text(tmp_path, "kilns.md", POLICY), "vents")
    assert passage.text.startswith("Before opening a kiln, check **all**")
    assert passage.text in POLICY
    assert passage.location == "Kiln rules > Firing > Cooling"
    assert passage.headings == ("Firing", "Cooling")
    assert passage.subject == "Owner: Works Manager. Effective: 3 March 2031."
    assert passage.date == datetime.date(2031, 3, 3)


def test_a_table_row_is_a_sentence_that_quotes_the_row(tmp_path):
    passage = holding(read_text(tmp_path, "kilns.md", POLICY), "Old Bess")
    assert passage.text == "Kiln K1: the Name is Old Bess, the Trays is 40."
    assert passage.row == "| K1 | *Old Bess* | 40 |"
    assert passage.headings == ("Kilns", "Capacity in trays:")
    assert passage.cells[1] == ("Name", "Old Bess")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252", "gb18030"])
def test_encodings_and_line_ends_do_not_matter(tmp_path, encoding):
    text = POLICY + "\nThe café’s glaze costs £4 – a tray.\n"
    saved = read_text(tmp_path, "kilns.md", text.replace("\n", "\r\n"), encoding)
    assert saved.passages == read_text(tmp_path, "kilns.md", text).passages


_ORDERS = "".join(f"{n},Tarn Ltd,{{{n % 2}}}\n" for n in range(200))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "item,price\nTea,£4\n"),
        ("cp1252", "Keep below 5 °C.\n"),
        ("cp1252", "name,city\nJosé,Málaga\n"),
        ("cp1252", "order,customer,total\n" + _ORDERS.format(4, 5) + "200,Muñoz SA,4\n"),
        ("gb18030", "id,name\n1,王芳\n"),
        ("gb18030", "订单号,客户,金额\n" + _ORDERS.format(4, 5)),
        ("gb18030", "order,customer,late\n" + _ORDERS.format("是", "否")),
        ("gb18030", "Staff may claim £60 a day for meals, and £120 a night for a room.\n"),
        ("gb18030", "It’s the driver’s duty — always. “Urgent” orders ship first.\n"),
        ("gb18030", "item,price\nTea,€4\nBolts,€12\n"),
        ("gb18030", "name,city\nJosé,Zürich\n"),
        ("cp1252", "It’s open 9–5 — “urgent” orders cost £4. ¡Olé!\n"),
        ("utf_16", "食堂中午十二点开门。"),
        ("utf_16_le", "item,price\nTea,£4\n"),
        ("cp1250", "imię,miasto\nŁukasz,Łódź\nMałgorzata,Gdańsk\n"),
        ("cp1250", "Faktura je splatná do třiceti dnů od doručení.\n"),
        ("cp1251", "имя;город\nИван;Москва\n"),
        ("shift_jis", "名前,部署\n田中,営業\n鈴木,経理\n"),
        ("big5", "姓名,部門\n陳大文,財務\n林美玲,業務\n"),
        ("euc_kr", "이름,부서\n김민수,영업\n"),
    ],
    ids=lambda value: value[:9],
)
def test_a_short_file_in_a_national_encoding_reads_as_in_utf_8(tmp_path, encoding, text):
    saved = read_text(tmp_path, "a.txt", text, encoding)
    assert saved.passages == read_text(tmp_path, "a.txt", text).passages


def test_english_in_gb18030_that_passes_for_windows_text_is_refused_with_a_remedy(tmp_path):
    text = "The yard is open 9–5, Monday–Friday."
    with pytest.raises(BadInput, match=r"could be cp1252 or gb18030.*documents\.encodings"):
        read_text(tmp_path, "a.txt", text, "gb18030")
    document = read_text(tmp_path, "a.txt", text, "gb18030", encodings=["utf_8", "gb18030"])
    assert holding(document, "yard").text == text


def test_naming_the_encodings_settles_a_close_call(tmp_path):
    text = "Petr Černý, Brno."
    document = read_text(tmp_path, "a.txt", text, "cp1250", encodings=["utf_8", "cp1250"])
    assert holding(document, "Brno").text == text


def test_the_first_of_several_sections_is_not_the_title(tmp_path):
    document = read_text(tmp_path, "site_notes.md", "# North\n\nIt is cold.\n\n# South\n\nHot.\n")
    assert holding(document, "Hot").in_context == "Site notes. South. Hot."


def test_front_matter_gives_title_date_and_metadata(tmp_path):
    text = '---\ntitle: "Glaze: a guide"\ndate: 2031-05-06\nowner: Ines\n---\n\nStir it well.\n'
    document = read_text(tmp_path, "a.md", text)
    assert (document.title, document.metadata["owner"]) == ("Glaze: a guide", "Ines")
    assert holding(document, "Stir").date == datetime.date(2031, 5, 6)
    assert holding(document, "owner: Ines").text in text


def test_an_email_is_titled_by_its_subject(tmp_path):
    text = (
        "From: Ines\nTo: Works\nDate: Tue, 6 May 2031 09:10\nSubject: Clay\n\nHi all,\n\nIt came."
    )
    (passage,) = read_text(tmp_path, "mail.txt", text).passages
    assert (passage.title, passage.date) == ("Clay", datetime.date(2031, 5, 6))
    assert (passage.subject, passage.text) == ("", text)


def test_typed_headings_are_headings(tmp_path):
    text = (
        "Works handbook\n\n1. Hours\n\nWe open at six.\n\n2. Pay\n\nIt is weekly.\n\nInes Moravec"
    )
    document = read_text(tmp_path, "a.txt", text)
    assert holding(document, "weekly").location == "Works handbook > 2. Pay"
    assert holding(document, "Ines Moravec")


@pytest.mark.parametrize(
    ("name", "text", "date"),
    [
        ("a.md", "# Rule\n\nIssued 1 May 2031. It takes effect on June 2, 2031.", "2031-06-02"),
        ("a.txt", "BRNO, 4 Feb 2031 - The kiln was lit today.", "2031-02-04"),
        ("a.md", "# 通知\n\n本规定自2031年7月1日起施行。", "2031-07-01"),
        ("memo_20310908.txt", "The kiln was lit.", "2031-09-08"),
        ("a.md", "# Ines\n\nInes was born in Brno on 4 February 1990 to two potters.", None),
        ("a.md", "# Pass\n\nThis pass is valid until 4 February 2040.", None),
        ("a.md", "# Deal\n\nA pocket guide. Runs to 31 March 2040.", None),
        ("a.md", "# Rule\n\nDate: 01/02/2031", None),
    ],
)
def test_only_a_date_of_issue_dates_a_document(tmp_path, name, text, date):
    found = read_text(tmp_path, name, text).passages[0].date
    assert (found and found.isoformat()) == date


def records(tmp_path, *lines):
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))
    return read_file(path, "a.jsonl", Settings())


def test_jsonl_keeps_ids_and_scalar_fields(tmp_path):
    sentence = "The kiln by the river was lit again today. "
    short, long, unnamed = records(
        tmp_path,
        {"id": 7, "title": "Kiln", "text": sentence * 22, "team": "a", "tags": ["x"]},
        "",
        {"id": "b", "title": "Kiln", "text": sentence * 30},
        {"text": "No id\u2028here \ud83d."},
    )
    assert (short.id, short.metadata, len(short.passages)) == ("7", {"team": "a"}, 1)
    assert [passage.id for passage in long.passages] == ["b#0", "b#1"]
    assert long.passages[1].subject == sentence.strip()
    assert unnamed.id == "a.jsonl:3"
    assert unnamed.model_dump_json()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("{broken", "line 2 is not valid JSON"),
        ("[", "line 2 .* one whole object a line"),
        ("[1]", "line 2 is not an object"),
        ({"id": "b", "body": "x"}, 'line 2 has no "text"'),
        ({"id": "a", "text": "other"}, "lines 1 and 2 both have the id 'a'"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, line, reason):
    with pytest.raises(BadInput, match=reason):
        records(tmp_path, {"id": "a", "text": "fine"}, line)


def test_abbreviations_do_not_end_sentences():
    text = "Dr. Ode met J. Lind at No. 4. They paid 3.50 each! 好。再见"
    assert sentences(text) == [
        "Dr. Ode met J. Lind at No. 4.",
        "They paid 3.50 each!",
        "好。",
        "再见",
    ]


def test_a_long_section_splits_between_paragraphs_and_keeps_a_list_with_its_lead_in():
    filler = "Clay dries slowly in winter. " * 4
    parts = split(f"{filler}\n\nBring these:\n\n- a wire\n- a sponge\n\n{filler}", 24, 400)
    assert parts == [filler.strip(), "Bring these:\n\n- a wire\n- a sponge", filler.strip()]


def test_a_long_chinese_paragraph_without_punctuation_fits_and_keeps_its_last_fact(tmp_path):
    fact = "青禾仓库的叉车型号为ＦＸ－２０７"
    document = read_text(tmp_path, "仓库.txt", "仓库每天都要清点货物并且登记入账" * 375 + fact)
    assert fact in document.passages[-1].text
    assert all(len(passage.in_context) <= 500 for passage in document.passages)


PIECES = [
    "kiln ",
    "Trays ",
    ". ",
    "\n",
    "\n\n",
    "\n- ",
    "\n## ",
    "窑炉" * 40,
    "x9" * 150,
    "| a | b |\n",
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "|-|-|\n", "word " * 90]), max_size=40).map("".join))
def test_passages_are_unique_slices_that_fit(text):
    document = build_document(
        parse_markdown(text, settings := DocumentSettings()), "a.md", settings
    )
    assert len({passage.id for passage in document.passages}) == len(document.passages)
    for passage in document.passages:
        assert (passage.row or passage.text) in text
        assert count_tokens(passage.in_context) <= 506


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(20, 80))
def test_splitting_loses_nothing(pieces, words):
    text = "".join(f"{piece} <{at}> " for at, piece in enumerate(pieces))
    parts = split(text, words, 200)
    assert all(count_words(part) <= words + 1e-6 and part in text for part in parts)
    assert all(any(f"<{at}>" in part for part in parts) for at in range(len(pieces)))


def test_an_encoding_guessed_from_little_is_shown(tmp_path):
    (warning,) = read_text(tmp_path, "a.txt", "Ask for Renée.", "cp1252").warnings
    assert "Renée" in warning
    for text, encoding in (("Renée", "utf-8"), ("Renée", "utf-16"), ("It is £40.", "cp1252")):
        assert not read_text(tmp_path, "a.txt", text, encoding).warnings


def test_columns_typed_between_bars_are_a_table(tmp_path):
    rows = "Name | Post | Desk\nAnn Lee | Buyer | 401\nBo Ek | Driver | 402"
    document = read_text(tmp_path, "a.txt", f"Staff, by desk:\n{rows}\nRing before nine.")
    assert document.tables[0].rows == (("Ann Lee", "Buyer", 401), ("Bo Ek", "Driver", 402))
    assert document.passages[-1].text == "Ring before nine."
