"""An answer that is a role, a code or a description gets one more look-up for the name."""

import re
from collections.abc import Awaitable, Callable

from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import Finding, Step, Support, Task
from manyhop.engine.retrieval.names.forms import is_person
from manyhop.engine.services import Services
from manyhop.engine.tables.step import run_table
from manyhop.engine.verification.answer_types import DESCRIBED, NAMED, is_description
from manyhop.engine.verification.entities import proper_names, term_set

LookUp = Callable[[Task, Services], Awaitable[Finding]]

_ASKS_FOR_LABEL = re.compile(
    r"\b(?:role|post|position|title|job|code|number|id|abbreviation|acronym|reference|short for"
    r"|stands? for|means?|kind|type|sort|occupation|profession)\b(?! (?-i:[A-Z\d]))",
    re.IGNORECASE,
)
_ROLE = re.compile(
    r"\b(?:head of|(?:manager|director|officer|president|chair|lead|partner|owner|secretary|dean"
    r"|supervisor|counsel|executive|controller|coordinator|engineer)(?: (?:of|for)\b|$))",
    re.IGNORECASE,
)
_SEVERAL = re.compile(
    r" or |^(?:the |our )?(?:\w+ )?(?:board|committee|panel|team|trustees|partners)$", re.IGNORECASE
)
_CODE = re.compile(r"(?:[A-Za-z]+ )?(?=[A-Z-]*\d)[A-Z\d-]{2,10}")
_KEY = re.compile(r"[A-Z\d-]{2,10}")
_BY_RELATION = re.compile(r"(?i:who|which)ever |[A-Z][\w ]*['’]s [a-z ]+$")
_OWN_FIELD = re.compile(r"(?:[Tt]he |[Ii]ts )?(?:[a-z]+(?:['’]s)? )?([a-z]+)(?: of this \w+)?")
_KIND = re.compile(r"\b[Ww](?:hich|hat) (?:of (?:our|the) )?(?!is|was|are|were|do|did)([a-z]+)")
_WHICH = re.compile(r"^which\b(?!.*\bor\b)", re.IGNORECASE)
_QUALIFIER = r"(?: (?:of|in|on|at|for|that|which|who)(?: [\w-]+){1,5}(?=[.,;:]|$))?"
_EXTREME = re.compile(r"\b(?:\w{3,}est|most \w+)\b")
_CONFIDENT = 0.3


def naming_question(value: str, step: Step) -> str:
    """ "Which crane is the spare?", for a step that asked which crane and found "the spare"."""
    if clause := re.fullmatch(r"(?i:(who|which)ever)( .+)", value):
        return f"{clause[1].title()}{clause[2]}?"
    subject = re.sub(r"^(?:the|our|its|their|an?) ", "the ", value, flags=re.IGNORECASE)
    if not (subject.startswith("the ") or _CODE.fullmatch(value) or _BY_RELATION.match(value)):
        subject = f"the {subject}"
    if step.expects == "person":
        return f"Who is {subject}?"
    kind = _KIND.search(step.text)
    return f"Which {kind[1]} is {subject}?" if kind else f"What is the name of {subject}?"


async def named(finding: Finding, task: Task, services: Services, look_up: LookUp) -> Finding:
    """The finding with a proper name as its value, where the documents give one."""
    wants_name = task.step.expects in NAMED or (
        task.step.kind == "direct" and task.step.expects == "text" and _WHICH.search(task.text)
    )
    if not finding.value or not wants_name or _ASKS_FOR_LABEL.search(task.text):
        return finding
    if _SEVERAL.search(finding.value):
        return finding
    # The index knows that a code goes with a name, but not with which of a row's names.
    if joined := await _by_column(finding, task, services):
        return joined
    finding = await _by_field(finding, task, services) or finding
    is_code = _CODE.fullmatch(finding.value or "")
    by_alias = await _by_alias(finding, task, services)
    if by_alias and not is_code and not _is_unnamed(by_alias.value or "", task):
        return by_alias
    is_hopeless = finding.confidence < services.settings.scheduler.hard
    if is_hopeless or not (by_alias or _is_unnamed(finding.value or "", task)):
        return by_alias or finding
    return await _by_look_up(finding, task, services, look_up) or by_alias or finding


