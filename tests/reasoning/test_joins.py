import pytest

from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.joins import joined_rows


def passage(document, text, *cells):
    place = {"document_id": document, "source": document, "location": "", "title": "A page"}
    return Passage(id=f"{document}#{text}", text=text, cells=cells, **place)


def table(header, *keys):
    return [passage("rules", key, (header, key), ("Days", "9")) for key in keys]


@pytest.mark.parametrize(
    ("text", "rows", "named", "expected"),
    [
        ("Risk class: Amber. It has 2 sites.", table("Colour", "Red", "Amber"), (), [False, True]),
        ("It is a tier 2 service, with 1 owner.", table("Tier", "1", "2"), (), [False, True]),
        ("It has 2 owners.", table("Tier", "1", "2"), (), []),
        ("It went from Red to Amber.", table("Colour", "Red", "Amber"), (), []),
        ("H14 needs paint.", table("Hull", "H11", "H14"), ("H14",), []),
    ],
)
def test_a_passage_points_to_the_one_row_whose_key_it_gives(text, rows, named, expected):
    assert list(joined_rows(passage("note", text), rows, named).values()) == expected
