"""The look-up step: search, read, verify."""

import math
from collections.abc import Sequence
from functools import partial

from manyhop.engine.language import knows
from manyhop.engine.reasoning.bands import is_row_of_scale, search_in_bands
from manyhop.engine.reasoning.bridges import bridge_for
from manyhop.engine.reasoning.claims import check_claim
from manyhop.engine.reasoning.findings import finding_from
from manyhop.engine.reasoning.generated_reading import read_with_generator
from manyhop.engine.reasoning.lists import as_list
from manyhop.engine.reasoning.naming import named
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.reading import Excerpt, Proposal, read, read_until_sure
from manyhop.engine.reasoning.rivals import rival_excerpts
from manyhop.engine.reasoning.types import Finding, Task
from manyhop.engine.retrieval.ranking import Ranked, Ranking, rerank
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import aboutness
from manyhop.engine.verification.model import Verdict, load_weights, verify
from manyhop.engine.verification.signals import Asked, coverage

_READ_FURTHER = 2
_UNSURE = 0.6
_BRIDGED = 0.8
"""The share of its confidence that an answer keeps across a hop that nobody planned."""


async def look_up(task: Task, services: Services) -> Finding:
    ranking = await search_for(task, services)
    if task.step.expects == "yesno" and knows(
        services.settings.models.entailment.languages, task.text
    ):
        return await check_claim(task, ranking, services)
    verdicts = await judge(task, ranking, services)
    finding = finding_from(verdicts, ranking, task.text)
    if task.step.expects == "list":
        return as_list(finding, verdicts)
    if not task.remedy:
        finding = await bridged(finding, task, ranking, services)
    return await named(finding, task, services, look_up_once)


async def look_up_once(task: Task, services: Services) -> Finding:
    ranking = await search_for(task, services)
    finding = finding_from(await judge(task, ranking, services), ranking, task.text)
    return await bridged(finding, task, ranking, services)


async def bridged(finding: Finding, task: Task, ranking: Ranking, services: Services) -> Finding:
    """In place of an unsure finding, a sure one that is a hop further away."""
    if finding.confidence >= _UNSURE or not _by_encoder(task, services):
        return finding
    if not (bridge := await bridge_for(task.text, ranking, task.scope, services)):
        return finding
    step = task.step.model_copy(update={"text": escaped(bridge.question)})
    verdicts = await judge(task.model_copy(update={"step": step}), bridge.ranking, services)
    found = finding_from(verdicts, bridge.ranking, bridge.question)
    if (confidence := _BRIDGED * found.confidence) < _UNSURE:
        return finding
    supports = (bridge.support, *found.supports)
    evidence = tuple(dict.fromkeys((*(s.document_id for s in supports), *finding.evidence)))
    return found.model_copy(
        update={"confidence": confidence, "supports": supports, "evidence": evidence}
    )


async def search_for(task: Task, services: Services) -> Ranking:
    # A step that is the whole question shares the direct branch's search.
    is_step = task.text != task.question and not task.remedy
    ranking = await search_in_bands(task.text, task.scope, services, is_step=is_step)
    if task.remedy == "rewrite":
        ranking = await _widened(ranking, task, services)
    label = task.step.label
    return _about_option(label, ranking) if label and label in task.text else ranking


def _about_option(label: str, ranking: Ranking) -> Ranking:
    """The steps of a comparison differ in a word or two, so each may find the other's document."""
    shares = [
        1.0 if hit.aliases else coverage(label, hit.passage.in_context, ranking.found.rarity)
        for hit in ranking.hits
    ]
    pairs = list(zip(ranking.hits, shares, strict=True))
    own = {hit.passage.document_id for hit, share in pairs if share >= max(shares) / 2}
    return ranking._replace(hits=tuple(h for h in ranking.hits if h.passage.document_id in own))


async def _widened(ranking: Ranking, task: Task, services: Services) -> Ranking:
    """Adds what a query rewritten with the whole question finds, and what earlier steps link to."""
    retriever, depth = services.retriever, services.settings.reasoning.rerank_depth
    found = await retriever.search(f"{task.text} {task.question}", task.scope, depth)
    cited = [
        s.passage_id for solved in task.inputs if solved.finding for s in solved.finding.supports
    ]
    linked = await retriever.links([*cited, *(h.passage.id for h in ranking.hits[:1])], task.scope)
    more = {p.id: p for p in (*(c.passage for c in found.candidates), *sum(linked, ()))}
    for hit in ranking.hits:
        more.pop(hit.passage.id, None)
    new = [passage for passage in more.values() if not is_row_of_scale(task.text, passage)]
    hits = await rerank(task.text, ranking.found.names, new[:depth], services)
    return ranking._replace(hits=tuple(sorted((*ranking.hits, *hits), key=lambda h: -h.merit)))


async def judge(task: Task, ranking: Ranking, services: Services) -> list[Verdict]:
    """Every proposed answer in the best passages, verified, the most confident first."""
    settings = services.settings.reasoning
    depth = settings.rerank_depth if task.step.expects == "list" else settings.read_depth
    hits = [
        hit
        for hit in ranking.hits[:depth]
        if hit.merit >= ranking.hits[0].merit - settings.read_margin
    ]
    # The best passages have failed by now, so how far the next are behind them says little.
    if task.remedy == "rewrite":
        hits = list(ranking.hits[: len(hits) + _READ_FURTHER])
    # The verifier would refuse whatever was read in a passage about something else.
    hits[1:] = [h for h in hits[1:] if not aboutness(h.query, h.passage.in_context).wrong_entity]
    asked = Asked(
        task.text,
        task.step.expects,
        ranking.found.rarity,
        tuple(s.finding.value for s in task.inputs if s.finding and s.finding.value),
    )
    proposals = await _propose(task, hits, services)
    best = max(proposals, key=lambda proposal: proposal.margin, default=None)
    if best and best.margin > 0 and task.step.expects != "list" and _by_encoder(task, services):
        more = await rival_excerpts(
            task.text, task.step.expects, best, ranking, task.scope, services
        )
        seen = {proposal.passage for proposal in proposals}
        answered = {proposal.passage.id for proposal in proposals if proposal.margin > 0}
        more = [e for e in more if (p := e.hits[0].passage) not in seen and p.id not in answered]
        proposals += await read(more, task.step.expects, services)
    return verify(asked, proposals, load_weights(settings.verifier).heads["lookup"])


def _by_encoder(task: Task, services: Services) -> bool:
    settings = services.settings
    is_known = knows(settings.models.reader.languages, task.text)
    return settings.reasoning.reader == "encoder" and is_known


async def _propose(task: Task, hits: Sequence[Ranked], services: Services) -> list[Proposal]:
    """The encoder reads what it can; the generator reads the rest, and what was doubted."""
    languages = services.settings.models.reader.languages
    by_encoder = _by_encoder(task, services)
    known = [hit for hit in hits if by_encoder and knows(languages, hit.passage.text)]
    reading = partial(read_until_sure, sure=math.inf) if task.remedy else read_until_sure
    proposals = await (read if task.step.expects == "list" else reading)(
        [Excerpt((hit,), hit.query) for hit in known], task.step.expects, services
    )
    if hits and (task.remedy == "reread" or hits[0] not in known):
        return await read_with_generator(task, hits, proposals, services)
    return proposals
