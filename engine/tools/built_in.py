"""Search, table query, calculator, and reflection over earlier steps."""

import re

from manyhop.engine.reasoning.arithmetic import calculate
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.reasoning.support import sentences_of, shared
from manyhop.engine.reasoning.synthesis import relevant
from manyhop.engine.reasoning.types import REFERENCE, Finding, Task
from manyhop.engine.reasoning.values import Quantity, parse_quantity
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services
from manyhop.engine.tables.step import run_table
from manyhop.engine.tools.contract import Tool
from manyhop.engine.verification.entities import proper_names


async def _search(text: str, task: Task, services: Services) -> Finding:
    """The sentence of the best passage that is closest to the query."""
    ranking = await search(text, task.scope, services, 3)
    evidence = documents_of(hit.passage for hit in ranking.hits)
    if not (hits := relevant(ranking, services)):
        return Finding(error="retrieval", evidence=evidence, warnings=ranking.warnings)
    best = max(sentences_of(hits[0].passage), key=lambda sentence: shared(text, sentence.text))
    return Finding(
        value=best.text,
        confidence=hits[0].score,
        supports=(best.support,),
        evidence=evidence,
        warnings=ranking.warnings,
    )


def _other_queries(text: str, task: Task) -> list[str]:
    return [f"{text} {task.question}", " ".join(proper_names(text))]


async def _table(text: str, task: Task, services: Services) -> Finding:
    if text != task.text:
        task = task.model_copy(update={"step": task.step.model_copy(update={"text": text})})
    return await run_table(task, services)


def _as_asked(text: str, task: Task) -> list[str]:
    """The planner may have miscopied a question that it did not split."""
    is_whole = not task.inputs and task.step.label is None and shared(task.question, text) > 0.7
    return [task.question] if is_whole and shared(task.question, text) < 1 else []


async def _calculator(text: str, task: Task, services: Services) -> Finding:
    value = str(Quantity(calculate(text)))
    return Finding(value=value, confidence=1.0, note=f"{text} = {value}.")


def _bare_numbers(text: str, task: Task) -> list[str]:
    """Each earlier answer as its amount; then the signs that people write for * and /."""
    values = {s.step.id: parse_quantity(s.finding.value or "") for s in task.inputs if s.finding}
    amounts = {n: f"({quantity.amount:f})" for n, quantity in values.items() if quantity}
    bare = REFERENCE.sub(lambda match: amounts.get(int(match[1]), match[0]), task.step.text)
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", bare).translate(str.maketrans("×x÷−", "**/-"))
    return [bare, plain]


async def _reflection(text: str, task: Task, services: Services) -> Finding:
    """What the steps that it refers to found, how sure each is, and what disagrees with them."""
    found = [(s, s.finding) for s in task.inputs if s.finding and s.finding.value]
    lines = []
    for solved, finding in found:
        line = f"{solved.step.text} {finding.value} (confidence {finding.confidence:.2f})"
        rivals = [rival.value for rival in finding.rivals if rival.relation == "conflicts"]
        lines.append(
            line + (f", but another document says {' or '.join(rivals)}" if rivals else "")
        )
    supports = tuple(dict.fromkeys(s for _, finding in found for s in finding.supports))
    return Finding(value="; ".join(lines) or None, confidence=1.0, supports=supports)


BUILT_IN = (
    Tool("search", _search, _other_queries),
    Tool("table", _table, _as_asked),
    Tool("calculator", _calculator, _bare_numbers),
    Tool("reflection", _reflection),
)
