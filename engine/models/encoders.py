"""The embedder and the verifier's three models, over either runtime."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from manyhop.engine.errors import BadInput
from manyhop.engine.models.batching import Batcher
from manyhop.engine.models.files import identity
from manyhop.engine.models.protocols import Entailment, Extraction, Relevance, Span
from manyhop.engine.models.runtimes import Runtime
from manyhop.engine.models.settings import EmbedderSettings, ModelSettings
from manyhop.engine.models.trained import Loaded

Result = TypeVar("Result")
Texts = tuple[str, ...]
Output = NDArray[np.float32]

REWARD_TOKENS = 384
_LEAST_WIDTH = 32
"""Queries share it, since a change of shape costs more than the padding."""
_SPANS = 8
_SPAN_TOKENS = 40
_CHARACTERS_PER_TOKEN = 32
"""Far above any real text's average. What lies beyond is not worth tokenizing."""
_INSIDE_WORD = re.compile(
    r"(?<=[^\W_\u3040-\u9fff])[^\W_\u3040-\u9fff]|(?<=\d),\d{3}\b|(?<=\d,)\d{3}\b"
)
"""Matches where a word or a number goes on. Chinese and Japanese may be cut anywhere."""


class Encoder(Generic[Result]):
    """Texts in, `decode(output, encoding, texts)` out. `cut` says which of a pair to shorten."""

    def __init__(
        self,
        runtime: Runtime,
        max_tokens: int,
        decode: Callable[[Output, Any, Texts], Result],
        cut: Literal["first", "second"],
    ) -> None:
        self._runtime, self._decode, self._tokenizer = runtime, decode, runtime.tokenizer
        # RoBERTa's first two positions are reserved.
        reserved = 2 if "roberta" in runtime.config["model_type"] else 0
        positions = runtime.config.get("max_position_embeddings", max_tokens + reserved)
        self._limit: int = min(max_tokens, positions - reserved)
        self._kept = 1 if cut == "first" else 0
        # A "[SEP]" in a document is text.
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._limit, strategy=f"only_{cut}")
        self.run = Batcher(self._encode, self._infer, runtime.batch_tokens)

    def _encode(self, texts: Texts) -> tuple[int, Any]:
        longest = self._limit * _CHARACTERS_PER_TOKEN
        # Replacing a lone surrogate keeps every offset.
        parts = [text[:longest].encode(errors="replace").decode() for text in texts]
        if len(parts) == 2:
            parts[self._kept] = self._within_half(parts[self._kept])
        encoding = self._tokenizer.encode(*parts)
        step = self._runtime.width_step
        width = max(-(-len(encoding) // step) * step, _LEAST_WIDTH)
        return min(width, self._limit), (encoding, texts)

    def _within_half(self, question: str) -> str:
        """A question that would leave its text no room keeps half of the window."""
        half = self._limit // 2
        if len(question.encode()) <= half:
            return question
        truncation = self._tokenizer.truncation
        self._tokenizer.no_truncation()
        offsets = self._tokenizer.encode(question, add_special_tokens=False).offsets
        self._tokenizer.enable_truncation(**truncation)
        return question[: offsets[half][0]] if len(offsets) > half else question

    def _infer(self, width: int, batch: list[Any]) -> list[Result]:
        inputs = np.zeros((3, len(batch), width), np.int64)
        inputs[0] = self._runtime.config.get("pad_token_id") or 0
        for row, (encoding, _) in enumerate(batch):
            inputs[:, row, : len(encoding)] = (
                encoding.ids,
                encoding.attention_mask,
                encoding.type_ids,
            )
        outputs = self._runtime(inputs)
        return [self._decode(output, *item) for output, item in zip(outputs, batch, strict=True)]


def _unit_vector(output: Output, encoding: Any, texts: Texts) -> Output:
    return output / np.linalg.norm(output)


def _relevance(output: Output, encoding: Any, texts: Texts) -> Relevance:
    logit = output[0] if len(output) == 1 else output[-1] - output[0]
    return Relevance(float(logit), len(encoding))


def _extraction(output: Output, encoding: Any, texts: Texts) -> Extraction:
    text, offsets = texts[1], encoding.offsets
    inside = np.flatnonzero([sequence == 1 for sequence in encoding.sequence_ids])
    starts, ends = (inside[np.argsort(-logits[inside])[: 2 * _SPANS]] for logits in output)
    lengths = ends[None, :] - starts[:, None]
    rows, columns = np.nonzero((lengths >= 0) & (lengths < _SPAN_TOKENS))
    starts, ends = starts[rows], ends[columns]
    logits = output[0, starts] + output[1, ends]
    spans: dict[tuple[int, int], Span] = {}
    for n in np.argsort(-logits):
        start, end = _whole_words(text, offsets[starts[n]][0], offsets[ends[n]][1])
        if start < end:
            spans.setdefault((start, end), Span(start, end, float(logits[n])))
        if len(spans) == _SPANS:
            break
    return Extraction(tuple(spans.values()), float(output[:, 0].sum()), len(encoding))


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
    while _INSIDE_WORD.match(text, start):
        start -= 1
    while _INSIDE_WORD.match(text, end):
        end += 1
    return start, end


def _entailment_decoder(config: dict[str, Any]) -> Callable[[Output, Any, Texts], Entailment]:
    """Models differ in the order of their labels, and some have only two."""
    columns = {label.lower()[:6]: int(n) for n, label in config.get("id2label", {}).items()}
    if "entail" not in columns:
        raise BadInput("models.entailment must be a model with a label named entailment")

    def decode(output: Output, encoding: Any, texts: Texts) -> Entailment:
        odds = np.exp(output - output.max())
        shares = odds / odds.sum()
        entails = float(shares[columns["entail"]])
        contradicts = float(shares[columns["contra"]]) if "contra" in columns else 0.0
        return Entailment(entails, max(0.0, 1 - entails - contradicts), contradicts, len(encoding))

    return decode


def embedder_identity(settings: EmbedderSettings) -> str:
    """Equal for embedders whose vectors can share an index, whatever their runtime."""
    return f"{identity(settings)} ({settings.pooling}, {settings.prefix('passage')!r})"


class EncoderEmbedder:
    def __init__(self, settings: EmbedderSettings, runtime: Runtime) -> None:
        self.dimension: int = runtime.config["hidden_size"]
        self._settings = settings
        self._run = Encoder(runtime, settings.max_tokens, _unit_vector, "first").run

    async def embed(self, texts: Sequence[str], kind: Literal["query", "passage"]) -> Output:
        prefix = self._settings.prefix(kind)
        vectors = await self._run([(prefix + text,) for text in texts])
        return np.array(vectors, np.float32).reshape(len(texts), self.dimension)

    def check_health(self) -> None:
        self._run.check_health()

    def close(self) -> None:
        self._run.close()


def _no_reward_model(id: str) -> Runtime:
    raise BadInput(f"this verifier cannot load the reward model {id}")


class EncoderVerifier:
    def __init__(
        self,
        settings: ModelSettings,
        reranker: Runtime,
        reader: Runtime,
        entailment: Runtime,
        reward: Callable[[str], Runtime] = _no_reward_model,
    ) -> None:
        """`reward` builds a trained reward model from its id."""
        self._rewards = Loaded(
            lambda id: Encoder(reward(id), REWARD_TOKENS, _relevance, "first").run
        )
        decode = _entailment_decoder(entailment.config)
        self._rerank = Encoder(reranker, settings.reranker.max_tokens, _relevance, "second").run
        self._read = Encoder(reader, settings.reader.max_tokens, _extraction, "second").run
        self._entail = Encoder(entailment, settings.entailment.max_tokens, decode, "first").run

    async def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        return await self._rerank(pairs)

    async def read(self, pairs: Sequence[tuple[str, str]]) -> list[Extraction]:
        return await self._read(pairs)

    async def entail(self, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
        return await self._entail(pairs)

    async def reward(self, model: str, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        return await (await self._rewards.get(model))(pairs)

    async def load(self, model: str) -> None:
        await self._rewards.get(model)

    def check_health(self) -> None:
        self._rewards.check_health()
        for batcher in (self._rerank, self._read, self._entail):
            batcher.check_health()

    def close(self) -> None:
        self._rewards.close()
        for batcher in (self._rerank, self._read, self._entail):
            batcher.close()
