"""Typed values in answer text: dates and quantities, read and written back."""

import datetime
import re
from decimal import Decimal
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>\d{3,4})\b"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[-/.年](?P<month>[01]?\d)[-/.月](?P<day>[0-3]?\d)(?!\d)日?",
        r"\b(?P<either>[0-3]?\d)[-/.](?P<or>[0-3]?\d)[-/.](?P<year>\d{4})\b",
        rf"\b{_DAY}[ -](?:of )?{_MONTH}(?:,?[ -]{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?: ?, ?| ){_YEAR}",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b{_MONTH} {_DAY}",
        r"\b(?P<year>\d{1,4}) ?(?P<era>BCE?|AD|CE)\b",
        r"\b(?P<century>\d{1,2})(?:st|nd|rd|th)[- ]+century(?: (?P<era>BCE?))?",
        r"(?<![\d,.$£€A-Za-z])(?P<year>1\d{3}|20\d\d|[3-9]\d\d)(?![\d%]|[,.]\d)",
        rf"\b{_MONTH}",
    )
]


class Date(NamedTuple):
    """A date as far as it is stated."""

    year: int | None
    month: int | None
    day: int | None
    span: tuple[int, int]

    def parts_shared_with(self, *others: "Date") -> tuple[int, ...]:
        """What to compare: the parts that all state. Empty if the dates cannot be compared."""
        stated = [all(date[n] is not None for date in (self, *others)) for n in range(3)]
        parts = (self.year, self.month, self.day)
        return tuple(part or 0 for part, shared in zip(parts, stated, strict=True) if shared)

    def exact(self, year: int) -> datetime.date | None:
        """The calendar day, in `year` if it names none."""
        try:
            return datetime.date(self.year or year, self.month or 0, self.day or 0)
        except ValueError:
            return None


def parse_date(text: str) -> Date | None:
    """The first date in the text. Of an ambiguous 01/02/2024, only the year."""
    found = [match for pattern in _DATES if (match := pattern.search(text))]
    if not found:
        return None
    match = min(found, key=lambda match: match.start())
    parts = {key: value for key, value in match.groupdict().items() if value}
    if "either" in parts:
        low, high = sorted((parts.pop("either"), parts.pop("or")), key=int)
        if int(high) > 12 or int(low) == int(high):
            parts |= {"month": low, "day": high}
    if (name := parts.get("month", "")[:3].lower()) in _MONTHS:
        parts["month"] = str(_MONTHS.index(name) + 1)
    if "century" in parts:
        parts["year"] = str(int(parts["century"]) * 100 - 50)
    if parts.get("era", "").upper().startswith("B"):
        parts["year"] = "-" + parts["year"]
    year, month, day = (int(parts[k]) if k in parts else None for k in ("year", "month", "day"))
    return Date(year, month, day, match.span())


_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = (
    {word: n for n, word in enumerate(_ONES.split())}
    | {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
    | {"once": 1, "twice": 2, "duo": 2, "trio": 3, "quartet": 4, "quintet": 5, "dozen": 12}
)
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9}
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_QUANTITY = re.compile(
    r"(?P<minus>(?<![\w)])[-−])?"
    r"(?P<currency>(?:\b[A-Z]{1,2})?[$£€¥₹] ?"
    r"|\b(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|SGD|HKD|SEK|NOK|DKK|PLN|CNY|JPY|INR|KES|ZAR|BRL|MXN) ?)?"
    r"(?:(?P<clock>\b[0-2]?\d:[0-5]\d\b)"
    r"|(?<![A-Za-z\d])(?<![A-Za-z]-)(?P<digits>\d{1,3}(?:[, \u202f]\d{3})+(?!\d)(?:\.\d+)?"
    r"|\d+(?:[.,]\d+)?)"
    rf"|\b(?P<words>(?i:(?:{_WORD})(?:[- ](?:{_WORD}))?))\b)"
    r"(?: ?(?P<scale>(?i:hundred|thousand|million|billion|bn)|[kK]|(?(currency)[mM]|(?!)))\b)?"
    r"(?:[- ]?(?P<unit>%|per ?cent\b|(?:working |business |calendar |running )?[A-Za-z]+\b))?"
)
_SIZES = {
    "time": {
        "second": "1", "minute": "60", "min": "60", "hour": "3600", "hr": "3600", "day": "86400",
        "week": "604800", "month": "2629800", "year": "31557600",
    },
    "length": {
        "mm": "0.001", "cm": "0.01", "m": "1", "metre": "1", "meter": "1", "km": "1000",
        "kilometre": "1000", "kilometer": "1000", "ft": "0.3048", "feet": "0.3048",
        "foot": "0.3048", "mi": "1609.344", "mile": "1609.344",
    },
    "mass": {"g": "0.001", "gram": "0.001", "kg": "1", "lb": "0.45359237", "tonne": "1000"},
    "data": {"kb": "0.001", "mb": "1", "gb": "1000", "tb": "1000000"},
}  # fmt: skip
_UNITS = {
    unit: (dimension, Decimal(size))
    for dimension, sizes in _SIZES.items()
    for unit, size in sizes.items()
}
_SMALL_CHANGE = {"p": "£", "pence": "£"}


