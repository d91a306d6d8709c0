"""Critique of the question itself: do the documents deny what it takes for granted?"""

from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.language import knows
from manyhop.engine.reasoning.bands import search_in_bands
from manyhop.engine.reasoning.claims import deciding_quote, judgeable, log_odds, stances
from manyhop.engine.reasoning.types import Support
from manyhop.engine.retrieval.ranking import Ranked
from manyhop.engine.services import Services
from manyhop.engine.tables.step import aggregates
from manyhop.engine.verification.answer_types import asked_type
from manyhop.engine.verification.entities import aboutness
from manyhop.engine.verification.model import load_weights
from manyhop.engine.verification.signals import Features, coverage

_PASSAGES = 2


class Objection(NamedTuple):
    """A passage that may deny the question's premise, and what is known of the two."""

    hit: Ranked
    features: Features


async def challenge(
    question: str, confidence: float, scope: Scope, services: Services
) -> tuple[Support, float] | None:
    """What the documents say against the question's premise, and how sure that is."""
    settings = services.settings.reasoning
    if settings.challenge_above == 1:
        return None
    found = await objections(question, confidence, scope, services)
    shares = load_weights(settings.verifier).heads["premise"].shares([o.features for o in found])
    if not found or sum(shares) < settings.challenge_above:
        return None
    hit = found[shares.index(max(shares))].hit
    return await deciding_quote(hit, denies=True, services=services), sum(shares)


async def objections(
    question: str, confidence: float, scope: Scope, services: Services
) -> list[Objection]:
    """The passages nearest to a question that was answered with this confidence."""
    languages = services.settings.models.entailment.languages
    if not knows(languages, question) or asked_type(question) == "yesno":
        return []
    ranking = await search_in_bands(question, scope, services)
    # One row of a log denies nothing about a total.
    whole = [hit for hit in ranking.hits if not (hit.passage.is_data_row and aggregates(question))]
    hits = judgeable(whole, services)[:_PASSAGES]
    results = await stances(hits, services)
    found = []
    for hit, result in zip(hits, results, strict=True):
        about = aboutness(hit.query, hit.passage.in_context)
        features = {
            "retrieval.relevance": hit.logit / 5,
            "retrieval.behind": (hits[0].merit - hit.merit) / 5,
            "retrieval.coverage": coverage(hit.query, hit.passage.in_context, ranking.found.rarity),
            "consistency.contradicts": log_odds(result.contradicts) / 3,
            "consistency.entails": max(other.entails for other in results),
            "consistency.best_name": about.best,
            "consistency.other_code": about.other_identifier,
            "consistency.row": bool(hit.passage.cells),
            "logic.answered": confidence,
            "logic.length": min(len(question.split()), 30) / 15,
        }
        found.append(Objection(hit, {name: float(value) for name, value in features.items()}))
    return found
