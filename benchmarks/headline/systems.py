"""Every system as one function: from a question and its collection to an attempt and its tokens."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from manyhop.client import ClientError
from manyhop.client.types import Answer, Query
from manyhop.engine.access import OPERATOR, Scope
from manyhop.engine.errors import ManyhopError, TooLarge
from manyhop.engine.models.protocols import Extraction, Generation, Piece, Relevance
from manyhop.engine.services import Services
from manyhop.learning.baselines.agent import IRCOT, REACT, sequential_agent
from manyhop.learning.baselines.single_search import Attempt, one_shot, reader_alone

Tokens = dict[str, tuple[int, int]]
"""In and out, by model."""
System = Callable[[str, str], Awaitable[tuple[Attempt, Tokens]]]
Baseline = Callable[[str, Scope, Services], Awaitable[Attempt]]
Pairs = Sequence[tuple[str, str]]

BASELINES: dict[str, Baseline] = {
    "reader": reader_alone,
    "one_shot": one_shot,
    "react": partial(sequential_agent, style=REACT),
    "ircot": partial(sequential_agent, style=IRCOT),
}
FRAMEWORKS = ("llamaindex", "dspy")

_ONE_AT_A_TIME = {"max_running_steps": 1, "max_corrections": 1}
ABLATIONS: dict[str, dict[str, Any]] = {
    "full": {},
    "serial_steps": {"scheduler": _ONE_AT_A_TIME},
    "no_direct_branch": {"scheduler": {"direct_branch": False}},
    "direct_branch_at_once": {"scheduler": {"direct_last": False}},
    "no_critique": {"reasoning": {"challenge_above": 1}},
    "no_pruning": {"scheduler": {"pruning": False}},
    "no_early_stop": {"scheduler": {"early_stop": False}},
    "no_correction": {"reasoning": {"remedies": []}},
    "blocking_correction": {"scheduler": {"background_correction": False}},
    "generator_reads": {"reasoning": {"reader": "generator"}},
    "generator_plans": {"planner": {"model": "generator"}},
    "generator_only": {
        "planner": {"model": "generator"},
        "reasoning": {"reader": "generator"},
        "scheduler": {"direct_branch": False},
    },
}
"""Changes of settings. Those that lean on the generator are as slow as a peer."""


def manyhop(answer: Callable[[Query], Awaitable[Answer]]) -> System:
    async def ask(question: str, collection: str) -> tuple[Attempt, Tokens]:
        try:
            given = await answer(Query(query=question, collection=collection, cache=False))
        except (ClientError, ManyhopError) as error:
            if isinstance(error, ClientError) and error.status in (None, 401):
                raise
            return Attempt(None, (), error=str(error)), {}
        attempt = Attempt(given.answer, tuple(given.evidence), given.status == "partial")
        return attempt, given.usage.model_tokens

    return ask


def counted(baseline: Baseline, services: Services) -> System:
    async def ask(question: str, collection: str) -> tuple[Attempt, Tokens]:
        models: Any = _Counting(services)
        counting = replace(services, generator=models, verifier=models)
        try:
            attempt = await baseline(question, OPERATOR.scope(collection), counting)
        except TooLarge as error:
            attempt = Attempt(None, (), error=str(error))
        return attempt, dict(models.tokens)

    return ask


class _Counting:
    """The generator and the verifier, without the coordinator's time-outs and budgets."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.tokens: Tokens = defaultdict(lambda: (0, 0))

    def _add(self, model: str, read: int, written: int = 0) -> None:
        self.tokens[model] = (self.tokens[model][0] + read, self.tokens[model][1] + written)

    async def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        async with aclosing(self._services.generator.generate(request)) as pieces:
            async for piece in pieces:
                self._add("generator", piece.prompt_tokens, piece.completion_tokens)
                yield piece

    async def rerank(self, pairs: Pairs) -> list[Relevance]:
        scores = await self._services.verifier.rerank(pairs)
        self._add("reranker", sum(score.tokens for score in scores))
        return scores

    async def read(self, pairs: Pairs) -> list[Extraction]:
        extractions = await self._services.verifier.read(pairs)
        self._add("reader", sum(extraction.tokens for extraction in extractions))
        return extractions