async def _by_column(finding: Finding, task: Task, services: Services) -> Finding | None:
    """Asked for a route, a step may stop at a van's code. The van's own row has the route."""
    if not (kind := _KIND.search(task.text)):
        return None
    value = finding.value or ""
    (names,) = await services.retriever.names([value], task.scope)
    whole = (n for n in names if not term_set(value[: n.start] + " " + value[n.end :]))
    ids = [alias.passage_id for name in whole for alias in name.aliases]
    for row in await services.retriever.passages(ids[:1], task.scope) if ids else ():
        cells = [v for header, v in row.cells if header.casefold().split()[-1:] == [kind[1]]]
        if len(cells) == 1 and cells[0] and not term_set(value) & term_set(cells[0]):
            joined = _renamed(finding, cells[0], (quoting_mention(row, cells[0]),))
            is_code = _KEY.fullmatch(cells[0])
            return (is_code and await _by_alias(joined, task, services)) or joined
    return None


async def _by_field(finding: Finding, task: Task, services: Services) -> Finding | None:
    """ "The keeper of this rule" is whoever the head of the same document gives as "Keeper"."""
    label = _OWN_FIELD.fullmatch(finding.value or "")
    if not label or not finding.supports:
        return None
    for source in await services.retriever.passages([finding.supports[-1].passage_id], task.scope):
        if field := re.search(rf"(?i:\b{label[1]}):\** ([A-Z][^.|;(\n]*)", source.in_context):
            return finding.model_copy(update={"value": field[1].strip()})
    return None


async def _by_look_up(
    finding: Finding, task: Task, services: Services, look_up: LookUp
) -> Finding | None:
    subject = finding.value or ""
    quote = finding.supports[0].quote if finding.supports else ""
    if qualified := re.search(re.escape(subject) + _QUALIFIER, quote):
        subject = qualified[0]
    if task.step.expects == "person" and finding.supports:
        # "The policy owner" means the owner of the document that says so.
        sources = await services.retriever.passages([finding.supports[0].passage_id], task.scope)
        is_bare = not proper_names(subject)
        if is_bare and sources and term_set(subject) & term_set(sources[0].subject):
            subject += f" of {sources[0].title}"
    text = escaped(naming_question(subject, task.step))
    further = Task(
        question=task.question,
        scope=task.scope,
        step=Step(id=task.step.id, kind="lookup", text=text, expects=task.step.expects),
    )
    answer = await run_table(further, services) if _EXTREME.search(subject) else Finding()
    if answer.confidence < _CONFIDENT or len(answer.items) > 1:
        answer = await look_up(further, services)
    # The code of one thing does not name another: it is where that is, or what befell it.
    is_word = task.step.expects != "person" and " " not in subject
    if is_word and _KEY.fullmatch(answer.value or ""):
        answer = await _by_column(answer, task, services) or Finding()
    if answer.value and _is_unnamed(answer.value, task):
        answer = await _by_alias(answer, further, services) or answer
    if not answer.value or _is_unnamed(answer.value, task) or answer.confidence < _CONFIDENT:
        return None
    if term_set(answer.value) <= term_set(task.text):
        return None
    return _renamed(finding, answer.value, answer.supports)


def _is_unnamed(value: str, task: Task) -> bool:
    if task.step.expects == "person" and (_ROLE.search(value) or value.split()[-1].isupper()):
        return True
    if _BY_RELATION.match(value):
        return True
    return is_description(value) or bool(_CODE.fullmatch(value) or DESCRIBED.match(value))


async def _by_alias(finding: Finding, task: Task, services: Services) -> Finding | None:
    value = finding.value or ""
    (names,) = await services.retriever.names([value], task.scope)
    for name in names:
        outside = term_set(value[: name.start] + " " + value[name.end :])
        full = [a for a in name.aliases if a.kind == "name" and not _KEY.fullmatch(a.text)]
        if task.step.expects == "person":  # An abbreviation leads to a role, and that to a person.
            full = [alias for alias in full if is_person(alias.text)] or full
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
