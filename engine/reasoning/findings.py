"""From verdicts to a step's finding: the best answer, its rivals, and which is current."""

import re
from collections.abc import Iterable, Sequence

from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.types import Finding, Rival
from manyhop.engine.reasoning.values import for_period_asked, parse_quantity
from manyhop.engine.retrieval.ranking import Ranking
from manyhop.engine.verification.entities import codes, proper_names, term_set
from manyhop.engine.verification.model import Verdict

_RIVALS = 4
_REPLACES = re.compile(
    r"\b(?:supersed\w+|replac(?:es|ing)|amend\w+|revis\w+|withdrawn|no longer|instead of"
    r"|in place of|with (?:immediate )?effect|effective|from now on|is now|are now|now (?:be|ha)\w*"
    r"|(?:ris|rose|fall|fell|drop|chang|increas|reduc|rais|lower|cut|extend|shorten|mov|go)\w*"
    r"(?: \S+){0,5} to)\b",
    re.IGNORECASE,
)
_ASKS_FOR_PAST = re.compile(
    r"\b(?:was|were|did|original\w*|old|previous\w*|before|used to|former\w*)\b", re.IGNORECASE
)
# A rival must be this plausible by itself to replace the best answer, or to conflict with it.
_MAY_SUPERSEDE = 0.2
_MAY_CONFLICT = 0.5


def documents_of(passages: Iterable[Passage]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage.document_id for passage in passages))


def finding_from(verdicts: Sequence[Verdict], ranking: Ranking, question: str) -> Finding:
    considered = (*(v.proposal.passage for v in verdicts), *(hit.passage for hit in ranking.hits))
    if not verdicts:
        evidence = documents_of(considered)
        return Finding(error="retrieval", evidence=evidence, warnings=ranking.warnings)
    distinct: dict[int, Verdict] = {}
    for verdict in verdicts:
        distinct.setdefault(verdict.answer, verdict)
    best, *others = distinct.values()
    if newer := next((other for other in others if _supersedes(other, best, question)), None):
        best, others = newer, [best, *(other for other in others if other is not newer)]
    rivals = tuple(_rival(other, best, question) for other in others[:_RIVALS])
    # A rival that is outdated, or is reported beside the answer, is no sign of a misreading.
    explained = sum(rival.confidence for rival in rivals if rival.relation != "weaker")
    stated = best.proposal.stated
    value, note = for_period_asked(stated, best.proposal.sentence, question) or (stated, None)
    return Finding(
        value=value,
        note=note,
        confidence=best.confidence + explained,
        error=best.error,
        supports=(best.proposal.support,),
        evidence=documents_of((best.proposal.passage, *considered)),
        rivals=rivals,
        signals=best.signals,
        warnings=ranking.warnings,
    )


def _rival(other: Verdict, best: Verdict, question: str) -> Rival:
    rival = Rival(
        value=other.proposal.stated, confidence=other.confidence, support=other.proposal.support
    )
    if _supersedes(best, other, question):
        return rival.model_copy(update={"relation": "superseded"})
    if _conflicts(best, other):
        return rival.model_copy(update={"relation": "conflicts"})
    if other.alone >= _MAY_CONFLICT and _same_fact(best, other) and _are_namesakes(best, other):
        passage = other.proposal.passage
        return rival.model_copy(update={"about": passage.subject or passage.title})
    return rival


def _same_fact(one: Verdict, other: Verdict) -> bool:
    """Two documents answer the same question, rather than one each about two things."""
    if one.proposal.passage.document_id == other.proposal.passage.document_id:
        return False
    if any(v.proposal.lag > 0 or v.features["logic.wrong_type"] for v in (one, other)):
        return False
    amounts = [parse_quantity(verdict.proposal.value) for verdict in (one, other)]
    if len({amount and amount.dimension for amount in amounts}) > 1:
        return False
    return all(
        one.features[f"consistency.{name}"] == other.features[f"consistency.{name}"]
        for name in ("worst_name", "look_alike", "other_code", "wrong_entity")
    )


def _supersedes(newer: Verdict, older: Verdict, question: str) -> bool:
    """The later document says that it changes things, and the question is about the present."""
    new, old = newer.proposal.passage, older.proposal.passage
    if _ASKS_FOR_PAST.search(question) or min(newer.alone, older.alone) < _MAY_SUPERSEDE:
        return False
    if not _same_fact(newer, older) or not _REPLACES.search(new.in_context):
        return False
    if new.date and old.date and new.date != old.date:
        return new.date > old.date
    cites_old = codes(old.title) & (codes(new.in_context) - codes(new.title))
    is_amount = newer.features["logic.typed"] and not _REPLACES.search(old.in_context)
    return bool(
        cites_old or (is_amount and _REPLACES.search(newer.proposal.sentence) and not old.date)
    )


def _are_namesakes(one: Verdict, other: Verdict) -> bool:
    """Each document is about a different thing that goes by the question's name."""
    names = [name for name in proper_names(one.proposal.excerpt.query) if not codes(name)]
    subjects = [f"{v.proposal.passage.title} {v.proposal.passage.subject}" for v in (one, other)]
    for name in names:
        fuller = [
            {term_set(n) for n in proper_names(s) if term_set(name) <= term_set(n)}
            for s in subjects
        ]
        titled = all(term_set(name) <= term_set(v.proposal.passage.title) for v in (one, other))
        if all(fuller) and (
            not fuller[0] & fuller[1] or (titled and not one.proposal.passage.subject)
        ):
            return True
    return False


def _conflicts(best: Verdict, other: Verdict) -> bool:
    return (
        other.alone >= _MAY_CONFLICT
        and other.confidence >= 0.12 * best.confidence
        and bool(best.features["logic.typed"])
        and _same_fact(best, other)
        and not (best.features["retrieval.titled"] and not best.proposal.passage.subject)
        and not _are_namesakes(best, other)
        and abs(best.features["retrieval.coverage"] - other.features["retrieval.coverage"]) < 0.3
    )
