"""The retriever: one search over all shards, within one scope."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import sqlalchemy as sa
from pydantic import ConfigDict, TypeAdapter

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage, Table
from manyhop.engine.errors import NotFound
from manyhop.engine.language import knows
from manyhop.engine.models.protocols import Embedder
from manyhop.engine.retrieval.bm25 import Bm25, idf
from manyhop.engine.retrieval.fusion import Fusion
from manyhop.engine.retrieval.identity import in_scope, owner
from manyhop.engine.retrieval.inquiry import Inquiry
from manyhop.engine.retrieval.links import linked_ids
from manyhop.engine.retrieval.lookups import as_keys
from manyhop.engine.retrieval.manifest import EmbedderLabel, Manifest
from manyhop.engine.retrieval.names.finding import Match, Scan, aliases
from manyhop.engine.retrieval.protocol import Candidate, Catalog, Found, Name, TableSchema
from manyhop.engine.retrieval.search import Search
from manyhop.engine.retrieval.shard import Shard, ShardHandle
from manyhop.engine.retrieval.terms import terms, token_terms
from manyhop.engine.retrieval.vectors import Matrix
from manyhop.engine.settings import Settings
from manyhop.engine.store.documents import DocumentStore, Versions

_LEAST_DEPTH = 30
_RECENT_QUERIES = 4
_CORRECTED_WEIGHT = 0.8
_ANSWER_KIND = re.compile(r"\b[Ww]h(?:ich|at) (company|firm|organi[sz]ation|business|person)\b")
_KIND_WEIGHT = 0.3
"""A passage names the builder, and seldom calls it a company."""
_EMPTY = Manifest()
_PASSAGES = TypeAdapter(list[Passage], config=ConfigDict(cache_strings=False)).validator


def open_index(settings: Settings, database: sa.Engine, embedder: Embedder) -> "Index":
    """An index whose shards are all in this process.

    Raises Conflict if it was built with another embedder, or by a later release.
    """
    shards = [Shard(settings, database, number) for number in range(settings.index.shards)]
    return Index(settings, database, embedder, shards)


class Index:
    """Implements `Retriever`.

    Each call reads the collection's version from the store and has the shards catch up to it, so
    a change shows in the next call on every replica. If the version moved during the call, the
    results are checked against the store once more.
    """

    def __init__(
        self,
        settings: Settings,
        database: sa.Engine,
        embedder: Embedder,
        shards: Sequence[ShardHandle],
    ) -> None:
        self._settings = settings
        self._store = DocumentStore(database)
        self._versions = Versions(database)
        self._embedder = embedder
        self._label = EmbedderLabel.of(settings)
        self._shards = shards
        self._remote = not all(isinstance(shard, Shard) for shard in shards)
        self._manifests: dict[str, Manifest] = {}
        self._recent: dict[str, Matrix] = {}
        self._schemas = lru_cache(maxsize=256)(self._read_schemas)
        for collection in self._store.collections():
            self._manifest(collection)

    async def search(self, text: str, scope: Scope, k: int) -> Found:
        inquiry, manifest = await self._begin(scope)
        scan = Scan(text)
        if self._remote:
            # The query is embedded while its names and statistics are looked up.
            vector, (matches,) = await asyncio.gather(
                self._embed(text, manifest), inquiry.find_names([scan])
            )
        else:
            vector = await self._embed(text, manifest)
            (matches,) = await inquiry.find_names([scan])
        weights, corrections = self._weights(scan, matches, inquiry)
        if matches or corrections:
            await inquiry.learn(terms=weights)
        options, facts = self._settings.index, inquiry.facts
        idfs = {t: idf(facts.frequency[t], facts.passages) for t in weights if t in facts.present}
        is_reranked = knows(self._settings.models.reranker.languages, text)
        request = Search(
            scope,
            inquiry.version,
            Bm25(
                {term: weights[term] * idfs[term] for term in idfs},
                max(1.0, facts.term_count / max(1, facts.passages)),
            ),
            vector,
            titles=as_keys({match.key for match in matches if match.titled}),
            fusion=Fusion(
                k,
                depth=max(k, _LEAST_DEPTH),
                rows_per_document=min(options.rows_per_document, max(2, (k + 1) // 2)),
                dense_weight=options.dense_weight if is_reranked else options.unranked_dense_weight,
            ),
            alone=len(self._shards) == 1,
        )
        best = request.merged(await inquiry.ask(request))
        gone = await self._gone(inquiry, (hit.id for hit in best))
        if gone:
            best = [hit for hit in best if hit.id not in gone]
        passages = _parse([hit.json for hit in best])
        rarest = idf(0, facts.passages)
        return Found(
            candidates=tuple(
                Candidate(passage, hit.score, hit.dense, hit.keyword or None, hit.title is not None)
                for passage, hit in zip(passages, best, strict=True)
            ),
            names=_names(matches, inquiry, gone),
            rarity={term: idfs.get(term, rarest) / rarest for term in scan.terms},
            corrections=corrections,
            missing_shards=sorted(inquiry.missing),
        )

    async def links(self, passage_ids: Sequence[str], scope: Scope) -> list[tuple[Passage, ...]]:
        inquiry, _ = await self._begin(scope)
        sources = _parsed(await inquiry.passages(passage_ids))
        ids = await linked_ids(inquiry, list(sources.values()), self._settings.index.links)
        linked = dict(zip(sources, ids, strict=True))
        targets = _parsed(await inquiry.passages(id for group in ids for id in group))
        kept = targets.keys() - await self._gone(inquiry, targets)
        return [
            tuple(targets[id] for id in linked.get(source, ()) if id in kept)
            for source in passage_ids
        ]

    async def names(self, texts: Sequence[str], scope: Scope) -> list[tuple[Name, ...]]:
        inquiry, _ = await self._begin(scope)
        found = await inquiry.find_names([Scan(text) for text in texts])
        gone = await self._gone(inquiry, ())
        return [_names(matches, inquiry, gone) for matches in found]

    async def passages(self, passage_ids: Sequence[str], scope: Scope) -> list[Passage]:
        inquiry, _ = await self._begin(scope)
        found = _parsed(await inquiry.passages(passage_ids))
        kept = found.keys() - await self._gone(inquiry, found)
        return [found[id] for id in passage_ids if id in kept]

    async def catalog(self, scope: Scope) -> Catalog:
        def read() -> Catalog:
            version = self._manifest(scope.collection).version
            tables = self._schemas(version, scope.model_dump_json())
            return Catalog(version=str(version), tables=tables)

        return await asyncio.to_thread(read)

    async def table(self, table_id: str, scope: Scope) -> Table:
        def read() -> Table:
            row = self._store.table(scope.collection, owner(table_id)[0], table_id)
            if row is None or not in_scope(scope, row.groups, row.metadata):
                raise NotFound("no such table")
            return Table.model_validate_json(row.body)

        return await asyncio.to_thread(read)

    def _manifest(self, collection: str) -> Manifest:
        manifest = self._manifests.get(collection, _EMPTY)
        if manifest.version != self._store.version(collection):
            manifest = self._store.manifest(collection)
            manifest.check_embedder(self._label)
            self._manifests[collection] = manifest
        return manifest

    async def _begin(self, scope: Scope) -> tuple[Inquiry, Manifest]:
        manifest = self._manifests.get(scope.collection, _EMPTY)
        if manifest.version != self._versions.at_once(scope.collection):
            manifest = await asyncio.to_thread(self._manifest, scope.collection)
        timeout_s = self._settings.index.shard_timeout_s
        return Inquiry(self._shards, scope, manifest.version, timeout_s), manifest

    async def _gone(self, inquiry: Inquiry, passage_ids: Iterable[str]) -> set[str]:
        """Which of these, and of the passages that gave names, have left the scope meanwhile."""
        scope = inquiry.scope
        if self._versions.at_once(scope.collection) == inquiry.version:
            return set()

        def check() -> set[str]:
            if self._store.version(scope.collection) == inquiry.version:
                return set()
            stating = (id for entries in inquiry.facts.entries.values() for id in entries.values())
            owners = {id: owner(id) for id in (*passage_ids, *stating)}
            rows = self._store.documents(scope.collection, {id for id, _ in owners.values()})
            current = {
                (row.id, row.revision)
                for row in rows.values()
                if in_scope(scope, row.groups, row.metadata)
            }
            return {id for id in owners if owners[id] not in current}

        return await asyncio.to_thread(check)

    async def _embed(self, text: str, manifest: Manifest) -> Matrix | None:
        dense = self._settings.index.dense_weight and any(s.vectors for s in manifest.segments)
        if not dense or not knows(self._settings.models.embedder.languages, text):
            return None
        # A search that is widened comes straight back with the same text.
        if (vector := self._recent.get(text)) is None:
            vector = (await self._embedder.embed([text], "query"))[0]
            self._recent = dict([*self._recent.items(), (text, vector)][-_RECENT_QUERIES:])
        return vector

    def _weights(
        self, scan: Scan, matches: list[Match], inquiry: Inquiry
    ) -> tuple[dict[str, float], dict[str, str]]:
        """The weight of each term to search, and the corrections among them."""
        weights = dict.fromkeys(scan.terms, 1.0)
        if len(weights) < len(scan.terms):
            weights = {term: math.sqrt(count) for term, count in Counter(scan.terms).items()}
        if (kind := _ANSWER_KIND.search(scan.text)) and len(weights) > 2:
            weights |= dict.fromkeys(weights.keys() & terms(kind[1]), _KIND_WEIGHT)
        corrections = {
            typo: term
            for word, mended in inquiry.corrections.items()
            for typo, term in zip(token_terms(word), token_terms(mended), strict=False)
        }
        added = [(term, _CORRECTED_WEIGHT) for term in corrections.values()]
        for match in matches:
            own = terms(match.name.text)
            added += [(term, 1.0) for term in own]
            for alias, distance in aliases(match.key, inquiry.facts):
                # A long alias must not outweigh the short name that it stands in for.
                others = terms(alias.text)
                share = math.sqrt(min(1, len(own) / max(1, len(others))))
                added += [(t, share * self._settings.index.alias_weight**distance) for t in others]
        for term, weight in added:
            weights[term] = max(weight, weights.get(term, 0))
        return weights, corrections

    def _read_schemas(self, version: int, scope_json: str) -> tuple[TableSchema, ...]:
        scope = Scope.model_validate_json(scope_json)
        return tuple(
            TableSchema.model_validate_json(row.outline)
            for row in self._store.outlines(scope.collection)
            if in_scope(scope, row.groups, row.metadata)
        )


def _parse(texts: Iterable[str]) -> list[Passage]:
    passages: list[Passage] = _PASSAGES.validate_json(f"[{','.join(texts)}]")
    return passages


def _parsed(texts: dict[str, str]) -> dict[str, Passage]:
    return dict(zip(texts, _parse(texts.values()), strict=True))


def _names(matches: list[Match], inquiry: Inquiry, gone: set[str]) -> tuple[Name, ...]:
    names = []
    for match in matches:
        if not gone.issuperset(inquiry.facts.entries[match.key].values()):
            known = (a for a, _ in aliases(match.key, inquiry.facts) if a.passage_id not in gone)
            names.append(match.name.model_copy(update={"aliases": tuple(known)}))
    return tuple(names)
