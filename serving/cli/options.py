"""Options that several commands take, and the checks of their values."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from manyhop.client.types import Filter, Scalar


def _service(context: typer.Context, url: str | None) -> str | None:
    """MANYHOP_URL yields to --data: a delete meant for a folder must never reach a service."""
    return url or (None if context.params.get("data") else os.environ.get("MANYHOP_URL"))


Adapter = Annotated[Path | None, typer.Option(metavar="DIR", help="Go on training this adapter.")]
Epochs = Annotated[int, typer.Option(min=1)]
Rate = Annotated[float, typer.Option(min=1e-7, max=0.1)]
Rank = Annotated[int, typer.Option(min=1, max=256, help="Of a new adapter.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Id = Annotated[str, typer.Argument(metavar="ID")]
Collection = Annotated[str, typer.Option(metavar="NAME", help="The set of documents.")]
Url = Annotated[
    str | None,
    typer.Option(
        callback=_service,
        help="Use a running service (or set MANYHOP_URL), with the key in MANYHOP_API_KEY.",
    ),
]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.")
]
Filters = Annotated[
    list[str] | None,
    typer.Option(
        "--filter", metavar="KEY=VALUE", help="Only documents with this metadata. Repeatable."
    ),
]


def _pairs(texts: list[str] | None, option: str) -> list[tuple[str, "Scalar"]]:
    """A value is a number or truth value only if JSON writes it the same way, so 007 stays text."""
    pairs: list[tuple[str, Scalar]] = []
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals or key.startswith("{"):
            raise typer.BadParameter(f"write KEY=VALUE, not {text!r}", param_hint=option)
        typed: Any = value
        if re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", value):
            typed = json.loads(value) if json.dumps(json.loads(value)) == value else value
        pairs.append((key, typed))
    return pairs


def parse_metadata(texts: list[str] | None) -> dict[str, "Scalar"] | None:
    pairs = _pairs(texts, "--metadata")
    if len(dict(pairs)) < len(pairs):
        raise typer.BadParameter("a key can have only one value", param_hint="--metadata")
    return dict(pairs) or None


def parse_filter(texts: list[str] | None) -> "Filter | None":
    """A key that is given twice matches either value."""
    wanted: dict[str, list[Scalar]] = {}
    for key, value in _pairs(texts, "--filter"):
        wanted.setdefault(key, []).append(value)
        if isinstance(value, float) and value.is_integer():  # Version "2.0" may be stored as text.
            wanted[key].append(str(value))
    return {**wanted} or None
