"""Builds each role's model from the settings, downloading and converting it on first use."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from manyhop.engine.errors import BadInput
from manyhop.engine.models.encoders import EncoderEmbedder, EncoderVerifier
from manyhop.engine.models.files import Task, download, prepared
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.libraries import installed, uses_gpu
from manyhop.engine.models.openai_generator import OpenAiGenerator
from manyhop.engine.models.openvino_generator import OpenVinoGenerator
from manyhop.engine.models.runtimes import OpenVinoRuntime, Runtime, TorchRuntime
from manyhop.engine.models.settings import (
    CPU_GENERATOR,
    GPU_GENERATOR,
    SHIPPED_PLANNER,
    EncoderSettings,
    GeneratorSettings,
    ModelSettings,
)
from manyhop.engine.settings import Settings


def load_embedder(settings: Settings) -> EncoderEmbedder:
    return EncoderEmbedder(settings.models.embedder, _runtime(settings.models, "embedder"))


def load_verifier(settings: Settings) -> EncoderVerifier:
    runtimes = (_runtime(settings.models, role) for role in ("reranker", "reader", "entailment"))
    return EncoderVerifier(settings.models, *runtimes)


def load_generator(settings: Settings) -> BaseGenerator:
    return _generator(settings.models, chosen_generator(settings.models))


def load_planner(settings: Settings) -> BaseGenerator:
    return _generator(settings.models, chosen_planner(settings.models))


def pull(settings: Settings, progress: Callable[[str], object] | None = None) -> None:
    """Download and convert every model, so that nothing needs the network afterwards.

    `progress` is given a description of each model as its turn comes.
    """
    models = settings.models
    jobs = {
        f"{role} {getattr(models, role).name}": partial(_encoder_files, models, role)
        for role in _TASKS
    }
    writers = {"planner": chosen_planner(models), "generator": chosen_generator(models)}
    for role, chosen in writers.items():
        jobs[f"{role} {chosen.name}"] = partial(_generator_files, models, chosen)
    for description, job in jobs.items():
        if progress:
            progress(description)
        job()


def chosen_generator(models: ModelSettings) -> GeneratorSettings:
    """The generator's settings, with each `auto` decided for this machine."""
    return _decided(models, models.generator)


def chosen_planner(models: ModelSettings) -> GeneratorSettings:
    """The planner's settings, with each `auto` decided and the shipped adapter filled in."""
    chosen = _decided(models, models.planner)
    is_default = chosen.name == ModelSettings().planner.name and chosen.backend != "openai"
    if is_default and chosen.adapter is None and SHIPPED_PLANNER.is_dir():
        return chosen.model_copy(update={"adapter": SHIPPED_PLANNER})
    return chosen


def _decided(models: ModelSettings, chosen: GeneratorSettings) -> GeneratorSettings:
    backend, name = chosen.backend, chosen.name
    if backend == "auto":
        backend = "openai" if chosen.url else "vllm" if uses_gpu(models) else "openvino"
    if name == "auto" and backend != "openai":
        name = GPU_GENERATOR if backend == "vllm" and uses_gpu(models) else CPU_GENERATOR
    return chosen.model_copy(update={"backend": backend, "name": name})


def _generator(models: ModelSettings, chosen: GeneratorSettings) -> BaseGenerator:
    if chosen.backend == "openai":
        return OpenAiGenerator(chosen)
    folder = _generator_files(models, chosen)
    if chosen.backend == "openvino":
        return OpenVinoGenerator(chosen, folder)
    from manyhop.engine.models.vllm_generator import VllmGenerator

    return VllmGenerator(chosen, folder)


def _generator_files(models: ModelSettings, chosen: GeneratorSettings) -> Path:
    if chosen.backend == "openai":
        OpenAiGenerator(chosen)  # It fetches the tokenizer of whichever model the server names.
        return Path()
    if not find_spec("vllm" if chosen.backend == "vllm" else "openvino_genai"):
        extra = "gpu" if chosen.backend == "vllm" else "cpu"
        raise BadInput(f'the {chosen.backend} backend needs: pip install "manyhop[{extra}]"')
    if chosen.backend == "vllm":
        return download(chosen.name)
    return prepared(chosen, "generate", chosen.precision, models.cache)


_TASKS: dict[str, Task] = {
    "embedder": "mean",
    "reranker": "classify",
    "reader": "read",
    "entailment": "classify",
}


def _task(models: ModelSettings, role: str) -> Task:
    return models.embedder.pooling if role == "embedder" else _TASKS[role]


def _needs_torch(models: ModelSettings) -> bool:
    return uses_gpu(models) or not installed("openvino")


def _encoder_files(models: ModelSettings, role: str) -> Path:
    chosen: EncoderSettings = getattr(models, role)
    if _needs_torch(models):
        return download(chosen.name)
    return prepared(chosen, _task(models, role), chosen.precision, models.cache)


def _runtime(models: ModelSettings, role: str) -> Runtime:
    chosen: EncoderSettings = getattr(models, role)
    if _needs_torch(models):
        return TorchRuntime(chosen, _task(models, role), "cuda" if uses_gpu(models) else "cpu")
    return OpenVinoRuntime(_encoder_files(models, role), chosen.threads)
