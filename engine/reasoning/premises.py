"""Critique of the question itself: do the documents deny what it takes for granted?"""

import re
from collections.abc import Callable
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.language import knows
from manyhop.engine.models.protocols import Entailment
from manyhop.engine.reasoning.claims import as_claim
from manyhop.engine.reasoning.sentences import quoting, sentence_spans
from manyhop.engine.reasoning.types import Support
from manyhop.engine.retrieval.ranking import Ranked, search
from manyhop.engine.services import Services
from manyhop.engine.verification.answer_types import asked_type
from manyhop.engine.verification.entities import aboutness, term_set
from manyhop.engine.verification.model import load_weights
from manyhop.engine.verification.signals import Features, content_terms, coverage

_ASKING = re.compile(
    r"^.*?\b(?P<word>why|when|where|how|what|which|who)\b(?P<phrase>(?: \S+){0,4}?)"
    r" (?P<rest>(?:is|are|was|were|do|does|did|has|have|had|will) .+)",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:reject\w+|declin\w+|refus\w+|turned down|thrown out|voted (?:down|against)|defer\w+"
    r"|postpon\w+|shelved|scrapped|abandon\w+|dropped|withdr\w+|cancel+ed|ruled out|dismiss\w+"
    r"|acquitted|cleared|not (?:be |been )?(?:approved|agreed|proceed|go(?:ing)? ahead))\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|no|none|nobody|never|neither|nothing|without)\b|n['’]t\b", re.I)
_OPPOSITES = [
    (term_set(one), term_set(other))
    for one, other in (
        (
            "rise rose risen raise up increase grow grew growth higher gain jump improve",
            "fall fell fallen drop down decrease decline reduce cut lower shrink shrank dip worsen",
        ),
        ("open launch start begin began create", "close shut end stop cut scrap"),
        ("win won pass succeed", "lose lost fail"),
        ("profit surplus", "loss deficit"),
        ("join hire appoint promote", "leave left resign fire dismiss sack"),
        ("buy bought acquire", "sell sold"),
        ("early ahead", "late behind delay"),
        ("approve accept agree", "reject refuse decline"),
    )
]
_PASSAGES = 2


class Objection(NamedTuple):
    """A sentence that may deny the question's premise, and what is known of the two."""

    support: Support
    features: Features


def premise_of(question: str) -> str:
    """ "Why did the plant close in 2019?" takes for granted: "The plant close in 2019." """
    if match := _ASKING.match(question):
        counted = re.sub(r"^ (?:many|much)\b", "Some", match["phrase"])
        if match["word"].lower() == "how" and counted.startswith("Some "):
            return f"{counted} {match['rest'].rstrip(' ?')}."
        return as_claim(match["rest"])
    return re.sub(r"^(?:who|what|which)\b", "Someone", question, flags=re.I).rstrip(" ?") + "."


async def challenge(
    question: str, confidence: float, scope: Scope, services: Services
) -> tuple[Support, float] | None:
    """What the documents say against the question's premise, and how sure that is."""
    settings = services.settings.reasoning
    head = load_weights(settings.verifier).heads["premise"]

    def may_stand(features: Features) -> bool:
        worst = features | _by_entailment(features, Entailment(0, 0, 1, 0))
        return head.alone(worst) >= settings.challenge_above

    found = await objections(question, confidence, scope, services, may_stand)
    scored = [(objection.support, head.alone(objection.features)) for objection in found]
    best = max(scored, key=lambda pair: pair[1], default=None)
    return best if best and best[1] >= max(settings.challenge_above, confidence) else None


