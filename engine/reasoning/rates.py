"""A price for each hour or item, where the question asks what they all come to.

The planner sees no documents, so it cannot always know that an amount has to be worked out.
"""

import re
from decimal import Decimal
from typing import NamedTuple

from manyhop.engine.reasoning.lookup import judge, search_for
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.sentences import quoting
from manyhop.engine.reasoning.types import Finding, Outcome, Step, Support, Task
from manyhop.engine.reasoning.values import Quantity, parse_quantity, quantities
from manyhop.engine.reasoning.vote import Choice, lineage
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
    r"|pa(?:y|id) ?out|spen[dt]|revenue|bring in|earn(?:ed)? (?:from|in))\b"
    r"|\b(?:refund|rebate|credit|knock off|deduct)\b.* for (?:the|\w+ing|\w+['’]s)\b",
    re.IGNORECASE,
)
_ASKS_FOR_RATE = re.compile(r"\b(?:per|each|rate|price|limit|cap|maximum|most|can)\b", re.I)
_HAS_ALLOWANCE = re.compile(
    r"\b(?:beyond|past that|after that|thereafter|after the first|in excess of|over and above"
    r"|(?:each|every) (?:further|additional|extra))\b",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r"calc #\d+ \* #\d+")
_EVENT = re.compile(r".* for ([^,?]+)")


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


def stranded_rate(outcome: Outcome) -> Choice | None:
    """The price in a product whose count was not found. Its own words say what to count."""
    plan = lineage(outcome, outcome.goal)
    if not (plan and _PRODUCT.fullmatch(plan[-1].step.text) and _asks_for_total(outcome.question)):
        return None
    read = (solved for solved in plan[:-1] if solved.state == "accepted")
    priced = (Choice(s.finding, (s,)) for s in read if s.finding and rate_in(s.finding))
    return next(priced, None)


def _asks_for_total(question: str) -> bool:
    return bool(_ASKS_FOR_TOTAL.search(question)) and not _ASKS_FOR_RATE.search(question)


def rate_behind(choice: Choice) -> Finding | None:
    """The answer if it was read, or else the price in a product that ignores its allowance."""
    *inputs, last = choice.steps
    if last.step.kind in ("lookup", "direct"):
        return choice.finding
    prices = (solved.finding for solved in inputs if solved.finding)
    is_product = _PRODUCT.fullmatch(last.step.text)
    return next((p for p in prices if is_product and (r := rate_in(p)) and r.has_allowance), None)


async def totalled(finding: Finding, outcome: Outcome, services: Services) -> Finding:
    """The rate times its count. Without a count, the rate stands, and is worded as one."""
    question, rate = outcome.question, rate_in(finding)
    if not rate or not _asks_for_total(question):
        return finding
    if rate.unit and re.search(rf"\b(?:an?|one) (?:\w+ )?{rate.unit}\b", question, re.IGNORECASE):
        return finding
    worded = f"{rate.price} per {rate.unit}" if rate.unit else f"{rate.price} each"
    free = await _allowance(rate, finding.supports[-1], outcome, services)
    counted = free and await _count(rate, finding.supports[-1], outcome, services)
    if not free or not counted or counted[0] <= free[0]:
        return finding.model_copy(update={"value": worded})
    (amount, count), (allowed, allowance) = counted, free
    total = rate.price._replace(amount=rate.price.amount * (amount - allowed))
    less = f", less {allowance.value}," if allowed else ""
    supports = (*finding.supports, *allowance.supports, *count.supports)
    return finding.model_copy(
        update={
            "value": str(total),
            "note": f"{count.value}{less} at {worded} is {total}.",
            "confidence": finding.confidence * (1 + count.confidence) / 2,
            "supports": tuple(dict.fromkeys(supports)),
            "rivals": (),
        }
    )


def _in_units(amount: Quantity | None, rate: Rate) -> Decimal | None:
    """None for money, and for a measure of another kind."""
    (unit, *_) = quantities(f"1 {rate.unit}")
    if not amount or amount.is_money or amount.dimension not in ("", unit.dimension):
        return None
    return amount.amount * (amount.size / unit.size if amount.dimension else 1)


async def _allowance(
    rate: Rate, price: Support, outcome: Outcome, services: Services
) -> tuple[Decimal, Finding] | None:
    """The units that are free: the measure that follows "beyond", or else the last before it."""
    if not rate.has_allowance:
        return Decimal(), Finding()
    for passage in await services.retriever.passages([price.passage_id], outcome.scope):
        start = max(passage.text.find(price.quote), 0)
        if not (cue := _HAS_ALLOWANCE.search(passage.text, start)):
            continue
        measures = [q for q in quantities(passage.text) if q.dimension and _in_units(q, rate)]
        following = [q for q in measures if 0 <= q.span[0] - cue.end() <= len(" the first ")]
        for free in following or [q for q in measures if q.span[1] <= cue.start()][-1:]:
            said = Finding(
                value=passage.text[slice(*free.span)], supports=(quoting(passage, *free.span),)
            )
            return _in_units(free, rate) or Decimal(), said
    return None


async def _count(
    rate: Rate, price: Support, outcome: Outcome, services: Services
) -> tuple[Decimal, Finding] | None:
    """The question's own measure, or else the best figure that is no term of the price."""
    for given in quantities(outcome.question):
        if given.dimension and (amount := _in_units(given, rate)):
            return amount, Finding(value=str(given), confidence=1.0)
    units = f"How many {rate.unit + 's' if rate.unit else 'are there'}"
    # The rest of the question is about the price, and would find its contract again.
    event = _EVENT.search(outcome.question) if rate.unit else None
    text = f"{units} was {event[1]}?" if event else f"{units}? {outcome.question}"
    step = Step(id=0, kind="lookup", text=escaped(text), expects="number")
    task = Task(question=outcome.question, scope=outcome.scope, step=step)
    ranking = await search_for(task, services)
    if event or rate.has_allowance:
        others = (hit for hit in ranking.hits if hit.passage.document_id != price.document_id)
        others = (hit for hit in others if not hit.passage.is_data_row)
        ranking = ranking._replace(hits=tuple(others))
    read = [
        Finding(value=v.proposal.value, confidence=v.confidence, supports=(v.proposal.support,))
        for v in await judge(task, ranking, services)
    ]
    # The plan may have asked for it in better words.
    planned = [s.finding for s in outcome.steps if s.finding and s.step.kind == "lookup"]
    read += [f for f in planned if f.supports and f.supports[-1].document_id != price.document_id]
    for count in sorted(read, key=lambda finding: -finding.confidence):
        figure = parse_quantity(count.value or "")
        if count.confidence < services.settings.scheduler.hard:
            break
        if figure and figure.amount != rate.price.amount and (amount := _in_units(figure, rate)):
            return amount, count
    return None
