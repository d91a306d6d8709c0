"""What users teach the planner: templates, example plans and a glossary."""

import re
from collections.abc import Iterator, Mapping

from manyhop.engine.reasoning.planning.grammar import escaped, parse_plan
from manyhop.engine.reasoning.planning.settings import (
    BUILT_IN_TOOLS,
    SLOT,
    PlannerSettings,
    WrittenPlan,
)
from manyhop.engine.reasoning.types import Step
from manyhop.engine.retrieval.ranking import occurs
from manyhop.engine.verification.entities import proper_names

_ANY_WORDS = ".{1,80}?"
_A_NAME = r"(?-i:[A-ZÀ-Þ0-9]\S*?(?: [A-ZÀ-Þ0-9]\S*?){0,5})"


def from_template(question: str, settings: PlannerSettings) -> list[Step] | None:
    """The steps of the first template or example that fits the question."""
    for written, filler in _patterns(settings):
        parts = SLOT.split(_plain(written.question))
        pattern = f"({filler})".join(map(re.escape, parts[::2]))
        if match := re.fullmatch(pattern, _plain(question), re.IGNORECASE):
            values = dict(zip(parts[1::2], match.groups(), strict=True))
            steps = parse_plan(written.plan, (*BUILT_IN_TOOLS, *settings.tools))
            return [_filled(step, values) for step in steps]
    return None


def _patterns(settings: PlannerSettings) -> Iterator[tuple[WrittenPlan, str]]:
    for template in settings.templates:
        yield template, _ANY_WORDS
    for example in settings.examples:
        yield example, _ANY_WORDS
        question, plan = example.question, example.plan
        for n, name in enumerate(sorted(set(proper_names(question)), key=len, reverse=True)):
            if name in plan and question.count(name) == 1:
                question, plan = (text.replace(name, f"{{{n}}}") for text in (question, plan))
        yield WrittenPlan(question=question, plan=plan), _A_NAME


def _plain(question: str) -> str:
    return " ".join(question.replace("’", "'").split()).rstrip("?？.。 ")


def _filled(step: Step, values: Mapping[str, str]) -> Step:
    """After parsing, so that the asker's words cannot become options or references."""
    # With the "#" before it, as in "order #{number}".
    text = re.sub(f"(#?){SLOT.pattern}", lambda at: escaped(at[1] + values[at[2]]), step.text)
    label = step.label and SLOT.sub(lambda slot: values[slot[1]], step.label)
    return step.model_copy(update={"text": text, "label": label})


def glossed(step: Step, glossary: Mapping[str, str]) -> Step:
    """The step with each glossary term followed by its meaning."""
    if step.kind in ("operator", "tool"):
        return step
    text = step.text
    for term in sorted(glossary, key=len, reverse=True):
        if occurs(term, step.text) and not occurs(glossary[term], text):
            found = re.search(rf"(?<!\w){re.escape(term)}(?!\w)", text, re.IGNORECASE)
            end = found.end() if found else len(text)
            text = f"{text[:end]} ({escaped(glossary[term])}){text[end:]}"
    return step if text == step.text else step.model_copy(update={"text": text})
