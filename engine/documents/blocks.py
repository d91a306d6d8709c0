"""The one shape that every reader gives a file: headings, prose and grids, in reading order."""

from dataclasses import dataclass, field

from manyhop.client.types import Scalar


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int
    """Lower is further out; 0 is a declared title."""
    page: int | None = None


@dataclass(frozen=True, slots=True)
class Prose:
    """A paragraph or a list."""

    text: str
    page: int | None = None
    gap: str | None = "\n\n"
    """What the source has between the previous block and this; None if they may not be joined."""


@dataclass(frozen=True, slots=True)
class Row:
    cells: tuple[str, ...]
    """As a reader sees them. A merged cell is repeated in each place that it covers."""
    verbatim: str
    number: int | None = None
    """As a spreadsheet program numbers it."""
    page: int | None = None
    exact: tuple[int | float | None, ...] = ()
    """The numbers behind the cells, where the format stores them."""
    copies: frozenset[int] = frozenset()
    """The places that only repeat a merged cell from above or from the left."""


@dataclass(frozen=True, slots=True)
class Grid:
    rows: tuple[Row, ...]
    caption: str = ""
    header_rows: int | None = None
    """None where the format does not mark them."""
    sheet: str | None = None
    """The sheet's name; empty for a CSV file, and None for a table within a text."""
    decimal_mark: str | None = "."
    """As in English and Chinese, unless the values show otherwise; None if it could be either."""


Block = Heading | Prose | Grid


@dataclass(frozen=True, slots=True)
class Parsed:
    blocks: list[Block]
    title: str = ""
    """Stated by the author, so it outranks a heading."""
    fallback_title: str = ""
    """From file properties, which are often stale."""
    metadata: dict[str, Scalar] = field(default_factory=dict)
    record_id: str | None = None
    """Set where a file holds many documents."""
    warnings: tuple[str, ...] = ()
