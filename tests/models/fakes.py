"""Stand-ins for the models: instant, deterministic, and true to the protocols."""

import asyncio
import re
import zlib

import numpy as np

from manyhop.engine.errors import TooLarge
from manyhop.engine.models.protocols import Entailment, Extraction, Piece, Relevance, Span

COMMON = re.compile(
    "an?|and|are|as|at|by|did|do|does|for|from|how|in|is|it|many|much|of|on|the|to|was|were|what"
    "|when|where|which|who|whom|whose|why|with"
)
VALUE = re.compile(r"\d+(?:[,.:]\d+)*%?|[A-Z][\w-]*(?: [A-Z][\w-]*)*")


def words(text):
    found = re.findall(r"[\u3400-\u9fff]|[a-z0-9]+", text.lower())
    return [word for word in found if not COMMON.fullmatch(word)]


def overlap(asked, text):
    """The share of the words of `asked` that `text` holds."""
    wanted = set(words(asked))
    return len(wanted & set(words(text))) / max(len(wanted), 1)


def prompt_text(prompt):
    return prompt if isinstance(prompt, str) else "\n".join(m.content for m in prompt)


class Fake:
    def check_health(self):
        pass

    def close(self):
        pass


class ScriptedGenerator(Fake):
    """Streams scripted replies, a word being a token. It ignores `regex`, as a bad model might.

    `script` is one reply, a list (in order; the last repeats), a dict (the first key found in the
    prompt picks the reply; "" matches all) or a function of the request. A reply is a string, a
    tuple of pieces, or an exception to raise.
    """

    def __init__(self, script="", *, delay_s=0.0, logprob=-0.01, context=8192):
        self.script, self.delay_s, self.logprob, self.context = script, delay_s, logprob, context
        self.requests = []
        self.in_flight = 0

    def _reply(self, request):
        if isinstance(self.script, list):
            return self.script[min(len(self.requests), len(self.script)) - 1]
        if isinstance(self.script, dict):
            text = prompt_text(request.prompt)
            return next((reply for key, reply in self.script.items() if key in text), "")
        return self.script(request) if callable(self.script) else self.script

    async def generate(self, request):
        [length] = await self.count_tokens([request.prompt])
        if length + request.max_tokens > self.context:
            raise TooLarge(f"{length} prompt tokens do not fit a context of {self.context}")
        self.requests.append(request)
        self.in_flight += 1
        try:
            reply = self._reply(request)
            if isinstance(reply, Exception):
                raise reply
            if isinstance(reply, str):
                for stop in request.stop:
                    reply = reply.partition(stop)[0]
                reply = re.findall(r"\S+\s*|\s+", reply)
            tokens = reply[: request.max_tokens]
            for n, token in enumerate(tokens):
                await asyncio.sleep(self.delay_s)
                yield Piece(token, None if n else self.logprob)
            yield Piece(
                "", None, "length" if len(reply) > len(tokens) else "stop", length, len(tokens)
            )
        finally:
            self.in_flight -= 1

    async def count_tokens(self, prompts):
        return [len(prompt_text(prompt).split()) for prompt in prompts]

    async def context_tokens(self):
        return self.context


class HashEmbedder(Fake):
    """Texts are close when they share words. `embedded` lists every passage it was given."""

    def __init__(self, dimension=256):
        self.dimension = dimension
        self.embedded = []

    async def embed(self, texts, kind):
        if kind == "passage":
            self.embedded += texts
        vectors = np.zeros((len(texts), self.dimension), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in words(text) or [""]:
                vector[zlib.crc32(word.encode()) % self.dimension] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class LexicalVerifier(Fake):
    """Judges by shared words, with logits on about the real models' scale.

    The reader offers the names and numbers that the question does not hold, from the sentences
    most like it. `answers` ({part of a question: answer}) overrides that where the text holds
    the answer. `calls` lists (method, pairs).
    """

    def __init__(self, answers=None):
        self.answers = answers or {}
        self.calls = []

    async def rerank(self, pairs):
        self.calls.append(("rerank", list(pairs)))
        return [Relevance(20 * overlap(q, t) - 10, len(f"{q} {t}".split())) for q, t in pairs]

    async def read(self, pairs):
        self.calls.append(("read", list(pairs)))
        return [Extraction(self._spans(q, t), 7.0, len(f"{q} {t}".split())) for q, t in pairs]

    def _spans(self, question, text):
        for part, answer in self.answers.items():
            if part in question and (start := text.find(answer)) >= 0:
                return (Span(start, start + len(answer), 16.0),)
        spans = [
            Span(value.start(), value.end(), 16 * overlap(question, sentence[0]))
            for sentence in re.finditer(r".+?(?:[.!?](?=\s)|$)", text, re.MULTILINE)
            for value in VALUE.finditer(text, *sentence.span())
            if set(words(value[0])) - set(words(question))
        ]
        return tuple(sorted(spans, key=lambda span: -span.logit)[:8])

    async def entail(self, pairs):
        self.calls.append(("entail", list(pairs)))
        shares = [(0.98 * overlap(h, p) ** 2, len(f"{p} {h}".split())) for p, h in pairs]
        return [Entailment(share, 0.99 - share, 0.01, tokens) for share, tokens in shares]
