"""The compact line form in which planners write plans. Generated tokens are the main cost.

    complex
    person Who directed [Glass Harbor|Night Ferry]?
    date When was #1 born?
    earliest #2

The first line is the route, `simple` or `complex`. Each further line starts with the type of a
look-up's answer, an operator, `table` or `explain`; `#n` is the answer of line n, and the last
line answers the question. `[a|b]` writes one step per option, and so does every line that refers
to such a line, until a reducer joins them: the plan above has five steps. A look-up that refers
to a `list` is a for-each. Users' templates, never planners, may also write `tool NAME input`.
"""

import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, get_args

from manyhop.engine.reasoning.types import REFERENCE, AnswerType, Formula, Reducer, Step, StepKind

Route = Literal["simple", "complex"]

MAX_LINES = 8
MAX_STEPS = 64

# Speculative decoding guesses from the prompt. These words save it a fifth of its steps.
_COMMON_WORDS = "simple\ncomplex\nnumber What is the #1?\n"

_TYPES, _REDUCERS, _FORMULAS = get_args(AnswerType), get_args(Reducer), get_args(Formula)
_WORDS = (*_TYPES, *_REDUCERS, *_FORMULAS, "table", "explain")
OPTIONS = re.compile(r"\[([^\[\]]*\|[^\[\]]*)\]")
_RESULTS: dict[str, AnswerType] = {
    **dict.fromkeys(("count", "sum", "mean", "gap", "calc", "days", "years"), "number"),
    **dict.fromkeys(("same", "differ", "all", "any", "test"), "yesno"),
    "sort": "list",
}


class PlanError(ValueError):
    """The message says what is wrong, in words that a planner can be shown."""


def grammar(route: Route | None = None) -> str:
    """The regular expression that decoding is constrained to, for one route or either."""
    asking = f"({'|'.join((*_TYPES, 'table', 'explain'))}) [^\\n]+\\n"
    reducing = f"({'|'.join(_REDUCERS)})( #[1-8])+\\n"
    computing = f"({'|'.join(_FORMULAS)}) [-+*/()<>=#0-9. ]+\\n"
    routes = {
        "simple": f"simple\\n{asking}",
        "complex": f"complex\\n{asking}({asking}|{reducing}|{computing})+",
    }
    return routes[route] if route else f"({'|'.join(routes.values())})"


def question_lines(question: str, tables: tuple[str, ...] = ()) -> str:
    """The question as any planner is shown it. Tables are `title (columns)`."""
    lines = [*(f"Table: {table}" for table in tables), f"Question: {escaped(question)}"]
    return "".join(" ".join(line.split()) + "\n" for line in lines)


def planner_prompt(question: str, tables: tuple[str, ...] = ()) -> str:
    """The small planner's whole prompt, in training and in use."""
    return question_lines(question, tables) + _COMMON_WORDS


def escaped(text: str) -> str:
    """Keeps a user's "order #2" from being read as a reference."""
    return REFERENCE.sub(r"\\#\1", text)


class _Line(NamedTuple):
    steps: list[Step]
    is_list: bool


class PlanParser:
    """Turns lines into steps as they arrive, so that a step can start before the plan ends."""

    def __init__(self, tools: Collection[str] = ()) -> None:
        self._tools = tools
        self.steps: list[Step] = []
        self._lines: list[_Line] = []

    def feed(self, line: str) -> list[Step]:
        """The steps of one more line. Raises PlanError."""
        word, _, text = line.strip().partition(" ")
        number = len(self._lines) + 1
        if number > MAX_LINES:
            raise PlanError(f"the plan has more than {MAX_LINES} lines")
        tool = None
        if word == "tool" and self._tools:
            tool, _, text = text.partition(" ")
            if tool not in self._tools:
                raise PlanError(f"line {number} names the tool {tool}, which is not registered")
        if not text.strip() or not (tool or word in _WORDS):
            raise PlanError(f"line {number} is not an answer type or operator followed by text")
        if word in _TYPES and not re.search(r"\w", REFERENCE.sub("", text)):
            raise PlanError(f"line {number} asks nothing")
        used = {}
        for reference in map(int, REFERENCE.findall(text)):
            if not 1 <= reference < number:
                raise PlanError(f"line {number} refers to #{reference}, which is not before it")
            used[reference] = self._lines[reference - 1]
        if word in (*_REDUCERS, *_FORMULAS) and not used:
            raise PlanError(f"the operator on line {number} refers to no line")
        if word in _REDUCERS:
            steps = [self._reduce(word, list(used.values()))]
        else:
            steps = self._expand(word, text.strip(), used, number)
        if tool:
            steps = [step.model_copy(update={"kind": "tool", "tool": tool}) for step in steps]
        if len(self.steps) + len(steps) > MAX_STEPS:
            raise PlanError(f"the plan has more than {MAX_STEPS} steps")
        self.steps += steps
        self._lines.append(_Line(steps, steps[0].expects == "list" or steps[0].kind == "for_each"))
        return steps

    def line_of(self, step_id: int) -> int:
        return next(n for n, line in enumerate(self._lines, 1) if line.steps[-1].id >= step_id)

    def _reduce(self, word: Any, used: list[_Line]) -> Step:
        inputs = tuple(step.id for line in used for step in line.steps)
        return Step(
            id=len(self.steps) + 1,
            kind="operator",
            operator=word,
            text=" ".join([word, *(f"#{n}" for n in inputs)]),
            expects=_RESULTS.get(word, "text"),
            depends_on=inputs,
        )

    def _expand(self, word: Any, text: str, used: dict[int, _Line], number: int) -> list[Step]:
        groups = [group.split("|") for group in OPTIONS.findall(text)]
        fanned = [line.steps for line in used.values() if len(line.steps) > 1]
        widths = {len(group) for group in groups} | {len(steps) for steps in fanned}
        if len(widths) > 1 or not all(option.strip() for group in groups for option in group):
            raise PlanError(f"the options on line {number} do not pair up")
        kind: StepKind = "for_each" if any(line.is_list for line in used.values()) else "lookup"
        if word in _FORMULAS:
            kind = "operator"
        elif word in ("table", "explain"):
            kind = word

        def branch(n: int) -> Step:
            body = OPTIONS.sub(lambda match: match[1].split("|")[n].strip(), text)
            if not set(map(int, REFERENCE.findall(body))) <= used.keys():
                raise PlanError(f"an option on line {number} is part of a reference")
            lines = {int(ref): used[int(ref)].steps for ref in REFERENCE.findall(body)}
            inputs = {ref: steps[min(n, len(steps) - 1)].id for ref, steps in lines.items()}
            body = REFERENCE.sub(lambda match: f"#{inputs[int(match[1])]}", body)
            label = groups[0][n].strip() if groups else fanned[0][n].label if fanned else None
            return Step(
                id=len(self.steps) + 1 + n,
                kind=kind,
                operator=word if kind == "operator" else None,
                text=f"{word} {body}" if kind == "operator" else body,
                expects=word if word in _TYPES else _RESULTS.get(word, "text"),
                depends_on=tuple(inputs.values()),
                label=label,
            )

        return [branch(n) for n in range(max(widths, default=1))]


def parse_plan(lines: str, tools: Collection[str] = ()) -> list[Step]:
    """The steps of a whole plan, with or without its route. Raises PlanError."""
    parser = PlanParser(tools)
    for line in lines.strip().splitlines():
        if line.strip() and line.strip() not in get_args(Route):
            parser.feed(line)
    if not parser.steps:
        raise PlanError("the plan has no steps")
    return parser.steps
