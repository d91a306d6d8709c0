import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.learning.credit.values import closeness
from manyhop.learning.evaluation.scoring import exact_match, f1, interval, mentions, recall


@pytest.mark.parametrize(
    ("answer", "answers", "em", "expected"),
    [
        ("The Glass Harbor.", ["glass harbor"], 1, 1),
        ("Brno, Moravia", ["Prague", "Brno"], 0, 2 / 3),
        ("yes it is", ["yes"], 0, 0),
        (None, ["Brno"], 0, 0),
        (None, [], 1, 1),
        ("Brno", [], 0, 0),
        (None, ["A"], 0, 0),
        ("《青禾仓库》。", ["青禾仓库"], 1, 1),
        ("青禾仓库的叉车", ["叉车"], 0, 4 / 9),
        ("ＦＸ－２０７型", ["FX-207型"], 1, 1),
    ],
)
def test_exact_match_and_f1(answer, answers, em, expected):
    assert (exact_match(answer, answers), f1(answer, answers)) == (em, pytest.approx(expected))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.text())
def test_f1_is_symmetric_bounded_and_at_least_exact_match(one, other):
    assert exact_match(one, [other]) <= f1(one, [other]) == f1(other, [one]) <= 1
    assert f1(one, [one]) == 1
    assert 0 <= closeness(one, [other]) <= 1


@pytest.mark.parametrize(
    ("value", "gold", "tolerance", "expected"),
    [
        ("120 euros", "150 euros", 0, 0),
        ("1.5", "15", 0, 0),
        ("-4", "4", 0, 0),
        ("£1.2 million", "£1,200,000", 0, 1),
        ("four weeks", "4 weeks", 0, 1),
        ("4 days", "4 weeks", 0, 0),
        ("101", "100", 0.02, 1),
        ("103", "100", 0.02, 0),
        ("2025-02-03", "3 February 2025", 0, 1),
        ("4 February 2025", "3 February 2025", 0, 0),
        ("3 May 1984", "1984", 0, 1),
        ("12 Chairs", "12 Monkeys", 0, 0.5),
    ],
)
def test_numbers_and_dates_are_compared_as_values(value, gold, tolerance, expected):
    assert closeness(value, [gold], tolerance) == expected


def test_recall_counts_the_first_five_distinct_documents():
    evidence = ["a", "a", "docs/b.md", "c", "d", "e", "f"]
    assert recall(evidence, ["b.md", "e", "f", "ocs/b.md"]) == 0.5
    assert recall(evidence, []) is None


def test_a_mention_is_of_whole_words():
    assert mentions("It takes 30 days.", "30 days") and not mentions(
        "It takes 130 days.", "30 days"
    )


def test_the_interval_agrees_with_the_normal_one_and_ignores_order():
    values = [1.0] * 240 + [0.0] * 160
    # 0.6 plus or minus 1.96 standard errors; the bootstrap's own noise is about 0.002.
    assert interval(values) == pytest.approx((0.552, 0.648), abs=0.006)
    assert interval(values) == interval(values[::-1])
