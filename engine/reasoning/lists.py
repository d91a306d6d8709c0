"""Look-ups that ask for several things."""

import re
from collections.abc import Sequence

from manyhop.engine.reasoning.reading import Proposal
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import Finding, Item, Support
from manyhop.engine.verification.entities import namesakes
from manyhop.engine.verification.model import Verdict

_SEPARATOR = re.compile(r"\s*(?:[;、，]|,(?!\d{3})|\band\b|\n[-*+•]|\s[-*+•]\s)\s*")
_BULLETS = re.compile(r"(?:^[ \t]*(?:[-*+•]|\d+[.)]) .+\n?)+", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*(?:[-*+•]|\d+[.)]) (.+)$", re.MULTILINE)


def as_list(finding: Finding, verdicts: Sequence[Verdict]) -> Finding:
    """The finding with its members: of an enumeration, a bulleted list, or the rows that match.

    Where no passage lists them, they are the namesakes that have a document each.
    """
    if not verdicts:
        return finding
    best = verdicts[0]
    members = [best.proposal, *(v.proposal for v in verdicts[1:] if _is_fellow_row(v, best))]
    values = dict.fromkeys(value for member in members for value in _members(member))
    supports = tuple(_support(member) for member in members)
    if (best.proposal.start < 0 or best.proposal.margin < 0) and (named := _namesakes(verdicts)):
        values, supports = dict.fromkeys(named), tuple(named.values())
    return finding.model_copy(
        update={
            "value": ", ".join(values),
            "items": tuple(Item(value=value) for value in values),
            "supports": supports,
            "rivals": (),
        }
    )


def _namesakes(verdicts: Sequence[Verdict]) -> dict[str, Support]:
    """Brandt Lifts and Brandt Doors, for "Which contracts do we have with Brandt?"."""
    first, found = verdicts[0].proposal, dict[str, Support]()
    for other in (verdict.proposal.passage for verdict in verdicts):
        pair = namesakes(first.excerpt.query, first.passage.in_context, other.in_context)
        for name, passage in zip(pair or (), (first.passage, other), strict=False):
            found.setdefault(name, quoting_mention(passage, name))
    return found


def _is_fellow_row(other: Verdict, best: Verdict) -> bool:
    """The same column of a row that matches the question as fully."""
    return (
        best.proposal.header is not None
        and other.proposal.header == best.proposal.header
        and other.proposal.passage.document_id == best.proposal.passage.document_id
        and other.features["retrieval.coverage"] >= best.features["retrieval.coverage"]
    )


def _bulleted(proposal: Proposal) -> str | None:
    lists = _BULLETS.finditer(proposal.passage.text)
    return next((m[0] for m in lists if m.start() <= proposal.start < m.end()), None)


def _members(proposal: Proposal) -> list[str]:
    parts = [part for part in _SEPARATOR.split(proposal.value) if part]
    block = _bulleted(proposal)
    if block and not (len(parts) > 1 and proposal.value in block):
        return [line.replace("*", "").strip(" .;,") for line in _BULLET.findall(block)]
    return parts or [proposal.value]


def _support(proposal: Proposal) -> Support:
    block = _bulleted(proposal)
    return proposal.support.model_copy(update={"quote": block.strip()} if block else {})
