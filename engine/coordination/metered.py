"""The services as a stage gets them: each call logged, timed, budgeted and given its priority."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TypeVar

from manyhop.engine.access import Scope
from manyhop.engine.coordination.meter import Meter
from manyhop.engine.documents.types import Passage, Table
from manyhop.engine.hashing import digest
from manyhop.engine.models.protocols import (
    Entailment,
    Extraction,
    Generation,
    Generator,
    Piece,
    Relevance,
    Verifier,
)
from manyhop.engine.reasoning.budget import Prompt, overflow
from manyhop.engine.retrieval.protocol import Catalog, Found, Name, Retriever
from manyhop.engine.services import Services

T = TypeVar("T")
Score = TypeVar("Score", Relevance, Extraction, Entailment)
Pairs = Sequence[tuple[str, str]]

# Reading this much of a prompt takes about as long as writing one token.
_CHARS_PER_TOKEN_OUT = 40


def metered(services: Services, meter: Meter) -> Services:
    return replace(
        services,
        generator=_BudgetedGenerator(services.generator, "generator", meter),
        planner=_Generator(services.planner, "planner", meter),
        verifier=_Verifier(services.verifier, meter),
        retriever=_Retriever(services.retriever, meter),
        job=meter,
    )


class _Generator:
    def __init__(self, inner: Generator, role: str, meter: Meter) -> None:
        self._inner, self._role, self._meter = inner, role, meter

    def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        return self._stream(request, prompt_tokens=0)

    async def _stream(self, request: Generation, prompt_tokens: int) -> AsyncGenerator[Piece, None]:
        meter, now = self._meter, asyncio.get_running_loop().time
        sent = request.model_copy(update={"priority": meter.priority, "affinity": meter.affinity})
        reading = len(str(request.prompt)) / _CHARS_PER_TOKEN_OUT
        texts = []
        with (
            meter.logged(self._role, request) as call,
            meter.watched(self._role, reading + request.max_tokens) as watch,
        ):
            async with aclosing(self._inner.generate(sent)) as pieces:
                while piece := await meter.wait(watch, anext(pieces, None)):
                    texts.append(piece.text)
                    # An aborted reply reports no counts, and a piece is at least a token.
                    call["input_tokens"] = piece.prompt_tokens or prompt_tokens
                    call["output_tokens"] = piece.completion_tokens or len(texts)
                    if piece.finish:
                        call.update(outcome="ok", output_hash=digest("".join(texts)))
                        watch.size = reading + piece.completion_tokens
                        meter.timeouts.answered(watch, now())
                    else:
                        meter.timeouts.progress(watch, now())
                    yield piece

    async def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        counting = self._inner.count_tokens(prompts)
        return await self._meter.timed(f"{self._role} tokenizer", len(prompts), counting)

    async def context_tokens(self) -> int:
        return await self._meter.timed(f"{self._role} tokenizer", 1, self._inner.context_tokens())


class _BudgetedGenerator(_Generator):
    """Its context is no larger than what the job may still spend, and it checks before sending."""

    def _tokens_left(self) -> int:
        return max(self._meter.unspent() - self._meter.reserved.tokens, 0)

    async def context_tokens(self) -> int:
        return min(await super().context_tokens(), self._tokens_left())

    async def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        [prompt_tokens] = await self.count_tokens([request.prompt])
        needed = prompt_tokens + request.max_tokens
        if needed > self._tokens_left():
            overflow(self._meter, needed, self._tokens_left())
        reserved, used = self._meter.reserved, prompt_tokens
        reserved.tokens += needed
        reserved.in_use += used
        try:
            async with aclosing(self._stream(request, prompt_tokens)) as pieces:
                async for piece in pieces:
                    used += 1
                    reserved.in_use += 1
                    yield piece
        finally:
            reserved.tokens -= needed
            reserved.in_use -= used


class _Verifier:
    def __init__(self, inner: Verifier, meter: Meter) -> None:
        self._inner, self._meter = inner, meter

    async def _score(
        self, role: str, score: Callable[[Pairs], Awaitable[list[Score]]], pairs: Pairs
    ) -> list[Score]:
        if not pairs:
            return []
        size = sum(len(one) + len(other) for one, other in pairs)
        with self._meter.logged(role, pairs) as call:
            scores = await self._meter.timed(role, size, score(pairs))
            tokens = sum(each.tokens for each in scores)
            call.update(outcome="ok", output_hash=digest(scores), input_tokens=tokens)
            return scores

    async def rerank(self, pairs: Pairs) -> list[Relevance]:
        return await self._score("reranker", self._inner.rerank, pairs)

    async def read(self, pairs: Pairs) -> list[Extraction]:
        return await self._score("reader", self._inner.read, pairs)

    async def entail(self, pairs: Pairs) -> list[Entailment]:
        return await self._score("entailment", self._inner.entail, pairs)

    async def reward(self, model: str, pairs: Pairs) -> list[Relevance]:
        return await self._score("reward model", partial(self._inner.reward, model), pairs)


class _Retriever:
    def __init__(self, inner: Retriever, meter: Meter) -> None:
        self._inner, self._meter = inner, meter

    async def _call(self, tool: str, request: object, reply: Awaitable[T]) -> T:
        with self._meter.logged(tool, request) as call:
            result = await self._meter.timed(tool, 1, reply)
            # A table's id names its revision, and its rows may be many.
            summary = result.id if isinstance(result, Table) else result
            is_empty = isinstance(result, Found) and not result.candidates
            call.update(outcome="empty" if is_empty else "ok", output_hash=digest(summary))
            return result

    async def search(self, text: str, scope: Scope, k: int) -> Found:
        key = (text, scope, k)
        return await self._meter.cached(
            "search", key, lambda: self._call("search", key, self._inner.search(text, scope, k))
        )

    async def links(self, passage_ids: Sequence[str], scope: Scope) -> list[tuple[Passage, ...]]:
        return await self._call("links", passage_ids, self._inner.links(passage_ids, scope))

    async def names(self, texts: Sequence[str], scope: Scope) -> list[tuple[Name, ...]]:
        return await self._call("names", texts, self._inner.names(texts, scope))

    async def passages(self, passage_ids: Sequence[str], scope: Scope) -> list[Passage]:
        return await self._call("passages", passage_ids, self._inner.passages(passage_ids, scope))

    async def catalog(self, scope: Scope) -> Catalog:
        return await self._meter.timed("catalog", 1, self._inner.catalog(scope))

    async def table(self, table_id: str, scope: Scope) -> Table:
        return await self._call("table rows", table_id, self._inner.table(table_id, scope))
