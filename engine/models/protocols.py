"""How the engine reaches models: in one process directly, in a cluster through Serve handles."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from manyhop.engine.records import Record


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class Generation(Record):
    """One request to a generator."""

    prompt: tuple[Message, ...] | str
    """Messages go through the model's chat template; a string is sent as it is."""
    max_tokens: int
    regex: str | None = None
    """The whole reply must match it."""
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    seed: int | None = None
    priority: int = 0
    """Lower goes first."""
    affinity: str | None = None
    """Requests with the same value prefer one replica, for its prefix cache."""
    adapter: str | None = None
    """For the planner: the id of a trained model, in place of the configured adapter."""


class Piece(NamedTuple):
    """Part of a reply, with any thinking removed. Only the last has `finish` and the counts."""

    text: str
    logprob: float | None = None
    """Of the reply's first token; on the first piece, where the backend reports it."""
    finish: Literal["stop", "length"] | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Generator(Protocol):
    def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        """Stream a reply. Closing the stream aborts the request in the engine."""

    async def count_tokens(self, prompts: Sequence[tuple[Message, ...] | str]) -> list[int]:
        """Lengths by the model's own tokenizer and chat template."""

    async def context_tokens(self) -> int:
        """The most that a prompt and its reply may hold together."""


async def complete(generator: Generator, request: Generation) -> str:
    async with aclosing(generator.generate(request)) as pieces:
        return "".join([piece.text async for piece in pieces]).strip()


class Relevance(NamedTuple):
    logit: float
    tokens: int


class Span(NamedTuple):
    start: int
    end: int
    logit: float
    """The sum of the start and end logits."""


class Extraction(NamedTuple):
    spans: tuple[Span, ...]
    """The best few, best first, as character offsets on word boundaries. They may overlap."""
    null_logit: float
    """The same sum for "the text holds no answer"."""
    tokens: int


class Entailment(NamedTuple):
    entails: float
    neutral: float
    contradicts: float
    tokens: int


class Verifier(Protocol):
    """The encoder models. Each call returns one result per pair, in order."""

    async def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        """Score (query, text) pairs."""

    async def read(self, pairs: Sequence[tuple[str, str]]) -> list[Extraction]:
        """Find answers in (question, text) pairs."""

    async def entail(self, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
        """Give probabilities for (premise, hypothesis) pairs."""

    async def reward(self, model: str, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        """Score (state, action) pairs with the trained reward model that has this id."""


class Loading(Protocol):
    """The planner and the verifier, outside a job: they take trained models while they run."""

    async def load(self, model: str) -> None:
        """Returns once every replica can use the model that has this id."""


class Embedder(Protocol):
    async def embed(
        self, texts: Sequence[str], kind: Literal["query", "passage"]
    ) -> NDArray[np.float32]:
        """Unit vectors, one row per text."""
