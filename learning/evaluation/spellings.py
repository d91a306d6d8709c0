"""Dates in labels and answers, spelt one way, since a spreadsheet respells those that it saves."""

import re
from collections.abc import Sequence
from itertools import product

from manyhop.client.evaluation import Case
from manyhop.engine.documents.dates import MONTH_NAME, Spelt, find_dates, month_number, whole_date
from manyhop.engine.errors import BadInput

_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_VALUES = ("answers", "facts", "step_answers", "outdated")
_PART = re.compile(rf"(?:(\d\d?)-)?({MONTH_NAME})(?(1)|-(\d\d))", re.IGNORECASE)
"""A spreadsheet's `3-Mar` for 3 March, and `Mar-25` for March 2025."""
_VERSION = re.compile(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d")


def in_words(text: str) -> list[str]:
    """The text with its dates as in "3 April 2025", once for each way to read them."""
    if part := _PART.fullmatch(text.strip()):
        month = _MONTHS[month_number(part[2]) - 1]
        if part[1]:
            return [f"{int(part[1])} {month}"]
        return [f"{month} {century}{part[3]}" for century in (19, 20)]
    dates = [d for d in find_dates(text) if not _VERSION.fullmatch(text[d.start : d.end])]
    readings = (_respelt(text, dates, *way) for way in product(("dmy", "mdy"), (1900, 2000)))
    return list(dict.fromkeys(readings))


def _respelt(text: str, dates: Sequence[Spelt], order: str, century: int) -> str:
    for spelt in reversed(dates):
        date = spelt.read(order)
        assert date is not None
        is_whole = str(date.year) in text[spelt.start : spelt.end]
        words = f"{_MONTHS[date.month - 1]} {date.year if is_whole else century + date.year % 100}"
        day = f"{date.day} " if spelt.has_day else ""
        text = text[: spelt.start] + day + words + text[spelt.end :]
    return text


def with_plain_dates(cases: Sequence[Case]) -> list[Case]:
    """One label of 13/01/2031 makes all day first. Raises BadInput where nothing decides."""
    labels = {text for case in cases for name in _VALUES for text in getattr(case, name) or ()}
    dates = {text: spelt for text in sorted(labels) if (spelt := whole_date(text))}
    orders = {s.order for text, s in dates.items() if "." not in text} - {None}
    order = orders.pop() if len(orders) == 1 else None
    plain = {}
    for text, spelt in dates.items():
        if spelt.read() is None:
            if (date := spelt.read(order or "auto")) is None:
                raise BadInput(f"{text} could be day first or month first; spell out the month")
            year = date.year if str(date.year) in text else f"{date.year % 100:02}"
            plain[text] = f"{date.day}-{_MONTHS[date.month - 1][:3]}-{year}"
    return [
        case.model_copy(
            update={
                name: [plain.get(text, text) for text in values]
                for name in _VALUES
                if (values := getattr(case, name))
            }
        )
        for case in cases
    ]
