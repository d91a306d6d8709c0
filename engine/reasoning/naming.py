"""An answer that is a role, a code or a description gets one more look-up for the name."""

import re
from collections.abc import Awaitable, Callable

from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import AnswerType, Finding, Step, Support, Task
from manyhop.engine.services import Services
from manyhop.engine.tables.step import run_table
from manyhop.engine.verification.answer_types import NAMED, is_description
from manyhop.engine.verification.entities import term_set

LookUp = Callable[[Task, Services], Awaitable[Finding]]

_ASKS_FOR_LABEL = re.compile(
    r"\b(?:role|post|position|title|job|code|number|id|abbreviation|acronym|reference|short for"
    r"|kind|type|sort|occupation|profession)\b",
    re.IGNORECASE,
)
_ROLE = re.compile(
    r"\b(?:head of|(?:manager|director|officer|president|chair|lead|partner|owner|secretary|dean"
    r"|supervisor|counsel|executive|controller|coordinator|engineer)(?: (?:of|for)\b|$))",
    re.IGNORECASE,
)
_EXTREME = re.compile(r"\b\w{3,}est\b")
_CONFIDENT = 0.4


def naming_question(description: str, expects: AnswerType) -> str:
    subject = re.sub(r"^(?:the|our|its|their|an?) ", "", description, flags=re.IGNORECASE)
    return f"{'Who is' if expects == 'person' else 'What is the name of'} the {subject}?"


async def named(finding: Finding, task: Task, services: Services, look_up: LookUp) -> Finding:
    """The finding with a proper name as its value, where the documents give one."""
    if not finding.value or task.step.expects not in NAMED or _ASKS_FOR_LABEL.search(task.text):
        return finding
    if renamed := await _by_alias(finding, task, services):
        return renamed
    if (
        not _is_unnamed(finding.value, task)
        or finding.confidence < services.settings.scheduler.hard
    ):
        return finding
    subject = finding.value
    if task.step.expects == "person" and finding.supports:
        # "The policy owner" means the owner of the document that says so.
        sources = await services.retriever.passages([finding.supports[0].passage_id], task.scope)
        if sources and term_set(subject) & term_set(sources[0].subject):
            subject += f" of {sources[0].title}"
    text = escaped(naming_question(subject, task.step.expects))
    further = Task(
        question=task.question,
        scope=task.scope,
        step=Step(id=task.step.id, kind="lookup", text=text, expects=task.step.expects),
    )
    answer = await run_table(further, services) if _EXTREME.search(subject) else Finding()
    if answer.confidence < _CONFIDENT:
        answer = await look_up(further, services)
    if answer.value:
        answer = await _by_alias(answer, further, services) or answer
    if not answer.value or _is_unnamed(answer.value, task) or answer.confidence < _CONFIDENT:
        return finding
    if term_set(answer.value) <= term_set(task.text):
        return finding
    return _renamed(finding, answer.value, answer.supports)


def _is_unnamed(value: str, task: Task) -> bool:
    return is_description(value) or (task.step.expects == "person" and bool(_ROLE.search(value)))


async def _by_alias(finding: Finding, task: Task, services: Services) -> Finding | None:
    value = finding.value or ""
    (names,) = await services.retriever.names([value], task.scope)
    for name in names:
        outside = term_set(value[: name.start] + " " + value[name.end :])
        full = [alias for alias in name.aliases if alias.kind == "name"]
        if name.kind in ("name", "title") or outside or not full:
            continue
        # A role that several people hold names none of them; nor does the question's own name.
        if len({alias.text for alias in full}) > 1 or term_set(full[0].text) <= term_set(task.text):
            continue
        passages = await services.retriever.passages([full[0].passage_id], task.scope)
        cited = [p for p in passages if name.kind != "short"]
        return _renamed(
            finding, full[0].text, tuple(quoting_mention(p, full[0].text) for p in cited)
        )
    return None


def _renamed(finding: Finding, name: str, supports: tuple[Support, ...]) -> Finding:
    documents = (*finding.evidence[:1], *(s.document_id for s in supports), *finding.evidence)
    return finding.model_copy(
        update={
            "value": name,
            "supports": tuple(dict.fromkeys((*finding.supports, *supports))),
            "evidence": tuple(dict.fromkeys(documents)),
        }
    )
