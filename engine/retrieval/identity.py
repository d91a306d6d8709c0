"""Ids of passages and tables, and who may see a document."""

import json
from collections.abc import Sequence

from xxhash import xxh3_64_hexdigest

from manyhop.client.types import Scalar
from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Document

_DIGITS = 8


def revision_of(document: Document) -> str:
    """A digest of the words, then one of everything."""
    parts = ("\n".join(p.text for p in document.passages), document.model_dump_json())
    return "".join(xxh3_64_hexdigest(part.encode())[:_DIGITS] for part in parts)


def same_words(revision: str, other: str) -> bool:
    return revision[:_DIGITS] == other[:_DIGITS]


def stamped(document: Document, revision: str) -> Document:
    """With ids that name this revision, so that an old id can never lead to new text."""
    prefix = f"{document.id}#{revision}"
    passages = (
        p.model_copy(update={"id": f"{prefix}.{n}"}) for n, p in enumerate(document.passages)
    )
    tables = (t.model_copy(update={"id": f"{prefix}.t{n}"}) for n, t in enumerate(document.tables))
    return document.model_copy(update={"passages": tuple(passages), "tables": tuple(tables)})


def owner(piece_id: str) -> tuple[str, str]:
    """The document id and the revision in the id of a passage or table."""
    document_id, _, rest = piece_id.rpartition("#")
    return document_id, rest.partition(".")[0]


def may_see(held: Sequence[str] | None, groups: str | None) -> bool:
    """Whether someone in the `held` groups may see a document with these, as the store has them."""
    if groups is None:
        return False
    return held is None or groups == "[]" or not set(held).isdisjoint(json.loads(groups))


def in_scope(scope: Scope, groups: str | None, metadata: str | None) -> bool:
    if not may_see(scope.groups, groups):
        return False
    if not scope.filter:
        return True
    fields = json.loads(metadata or "{}")
    return all(
        name in fields
        and _plain(fields[name]) in map(_plain, wanted if isinstance(wanted, list) else [wanted])
        for name, wanted in scope.filter.items()
    )


def _plain(value: Scalar) -> str:
    """A command line gives 2024 as text and JSON as a number; they are one value."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
