"""From verdicts to a step's finding: the best answer, its rivals, and which is current."""

import re
from collections.abc import Iterable, Sequence

from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.reading import Proposal
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import Finding, Rival, Support
from manyhop.engine.reasoning.values import for_period_asked, parse_quantity
from manyhop.engine.retrieval.ranking import Ranking
from manyhop.engine.verification.entities import codes, namesakes
from manyhop.engine.verification.model import Verdict

_RIVALS = 4
REPLACES = re.compile(
    r"\b(?:supersed\w+|replac(?:es|ing)|amend\w+|revis\w+|withdrawn|no longer|instead of"
    r"|in place of|(?:up|down) from the|from this (?:year|month)"
    r"|with (?:immediate )?effect|effective|from (?:now|to(?:day|night|morrow))"
    r"|(?:as of|starting) (?:now|today|tomorrow)|overrid\w+"
    r"|(?:is|are|can|may|must) now|now (?:be|costs?|stands?|\d)\w*|becomes?|these days"
    r"|ha[sd] been .{1,20} since|new (?:limit|rate|price|date|rule)|from \d+ (?-i:[A-Z])\w+"
    r"|(?:ris|rose|fall|fell|drop|chang|increas|reduc|rais|lower|cut|extend|shorten|mov|go|trim"
    r"|lift|push|postpon|brought|doubl|halv|correct)(?:[pmt]?(?:e|es|s|ed|ing)|[en]n|ne)?"
    r"(?: \S+){0,5} to)\b",
    re.IGNORECASE,
)
_IS_NOTICE = re.compile(
    r"\b(?:supersed|replac(?:es|ing)|amend|revis|with (?:immediate )?effect|effective (?:from|\d)"
    r"|overrid|(?:from|starting) (?:now on|to(?:day|night|morrow))"
    r"|changes? (?:today|tomorrow|from|on \d)"
    r"|(?:old|previous) (?:figure|amount|limit|rate|price|rule|number)|ignore the)",
    re.IGNORECASE,
)
_ASKS_FOR_PAST = re.compile(
    r"\b(?:was|were|did|original\w*|old|previous\w*|used to|former\w*)\b"
    r"|\bbefore(?:\W*$| (?:that|then|\d|(?-i:[A-Z])|the (?:change|rise|cut|update|new)))",
    re.IGNORECASE,
)
_ASKS_FOR_NOW = re.compile(r"\b(?:now(?:adays)?|current(?:ly)?|these days|latest)\b", re.IGNORECASE)
# A rival must be this plausible by itself to replace the best answer, or to conflict with it.
_MAY_SUPERSEDE = 0.2
_MAY_CONFLICT = 0.7
# Two names may well both be right, as two figures cannot.
_NAMES_CONFLICT = 0.88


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
    same = (other for other in others if not _readings(best, other))
    if newer := next((other for other in same if _supersedes(other, best, question)), None):
        best, others = newer, [best, *(other for other in others if other is not newer)]
    rivals = tuple(_rival(other, best, question) for other in others[:_RIVALS])
    # A rival that is outdated, or is reported beside the answer, is no sign of a misreading.
    explained = sum(
        rival.confidence for rival in rivals if rival.relation != "weaker" or rival.about
    )
    about = next(filter(None, (_readings(best, other) for other in others[:_RIVALS])), None)
    stated = best.proposal.stated
    value, note = for_period_asked(stated, best.proposal.sentence, question) or (stated, None)
    return Finding(
        value=value,
        note=note,
        confidence=best.confidence + explained,
        error=best.error,
        supports=(_support(best.proposal, ranking),),
        evidence=documents_of((best.proposal.passage, *considered)),
        rivals=rivals,
        about=about and about[0],
        signals=best.signals,
        warnings=ranking.warnings,
    )


def _support(proposal: Proposal, ranking: Ranking) -> Support:
    """Every passage is read after its document's opening words, but only one can quote them."""
    passage, value = proposal.passage, proposal.value
    if value in passage.subject and value not in passage.text:
        for other in (candidate.passage for candidate in ranking.found.candidates):
            is_opening = other.document_id == passage.document_id and not other.cells
            if is_opening and value in other.text and passage.subject[:20] in other.text:
                return quoting_mention(other, value)
    return proposal.support


def _rival(other: Verdict, best: Verdict, question: str) -> Rival:
    rival = Rival(
        value=other.proposal.stated, confidence=other.confidence, support=other.proposal.support
    )
    if names := _readings(best, other):
        return rival.model_copy(update={"about": names[1]})
    if _supersedes(best, other, question):
        return rival.model_copy(update={"relation": "superseded"})
    if _conflicts(best, other):
        return rival.model_copy(update={"relation": "conflicts"})
    return rival


def _same_fact(one: Verdict, other: Verdict) -> bool:
    """Two documents answer the same question, rather than one each about two things."""
    if one.proposal.passage.document_id == other.proposal.passage.document_id:
        return False
    # Two passages that were read as a pair cannot both have its best span.
    is_second_best = one.proposal.excerpt is not other.proposal.excerpt and any(
        verdict.proposal.lag > 0 for verdict in (one, other)
    )
    if is_second_best or any(verdict.features["logic.wrong_type"] for verdict in (one, other)):
        return False
    amounts = [parse_quantity(verdict.proposal.value) for verdict in (one, other)]
    if len({amount.dimension for amount in amounts if amount} - {""}) > 1:
        return False
    return all(
        one.features[f"consistency.{name}"] == other.features[f"consistency.{name}"]
        for name in ("worst_name", "look_alike", "wrong_entity")
    )


def _supersedes(newer: Verdict, older: Verdict, question: str) -> bool:
    """The later document says that it changes things, and the question is about the present."""
    new, old = newer.proposal.passage, older.proposal.passage
    if _ASKS_FOR_PAST.search(question) or min(newer.alone, older.alone) < _MAY_SUPERSEDE:
        return False
    says_so = REPLACES.search(newer.proposal.sentence)
    is_notice = _IS_NOTICE.search(new.in_context)
    if not _same_fact(newer, older) or not (says_so or is_notice or _ASKS_FOR_NOW.search(question)):
        return False
    if new.date and old.date and new.date != old.date:
        return new.date > old.date
    cites_old = codes(old.title) & (codes(new.in_context) - codes(new.title))
    is_plain = not REPLACES.search(older.proposal.sentence)
    is_amount = newer.features["logic.typed"]
    return bool(
        (cites_old and (says_so or is_notice))
        or (is_plain and says_so and (is_amount or is_notice))
    )


def _readings(one: Verdict, other: Verdict) -> tuple[str, str] | None:
    """The names of two things that the question fits, each of which has its own answer."""
    first, second = one.proposal, other.proposal
    if min(one.alone, other.alone) < _MAY_CONFLICT or first.passage == second.passage:
        return None
    return namesakes(first.excerpt.query, *map(nearest_first, (first, second)))


def nearest_first(proposal: Proposal) -> str:
    """The text in which to look for the thing that a proposal is about."""
    return f"{proposal.sentence} ; {proposal.passage.in_context}"


def _conflicts(best: Verdict, other: Verdict) -> bool:
    return (
        other.alone >= _MAY_CONFLICT
        and (bool(best.features["logic.typed"]) or min(best.alone, other.alone) >= _NAMES_CONFLICT)
        and not best.features["logic.untyped"]
        and _same_fact(best, other)
        and not (best.features["retrieval.titled"] and not best.proposal.passage.subject)
        and abs(best.features["retrieval.coverage"] - other.features["retrieval.coverage"]) < 0.5
    )