class Quantity(NamedTuple):
    amount: Decimal
    currency: str = ""
    unit: str = ""
    """A unit of measure or "%". The thing counted ("12 cars") is no unit."""
    span: tuple[int, int] = (0, 0)
    scale: str = ""
    """"million" or "billion", if it was written so."""

    @property
    def _measure(self) -> tuple[str, Decimal]:
        unit = self.unit.lower().rpartition(" ")[2].removesuffix("s")
        return _UNITS.get(unit, (self.currency.strip() or unit, Decimal(1)))

    @property
    def dimension(self) -> str:
        """Time, length, a currency and so on; empty for a bare number."""
        return self._measure[0]

    def __str__(self) -> str:
        if self.scale and abs(self.amount) >= (size := 10 ** _SCALES[self.scale]):
            sign, count = "-" * (self.amount < 0), round(abs(self.amount) / size, 6).normalize()
            return f"{sign}{self.currency}{count:,f} {self.scale} {self.unit}".rstrip()
        amount = round(self.amount, 2 if self.currency or abs(self.amount) >= 1 else 4)
        whole = amount == amount.to_integral()
        shown = amount if self.currency and not whole else amount.normalize()
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return f"{'-' if amount < 0 else ''}{self.currency}{abs(shown):,f}{unit}"


def parse_quantity(text: str) -> Quantity | None:
    """The first amount in the text, digits before words. A clock time is hours since midnight."""
    matches = list(_QUANTITY.finditer(text))
    if not matches:
        return None
    match = next((match for match in matches if not match["words"]), matches[0])
    if match["clock"]:
        hours, minutes = map(int, match["clock"].split(":"))
        if (half := (match["unit"] or "").lower()) in ("am", "pm"):
            hours = hours % 12 + 12 * (half == "pm")
        return Quantity(hours + Decimal(minutes) / 60, "", "hours", match.span("clock"))
    if match["words"]:
        amount = Decimal(sum(_WORDS[word] for word in re.split("[- ]", match["words"].lower())))
    else:
        amount = Decimal(
            re.sub(r"[, \u202f](?=\d{3}(?!\d))", "", match["digits"]).replace(",", ".")
        )
    amount *= 10 ** _SCALES.get((match["scale"] or "").lower(), 0) * (-1 if match["minus"] else 1)
    unit = re.sub("per ?cent", "%", match["unit"] or "")
    if unit in _SMALL_CHANGE:
        return Quantity(amount / 100, _SMALL_CHANGE[unit], "", match.span())
    scale = match["scale"] if match["scale"] in ("million", "billion") else ""
    quantity = Quantity(amount, match["currency"] or "", unit, match.span(), scale)
    if unit == "%" or quantity.dimension in _SIZES:
        return quantity
    end = max(match.end(group) for group in ("digits", "words", "scale"))
    return quantity._replace(unit="", span=(match.start(), end))


def in_one_unit(quantities: list[Quantity]) -> list[Quantity] | None:
    """The quantities in the smallest of their units; None if they measure different things."""
    measured = [quantity for quantity in quantities if quantity.dimension]
    if len({quantity.dimension for quantity in measured}) > 1:
        return None
    if not measured:
        return quantities
    base = min(measured, key=lambda quantity: quantity._measure[1])
    return [
        base._replace(amount=q.amount * (q._measure[1] / base._measure[1] if q.dimension else 1))
        for q in quantities
    ]


_PERIODS = {
    "year": (1, r"annual\w*|yearly|(?:a|per|each|every|full|whole) (?:year|annum)"),
    "quarter": (4, r"quarterly|(?:a|per|each|every) quarter"),
    "month": (12, r"monthly|(?:a|per|each|every) month"),
}


def for_period_asked(value: str, sentence: str, question: str) -> tuple[str, str] | None:
    """A price "a month" as a yearly one, if that is what was asked; and the sum, in words."""
    asked = [name for name, (_, words) in _PERIODS.items() if re.search(words, question, re.I)]
    price = parse_quantity(value)
    if len(asked) != 1 or not price or not price.currency:
        return None
    amount = value[slice(*price.span)]
    after = sentence.partition(amount)[2]
    for name, (count, words) in _PERIODS.items():
        if name != asked[0] and re.match(rf" (?:{words})\b", after):
            result = price._replace(amount=price.amount * count / _PERIODS[asked[0]][0])
            return str(result), f"{amount} a {name} is {result} a {asked[0]}."
    return None
