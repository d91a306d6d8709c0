"""Typed values in answer text: dates and quantities, read and written back."""

import calendar
import datetime
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from manyhop.engine.documents.dates import MONTH_NAME, month_number
from manyhop.engine.reasoning import numerals

_MONTH = rf"(?P<month>(?a:{MONTH_NAME}))\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>\d{3,4})\b"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[-/.年](?P<month>[01]?\d)[-/.月](?P<day>[0-3]?\d)(?!\d)日?",
        r"(?<!\d)(?P<year>\d{4})年(?P<month>[01]?\d)月",
        rf"\b{_DAY}-{_MONTH}-(?P<short_year>\d\d)\b",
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


@lru_cache(maxsize=1024)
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
    if "month" in parts:
        parts["month"] = str(month_number(parts["month"]))
    if short := parts.get("short_year"):
        parts["year"] = ("20" if int(short) < 69 else "19") + short  # the POSIX pivot
    if "century" in parts:
        parts["year"] = str(int(parts["century"]) * 100 - 50)
    if parts.get("era", "").upper().startswith("B"):
        parts["year"] = "-" + parts["year"]
    year, month, day = (int(parts[k]) if k in parts else None for k in ("year", "month", "day"))
    if month is None or not 1 <= month <= 12:
        month = day = None
    elif day not in range(1, calendar.monthrange(2000, month)[1] + 1):
        day = None
    return Date(year, month, day, match.span())


