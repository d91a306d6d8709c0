"""Who plans, and what users teach the planner."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from manyhop.engine.reasoning.planning.grammar import parse_plan
from manyhop.engine.records import Section

SLOT = re.compile(r"\{(\w+)\}")
BUILT_IN_TOOLS = ("search", "table", "calculator", "reflection")
_MAX_SLOTS = 4

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_ToolName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
_ModelId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{12}$")]
_Function = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]


class WrittenPlan(Section):
    question: _Text
    plan: _Text
    """In the plan language, one step a line."""


class PlannerSettings(Section):
    model: Literal["auto", "planner", "generator"] = "auto"
    """`auto` is the small planner for the languages that it knows, and else the generator."""
    complex_threshold: float = Field(0.5, ge=0, le=1)
    """A question is split if the small planner's probability for that reaches this."""
    split_above: float = Field(0.02, ge=0, le=1)
    """With more than this probability, it is split after all if one look-up finds no answer."""
    adapter: _ModelId | None = None
    """A trained planner in the store. `manyhop train release` sets it, through the gate."""
    reward_model: _ModelId | None = None
    """Likewise a trained reward model, which judges the candidates of best-of-N."""
    thorough: bool = False
    """Try several plans and keep the best, as a request's `thorough` does for one job."""
    candidates: int = Field(4, ge=2, le=16)
    """The N of best-of-N."""
    templates: tuple[WrittenPlan, ...] = ()
    """A question of this wording gets this plan, with no model. `{name}` stands for any words."""
    examples: tuple[WrittenPlan, ...] = ()
    """The generator is shown them, and a question that differs only in its names gets the plan."""
    glossary: dict[_Text, _Text] = {}
    """Your terms, each with what the documents call it. Look-ups search for both."""
    tools: dict[_ToolName, _Function] = {}
    """Your tools by name, each as `module:function`, for templates to call."""
    tool_timeout_s: float = Field(10, gt=0)
    """For one call of one of your tools."""

    @model_validator(mode="after")
    def _plans_are_sound(self) -> Self:
        if taken := self.tools.keys() & set(BUILT_IN_TOOLS):
            raise ValueError(f"the tool {min(taken)} is built in; choose another name")
        for written in (*self.templates, *self.examples):
            slots = SLOT.findall(written.question)
            try:
                parse_plan(written.plan, (*BUILT_IN_TOOLS, *self.tools))
                if unknown := set(SLOT.findall(written.plan)) - set(slots):
                    raise ValueError(f"{{{min(unknown)}}} is not in the question")
                if len(slots) > min(len(set(slots)), _MAX_SLOTS):
                    raise ValueError(f"a question has at most {_MAX_SLOTS} slots, each once")
            except ValueError as error:
                raise ValueError(f"the plan for {written.question!r}: {error}") from None
        return self
