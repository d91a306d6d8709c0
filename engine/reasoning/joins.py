"""Which row of a table another passage points to: a service of tier 1, to the row for tier 1."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from manyhop.engine.documents.types import Passage


def joined_rows(
    source: Passage, passages: Iterable[Passage], named: Collection[str]
) -> dict[str, bool]:
    """By id, whether a row is the one, in each table to which the source gives one key.

    A key that the question names needs no join, nor does that of the source's own row.
    """
    own = source.cells[0][1] if source.cells else None
    tables: dict[object, list[Passage]] = defaultdict(list)
    for row in passages:
        if row.cells and row.document_id != source.document_id:
            tables[row.document_id, row.headings, row.cells[0][0]].append(row)
    found: dict[str, bool] = {}
    for rows in tables.values():
        keyed = [row for row in rows if _gives_key(source, *row.cells[0])]
        if len(keyed) == 1 and keyed[0].cells[0][1] not in {own, *named}:
            found |= {row.id: row is keyed[0] for row in rows}
    return found


def _gives_key(source: Passage, header: str, key: str) -> bool:
    """A key such as 2 or B counts only after its header."""
    is_bare = len(key) < 2 or key.isdigit() or key.islower()
    before = rf"\b(?i:{re.escape(header)})(?: is|:)?\W{{1,3}}" if is_bare else r"(?<![\w-])"
    return bool(key and re.search(rf"{before}{re.escape(key)}(?![\w-])", source.in_context))