_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|SGD|HKD|SEK|NOK|DKK|PLN|CNY|JPY|INR|KES|ZAR|BRL|MXN"
_QUANTITY = re.compile(
    r"(?P<minus>(?<![\w)])[-−])?"
    rf"(?:(?P<currency>(?:\b[A-Z]{{1,2}})?[$£€¥₹] ?|\b(?:{_CODES}|Rs\.?|RM|KSh) ?"
    r"|\bR(?=\d{1,3},\d{3}|\d+\.\d\d\b))(?P<owed>[-−])?)?"
    r"(?:(?P<clock>\b[01]?\d(?:[:.][0-5]\d)? ?(?ai:(?P<noon>[ap])\.?m)\b|\b[0-2]?\d:[0-5]\d\b)"
    rf"|(?(currency)|(?<![A-Za-z\d])(?<![A-Za-z]-))(?<!\d[,.])(?P<digits>{numerals.DIGITS})"
    rf"|\b(?P<words>{numerals.WORDS})\b)"
    r"(?P<half> and a half\b| 1/2\b| ?½)?"
    rf"(?: ?(?P<scale>(?:(?ai:{numerals.SCALE_WORD}|[bm]n|k)|(?(currency)[mMbB]|(?!)))\b|[万亿]))?"
    r"(?:[- \u00a0]?(?P<unit>%|per ?cent\b|[$£€](?! ?\d)"
    r"|(?:working |business |calendar |running )?[A-Za-z]+\b))?"
)
_SIZES = {
    "time": {
        "second": "1", "minute": "60", "min": "60", "hour": "3600", "hr": "3600", "day": "86400",
        "ms": "0.001", "week": "604800", "month": "2629800", "year": "31557600",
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
_CURRENCIES = (
    {name.lower(): name for name in (*_CODES.split("|"), *"$£€")}
    | {"eur": "€", "euro": "€", "gbp": "£", "usd": "$", "us$": "$", "dollar": "$"}
)  # fmt: skip
_SMALL_CHANGE = {"p": "£", "pence": "£"}


class Quantity(NamedTuple):
    amount: Decimal
    currency: str = ""
    unit: str = ""
    """A unit of measure, "%", or a currency that follows its amount. "12 cars" has none."""
    span: tuple[int, int] = (0, 0)
    scale: str = ""
    """"million" or a larger word, if it was written so."""

    @property
    def _measure(self) -> tuple[str, Decimal]:
        name = self.currency.strip() or self.unit.rpartition(" ")[2]
        for form in (name.lower(), name.lower().removesuffix("s")):
            if form in _UNITS or form in _CURRENCIES:
                return _UNITS.get(form) or (_CURRENCIES[form], Decimal(1))
        return name, Decimal(1)

    @property
    def is_money(self) -> bool:
        return bool(self.currency) or self.dimension in _CURRENCIES.values()

    @property
    def dimension(self) -> str:
        """Time, length, a currency and so on; empty for a bare number."""
        return self._measure[0]

    @property
    def size(self) -> Decimal:
        """Of its unit, beside the others of its dimension."""
        return self._measure[1]

    def __str__(self) -> str:
        if self.scale and abs(self.amount) >= (size := numerals.SCALES[self.scale]):
            sign, count = "-" * (self.amount < 0), _rounded(abs(self.amount) / size, 6).normalize()
            return f"{sign}{self.currency}{count:,f} {self.scale} {self.unit}".rstrip()
        amount = _rounded(self.amount, 2 if self.is_money or abs(self.amount) >= 1 else 4)
        whole = amount == amount.to_integral()
        shown = amount if self.is_money and not whole else amount.normalize()
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return f"{'-' if amount < 0 else ''}{self.currency}{abs(shown):,f}{unit}"


def _rounded(amount: Decimal, places: int) -> Decimal:
    """`round` raises for an amount of more digits than the context has."""
    return Decimal(f"{amount:.{places}f}")


def quantities(text: str) -> list[Quantity]:
    return [_quantity(match) for match in _QUANTITY.finditer(text)]


@lru_cache(maxsize=1024)
def parse_quantity(text: str) -> Quantity | None:
    """The first amount in the text, digits before words. A clock time is hours since midnight."""
    matches = list(_QUANTITY.finditer(text))
    if not matches:
        return None
    first = next((n for n, match in enumerate(matches) if not match["words"]), 0)
    quantity = _quantity(matches[first])
    # "1 hour 30 minutes" is one duration.
    for rest in map(_quantity, matches[first + 1 : first + 4]):
        joint = text[quantity.span[1] : rest.span[0]]
        is_finer = quantity.dimension == rest.dimension == "time" and rest.size < quantity.size
        if not is_finer or joint not in (" ", ", ", " and "):
            break
        amount = quantity.amount * quantity.size / rest.size + rest.amount
        quantity = rest._replace(amount=amount, span=(quantity.span[0], rest.span[1]))
    return quantity


def _quantity(match: re.Match[str]) -> Quantity:
    if match["clock"]:
        hours, minutes, *_ = map(int, [*re.findall(r"\d+", match["clock"]), 0])
        if match["noon"]:
            hours = hours % 12 + 12 * (match["noon"] in "pP")
        return Quantity(hours + Decimal(minutes) / 60, "", "hours", match.span("clock"))
    scale = (match["scale"] or "").lower()
    size = numerals.SCALES.get(scale, 1)
    if match["words"]:
        amount = numerals.from_words(f"{match['words']} {scale}")
    else:
        amount = numerals.from_digits(match["digits"]) * size
    amount += Decimal(size) / 2 if match["half"] else 0
    amount *= -1 if match["minus"] or match["owed"] else 1
    unit = re.sub("per ?cent", "%", match["unit"] or "")
    if unit in _SMALL_CHANGE:
        return Quantity(amount / 100, _SMALL_CHANGE[unit], "", match.span())
    scale = scale if scale.endswith("illion") else ""
    quantity = Quantity(amount, match["currency"] or "", unit, match.span(), scale)
    if not quantity.currency and (unit == "%" or quantity.dimension in _SIZES or quantity.is_money):
        return quantity
    end = max(match.end(group) for group in ("digits", "words", "half", "scale"))
    return quantity._replace(unit="", span=(match.start(), end))


def in_one_unit(quantities: list[Quantity]) -> list[Quantity] | None:
    """The quantities in the smallest of their units; None if they measure different things."""
    measured = [quantity for quantity in quantities if quantity.dimension]
    if len({quantity.dimension for quantity in measured}) > 1:
        return None
    if not measured:
        return quantities
    base = min(measured, key=lambda quantity: quantity.size)
    return [
        base._replace(amount=q.amount * (q.size / base.size if q.dimension else 1))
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
    if len(asked) != 1 or not price or not price.is_money:
        return None
    amount = value[slice(*price.span)]
    after = sentence.partition(amount)[2]
    for name, (count, words) in _PERIODS.items():
        if name != asked[0] and re.match(rf" (?:{words})\b", after):
            result = price._replace(amount=price.amount * count / _PERIODS[asked[0]][0])
            return str(result), f"{amount} a {name} is {result} a {asked[0]}."
    return None
