"""A price for each hour or item, where the question asks what they all come to.

The planner sees no documents, so it cannot always know that an amount has to be worked out.
"""

import re
from decimal import Decimal
from typing import NamedTuple

from manyhop.engine.reasoning.lookup import judge, search_for
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.types import Finding, Outcome, Step, Task
from manyhop.engine.reasoning.values import Quantity, parse_quantity, quantities
from manyhop.engine.services import Services

_EACH = r"(?:per|for (?:each|every)|to (?:each|every)|each|every)"
_UNIT = (
    r"(?:(?:[a-z]+ ){1,2}(?=(?:minute|hour|day|night|week)\b)"
    r"|(?:full|whole|complete|extra|lost|cubic|square|[a-z]+ed) )?"
    r"(?P<unit>(?!(?:of|and|was|for|the|\w\w+ed)\b)[a-z][a-z-]+)"
)
_AFTER = re.compile(rf"(?:(?: [a-z]+)? {_EACH} | an? | ?/ ?){_UNIT}| (?:each|apiece)\b")
_BEFORE = re.compile(rf"\b{_EACH} {_UNIT}", re.IGNORECASE)
_PERIODS = ("year", "annum", "quarter", "month")
"""A price for one of these is an amount in its own right."""
_ASKS_FOR_TOTAL = re.compile(
    r"\b(?:total|in all|all the|altogether|whole|adds? up|comes? to|bill(?!ed)|worth|owe[sd]?|due"
    r"|pa(?:y|id) ?out|spen[dt]|revenue|bring in|earn(?:ed)? (?:from|in))\b",
    re.IGNORECASE,
)
_ASKS_FOR_RATE = re.compile(r"\b(?:per|each|rate|price|limit|cap|maximum|most|can)\b", re.I)
_HAS_ALLOWANCE = re.compile(
    r"\b(?:beyond|past that|after the first|in excess of|over and above)\b", re.I
)


class Rate(NamedTuple):
    price: Quantity
    unit: str
    """In the singular. Empty where the document only says "each"."""
    has_allowance: bool
    """Some units are free, so a product would be too much."""


def rate_in(finding: Finding) -> Rate | None:
    price = parse_quantity(finding.value or "")
    if not (price and price.is_money and finding.value and finding.supports) or finding.note:
        return None
    # A total from one of two rates would hide that the documents give two.
    if finding.about or any(rival.relation == "conflicts" for rival in finding.rivals):
        return None
    quote = finding.supports[-1].quote
    before, found, after = quote.partition(finding.value[slice(*price.span)])
    match = _AFTER.match(after) or _BEFORE.search(re.split(r"[;|]|\. ", before)[-1])
    if not found or not match or (unit := (match["unit"] or "").lower()) in _PERIODS:
        return None
    return Rate(price, unit, bool(_HAS_ALLOWANCE.search(quote)))


async def totalled(finding: Finding, outcome: Outcome, services: Services) -> Finding:
    """The rate times its count. Without a count, the rate stands, and is worded as one."""
    question, rate = outcome.question, rate_in(finding)
    if not rate or not _ASKS_FOR_TOTAL.search(question) or _ASKS_FOR_RATE.search(question):
        return finding
    if rate.unit and re.search(rf"\b(?:an?|one) (?:\w+ )?{rate.unit}\b", question, re.IGNORECASE):
        return finding
    worded = f"{rate.price} per {rate.unit}" if rate.unit else f"{rate.price} each"
    counted = None if rate.has_allowance else await _count(rate, outcome, services)
    if counted is None:
        return finding.model_copy(update={"value": worded})
    amount, count = counted
    total = rate.price._replace(amount=rate.price.amount * amount)
    return finding.model_copy(
        update={
            "value": str(total),
            "note": f"{count.value} at {worded} is {total}.",
            "confidence": finding.confidence * (1 + count.confidence) / 2,
            "supports": tuple(dict.fromkeys((*finding.supports, *count.supports))),
            "rivals": (),
        }
    )


async def _count(
    rate: Rate, outcome: Outcome, services: Services
) -> tuple[Decimal, Finding] | None:
    """The best figure that is neither money nor the digits of the price, in the rate's unit."""
    text = f"How many {rate.unit + 's' if rate.unit else 'are there'}? {outcome.question}"
    step = Step(id=0, kind="lookup", text=escaped(text), expects="number")
    task = Task(question=outcome.question, scope=outcome.scope, step=step)
    (unit, *_) = quantities(f"1 {rate.unit}")
    for verdict in await judge(task, await search_for(task, services), services):
        proposal, amount = verdict.proposal, parse_quantity(verdict.proposal.value)
        if verdict.confidence < services.settings.scheduler.hard:
            break
        if not amount or amount.is_money or amount.amount == rate.price.amount:
            continue
        if amount.dimension in ("", unit.dimension):
            count = Finding(
                value=proposal.value, confidence=verdict.confidence, supports=(proposal.support,)
            )
            return amount.amount * (amount.size / unit.size if amount.dimension else 1), count
    return None
