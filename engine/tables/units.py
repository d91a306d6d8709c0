"""Units of time, weight, volume and length, as questions and column names spell them."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    dimension: str
    size: float

    def per(self, other: "Unit | None") -> float:
        """How many of the other make one of these; 1 if they measure different things."""
        return self.size / other.size if other and other.dimension == self.dimension else 1


_SIZES: dict[str, dict[str, float]] = {
    "time": {"second sec": 1, "minute min": 60, "hour hr": 3600, "day": 86400, "week": 604800},
    "weight": {"gram": 0.001, "kg kilo kilogram": 1, "tonne": 1000, "lb": 0.45359237},
    "volume": {"ml": 0.001, "litre liter": 1, "m3": 1000, "cuft": 28.316846592},
    # These differ between countries, so they are never converted.
    "gallons": {"gallon gal": 1},
    "tons": {"ton": 1},
    "ounces": {"ounce oz": 1},
    "length": {"mm": 0.001, "cm": 0.01, "metre meter mtr": 1, "km kilometre kilometer": 1000}
    | {"mile": 1609.344, "ft feet foot": 0.3048},
    "area": {"m2 sqm": 1, "sqft": 0.09290304, "acre": 4046.8564224, "hectare": 10_000},
    "energy": {"kwh": 1, "mwh": 1000},
}
UNITS = {
    name + plural: Unit(names.split()[0], dimension, size)
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
    for plural in ("", "s")
}
_SYMBOLS = {"h": "hour", "g": "gram", "t": "tonne", "l": "litre", "m": "metre", "ha": "hectare"}
_SYMBOLS |= {"mi": "mile", "s": "second"}
_SPELT = {
    "m3": r"cubic[ _-]met(?:re|er)s?",
    "m2": r"sq(?:uare|\.)?[ _-]m(?:et(?:re|er)s?)?",
    "sqft": r"sq(?:uare|\.)?[ _-]f(?:oo|ee)?t(?:age)?",
    "cuft": r"cu(?:bic|\.)?[ _-]f(?:oo|ee)?t",
    "kwh": r"kilowatt[ -]hours?",
    "mwh": r"megawatt[ -]hours?",
}
_ANY_SPELT = re.compile(
    rf"(?<![a-z])(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _SPELT.items())})(?![a-z])",
    re.IGNORECASE,
)


def abbreviated(text: str) -> str:
    """With each unit of several words as one."""
    return _ANY_SPELT.sub(lambda match: match.lastgroup or "", text)


def spelt_out(word: str) -> str:
    names = {
        "m3": "cubic metres",
        "m2": "square metres",
        "cuft": "cubic feet",
        "sqft": "square feet",
    }
    return names.get(word, word)


def unit_of(words: list[str]) -> Unit | None:
    """From the lower-case words of a column's name: `delay_min` has one, `min_stock` has not."""
    named = [w for at, w in enumerate(words) if w in UNITS and (at or w != "min")]
    symbol = _SYMBOLS.get(words[-1], "") if len(words) > 1 else ""
    return UNITS.get(named[0] if named else symbol)
