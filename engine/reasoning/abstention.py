"""Whether the vote's winner is sure enough to be given as the answer."""

from manyhop.engine.reasoning.types import DIRECT, Outcome, Solved
from manyhop.engine.reasoning.vote import HINT, Choice, lineage
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import proper_names

_ROW_ALLOWANCE = 1.5
"""The verifier underrates right answers from a row, whose headers are seldom the asker's words."""
_DIRECT_ALLOWANCE = 1.75
"""The direct branch is less sure of a right answer to a question of several hops."""


async def stands(choice: Choice, outcome: Outcome, services: Services) -> bool:
    settings = services.settings
    planned = [s for s in lineage(outcome, outcome.goal) if s.step.kind == "lookup"]
    is_direct = choice.steps[-1].step.id == DIRECT
    from_row = any(q.is_row for s in choice.steps if s.finding for q in s.finding.supports)
    is_read = is_direct and not from_row and not choice.finding.is_computed
    if is_read and await _lacks_subject(outcome, services):
        return not settings.reasoning.abstain_below
    confidence = choice.finding.confidence
    # A table's own doubts are about the question, and no plan makes them smaller.
    is_query = choice.finding.is_computed and bool(choice.finding.whole_log)
    # A second plan follows a failure. With no hint at all, a weak answer is a guess.
    if not (outcome.reopened or is_query) and (
        not planned or max(map(_confidence, planned)) >= HINT
    ):
        steps = outcome.steps if is_direct else choice.steps
        hops = max(sum(solved.step.kind in ("lookup", "for_each") for solved in steps), 1)
        # A chain is as confident as its weakest step, and a longer one is likelier to have one.
        confidence *= min(hops, _DIRECT_ALLOWANCE) if is_direct else hops**2
        confidence *= _ROW_ALLOWANCE if from_row else 1
    return confidence >= settings.reasoning.abstain_below


async def _lacks_subject(outcome: Outcome, services: Services) -> bool:
    """A first hop found nothing of a name that the index lacks, so any answer is of another thing.

    A calculation shows nothing of the kind, since its steps are often the planner's guesses.
    """
    plan = lineage(outcome, outcome.goal)
    if len(plan) < 2 or any(solved.step.operator in ("calc", "sum", "days") for solved in plan):
        return False
    first = (s for s in plan if s.step.kind == "lookup" and not s.step.depends_on)
    failed = (s for s in first if _confidence(s) < services.settings.scheduler.hard)
    asked = [" ; ".join(names) for s in failed if (names := proper_names(s.step.text))]
    return bool(asked) and not all(await services.retriever.names(asked, outcome.scope))


def _confidence(solved: Solved) -> float:
    return solved.finding.confidence if solved.finding else 0.0
