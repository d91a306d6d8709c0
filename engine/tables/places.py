"""The names of the countries and states that a column gives as codes: `TX` is Texas."""

from collections.abc import Iterator

from manyhop.engine.tables.frame import Cell, Frame

_FEDERATIONS = ("US", "CA", "AU")
_ALSO_CALLED = {"United Kingdom": ("UK", "Britain"), "United States": ("US", "USA")}


def place_names(frame: Frame) -> Iterator[Cell]:
    """For a column that is named so, and all of whose values are codes of one standard list."""
    for column in frame.categories:
        if {"state", "provinc", "countri"}.isdisjoint(frame.column_keys[column]):
            continue
        import pycountry

        lists = [
            {part.code[3:]: part.name for part in pycountry.subdivisions if part.code[:2] == code}
            for code in _FEDERATIONS
        ]
        for field in ("alpha_2", "alpha_3"):
            named = {
                getattr(c, field): getattr(c, "common_name", c.name) for c in pycountry.countries
            }
            lists.insert(0 if "countri" in frame.column_keys[column] else len(lists), named)
        values = list(map(str, frame.values[column]))
        if names := next((one for one in lists if one.keys() >= set(values)), None):
            for value in values:
                spellings = (names[value], *_ALSO_CALLED.get(names[value], ()))
                yield from (Cell(column, value, spelling) for spelling in spellings)
