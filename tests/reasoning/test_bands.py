from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.bands import bands, is_row_of_scale
from manyhop.engine.reasoning.values import parse_quantity


def holding(text, amount):
    return [band.words for band in bands(text, parse_quantity(amount)) if band.holds]


@pytest.mark.parametrize(
    ("text", "amount", "words"),
    [
        ("Value £25,001 to £100,000: the Approver is FD.", "£60k", ["£25,001 to £100,000"]),
        ("Value £25,001 to £100,000: the Approver is FD.", "£100,001", []),
        ("Service 5–9 years: the Leave is 28.", "84 months", ["5–9 years"]),
        ("Over $500 and up to $900 needs a manager.", "$500", []),
        ("Between 2 kg and 5 kg costs more.", "3 kg", ["Between 2 kg and 5 kg"]),
        ("Up to €50 is free, and €51 or more is not.", "€50", ["Up to €50"]),
        ("Up to €50 is free, and €51 or more is not.", "€51", ["€51 or more"]),
        ("Under 10 miles is local.", "10 miles", []),
        ("Up to 30 days.", "£5", []),
        ("It rose from £900 to £400.", "£500", []),
    ],
)
def test_a_band_holds_the_amounts_between_its_ends(text, amount, words):
    assert holding(text, amount) == words


@settings(derandomize=True, max_examples=60)
@given(st.sets(st.integers(1, 10**4), min_size=2, max_size=5), st.integers(1, 2 * 10**6))
def test_exactly_one_band_of_a_whole_scale_holds_an_amount(hundreds, amount):
    limits = sorted(100 * n for n in hundreds)
    middle = [f"£{low + 1:,} to £{high:,}" for low, high in pairwise(limits)]
    scale = "; ".join([f"up to £{limits[0]:,}", *middle, f"over £{limits[-1]:,}"])
    assert len(holding(scale, f"£{amount}")) == 1


def test_only_a_row_with_a_band_of_the_questions_kind_belongs_to_a_scale():
    def row(value):
        place = dict.fromkeys(("id", "document_id", "source", "location", "title"), "a")
        return Passage(**place, text=f"Value {value}: the Approver is FD.", cells=(("V", value),))

    assert is_row_of_scale("Who approves £60?", row("£25 to £100"))
    assert not is_row_of_scale("Who approves £60?", row("2 to 5 days"))
    assert not is_row_of_scale("Who approves orders?", row("£25 to £100"))