async def objections(
    question: str,
    confidence: float,
    scope: Scope,
    services: Services,
    may_stand: Callable[[Features], bool] = lambda _: True,
) -> list[Objection]:
    """The sentences nearest to the premise of a question that was answered with this confidence.

    Entailment is the costly part, so it runs only for those that `may_stand` lets through.
    """
    languages = services.settings.models.entailment.languages
    if not knows(languages, question) or asked_type(question) == "yesno":
        return []
    ranking = await search(question, scope, services, services.settings.reasoning.rerank_depth)
    rarity, found, pairs = ranking.found.rarity, [], []
    for hit in ranking.hits[:_PASSAGES]:
        # A table's row states no event that a question could have got wrong.
        is_prose = knows(languages, hit.passage.text) and not hit.passage.cells
        if is_prose and (span := _nearest(hit, rarity)):
            features = _observe(hit, span, rarity) | {
                "retrieval.behind": (ranking.hits[0].merit - hit.merit) / 5,
                "logic.answered": confidence,
            }
            if may_stand(features):
                found.append(Objection(quoting(hit.passage, *span), features))
                pairs.append((_with_context(hit, span), premise_of(hit.query)))
    results = await services.verifier.entail(pairs) if pairs else []
    return [
        Objection(support, features | _by_entailment(features, result))
        for (support, features), result in zip(found, results, strict=True)
    ]


def _by_entailment(features: Features, result: Entailment) -> Features:
    close = features["retrieval.sentence_coverage"]
    return {
        "consistency.contradicts": result.contradicts,
        "consistency.close_contradiction": result.contradicts * close,
        "consistency.entails": result.entails,
    }


def _with_context(hit: Ranked, span: tuple[int, int]) -> str:
    return f"{hit.passage.context} {hit.passage.text[slice(*span)]}"


def _nearest(hit: Ranked, rarity: dict[str, float]) -> tuple[int, int] | None:
    """The sentence with most of the question's terms, and the next if that one denies it."""
    text = hit.passage.text
    if not (spans := sentence_spans(text)):
        return None

    def nearness(n: int) -> float:
        sentence = text[slice(*spans[n])]
        denies = bool(_DENIAL.search(sentence) or _NEGATION.search(sentence))
        return coverage(hit.query, sentence, rarity) * (1.3 if denies else 1)

    n = max(range(len(spans)), key=nearness)
    for later in spans[n + 1 : n + 3]:
        if _DENIAL.search(text[slice(*later)]):
            return spans[n][0], later[1]
    return spans[n]


def _observe(hit: Ranked, span: tuple[int, int], rarity: dict[str, float]) -> Features:
    question, passage = hit.query, hit.passage.in_context
    sentence = hit.passage.text[slice(*span)]
    asked, said, present = term_set(question), term_set(sentence), term_set(passage)
    about = aboutness(question, passage)
    covered = coverage(question, _with_context(hit, span), rarity)
    opposed = any(
        asked & one and said & other and not said & one and not asked & other
        for pair in _OPPOSITES
        for one, other in (pair, pair[::-1])
    )
    denies = bool(_DENIAL.search(sentence)) and not _DENIAL.search(question)
    negates = bool(_NEGATION.search(sentence)) and not _NEGATION.search(question)
    absent = content_terms(question) - present
    features = {
        "retrieval.relevance": hit.logit / 5,
        "retrieval.coverage": coverage(question, passage, rarity),
        "retrieval.sentence_coverage": covered,
        "retrieval.one_absent": len(absent) == 1,
        "consistency.denies": denies * covered**0.5,
        "consistency.negates": negates * covered**0.5,
        "consistency.opposes": opposed * covered**0.5,
        "consistency.other_year": aboutness(question, sentence).other_code * covered,
        "consistency.other_name": about.look_alike or about.worst == 0,
        "logic.why": bool(re.search(r"\bwhy\b|\bhow (?:did|was|were|come)\b", question, re.I)),
        "logic.event": bool(re.search(r"\b(?:did|will|was|were)\b|ing\b", question, re.I)),
        "logic.asks_value": bool(
            re.match(r"(?:what|who)(?:['’]?s| is| are| was)\b", question, re.I)
        ),
    }
    return {name: float(value) for name, value in features.items()}
