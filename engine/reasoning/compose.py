"""The answer, built from the steps and their quotes. No model writes any of it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from manyhop.client.types import Citation, Status
from manyhop.engine.reasoning.abstention import stands
from manyhop.engine.reasoning.premises import challenge
from manyhop.engine.reasoning.rates import rate_behind, stranded_rate, totalled
from manyhop.engine.reasoning.support import CITATION_MARK
from manyhop.engine.reasoning.types import DIRECT, Draft, Finding, Outcome, Solved, Support
from manyhop.engine.reasoning.vote import Choice, lineage, vote
from manyhop.engine.services import Services

_EVIDENCE = 10
_PREMISE_HOLDS = 0.9
_SPLIT_DENIAL = 0.55
_COMPUTED = ("operator", "table", "tool")
_ROUND = str.maketrans("[]【】", "()()")


class _Citations:
    """Numbers quotes in the order of their first use, so a number means one quote throughout."""

    def __init__(self) -> None:
        self._numbers: dict[Support, int] = {}

    def marks(self, supports: Iterable[Support]) -> str:
        numbers = (self._numbers.setdefault(s, len(self._numbers) + 1) for s in supports)
        return "".join(f" [{n}]" for n in dict.fromkeys(numbers))

    def listed(self) -> tuple[Citation, ...]:
        return tuple(
            Citation(n=n, **support.model_dump(exclude={"date", "is_row"}))
            for support, n in self._numbers.items()
        )


async def compose(outcome: Outcome, services: Services) -> Draft:
    choice = vote(outcome)
    confidence = choice.finding.confidence if choice else 0.0
    if not (choice and await stands(choice, outcome, services)):
        choice = stranded_rate(outcome)
    if outcome.limit and not (choice and choice.steps[-1].step.id == outcome.goal):
        return _unfinished(outcome, choice)
    citations = _Citations()
    # The entailment model is less reliable on a question of several steps.
    is_split = len(lineage(outcome, outcome.goal)) > 1
    enough = services.settings.scheduler.soft if is_split else _PREMISE_HOLDS
    holds = choice and (confidence >= enough or _bears_out_premise(choice))
    denial = (
        None if holds else await challenge(outcome.question, confidence, outcome.scope, services)
    )
    if denial and (not is_split or denial[1] >= _SPLIT_DENIAL):
        return _corrected(outcome, *denial)
    if choice is None:
        draft = _draft(outcome, "not_found", None, "The documents do not answer this.", citations)
        reasons = "".join(f" Note: {_own(warning).rstrip('.')}." for warning in draft.warnings)
        return draft.model_copy(update={"explanation": draft.explanation + reasons})
    if price := rate_behind(choice):
        choice = choice._replace(finding=await totalled(price, outcome, services))
    sentences = _account(outcome, choice, citations)
    status: Status = "answered"
    answer = choice.finding.value
    if conflicting := [r.value for r in choice.finding.rivals if r.relation == "conflicts"]:
        status, answer = "conflict", " or ".join([answer or "", *conflicting])
    elif choice.finding.about:
        others = (f"; {r.value} ({r.about})" for r in choice.finding.rivals if r.about)
        answer = f"{answer} ({choice.finding.about}){''.join(others)}"
    return _draft(outcome, status, answer, " ".join(sentences), citations, choice)


def _bears_out_premise(choice: Choice) -> bool:
    """It was computed, or each link of its chain was found."""
    is_chain = len(choice.steps) > 1 and all(s.state == "accepted" for s in choice.steps)
    return is_chain or choice.finding.is_computed or choice.steps[-1].step.kind in _COMPUTED


def _corrected(outcome: Outcome, support: Support, confidence: float) -> Draft:
    citations = _Citations()
    said = " ".join(support.quote.split())
    explanation = (
        f"The question assumes something that the documents deny. They say: “{_own(said)}”"
        f"{citations.marks([support])}"
    )
    draft = _draft(outcome, "false_premise", said, explanation, citations)
    return draft.model_copy(update={"confidence": confidence})


def _unfinished(outcome: Outcome, choice: Choice | None) -> Draft:
    """The facts found before a limit was reached, and the first missing link."""
    citations = _Citations()
    planned = [solved for solved in outcome.steps if solved.step.id != DIRECT]
    found = [s for s in planned if s.state in ("accepted", "doubtful") and s.finding]
    sentences = [f"Stopped early: {outcome.limit}."]
    sentences += [_told(outcome, s, s.finding or Finding(), citations) for s in found]
    if missing := next((solved for solved in planned if solved not in found), None):
        sentences.append(f"Still missing: {_text(outcome, missing)}")
    if choice:
        sentences += _account(outcome, choice, citations)
    answer = choice.finding.value if choice else None
    return _draft(outcome, "partial", answer, " ".join(sentences), citations, choice)


def _account(outcome: Outcome, choice: Choice, citations: _Citations) -> list[str]:
    *earlier, last = choice.steps
    told = [
        _told(outcome, s, s.finding, citations) for s in earlier if s.finding and s.finding.value
    ]
    return [*told, _told(outcome, last, choice.finding, citations)]


def _text(outcome: Outcome, solved: Solved) -> str:
    values = {s.step.id: s.finding.value for s in outcome.steps if s.finding}
    return _own(solved.step.resolved(values))


def _own(text: str | None) -> str:
    """A document's own "[2]" must not pass for one of our citations."""
    return CITATION_MARK.sub(lambda mark: mark[0].translate(_ROUND), text or "")


