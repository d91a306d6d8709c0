"""An answer as one Markdown message, for chat front ends and MCP hosts."""

import re

from manyhop.client.types import Answer

_SOURCES = "\n\nSources:\n\n"

STATUS_LABELS = {
    "answered": "Answered",
    "partial": "Partial answer",
    "not_found": "Not found",
    "false_premise": "False premise",
    "conflict": "Sources disagree",
}

# What starts a tag, entity, image, link, code or emphasis. A front end would fetch a document's
# image, and so tell its author what was asked. Other punctuation is left readable.
_MARKUP = re.compile(
    r"""
      [\\`*] | <(?=\S) | &(?=\#?\w+;) | ~(?=~) | (?<![^\W_])_ | _(?![^\W_])
    | \[(?!\d+\]) | (?<=!)\[ | (?<=\])[(:]  # "[1]" is left alone, unless it would be a link
    """,
    re.VERBOSE,
)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], text)


def as_message(answer: Answer) -> str:
    """The short answer, why, any warnings, and the numbered quotes."""
    headline = answer.answer
    if answer.status != "answered":
        label = STATUS_LABELS[answer.status]
        headline = f"{label}: {headline}" if headline else f"{label}."
    notes = [f"Note: {warning}" for warning in answer.warnings]
    paragraphs = dict.fromkeys(filter(None, [headline, answer.explanation, *notes]))
    sources = [
        f'[{c.n}] {", ".join(filter(None, [c.source, c.location]))} — "{c.quote}"'
        for c in answer.citations
    ]
    message = _escaped("\n\n".join(paragraphs))
    if sources:
        message += _SOURCES + "\n\n".join(_escaped(" ".join(line.split())) for line in sources)
    return message


def without_sources(message: str) -> str:
    """An earlier message of ours as a turn of history: its quotes are not what was discussed."""
    return message.partition(_SOURCES)[0]
