"""Whether a span is the kind of thing that a step asks for."""

import re

from manyhop.engine.reasoning.types import AnswerType
from manyhop.engine.reasoning.values import parse_date, parse_quantity

NAMED: tuple[AnswerType, ...] = ("person", "org", "place", "name")
DESCRIBED = re.compile(
    r"(?i:the|our|its|their|an?) (?:\S+ )*?[a-z]{4,}(?:$| (?:of|in|for|at|on|that|which|who) )"
)
"""A phrase that ends in a common noun, whatever names it holds: the driver of U48."""

_WHEN = re.compile(
    r"\d|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|day|week|month|quarter|year|spring|summer"
    r"|autumn|fall|winter|morning|evening|night|noon|midnight|christmas|easter)",
    re.IGNORECASE,
)
_HOW_OFTEN = re.compile(r"\b(?:\w+ly|every|annual|half|free|none|no|unlimited|a \w+)\b", re.I)
_ASKS_FOR_TIME = re.compile(r"\bhow (?:long|soon|quickly|many (?:hour|day|week|month)s)\b", re.I)
_ASKS_FOR_MONEY = re.compile(
    r"^(?!.*\b(?:notice|time|leave|term|period|when)\b)(?:how much|what)\b.*"
    r"\b(?:cost|price|fee|spen[dt]|owe[ds]?)\b",
    re.IGNORECASE,
)
_WH = r"\b(?:whos?|whom|what|which|when|where|how)\b"
_MONEY = re.compile(r"[$£€¥₹]")
_ASKS: dict[AnswerType, str] = {
    "number": r"\bhow (?:many|much|long|old|often|far|big|large|tall|high)\b|多少",
    "date": r"^when\b|\b(?:what|which) (?:year|date|day|month)\b|\bwhen\W*$|哪一?年|什么时候",
    "yesno": r"^(?:is|are|am|was|were|do|does|did|has|have|had|can|could|will|would|should|must)\b"
    r"(?!.*\b(?:or|what)\b)",
    "person": r"^(?:whos|whom?|(?:which|name(?: of)? the) person)\b|\bwhom?\W*$|谁",
    "place": r"^where\b|\bwhere\W*$|哪里",
}


def asked_type(question: str) -> AnswerType:
    """The type that the question's own words give away, for a step that no planner typed."""
    # A sentence that only sets the scene may come first.
    question = re.sub(r"^.*[a-z\d]{2}[.!] (?=(?i:wh|how|is|are|can|do))", "", question)
    # So may a clause, if it asks nothing itself.
    question = re.sub(rf"(?i)^(?:(?!{_WH}).)*?(?:, | [-–] )(?={_WH}(?!.*{_WH}))", "", question)
    return next(
        (expects for expects, pattern in _ASKS.items() if re.search(pattern, question, re.I)),
        "text",
    )


def is_description(value: str) -> bool:
    """As in "the oldest site", rather than a name."""
    return value.islower() and not any(char.isdigit() for char in value)


def type_fit(value: str, expects: AnswerType) -> float:
    """1 for the expected type, 0 for another, and a half for what may be either."""
    if expects == "date":
        return 1.0 if parse_date(value) else 0.5 if _WHEN.search(value) else 0.0
    if expects == "number":
        if (date := parse_date(value)) and date.month and date.year:
            return 0.0
        return 1.0 if parse_quantity(value) else 0.5 if _HOW_OFTEN.search(value) else 0.0
    if expects not in NAMED:
        return 1.0
    typed = parse_date(value) or parse_quantity(value)
    if typed and typed.span[1] - typed.span[0] > 0.7 * len(value):
        return 0.5 if expects == "name" else 0.0
    return 0.5 if is_description(value) else 1.0


def has_wrong_unit(value: str, question: str) -> bool:
    """Hours or miles where money was asked for, or money where a time was."""
    if not (quantity := parse_quantity(value)) or not quantity.dimension:
        return False
    if _ASKS_FOR_TIME.search(question):
        return quantity.is_money
    is_measure = not quantity.is_money and quantity.dimension != "%"
    return is_measure and not _MONEY.search(value) and bool(_ASKS_FOR_MONEY.search(question))


def trimmed(value: str, question: str, expects: AnswerType) -> str:
    """The span without what the question did not ask for."""
    value = value.removeprefix("- ").strip(' \n*_`,;:"“”').rstrip(".") + "." * bool(
        re.search(r"\.\w\.$", value)
    )
    if value.count("(") > value.count(")"):
        value = value.rpartition("(")[0].strip() or value.lstrip("(")
    if value.count(")") > value.count("("):
        value = value.partition(")")[0].strip()
    if expects == "date" and (date := parse_date(value)):
        if date.year and date.year > 0 and re.search(r"\b(?:what|which) year\b", question, re.I):
            return value if re.fullmatch(r"\d{4} ?[-–/] ?\d+", value) else str(date.year)
        if (later := parse_date(value[date.span[1] :])) and (later.year or later.month):
            return _end_of_range(value, question, date.span, later.span)
    return " ".join(value.split())


def _end_of_range(value: str, question: str, first: tuple[int, int], rest: tuple[int, int]) -> str:
    """Of "1 May 1900 – 2 June 1980", the date that the question is about."""
    if re.search(r"\b(?:die[ds]?|death|end(?:s|ed)?|expir\w+|finish\w*|until)\b", question):
        return value[first[1] :][slice(*rest)]
    if re.search(r"\b(?:born|birth|start\w*|beg[iau]n\w*)\b", question):
        return value[slice(*first)]
    return value
