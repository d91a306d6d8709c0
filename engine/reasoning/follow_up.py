"""Follow-up search: an explanation's unsupported sentences become steps of their own."""

from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.support import check_claims, sentences_of
from manyhop.engine.reasoning.synthesis import relevant, with_claims
from manyhop.engine.reasoning.types import Claim, Draft, Finding, Outcome, Solved, Step, Task
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services

_PASSAGES = 3


def steps_for_claims(outcome: Outcome, draft: Draft) -> list[Step]:
    """One for each sentence that the steps behind the draft had to leave out."""
    return [
        Step(id=0, kind="claim", text=escaped(claim.text), depends_on=(solved.step.id,))
        for solved in outcome.steps
        if solved.finding and solved.step.id in draft.relies_on
        for claim in solved.finding.claims
        if not claim.supports
    ]


async def look_for_support(task: Task, services: Services) -> Finding:
    """The value is the claim itself, if a passage entails it."""
    ranking = await search(task.text, task.scope, services, _PASSAGES)
    evidence = [s for hit in relevant(ranking, services) for s in sentences_of(hit.passage)]
    claims = await check_claims([task.text], evidence, services)
    documents = documents_of(hit.passage for hit in ranking.hits)
    return with_claims(Finding(evidence=documents, warnings=ranking.warnings), claims)


def with_supported_claims(outcome: Outcome) -> Outcome:
    """Puts what the claim steps found back into the explanations, in place of those steps."""
    checks = [solved for solved in outcome.steps if solved.step.kind == "claim"]
    found = {c.text: c for s in checks if s.finding for c in s.finding.claims if c.supports}
    steps = tuple(_restored(solved, found) for solved in outcome.steps if solved not in checks)
    follow_ups = tuple(s.step.id for s in steps if s.step.id in outcome.follow_ups)
    return outcome.model_copy(update={"steps": steps, "follow_ups": follow_ups})


def _restored(solved: Solved, found: dict[str, Claim]) -> Solved:
    finding = solved.finding
    if not finding or not any(claim.text in found for claim in finding.claims):
        return solved
    fuller = with_claims(finding, [found.get(claim.text, claim) for claim in finding.claims])
    capped = fuller.model_copy(update={"confidence": min(fuller.confidence, finding.confidence)})
    return solved.model_copy(update={"finding": capped})
