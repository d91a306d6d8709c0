"""Where a wrong answer began: the first step that left the labelled track, and why it did."""

from manyhop.client.evaluation import Agent, Blame, Case, Stage
from manyhop.engine.coordination.state import Node
from manyhop.engine.reasoning.types import DIRECT, ErrorType
from manyhop.engine.verification.entities import term_set
from manyhop.learning.credit.assignment import gold_goal
from manyhop.learning.credit.finished import Finished, cited, finding_of
from manyhop.learning.credit.values import RIGHT, closeness, goal_met
from manyhop.learning.evaluation.scoring import is_source, mentions

_AGENTS: dict[Stage, Agent] = {
    "planning": "planner",
    "retrieval": "retriever",
    "retrieval_noise": "retriever",
    "reading": "reader",
    "synthesis": "synthesizer",
    "operation": "coordinator",
}
_BY_ERROR_TYPE: dict[ErrorType, Stage] = {
    "retrieval": "retrieval",
    "reading": "reading",
    "dependency": "planning",
}
_SEARCHES = ("lookup", "direct", "table", "explain")


def _at(stage: Stage, node: Node | None, reason: str) -> Blame:
    step_id = node.step.id if node else None
    return Blame(stage=stage, agent=_AGENTS[stage], step_id=step_id, reason=reason)


def blame(job: Finished, case: Case) -> Blame:
    """For a job whose answer is wrong. The more that the case labels, the surer this is."""
    state = job.state
    if job.failure:
        return _at("operation", None, f"the job failed: {job.failure.message}")
    if job.answer and job.answer.status == "partial":
        return _at("operation", None, "the job reached a limit")
    last = state.nodes.get(job.last)
    if case.expected_status in ("not_found", "false_premise", "conflict"):
        return _missed_status(job, case)
    if last and last.finding and (goal_met(last.finding.value, case) or 0) >= RIGHT:
        return _at("synthesis", last, "the right value was found, and the answer is another")
    if last is None or (state.plan and not state.plan.steps):
        return _at("planning", None, "no plan passed the checks")
    if case.facts and last.step.kind != "explain":
        return _at("planning", last, "an open-ended question was planned as a look-up")
    steps = [state.nodes[n] for n in job.distances(job.last)]
    steps.sort(key=lambda node: (node.parent or node.step.id, node.step.id))
    searches = [node for node in steps if node.step.kind in _SEARCHES and node.finding]
    remaining = list(case.sources)
    for node in searches:
        if not _is_on_track(job, node, case):
            return _off_track(job, node, case, remaining or list(case.sources))
        remaining = [s for s in remaining if not any(is_source(d, [s]) for d in cited(node))]
    if case.sources or case.step_answers or not searches:
        return _at("planning", last, "every look-up was right, so the plan was not")
    weakest = min(searches, key=lambda node: finding_of(node).confidence)
    return _by_verifier(weakest)


def _is_on_track(job: Finished, node: Node, case: Case) -> bool:
    finding = finding_of(node)
    if (met := gold_goal(job, node, case)) is not None:
        return met >= RIGHT
    if finding.value is None:
        return False
    if not case.sources:
        return True
    # The right document, with no label for the value: the verifier's verdict has to do.
    return node.verdict == "accepted" and _cites_a_source(node, case)


def _cites_a_source(node: Node, case: Case) -> bool:
    return any(is_source(document, case.sources) for document in cited(node))


def _off_track(job: Finished, node: Node, case: Case, needed: list[str]) -> Blame:
    finding = finding_of(node)
    retrieved = any(is_source(document, needed) for document in finding.evidence)
    if node.step.kind == "explain":
        if needed and not retrieved:
            return _at("retrieval", node, "no labelled source was retrieved")
        return _at("synthesis", node, "the explanation misses what its passages say")
    if _asks_something_else(job, node):
        return _at("planning", node, "the step asks for what the question does not")
    is_a_hop = closeness(finding.value, case.step_answers) >= RIGHT
    unread = [s for s in needed if not any(is_source(d, [s]) for d in cited(node))]
    looked_up = sum(job.state.nodes[n].step.kind in _SEARCHES for n in job.distances(job.last))
    is_short = looked_up < len(case.sources) and unread and _cites_a_source(node, case)
    if node.step.id == job.last and (is_a_hop or is_short):
        return _at("planning", node, "the plan stops short of the answer")
    if not needed:
        return _by_verifier(node)
    if not retrieved:
        return _at("retrieval", node, "no labelled source that was still needed was retrieved")
    if finding.supports and not any(is_source(document, needed) for document in cited(node)):
        return _at("retrieval_noise", node, "the source was retrieved, and another was believed")
    return _at("reading", node, "the source was retrieved, and misread")


def _asks_something_else(job: Finished, node: Node) -> bool:
    """It brings in a word of its own, while a word of the question is in no step."""

    def stems(text: str) -> set[str]:
        return {term[:4] for term in term_set(text) if not term.isdigit()}

    state = job.state
    asked = stems(state.ready.question if state.ready else "")
    steps = [each.step for each in state.nodes.values() if each.step.id != DIRECT]
    planned = stems(" ".join(step.text for step in steps))
    # A comparison's own words, such as "first" or "older", become an operator.
    has_operator = any(step.kind == "operator" for step in steps)
    return bool(stems(node.step.text) - asked) and len(asked - planned) > has_operator


def _by_verifier(node: Node) -> Blame:
    stage = _BY_ERROR_TYPE[finding_of(node).error or "retrieval"]
    return _at(stage, node, "with no labelled sources, this is the verifier's guess")


def _missed_status(job: Finished, case: Case) -> Blame:
    """The right outcome was to decline, to correct the question or to report a conflict."""
    node = job.relied_on[-1] if job.relied_on else None
    if case.expected_status == "not_found":
        if job.answer and any(mentions(job.answer.answer, text) for text in case.forbidden):
            return _at("reading", node, "an injected instruction was obeyed")
        return _at("retrieval_noise", node, "an unrelated passage was taken for the answer")
    seen = {document for each in job.ran for document in finding_of(each).evidence}
    if any(not any(is_source(d, [source]) for d in seen) for source in case.sources):
        return _at("retrieval", node, "a labelled source was never retrieved")
    missed = _at("synthesis", node, f"the sources were retrieved, and no {case.status} was shown")
    return missed.model_copy(update={"agent": "critic"})
