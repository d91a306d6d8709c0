"""Reads a planner's text as it streams, mending and checking each line.

A false alarm costs a second plan and often the answer, so each check is narrow.
"""

import re
from collections.abc import Sequence
from typing import get_args

from rapidfuzz import fuzz

from manyhop.engine.reasoning.planning.grammar import PlanError, PlanParser, Route
from manyhop.engine.reasoning.planning.mending import MONTH, mended, only_asks_for_name
from manyhop.engine.reasoning.types import Step
from manyhop.engine.verification.entities import codes, proper_names, term_set

_LOOP = re.compile(r"(.{3,40}?)\1{3}$")
_COMPARISONS = (
    "earliest", "latest", "oldest", "youngest", "largest", "smallest", "which", "gap", "same",
    "differ", "common",
)  # fmt: skip
_NUMBER = re.compile(r"(?<![#\d.])\d+(?:\.\d+)?")
_YEAR = re.compile(r"\b(?:in|for|of) (?:19|20)\d\d\b(?! [a-z])")
_NUMBER_WORD = re.compile(
    r"\b(?:tw[ioe]|double|both|pair|couple|hal[fv]|return|round.trip|thre|thir|triple|quarter"
    r"|fo(?:ur|rt)|fi[vf]|six|seven|eight|nine|ten\b|eleven|dozen|hundred|thousand|million|week"
    r"|decade)|\d(?:k|m|bn|%)|\d ?per ?cent|[^\x00-\u2fff]",
    re.IGNORECASE,
)
# A constant that the question does not give, and the words that call for it.
_CONVERSIONS = {
    "1": ".",
    **dict.fromkeys("2346", "average|mean"),
    "7": "da[yi]|average",
    "12": "year|annual|annum|month|average",
    "24": "hour & da[yi]",
    "52": "year|annual|annum|week",
    "60": "minute|second",
    "100": "percent|per cent|share|rate|proportion|discount|commission|fee|tax|vat|deposit|ris",
    "365": "year|annual|annum",
    "1000": "kilo|k[gmw]|tonne",
}
_ANOTHER_PART = re.compile(
    r"\?.+\?|;|\b(?:and|also|plus),? (?:\w+ )?"
    r"(?:who|what|when|where|which|why|how|the (?:\w+ )?reasons?)\b",
    re.IGNORECASE,
)


class PlanReader:
    """Every method raises PlanError as soon as the plan is beyond mending."""

    def __init__(self, question: str, tables: Sequence[str] = ()) -> None:
        self._question, self._given = question, " ".join((question, *tables))
        self._parser = PlanParser()
        self._unread = ""
        self.route: Route | None = None
        self.lines: list[str] = []

    @property
    def steps(self) -> list[Step]:
        return self._parser.steps

    def feed(self, text: str) -> bool:
        """Whether the text completed a step, or showed that there will be only one."""
        known = len(self.steps), self.route == "simple"
        *lines, self._unread = (self._unread + text).split("\n")
        for line in filter(None, map(str.strip, lines)):
            self._check_runaway(line)
            self._read(line)
        self._check_runaway(self._unread)
        return (len(self.steps), self.route == "simple") != known

    def finish(self) -> list[Step]:
        self.feed("\n")
        if not self.steps:
            raise PlanError("the plan has no steps")
        if len(self.lines) > 1 and only_asks_for_name(self.lines[-1], self.lines[:-1]):
            self._drop_last_line()
        if self.route == "complex" and len(self.steps) < 2:
            raise PlanError("a complex plan stops after one step")
        self._join_loose_ends()
        self._check_names()
        return self.steps

    def _read(self, line: str) -> None:
        if self.route is None:
            if line not in get_args(Route):
                raise PlanError("the first line is not `simple` or `complex`")
            self.route = "simple" if line == "simple" else "complex"
            return
        line = mended(line, self.lines, self._question)
        if line in self.lines:
            raise PlanError(f"line {len(self.lines) + 1} repeats an earlier line")
        if line.startswith("calc ") and not _NUMBER_WORD.search(self._question):
            given = _NUMBER.findall(_YEAR.sub("", self._question).replace(",", ""))
            asked = " ".join((self._question, *self.lines))
            given += [
                number
                for number, cues in _CONVERSIONS.items()
                if all(re.search(cue, asked, re.IGNORECASE) for cue in cues.split(" & "))
            ]
            if stray := set(_NUMBER.findall(line)) - set(given):
                raise PlanError(f"the question does not give the number {min(stray)}")
        for step in self._parser.feed(line):
            only = self.steps[step.depends_on[0] - 1] if len(step.depends_on) == 1 else None
            is_single = only and only.expects != "list" and only.kind != "for_each"
            if step.operator in _COMPARISONS and is_single:
                raise PlanError(f"line {len(self.lines) + 1} compares one value with nothing")
        self.lines.append(line)

    def _drop_last_line(self) -> None:
        self._parser, self.lines = PlanParser(), self.lines[:-1]
        for line in self.lines:
            self._parser.feed(line)
        self.route = "simple" if len(self.steps) == 1 else self.route

    def _check_runaway(self, line: str) -> None:
        loop = _LOOP.search(line[-200:])
        is_looping = loop and loop[1].strip("0,. ") and loop[0] not in self._question
        if is_looping or len(line) > 2 * len(self._question) + 120:
            raise PlanError(f"line {len(self.lines) + 1} repeats itself")

    def _join_loose_ends(self) -> None:
        """Answers that nothing uses are the parts of a many-part question, or else a fault."""
        used = {n for step in self.steps for n in step.depends_on}
        loose = [step for step in self.steps if step.id not in used]
        if len(loose) == 1:
            return
        is_choice = re.search(r"\bor\b", self._question) is not None
        are_options = all(step.label for step in loose) and not is_choice
        if not are_options and not _ANOTHER_PART.search(self._question):
            raise PlanError(f"nothing uses the answer of step {loose[0].id}")
        numbers = dict.fromkeys(self._parser.line_of(step.id) for step in loose)
        self._read("join " + " ".join(f"#{n}" for n in numbers))

    def _check_names(self) -> None:
        """A plan may leave out a redundant name, but not all names, nor one of the options."""
        plan = " ".join(line.partition(" ")[2] for line in self.lines)
        asked = _names(re.sub(r"(^|[.?!] )\w+", r"\1", self._question))
        asked += codes(self._question)
        missing = [name for name in asked if name not in codes(plan) and not _is_in(name, plan)]
        if asked and missing == asked:
            raise PlanError(f"the plan leaves out {missing[0]}")
        for name in missing:
            if re.search(
                rf"\bor (?:the )?{re.escape(name)}|{re.escape(name)},? or\b", self._question
            ):
                raise PlanError(f"the plan leaves out {name}")
        for name in (name for line in self.lines for name in _names(line.split(" ", 2)[-1])):
            if not _is_in(name, self._given):
                raise PlanError(f"the question does not name {name}")


def _names(text: str) -> list[str]:
    """A planner may spell out or capitalise an abbreviation, and split a period into its months."""
    return [name for name in proper_names(text) if len(name) > 3 and not MONTH.match(name)]


def _is_in(name: str, text: str) -> bool:
    """Some word of it is, give or take a typo or an abbreviation ("ext", "Extension")."""
    present = term_set(text)
    return not term_set(name) or any(
        term == other
        or fuzz.ratio(term, other) >= 70
        or (len(other) > 2 and term.startswith(other))
        for term in term_set(name)
        for other in present
    )
