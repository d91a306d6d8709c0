"""A whole search: the index's fused candidates, reordered by the reranker."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.language import knows
from manyhop.engine.retrieval.protocol import Alias, Candidate, Found, Name
from manyhop.engine.retrieval.terms import terms
from manyhop.engine.services import Services

# A passage of the document that the query names is worth this many logits more.
_TITLE_BONUS = 2.0
_MANY = 3
_BOSS = r"(?:boss|line manager|superior)"
_ASKS_FOR_BOSS = re.compile(
    rf"who(?: is|'s) (?:the {_BOSS} of (.+?)|(.+?)'s {_BOSS})\??"
    r"|who does (.+?) (?:report|answer) to\??",
    re.IGNORECASE,
)
_REPORTING = re.compile(r"\b(report|answer)s to\b", re.IGNORECASE)


class Ranked(NamedTuple):
    passage: Passage
    query: str
    """The query in the passage's own terms."""
    aliases: tuple[Alias, ...]
    """Those that were put into `query`."""
    logit: float
    """The reranker's; 0 where the language made the passage bypass it."""
    titled: bool = False

    @property
    def merit(self) -> float:
        return self.logit + _TITLE_BONUS * self.titled

    @property
    def score(self) -> float:
        """Relevance from 0 to 1."""
        return 1 / (1 + math.exp(-self.merit))


class Ranking(NamedTuple):
    hits: tuple[Ranked, ...]
    found: Found

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"index shard {n} did not answer" for n in self.found.missing_shards)


def occurs(phrase: str, text: str) -> bool:
    """As whole words. A short all-capitals code must match its case."""
    flags = 0 if phrase.isupper() and len(phrase) <= 4 else re.IGNORECASE
    if phrase.casefold() not in text.casefold():
        return False
    return re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, flags) is not None


def in_terms_of(query: str, names: Sequence[Name], text: str) -> tuple[str, tuple[Alias, ...]]:
    """The query with each name replaced by the form that the text uses.

    Encoders cannot know that "H14" is "Tern Light", so they are asked about "H14".
    """
    used = []
    for name in sorted(names, key=lambda name: -name.start):
        written = query[name.start : name.end]
        if occurs(written, text):
            continue
        if name.kind != "title" and occurs(name.text, text):
            written = name.text
        elif present := [alias for alias in name.aliases if occurs(alias.text, text)]:
            used.append(max(present, key=lambda alias: len(alias.text)))
            written = used[-1].text
        elif name.kind == "short" or (name.kind == "name" and _is_proper(name.text)):
            written = name.text  # Its capitals tell the verifier that a name is missing.
        query = query[: name.start] + written + query[name.end :]
    if (asked := _ASKS_FOR_BOSS.fullmatch(query)) and (said := _REPORTING.search(text)):
        query = f"Who does {asked[1] or asked[2] or asked[3]} {said[1].lower()} to?"
    return query, tuple(used)


def _is_proper(name: str) -> bool:
    return " " in name and name.istitle()


async def rerank(
    query: str, names: Sequence[Name], passages: Sequence[Passage], services: Services
) -> list[Ranked]:
    """The passages with their scores, in the order given."""
    languages = services.settings.models.reranker.languages
    hits = [Ranked(p, *in_terms_of(query, names, p.in_context), 0.0) for p in passages]
    scored = [n for n, hit in enumerate(hits) if knows(languages, hit.passage.text)]
    if scored and knows(languages, query):
        pairs = [(hits[n].query, hits[n].passage.in_context) for n in scored]
        for n, relevance in zip(scored, await services.verifier.rerank(pairs), strict=True):
            hits[n] = hits[n]._replace(logit=relevance.logit)
    return hits


async def search(
    text: str, scope: Scope, services: Services, k: int, *, is_step: bool = False
) -> Ranking:
    """The best k passages. Those that bypass the reranker keep their fused order."""
    depth = max(k, services.settings.reasoning.rerank_depth)
    ranking = await services.job.cached(
        "search",
        ("ranked", text, depth, is_step),
        lambda: _ranked(text, scope, services, depth, is_step),
    )
    return ranking._replace(hits=ranking.hits[:k])


def _of_others(found: Found) -> list[Candidate]:
    """Rows that lack a name which a row beside them has. They match by their headers alone."""

    def held(row: Candidate) -> int:
        forms = ((name.text, *(alias.text for alias in name.aliases)) for name in found.names)
        return sum(any(occurs(form, row.passage.text) for form in each) for each in forms)

    rows = [(c, held(c)) for c in found.candidates if c.passage.cells]
    named = {row.passage.document_id for row, count in rows if count}
    return [row for row, count in rows if not count and row.passage.document_id in named]


def _of_many(text: str, found: Found) -> list[Candidate]:
    """A log's rows that fit the query equally well. To read any one of them would be to guess."""
    aliases = (alias.text for name in found.names for alias in name.aliases)
    asked = set(terms(" ".join((text, *aliases))))
    alike = defaultdict(list)
    for row in (candidate for candidate in found.candidates if candidate.passage.is_data_row):
        held = asked.intersection(terms(" ".join(value for _, value in row.passage.cells)))
        alike[row.passage.document_id, frozenset(held)].append(row)
    return [row for rows in alike.values() if len(rows) >= _MANY for row in rows]


async def _ranked(
    text: str, scope: Scope, services: Services, depth: int, is_step: bool
) -> Ranking:
    found = await services.retriever.search(text, scope, depth)
    candidates = found.candidates
    if _of_others(found) or _of_many(text, found):
        wider = await services.retriever.search(text, scope, 2 * depth)
        others = _of_others(wider) + _of_many(text, wider)
        candidates = tuple(sorted(wider.candidates, key=others.__contains__))[:depth]
    if is_step and any(candidate.titled for candidate in candidates):
        # The document that a step names nearly always holds its answer, so few others are scored.
        candidates = tuple(c for n, c in enumerate(candidates) if c.titled or n < depth // 2)
    hits = await rerank(text, found.names, [c.passage for c in candidates], services)
    hits = [hit._replace(titled=c.titled) for hit, c in zip(hits, candidates, strict=True)]
    return Ranking(tuple(sorted(hits, key=lambda hit: -hit.merit)), found)
