"""The direct branch: the whole question, read against pairs of linked passages."""

from collections.abc import Sequence

from manyhop.engine.language import knows
from manyhop.engine.reasoning.bands import search_in_bands
from manyhop.engine.reasoning.findings import documents_of, finding_from
from manyhop.engine.reasoning.joins import joined_rows
from manyhop.engine.reasoning.lookup import bridged, look_up, look_up_once
from manyhop.engine.reasoning.naming import named
from manyhop.engine.reasoning.reading import Excerpt, read_until_sure
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import Finding, Task
from manyhop.engine.retrieval.ranking import Ranked, Ranking, in_terms_of, occurs, rerank
from manyhop.engine.services import Services
from manyhop.engine.tables.step import computed_or_read
from manyhop.engine.verification.answer_types import asked_type
from manyhop.engine.verification.model import Verdict, load_weights, verify
from manyhop.engine.verification.signals import Asked, coverage

_LINKS_RERANKED = 4


async def answer_directly(task: Task, services: Services) -> Finding:
    expects = asked_type(task.text)
    task = task.model_copy(update={"step": task.step.model_copy(update={"expects": expects})})
    return await computed_or_read(task, services, _read)


async def _read(task: Task, services: Services) -> Finding:
    settings, expects = services.settings, task.step.expects
    by_encoder = knows(settings.models.reader.languages, task.text)
    if expects == "yesno" or not by_encoder or settings.reasoning.reader == "generator":
        return await look_up(task, services)
    ranking = await search_in_bands(task.text, task.scope, services)
    pairs = await linked_pairs(task, ranking, services)
    verdicts = await judge_pairs(task, ranking, pairs, services)
    finding = finding_from(verdicts, ranking, task.text)
    chosen = [v.proposal for v in verdicts if v.proposal.support in finding.supports][:1]
    hits = [hit for pair in (*(p.excerpt for p in chosen), *pairs[:2]) for hit in pair.hits]
    bridges = tuple(
        quoting_mention(hit.passage, _plain_title(proposal.hit))
        for proposal in chosen
        for hit in proposal.excerpt.hits
        if hit is not proposal.hit and proposal.hit is not ranking.hits[0]
    )
    evidence = documents_of(hit.passage for hit in (*hits, *ranking.hits))
    update = {"evidence": evidence, "supports": (*bridges, *finding.supports)}
    finding = await bridged(finding.model_copy(update=update), task, ranking, services)
    return await named(finding, task, services, look_up_once)


def _plain_title(hit: Ranked) -> str:
    return hit.passage.title.partition(" (")[0]


async def linked_pairs(task: Task, ranking: Ranking, services: Services) -> list[Excerpt]:
    """Each top passage with those that it links to or that rank beside it, the best pair first."""
    settings, found = services.settings, ranking.found
    readable = [h for h in ranking.hits if knows(settings.models.reader.languages, h.passage.text)]
    seeds = readable[: settings.reasoning.direct_seeds]
    links = await services.retriever.links([seed.passage.id for seed in seeds], task.scope)

    def covered(*texts: str) -> float:
        return coverage(task.text, " ".join(texts), found.rarity)

    hits = {hit.passage.id: hit for hit in ranking.hits}
    promise = {
        passage: covered(seed.passage.in_context, passage.in_context) - 0.1 * n - 0.03 * m
        for n, (seed, linked) in reversed(list(enumerate(zip(seeds, links, strict=True))))
        for m, passage in enumerate(linked)
        if passage.id not in hits and knows(settings.models.reader.languages, passage.text)
    }
    unscored = sorted(promise, key=lambda passage: -promise[passage])[:_LINKS_RERANKED]
    hits |= {h.passage.id: h for h in await rerank(task.text, found.names, unscored, services)}

    passages = [hit.passage for hit in hits.values()]
    asked = {text for name in found.names for text in (name.text, *(a.text for a in name.aliases))}
    joins = {passage.id: joined_rows(passage, passages, asked) for passage in passages}
    pairs: dict[frozenset[str], tuple[float, Excerpt]] = {}
    for seed, linked in zip(seeds, links, strict=True):
        strengths = {passage.id: 1 / (1 + n) for n, passage in enumerate(linked)}
        for other in hits.values():
            one, two = seed.passage.id, other.passage.id
            is_joined = joins[one].get(two) or joins[two].get(one)
            if is_joined:
                strengths[two] = 1.0
            elif two in joins[one] or one in joins[two]:
                continue
            if other is seed or (two not in strengths and other not in readable[:5]):
                continue
            link = _link(seed, other, strengths.get(other.passage.id))
            text = f"{seed.passage.in_context} {other.passage.in_context}"
            merit = seed.merit + 0.4 * other.merit + 10 * covered(text) + 6 * link
            key = frozenset((seed.passage.id, other.passage.id))
            if key not in pairs or merit > pairs[key][0]:
                query, _ = in_terms_of(task.text, found.names, text)
                pairs[key] = merit, Excerpt((seed, other), query, link)
    best_first = sorted(pairs.values(), key=lambda entry: -entry[0])
    return [pair for _, pair in best_first] or [Excerpt((seed,), seed.query) for seed in seeds]


def _link(seed: Ranked, other: Ranked, strength: float | None) -> float:
    by_title = other.passage.document_id != seed.passage.document_id and occurs(
        _plain_title(other), seed.passage.text
    )
    return (2 * by_title + (0 if strength is None else 1 + 3 * strength)) / 6


async def judge_pairs(
    task: Task, ranking: Ranking, pairs: Sequence[Excerpt], services: Services
) -> list[Verdict]:
    settings = services.settings.reasoning
    proposals = await read_until_sure(pairs[: settings.direct_pairs], task.step.expects, services)
    asked = Asked(task.text, task.step.expects, ranking.found.rarity)
    return verify(asked, proposals, load_weights(settings.verifier).heads["direct"])
