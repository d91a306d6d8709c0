import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.names.collect import bearers, entries
from manyhop.engine.retrieval.names.mentions import mentions
from manyhop.engine.retrieval.spelling import word_table
from manyhop.engine.retrieval.terms import terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Inspections", "inspected"),
        ("Zürich Łódź", "zurich lodz"),
        ("Zu\u0308rich", "Zürich"),
        ("ＦＸ－２０７", "fx-207"),
        ("POL207", "POL-207"),
        ("186,000", "186000"),
        ("the firm's", "firm"),
        ("WHERE IS THE DEPOT", "where is the depot"),
    ],
)
def test_spellings_of_one_thing_have_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


def test_capitals_tell_an_abbreviation_from_a_stop_word():
    assert terms("Is it with IT?") == ["it"]


def test_chinese_gives_characters_and_pairs():
    assert terms("叉车A") == ["叉", "车", "叉车"]


PIECES = [
    "Ann Lee",
    "Head of IT",
    " (",
    ")",
    ", ",
    ": ",
    "C-12",
    "FD",
    "MV ",
    " Ltd",
    "the ",
    "简称",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10), st.booleans())
def test_any_text_can_be_indexed(pieces, row):
    text = "".join(pieces)
    cells = tuple(zip(("Code", "Name", "Role", "Alias"), pieces, strict=False)) if row else ()
    passage = Passage(
        id="p", document_id="d", source="d", location="", title=text, text=text, cells=cells
    )
    assert all(term and term.split() == [term] for term in terms(text))
    assert all(entry.text for entry in entries(passage))
    assert all(0 <= key < 2**64 for key in (*mentions(passage), *dict(bearers(text))))
    assert all(word_table([text])["word"].to_pylist())