def _told(outcome: Outcome, solved: Solved, finding: Finding, citations: _Citations) -> str:
    """One step as a sentence or two, with what other documents say of it."""
    if solved.step.kind == "operator":
        return _own(finding.note or f"So the answer is {finding.value}.")
    if finding.claims:
        claims = (claim for claim in finding.claims if claim.supports)
        return " ".join(f"{c.text.rstrip('.')}{citations.marks(c.supports)}." for c in claims)
    marks = citations.marks(finding.supports)
    reading = f"For {finding.about}: " if finding.about else ""
    told = f"{_text(outcome, solved).rstrip('?？. ')}? {reading}{_own(finding.value)}{marks}."
    if finding.note:
        told += f" ({_own(finding.note)})"
    for rival in finding.rivals:
        if rival.relation == "superseded":
            told += f" This supersedes {_own(rival.value)}{citations.marks([rival.support])}."
        elif rival.relation == "conflicts":
            mark = citations.marks([rival.support])
            told += f" Another document says {_own(rival.value)}{mark}, and nothing settles it."
        elif rival.about:
            mark = citations.marks([rival.support])
            told += f" For {rival.about}: {_own(rival.value)}{mark}."
    return told


def _draft(
    outcome: Outcome,
    status: Status,
    answer: str | None,
    explanation: str,
    citations: _Citations,
    choice: Choice | None = None,
) -> Draft:
    # Why a table query failed is of no interest once the answer has been read elsewhere.
    heeded = (s for s in outcome.steps if s.step.kind != "table" or not choice or s in choice.steps)
    findings = [solved.finding for solved in heeded if solved.finding]
    return Draft(
        status=status,
        answer=answer,
        explanation=explanation,
        confidence=choice.finding.confidence if choice else 0.0,
        citations=citations.listed(),
        evidence=_evidence(outcome.steps, citations.listed()),
        warnings=tuple(dict.fromkeys(w for finding in findings for w in finding.warnings)),
        relies_on=tuple(solved.step.id for solved in choice.steps) if choice else (),
    )


def _evidence(steps: Sequence[Solved], citations: Sequence[Citation]) -> tuple[str, ...]:
    """What is cited; then each planned step's best document, the direct pair, and runners-up."""
    planned = [s.finding.evidence for s in steps if s.finding and s.step.id != DIRECT]
    direct = next((s.finding.evidence for s in steps if s.finding and s.step.id == DIRECT), ())
    ranked = [
        *(citation.document_id for citation in citations),
        *(documents[0] for documents in planned if documents),
        *direct[:2],
        *(document for rank in zip_longest(direct[1:], *planned) for document in rank if document),
    ]
    return tuple(dict.fromkeys(ranked))[:_EVIDENCE]
