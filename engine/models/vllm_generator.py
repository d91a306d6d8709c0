"""The GPU generator: a thin wrapper of vLLM's async engine."""

import copy
import itertools
import os
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any, Literal

from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.models.files import identity
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.prompting import TokenizedFormat, read_json
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.models.reply import Reply
from manyhop.engine.models.settings import GeneratorSettings

_ENVIRONMENT = {
    # Otherwise vLLM reports usage, and aims a socket at a public address to learn its own.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # This process has threads by now, which a fork would copy mid-work.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "WARNING",
}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 512)


class VllmGenerator(BaseGenerator):
    _prompts: TokenizedFormat

    def __init__(self, settings: GeneratorSettings, folder: Path) -> None:
        super().__init__(TokenizedFormat(folder), settings.context_tokens)
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from vllm import AsyncEngineArgs
        from vllm.lora.request import LoRARequest
        from vllm.v1.engine.async_llm import AsyncLLM

        self._name, self._adapter = identity(settings), None
        options: dict[str, Any] = {
            "model": str(folder),
            "served_model_name": self._name,
            "max_model_len": self._context,
            "enable_prefix_caching": settings.prefix_cache,
            "scheduling_policy": "priority",
            "gpu_memory_utilization": settings.gpu_memory,
            "tensor_parallel_size": settings.tensor_parallel,
        }
        if settings.speculate:
            options["speculative_config"] = {
                "method": "ngram",
                "num_speculative_tokens": settings.speculate,
                "prompt_lookup_min": 1,
                "prompt_lookup_max": 3,
            }
        if settings.adapter is not None:
            adapter = settings.adapter.expanduser()
            rank = _rank(adapter)
            # Two, so that a candidate's requests are batched with the live adapter's.
            options["enable_lora"], options["max_loras"] = True, 2
            options["max_lora_rank"] = next((r for r in _LORA_RANKS if r >= rank), rank)
            self._adapter = LoRARequest("adapter", 1, str(adapter))
        options |= settings.vllm_options
        self._engine = AsyncLLM.from_engine_args(AsyncEngineArgs(**options))
        self._most_rank = options.get("max_lora_rank", 16) if options.get("enable_lora") else 0
        # vLLM would keep the old weights for a number that is used again.
        self._adapter_numbers = itertools.count(2)
        self._owns_engine = True

    def with_adapter(self, adapter: Path) -> "VllmGenerator":
        """The same engine with another LoRA. Raises BadInput if it was started with no room."""
        from vllm.lora.request import LoRARequest

        if _rank(adapter) > self._most_rank:
            raise BadInput(
                f"vLLM has no room for an adapter of rank {_rank(adapter)}; set enable_lora and "
                "max_lora_rank in models.planner.vllm_options"
            )
        other = copy.copy(self)
        other._adapter = LoRARequest(adapter.name, next(self._adapter_numbers), str(adapter))
        other._owns_engine, other.in_flight = False, 0
        return other

    async def _stream(self, request: Generation, reply: Reply) -> AsyncGenerator[Piece, None]:
        from vllm.exceptions import VLLMClientError, VLLMError
        from vllm.inputs.engine import tokens_input

        outputs = self._engine.generate(
            tokens_input(self._prompts.encode(request.prompt)),
            _sampling(request),
            uuid.uuid4().hex,
            lora_request=self._adapter,
            priority=request.priority,
        )
        tokens = 0
        try:
            async with aclosing(outputs):
                async for output in outputs:
                    [new] = output.outputs
                    tokens += len(new.token_ids)
                    logprob = new.logprobs[0][new.token_ids[0]].logprob if new.logprobs else None
                    if piece := reply.add(new.text, tokens, logprob, _finish(new.finish_reason)):
                        yield piece
        except (VLLMClientError, ValueError) as error:
            raise BadInput(f"the generator refused the request: {error}") from error
        except VLLMError as error:
            raise Unavailable(f"the generator failed: {error.__cause__ or error!r}") from error

    def metrics(self) -> dict[str, float]:
        from vllm.v1.metrics.reader import Counter, Gauge, get_metrics_snapshot

        values = super().metrics()
        values["manyhop_generator_engine_requests"] = self._engine.get_num_unfinished_requests()
        for metric in get_metrics_snapshot():
            if (
                isinstance(metric, Counter | Gauge)
                and metric.labels.get("model_name") == self._name
            ):
                name = "manyhop_" + metric.name.replace(":", "_")
                values[name] = values.get(name, 0) + metric.value
        return values

    def check_health(self) -> None:
        if self._engine.errored:
            raise Unavailable("the generator's engine has stopped")

    def close(self) -> None:
        if self._owns_engine:
            self._engine.shutdown()


def _rank(adapter: Path) -> int:
    config = read_json(adapter / "adapter_config.json")
    return int(max([config["r"], *(config.get("rank_pattern") or {}).values()]))


def _sampling(request: Generation) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    return SamplingParams(
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        seed=request.seed,
        logprobs=0,
        structured_outputs=StructuredOutputsParams(regex=request.regex) if request.regex else None,
        # Some models' thinking tags are special tokens, and the reply filter has to see them.
        skip_special_tokens=False,
        output_kind=RequestOutputKind.DELTA,
    )


def _finish(reason: str | None) -> Literal["stop", "length"] | None:
    if reason is None:
        return None
    if reason not in ("stop", "length"):
        raise Unavailable(f"the generator ended a reply early: {reason}")
    return "stop" if reason == "stop" else "length"
