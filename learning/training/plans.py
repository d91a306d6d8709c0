"""A question with its plan: what every source of training data is turned into."""

import re
from typing import NamedTuple

from manyhop.engine.reasoning.planning.grammar import PlanError, grammar, parse_plan, planner_prompt


class Example(NamedTuple):
    question: str
    lines: tuple[str, ...]
    """The plan without its route, which follows from the number of lines."""
    tables: tuple[str, ...] = ()

    @property
    def prompt(self) -> str:
        return planner_prompt(self.question, self.tables)

    @property
    def completion(self) -> str:
        route = "simple" if len(self.lines) == 1 else "complex"
        return "".join(f"{line}\n" for line in (route, *self.lines))

    def checked(self) -> "Example":
        """Itself, if constrained decoding could write the plan. Raises PlanError."""
        parse_plan(self.completion)
        if not re.fullmatch(grammar(), self.completion):
            raise PlanError("the plan does not fit the grammar")
        return self


def plan_lines(plan: str) -> tuple[str, ...]:
    """The lines of a plan that is written with or without its route."""
    lines = (line.strip() for line in plan.splitlines())
    return tuple(line for line in lines if line not in ("", "simple", "complex"))


def words(text: str) -> list[str]:
    return re.findall(r"#?\w+", text.casefold())
