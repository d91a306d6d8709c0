import pytest

from manyhop.engine.reasoning.rates import rate_in
from manyhop.engine.reasoning.types import Finding, Rival, Support


@pytest.mark.parametrize(
    ("value", "quote", "expected"),
    [
        ("£40", "They credit us £40 for each full hour of outage.", ("hour", False)),
        ("£40 an hour", "Repairs cost £40 an hour.", ("hour", False)),
        ("$35", "All 46 pins were changed, at $35 each.", ("", False)),
        ("£750", "For each hour beyond that, they credit us £750.", ("hour", True)),
        ("£900", "The rent is £900 a month.", None),
        ("£900", "Each site was checked. The repair cost £900.", None),
        ("40 crates", "A van takes 40 crates a trip.", None),
    ],
)
def test_a_price_for_each_unit_is_told_from_an_amount(value, quote, expected):
    support = Support(document_id="a", passage_id="a#0", source="a", location="", quote=quote)
    rate = rate_in(Finding(value=value, supports=(support,)))
    assert (rate and (rate.unit, rate.has_allowance)) == expected


def test_a_rate_that_another_document_disputes_is_not_totalled():
    quote = "Repairs cost £40 an hour."
    support = Support(document_id="a", passage_id="a#0", source="a", location="", quote=quote)
    rival = Rival(value="£55", confidence=0.4, support=support, relation="conflicts")
    assert rate_in(Finding(value="£40", supports=(support,), rivals=(rival,))) is None
