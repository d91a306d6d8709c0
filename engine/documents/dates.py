"""Dates as people spell them, in English and Chinese."""

import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_MONTH = rf"(?<![a-z])(?P<m>{MONTH_NAME})\.?"
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>(?:1[5-9]|2[01])\d\d)"
_SPELLINGS = tuple(
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}(?P<s>[-/._])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)",
        rf"{_YEAR}\s*年\s*(?P<m>\d\d?)\s*月(?:\s*(?P<d>\d\d?)\s*[日号])?",
        rf"{_DAY}\.?(?:\s+of)?[-\s/]*{_MONTH},?[-\s/]*{_YEAR}",
        rf"{_MONTH}[-\s]+{_DAY},?[-\s]+{_YEAR}",
        rf"{_DAY}[-/]{_MONTH}[-/](?P<y>\d\d)",
        rf"(?<![a-z])(?P<d>\d\d?){_MONTH}(?P<y>\d\d)(?![a-z])",
        r"(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<y>(?:1[5-9]|2[01])?\d\d)",
        rf"{_MONTH},?[-\s]+{_YEAR}",
        rf"{_YEAR}-(?P<m>\d\d)(?![-/.]\d)",
    )
)


class Spelt(NamedTuple):
    """A date in a text, read day first and month first. The readings differ only for 01/02/2024."""

    start: int
    end: int
    dmy: datetime.date | None
    mdy: datetime.date | None
    has_day: bool

    @property
    def order(self) -> str | None:
        """The only order in which it is a date, as "dmy" is for 13/01/2031."""
        return None if self.dmy and self.mdy else "dmy" if self.dmy else "mdy"

    def read(self, order: str = "auto") -> datetime.date | None:
        """None if it is ambiguous and the order is not given."""
        if self.dmy and self.mdy and self.dmy != self.mdy:
            return {"dmy": self.dmy, "mdy": self.mdy}.get(order)
        return self.dmy or self.mdy


def month_number(name: str) -> int:
    return int(name) if name.isdigit() else MONTHS.index(name[:3].lower()) + 1


def _date(year: int, month: int, day: int) -> datetime.date | None:
    if year < 100:
        year += 2000 if year < 69 else 1900  # the POSIX pivot
    try:
        return datetime.date(year, month, day)
    except ValueError:
        return None


def _spelt(match: re.Match[str]) -> Spelt:
    parts, year = match.groupdict(), int(match["y"])
    if "a" in parts:
        first, second = int(parts["a"]), int(parts["b"])
        dmy = _date(year, second, first)
        # Nobody writes the month first with dots.
        mdy = None if parts["s"] == "." else _date(year, first, second)
        return Spelt(*match.span(), dmy, mdy, True)
    date = _date(year, month_number(parts["m"]), int(parts.get("d") or 1))
    return Spelt(*match.span(), date, date, bool(parts.get("d")))


def _matches(text: str) -> Iterator[Spelt]:
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            if (spelt := _spelt(match)).dmy or spelt.mdy:
                yield spelt


def find_dates(text: str) -> list[Spelt]:
    """The dates that have a year, in order of appearance."""
    found: list[Spelt] = []
    for spelt in _matches(text):
        if all(spelt.end <= other.start or other.end <= spelt.start for other in found):
            found.append(spelt)
    return sorted(found, key=lambda spelt: spelt.start)


_WEEKDAY = re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?", re.IGNORECASE)
_TIME = re.compile(
    r"(?:(?:[T:]|,?\s+)\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d(?:\.\d+)?)\s*(?:[ap]m)?"
    r"\s*(?:Z|UTC|[A-Z]{2,3}T)?\s*(?:[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(rf"{_DAY} {_MONTH} (?P<y>\d\d)(?![\d:.])", re.IGNORECASE)
"""A date only as a whole value: prose has `on 3 May 25 people left`."""


def whole_date(text: str) -> Spelt | None:
    """The date, if the text is one and holds no more than a weekday and a time besides."""
    if not 5 < len(text) < 50:
        return None
    spelt = next(_matches(text), None)
    if spelt is None and (short := _SHORT_YEAR.match(text)) and _spelt(short).dmy:
        spelt = _spelt(short)
    if spelt and _WEEKDAY.fullmatch(text[: spelt.start]) and _TIME.fullmatch(text[spelt.end :]):
        return spelt
    return None
