"""Which model fills each role, and how it runs."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from manyhop.engine.records import Section

SHIPPED_ADAPTERS = Path(__file__).parent / "adapters"
CPU_GENERATOR = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GPU_GENERATOR = "Qwen/Qwen3-4B-Instruct-2507"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class ModelChoice(Section):
    name: str
    """A Hugging Face id or a folder."""
    adapter: Path | None = None
    """A folder with a PEFT LoRA adapter for this model."""
    languages: tuple[str, ...] = ("en",)
    """Text in any other language bypasses the model; "*" is all."""
    threads: int = Field(0, ge=0)
    """Processor threads for one call; 0 is every core that the process may use."""


class EncoderSettings(ModelChoice):
    precision: Literal["int8", "float"] = "int8"
    """On a CPU; `float` is bf16 where the processor has it. A GPU always runs half precision."""
    max_tokens: int = Field(512, ge=32)
    """Longer input loses the end of its text, never its question."""


class EmbedderSettings(EncoderSettings):
    name: str = "intfloat/e5-small-v2"
    """A Hugging Face id or a folder."""
    pooling: Literal["mean", "cls"] = "mean"
    query_prefix: str | None = None
    """Unset, it is "query: " for an E5 model and empty for others."""
    passage_prefix: str | None = None
    """Unset, it is "passage: " for an E5 model and empty for others."""

    def prefix(self, kind: Literal["query", "passage"]) -> str:
        chosen = self.query_prefix if kind == "query" else self.passage_prefix
        if chosen is not None:
            return chosen
        return f"{kind}: " if "e5" in Path(self.name).name.lower().split("-") else ""


class GeneratorSettings(ModelChoice):
    name: str = "auto"
    """A Hugging Face id, a folder or the server's name for it; `auto` goes by the backend."""
    backend: Literal["auto", "openvino", "vllm", "openai"] = "auto"
    """`auto` is `openai` if `url` is set, else `vllm` on a GPU, else `openvino`."""
    context_tokens: int = Field(8192, ge=64)
    """The most for a prompt and its reply together; a model's own limit lowers it."""
    max_running: int = Field(16, ge=1)
    """Requests that OpenVINO decodes together. Others wait, by priority."""
    precision: Literal["int8", "int4", "float"] = "int8"
    """Of the weights under OpenVINO."""
    cache_tokens: int = Field(8192, ge=64)
    """The size of OpenVINO's KV and prefix cache; never less than one context."""
    prefix_cache: bool = True
    """Reuse the work on a prompt's start. A reused start rounds a little differently."""
    speculate: int = Field(0, ge=0, le=16)
    """Tokens guessed at each step by looking them up in the prompt; 0 is off."""
    gpu_memory: float = Field(0.6, gt=0, le=1)
    """vLLM's share of the card. The planner and the encoders need the rest."""
    tensor_parallel: int = Field(1, ge=1)
    """GPUs that one vLLM replica spans."""
    vllm_options: dict[str, Any] = {}
    """Further arguments of vLLM's engine, such as `enforce_eager` or `quantization`."""
    url: str | None = Field(None, pattern=r"^https?://")
    """An OpenAI-compatible server, such as http://127.0.0.1:8001/v1."""
    api_key: SecretStr | None = None
    tokenizer: str | None = None
    """Where the server's model has its tokenizer, if not under `name`; "bytes" counts those."""
    regex_field: str = "structured_outputs.regex"
    """The request field that constrains the server's decoding: `regex` for SGLang, "" for none."""
    extra_body: dict[str, Any] = {}
    """Further fields for every request to the server."""
    timeout_s: float = Field(120, gt=0)
    """The longest silence from the server."""

    @model_validator(mode="after")
    def _server_is_named(self) -> "GeneratorSettings":
        if self.backend == "openai" and not self.url:
            raise ValueError("the openai backend needs `url`")
        return self


class ModelSettings(Section):
    profile: Literal["english", "multilingual"] = "english"
    """Chooses the embedder, unless that has a `name`. Changing it needs a rebuilt index."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is the GPU if this process can use one."""
    cache: Path | None = None
    """Where converted models are kept; unset, `manyhop/models` in the user's cache folder."""
    embedder: EmbedderSettings = Field(EmbedderSettings(), validate_default=True)
    reranker: EncoderSettings = EncoderSettings(name="cross-encoder/ms-marco-MiniLM-L6-v2")
    """With no `adapter`, the default model gets the one that ships with manyhop."""
    reader: EncoderSettings = EncoderSettings(name="deepset/roberta-base-squad2")
    """Likewise."""
    entailment: EncoderSettings = EncoderSettings(name="cross-encoder/nli-deberta-v3-small")
    """Likewise."""
    generator: GeneratorSettings = GeneratorSettings()
    planner: GeneratorSettings = GeneratorSettings(
        name="HuggingFaceTB/SmolLM2-135M-Instruct",
        context_tokens=2048,
        cache_tokens=4096,
        prefix_cache=False,
        speculate=5,
        gpu_memory=0.08,
    )
    """With no `adapter`, the default model gets the one that ships with manyhop."""

    @field_validator("embedder")
    @classmethod
    def _follow_profile(cls, given: EmbedderSettings, info: ValidationInfo) -> EmbedderSettings:
        if info.data.get("profile") != "multilingual" or "name" in given.model_fields_set:
            return given
        # The profile's values still count as unset, so a later profile replaces them.
        chosen: dict[str, Any] = {"name": MULTILINGUAL_EMBEDDER, "languages": ("*",)}
        chosen |= given.model_dump(exclude_unset=True)
        return EmbedderSettings.model_construct(given.model_fields_set, **chosen)
