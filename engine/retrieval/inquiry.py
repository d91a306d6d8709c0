"""One call's conversation with the shards."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import TypeVar

from manyhop.engine.access import Scope
from manyhop.engine.errors import Unavailable
from manyhop.engine.faults import logger
from manyhop.engine.retrieval.lookups import Facts, Fetch, Lookup, as_keys
from manyhop.engine.retrieval.names.finding import Match, Scan, neighbours, usable
from manyhop.engine.retrieval.shard import Request, ShardHandle
from manyhop.engine.retrieval.terms import terms, token_terms

T = TypeVar("T")


class Inquiry:
    """It gathers facts round by round, and asks for none twice."""

    def __init__(
        self, shards: Sequence[ShardHandle], scope: Scope, version: int, timeout_s: float
    ) -> None:
        self._shards = shards
        self._timeout_s = timeout_s
        self.scope = scope
        self.version = version
        self.facts = Facts()
        self.corrections: dict[str, str] = {}
        """By folded word."""
        self.missing: set[int] = set()
        self._terms: set[str] = set()
        self._words: set[str] = set()
        self._keys: set[int] = set()

    async def ask(self, request: Request[T]) -> list[T]:
        """The replies of the shards that answer. Raises Unavailable if none does."""
        if len(self._shards) == 1:
            return [await self._shards[0].ask(request)]
        numbers = [n for n in range(len(self._shards)) if n not in self.missing]
        calls = (asyncio.wait_for(self._shards[n].ask(request), self._timeout_s) for n in numbers)
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        replies = []
        for number, outcome in zip(numbers, outcomes, strict=True):
            if not isinstance(outcome, BaseException):
                replies.append(outcome)
                continue
            logger.warning("shard %d did not answer", number, exc_info=outcome)
            self.missing.add(number)
            if len(self.missing) == len(self._shards):
                raise Unavailable("no shard of the index answers") from outcome
        return replies

    async def learn(
        self,
        *,
        terms: Iterable[str] = (),
        words: Iterable[str] = (),
        keys: Iterable[int] = (),
        mend: bool = False,
    ) -> None:
        terms, words, keys = (
            set(terms) - self._terms,
            set(words) - self._words,
            set(keys) - self._keys,
        )
        if not (terms or words or keys):
            return
        first = not (self._terms or self._words or self._keys)
        self._terms |= terms
        self._words |= words
        self._keys |= keys
        replies = await self.ask(
            Lookup(self.scope, self.version, terms, words, as_keys(keys), mend)
        )
        if first and len(replies) == 1:
            self.facts = replies[0]
            return
        self.facts.passages = sum(reply.passages for reply in replies)
        self.facts.term_count = sum(reply.term_count for reply in replies)
        for reply in replies:
            self.facts.add(reply)

    async def find_names(self, scans: Sequence[Scan]) -> list[list[Match]]:
        """The names in each text, with the facts that following their aliases takes."""
        typed = [scan for scan in scans if not scan.cased]
        words = {word.folded for scan in typed for word in scan.words}
        await self.learn(
            terms=[term for scan in typed for term in scan.terms] + _terms_of(words),
            words=words,
            keys=_keys_of(scans),
            mend=True,
        )
        if self.facts.near:
            await self._mend(typed)
        if not self.facts.entries:
            return [[] for _ in scans]
        # Only the words in and beside a possible name matter in a long text.
        await self.learn(
            words=(
                word.folded
                for scan in scans
                for key in scan.runs.keys() & self.facts.entries.keys()
                for first, last in scan.runs[key]
                for word in scan.words[max(0, first - 1) : last + 1]
            )
        )
        found = [scan.matches(self.facts) for scan in scans]
        keys = {match.key for matches in found for match in matches}
        for _ in range(2):
            texts = [
                text for key in keys for e in usable(key, self.facts) for text in (e.text, e.other)
            ]
            keys = neighbours(keys, self.facts)
            await self.learn(keys=keys, terms=terms(" ".join(texts)) if typed else ())
        return found

    async def passages(self, ids: Iterable[str]) -> dict[str, str]:
        wanted = tuple(dict.fromkeys(ids))
        replies = await self.ask(Fetch(self.scope, self.version, wanted)) if wanted else []
        return {id: text for reply in replies for id, text in reply.items()}

    async def _mend(self, scans: Sequence[Scan]) -> None:
        facts = self.facts
        typos = {
            word: near
            for word, near in facts.near.items()
            if near and not facts.present.issuperset(token_terms(word))
        }
        if any(len(near) > 1 for near in typos.values()):
            await self.learn(terms=_terms_of(other for near in typos.values() for _, other in near))
        for word, near in typos.items():
            self.corrections[word] = min(
                (distance, -sum(facts.frequency[term] for term in token_terms(other)), other)
                for distance, other in near
            )[2]
        if typos:
            for scan in scans:
                scan.respell(self.corrections)
            mended = self.corrections.values()
            await self.learn(terms=_terms_of(mended), words=mended, keys=_keys_of(scans))


def _terms_of(words: Iterable[str]) -> list[str]:
    return [term for word in words for term in token_terms(word)]


def _keys_of(scans: Iterable[Scan]) -> set[int]:
    return set().union(*[scan.runs for scan in scans])
