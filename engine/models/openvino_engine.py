"""The program that runs OpenVINO GenAI's continuous batching for `OpenVinoGenerator`.

It has a process of its own because GenAI's `step` holds the interpreter lock, for a second at a
time in a long prefill. It ends when its connection closes, so it cannot outlive its owner.
"""

import math
import re
import signal
import sys
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from manyhop.engine.errors import BadInput, ManyhopError, Unavailable
from manyhop.engine.models.libraries import cpu_properties, import_openvino
from manyhop.engine.models.prompting import read_json
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.models.reply import THINKING_TAGS, Reply
from manyhop.engine.models.settings import GeneratorSettings

ov = import_openvino()

import openvino_genai as genai  # noqa: E402

_BLOCK_TOKENS = 32
"""The CPU plugin's KV block."""
_STEP_TOKENS = 256
"""Prefill is no faster in larger steps, and an abort waits for the step to end."""
_NGRAM = 3


@dataclass
class _Request:
    asked: Generation
    ids: list[int]
    reply: Reply
    handle: Any = None
    written: int = 0
    decoder: Any = field(default_factory=DecodeStream)


class Engine:
    """Keeps requests in its own queue until they can run, since GenAI knows no priorities."""

    def __init__(self, folder: Path, settings: GeneratorSettings, context: int) -> None:
        self._settings = settings
        self._requests: dict[int, _Request] = {}
        self._news: list[tuple[int, Piece | ManyhopError]] = []
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._silent = {
            number
            for number, token in self._tokenizer.get_added_tokens_decoder().items()
            if token.special and token.content not in THINKING_TAGS
        }
        ends = read_json(folder / "generation_config.json").get("eos_token_id", [])
        self._ends = set(ends) if isinstance(ends, list) else {ends}
        self._blocks = max(settings.cache_tokens // _BLOCK_TOKENS, self._blocks_for(context))
        scheduler = genai.SchedulerConfig()
        scheduler.num_kv_blocks = self._blocks
        scheduler.max_num_batched_tokens = _STEP_TOKENS
        scheduler.enable_prefix_caching = settings.prefix_cache
        properties = cpu_properties(settings.threads)
        # Activations are rounded to int8 in groups. GenAI's 32 make prefill a quarter slower than
        # 128, and larger ones are no faster.
        width = read_json(folder / "config.json").get("hidden_size", 32)
        properties["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = math.gcd(width, 128)
        if settings.speculate:
            properties["prompt_lookup"] = True
        self._start = partial(
            genai.ContinuousBatchingPipeline, folder, scheduler, "CPU", properties
        )
        self._pipeline = self._start()

    def serve(self, owner: Connection) -> None:
        """Receives (number, request, or None to abort). Sends (news, requests still held)."""
        while True:
            # With nothing to do, this sleeps in `recv`.
            while owner.poll() or not (
                self._requests or self._pipeline.has_non_finished_requests()
            ):
                number, work = owner.recv()
                if work is None:
                    self._drop(number)
                    self._report(owner)
                else:
                    self._requests[number] = _Request(*work)
            self._admit()
            self._step()
            for number, request in list(self._requests.items()):
                if request.handle is not None:
                    self._collect(number, request)
            if self._news:
                self._report(owner)

    def _step(self) -> None:
        try:
            self._pipeline.step()
        except RuntimeError as error:
            # One pattern that the grammar compiler refuses leaves the whole step half done.
            for number, request in list(self._requests.items()):
                if request.handle is not None:
                    self._tell(number, Unavailable(f"the generator failed: {_cause(error)}"))
            del self._pipeline
            self._pipeline = self._start()

    def _report(self, owner: Connection) -> None:
        owner.send((self._news, len(self._requests)))
        self._news = []

    def _blocks_for(self, tokens: int) -> int:
        return (tokens + self._settings.speculate) // _BLOCK_TOKENS + 2

    def _admit(self) -> None:
        """Start the most urgent requests, while each has room to finish and prefill has room."""
        for number, request in sorted(self._requests.items(), key=lambda r: r[1].asked.priority):
            if request.handle is not None:
                continue
            running = [r for r in self._requests.values() if r.handle is not None]
            blocks = (
                self._blocks_for(len(r.ids) + r.asked.max_tokens) for r in (*running, request)
            )
            if (
                len(running) >= self._settings.max_running
                or sum(blocks) > self._blocks
                or sum(len(r.ids) for r in running if not r.written) >= _STEP_TOKENS
            ):
                return
            try:
                ids = ov.Tensor(np.array([request.ids], np.int64))
                request.handle = self._pipeline.add_request(
                    number, ids, self._config(request.asked)
                )
            except RuntimeError as error:
                self._tell(number, BadInput(f"the generator refused the request: {_cause(error)}"))

    def _config(self, asked: Generation) -> Any:
        config = genai.GenerationConfig(
            max_new_tokens=asked.max_tokens, stop_token_ids=self._ends, logprobs=1
        )
        if asked.temperature > 0:
            config.do_sample, config.temperature = True, asked.temperature
            config.rng_seed = int(np.random.default_rng(asked.seed).integers(2**31))
        if self._settings.speculate:
            config.num_assistant_tokens, config.max_ngram_size = self._settings.speculate, _NGRAM
        if asked.regex:
            config.structured_output_config = genai.StructuredOutputConfig(regex=asked.regex)
        return config

    def _collect(self, number: int, request: _Request) -> None:
        tokens: list[int] = []
        logprobs: list[float] = []
        while request.handle.can_read():
            for output in request.handle.read().values():
                tokens += output.generated_ids
                logprobs += output.generated_log_probs
        status = request.handle.get_status()
        if status == genai.GenerationStatus.IGNORED:
            self._tell(number, Unavailable("the generator's cache is full; raise cache_tokens"))
            return
        request.written += len(tokens)
        finish: Literal["stop", "length"] | None = None
        if self._ends.intersection(tokens):
            finish = "stop"
        elif status != genai.GenerationStatus.RUNNING:
            finish = "length" if request.written >= request.asked.max_tokens else "stop"
        shown = (token for token in tokens if token not in self._silent)
        text = "".join(request.decoder.step(self._tokenizer, token) or "" for token in shown)
        if piece := request.reply.add(text, request.written, next(iter(logprobs), None), finish):
            self._tell(number, piece)

    def _tell(self, number: int, news: Piece | ManyhopError) -> None:
        self._news.append((number, news))
        if not isinstance(news, Piece) or news.finish:
            self._drop(number)

    def _drop(self, number: int) -> None:
        request = self._requests.pop(number, None)
        if request is not None and request.handle is not None:
            request.handle.cancel()


def _cause(error: RuntimeError) -> str:
    """GenAI's message without the place in its source."""
    return re.sub(r".*\.[ch](c|pp):\d+:", "", str(error), flags=re.DOTALL).strip()


def main(owner: Connection) -> None:
    # A terminal or a supervisor signals the whole group, but the owner may still be draining.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        engine = Engine(*owner.recv())
        owner.send(([], 0))
        engine.serve(owner)
    except (EOFError, ConnectionError):
        pass


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
