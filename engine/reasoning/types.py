"""What the coordinator hands to a stage, and what it gets back."""

import datetime
import re
from collections.abc import Mapping
from typing import Literal

from manyhop.client.types import Citation, Status
from manyhop.engine.access import Scope
from manyhop.engine.documents.types import is_data_file
from manyhop.engine.records import Record

AnswerType = Literal["person", "org", "place", "date", "number", "name", "text", "yesno", "list"]
Reducer = Literal[
    "earliest", "latest", "oldest", "youngest", "largest", "smallest", "sort", "count", "sum",
    "mean", "gap", "same", "differ", "common", "all", "any", "which", "join",
]  # fmt: skip
Formula = Literal["calc", "days", "years", "test"]
StepKind = Literal["lookup", "for_each", "operator", "table", "explain", "direct", "claim", "tool"]
StepState = Literal["waiting", "running", "accepted", "doubtful", "pruned", "skipped"]
ErrorType = Literal["retrieval", "reading", "dependency"]
Remedy = Literal["reread", "rewrite", "replan"]

DIRECT = 0
"""The id of the direct branch's step. Planned steps count from 1."""

PLANNER = -1
"""Stands for the planner, while it still writes, among the ids of work that can be skipped."""

REFERENCE = re.compile(r"(?<!\\)#(\d+)")
"""`#n` in a step's text stands for step n's answer; `\\#n` is the user's own text."""


class Step(Record):
    id: int
    kind: StepKind
    text: str
    expects: AnswerType = "text"
    depends_on: tuple[int, ...] = ()
    operator: Reducer | Formula | None = None
    label: str | None = None
    """Which of several options the step is about; what a comparison answers with."""
    tool: str | None = None
    """The name of the tool that a `tool` step calls."""

    def resolved(self, values: Mapping[int, str | None]) -> str:
        """The text with the known answers in place of their references."""
        text = REFERENCE.sub(lambda match: values.get(int(match[1])) or match[0], self.text)
        return text.replace("\\#", "#")


class Support(Record):
    """A verbatim quote, and where it is from."""

    document_id: str
    passage_id: str
    source: str
    location: str
    quote: str
    date: datetime.date | None = None
    is_row: bool = False


class Item(Record):
    """One member of a list. After a for-each, `label` is the member that it was looked up for."""

    value: str
    label: str | None = None


class Rival(Record):
    """Another answer to the same step."""

    value: str
    confidence: float
    support: Support
    relation: Literal["weaker", "superseded", "conflicts"] = "weaker"
    about: str | None = None
    """If the question fits a namesake as well: that one's name."""


class Claim(Record):
    """One sentence of an explanation, and how well the quotes beside it support it."""

    text: str
    confidence: float
    supports: tuple[Support, ...] = ()
    """Empty for a sentence that nothing supports, which the value leaves out."""


class Finding(Record):
    """A step's verified result. With no value, nothing was found."""

    value: str | None = None
    items: tuple[Item, ...] = ()
    confidence: float = 0.0
    error: ErrorType | None = None
    """The likeliest fault if the value is wrong."""
    supports: tuple[Support, ...] = ()
    evidence: tuple[str, ...] = ()
    """Ids of the documents considered, best first."""
    rivals: tuple[Rival, ...] = ()
    about: str | None = None
    """If a rival is about a namesake: the name of the one that this value is about."""
    signals: dict[str, float] = {}
    """What the confidence was computed from."""
    note: str | None = None
    """How the value was reached, where quotes do not show it: a table's SQL, or a calculation."""
    claims: tuple[Claim, ...] = ()
    """For an explain step: every sentence that the generator wrote, in order."""
    warnings: tuple[str, ...] = ()
    whole_log: str | None = None
    """The data file of which the step asks a total, so that no one row of it is the answer."""

    @property
    def logs_read(self) -> set[str]:
        """The data files from whose single rows the value was read."""
        rows = (quote for quote in self.supports if quote.is_row and not self.is_computed)
        return {row.source for row in rows if is_data_file(row.source)}

    @property
    def is_computed(self) -> bool:
        """Worked out, as over a whole table, rather than read."""
        return bool(self.note) and not self.signals

    @property
    def quotes(self) -> tuple[Support, ...]:
        """Everything that an answer could cite from this finding."""
        return (*self.supports, *(rival.support for rival in self.rivals))


class Solved(Record):
    """A step as it stands. The finding's confidence is capped by its ancestors'."""

    step: Step
    state: StepState
    finding: Finding | None = None
    correcting: bool = False
    """A correction is running or still to come, so the finding may change."""


class Task(Record):
    """One attempt at a step."""

    question: str
    scope: Scope
    step: Step
    inputs: tuple[Solved, ...] = ()
    """The step's dependencies, in the order of `depends_on`."""
    remedy: Remedy | None = None
    """Set on a correction, with the finding that is doubted."""
    doubted: Finding | None = None

    @property
    def text(self) -> str:
        return self.step.resolved({s.step.id: s.finding.value for s in self.inputs if s.finding})


class Outcome(Record):
    """The job as the composer sees it."""

    question: str
    scope: Scope
    steps: tuple[Solved, ...]
    """In order of id, the direct branch first. A for-each stands for its look-ups."""
    goal: int | None
    """The planned step whose answer is the question's; None if planning failed."""
    limit: str | None = None
    """The limit that cut the job short, in words."""
    planning: bool = False
    """The planner is still writing, so there is no goal yet."""
    reopened: bool = False
    """The plan is a second one, made because the first found no answer."""
    follow_ups: tuple[int, ...] = ()
    """The steps that earlier drafts asked for."""


class Draft(Record):
    """The composer's result. The coordinator adds the job's id, steps and usage."""

    status: Status
    answer: str | None
    explanation: str
    confidence: float
    citations: tuple[Citation, ...] = ()
    evidence: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    relies_on: tuple[int, ...] = ()
    """The steps behind the answer."""
    follow_up: tuple[Step, ...] = ()
    """Steps that might support what is unsupported. The scheduler numbers them, runs those that
    are new and fit the limits, and composes again; if it runs none, this draft is the answer."""
