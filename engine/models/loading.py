"""Builds each role's model from the settings, downloading and converting it on first use."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypeVar

from manyhop.engine.errors import BadInput
from manyhop.engine.models.encoders import EncoderEmbedder, EncoderVerifier
from manyhop.engine.models.files import Task, converted_folder, download, downloaded, prepared
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.libraries import uses_gpu
from manyhop.engine.models.openai_generator import OpenAiGenerator
from manyhop.engine.models.openvino_generator import OpenVinoGenerator
from manyhop.engine.models.prompting import read_json
from manyhop.engine.models.runtimes import OpenVinoRuntime, Runtime, TorchRuntime
from manyhop.engine.models.settings import (
    CPU_GENERATOR,
    GPU_GENERATOR,
    SHIPPED_ADAPTERS,
    EncoderSettings,
    GeneratorSettings,
    ModelSettings,
)
from manyhop.engine.models.trained import Planner, fetched
from manyhop.engine.models.vllm_generator import VllmGenerator
from manyhop.engine.settings import Settings

Choice = TypeVar("Choice", EncoderSettings, GeneratorSettings)


class _Role(NamedTuple):
    model: EncoderSettings | GeneratorSettings
    task: Task
    backend: str


class Readiness(NamedTuple):
    role: str
    name: str
    backend: str
    prepared: bool


def load_embedder(settings: Settings) -> EncoderEmbedder:
    return EncoderEmbedder(settings.models.embedder, _runtime(settings.models, "embedder"))


def load_verifier(settings: Settings) -> EncoderVerifier:
    reranker, reader, entailment = (
        _runtime(settings.models, role) for role in ("reranker", "reader", "entailment")
    )
    reward = partial(_reward_runtime, settings)
    return EncoderVerifier(settings.models, reranker, reader, entailment, reward)


def _reward_runtime(settings: Settings, id: str) -> Runtime:
    """A reward model is a cross-encoder, so it runs as the reranker does."""
    adapter = fetched(settings, id)
    base = read_json(adapter / "adapter_config.json")["base_model_name_or_path"]
    changed = settings.changed({"models": {"reranker": {"name": base, "adapter": adapter}}})
    return _runtime(changed.models, "reranker")


def load_generator(settings: Settings) -> BaseGenerator:
    return _generator(settings.models, chosen_generator(settings.models))


def load_planner(settings: Settings) -> Planner:
    chosen = chosen_planner(settings.models)
    configured = _generator(settings.models, chosen)

    def adapted(id: str) -> BaseGenerator:
        if chosen.backend == "openai":
            raise BadInput("a planner on another server cannot load a trained adapter from here")
        adapter = fetched(settings, id)
        if isinstance(configured, VllmGenerator):
            return configured.with_adapter(adapter)
        # Merged into the weights and converted, an adapter costs OpenVINO no time.
        return _generator(settings.models, chosen.model_copy(update={"adapter": adapter}))

    return Planner(configured, adapted)


def pull(settings: Settings, progress: Callable[[str], object] | None = None) -> None:
    """Download and convert every model, so that nothing needs the network afterwards.

    `progress` is given a description of each model that takes any work.
    """
    for name, role in _roles(settings.models).items():
        if isinstance(role.model, GeneratorSettings) and role.backend == "openai":
            OpenAiGenerator(role.model)  # It fetches the tokenizer of the server's model.
        elif not _is_ready(settings.models, role):
            if progress:
                progress(f"Preparing the {name}, {role.model.name}")
            _files(settings.models, role)


def readiness(settings: Settings) -> list[Readiness]:
    """What `pull` would find. It neither downloads nor converts."""
    return [
        Readiness(name, role.model.name, role.backend, _is_ready(settings.models, role))
        for name, role in _roles(settings.models).items()
    ]


def chosen_generator(models: ModelSettings) -> GeneratorSettings:
    """The generator's settings, with each `auto` decided for this machine."""
    return _decided(models, models.generator)


def chosen_planner(models: ModelSettings) -> GeneratorSettings:
    """The planner's settings, with each `auto` decided and the shipped adapter filled in."""
    chosen = _decided(models, models.planner)
    return chosen if chosen.backend == "openai" else _with_shipped_adapter("planner", chosen)


def chosen_encoder(models: ModelSettings, role: str) -> EncoderSettings:
    """The settings of the reranker, reader or entailment model, with its shipped adapter."""
    chosen: EncoderSettings = getattr(models, role)
    return _with_shipped_adapter(role, chosen)


def _with_shipped_adapter(role: str, chosen: Choice) -> Choice:
    """An adapter fits only the model that it was trained on, which is the role's default."""
    is_default = chosen.name == getattr(ModelSettings(), role).name
    if is_default and chosen.adapter is None and (SHIPPED_ADAPTERS / role).is_dir():
        return chosen.model_copy(update={"adapter": SHIPPED_ADAPTERS / role})
    return chosen


def _decided(models: ModelSettings, chosen: GeneratorSettings) -> GeneratorSettings:
    backend, name = chosen.backend, chosen.name
    if backend == "auto":
        backend = "openai" if chosen.url else "vllm" if uses_gpu(models) else "openvino"
    if name == "auto" and backend != "openai":
        name = GPU_GENERATOR if backend == "vllm" and uses_gpu(models) else CPU_GENERATOR
    return chosen.model_copy(update={"backend": backend, "name": name})


def _roles(models: ModelSettings) -> dict[str, _Role]:
    runtime = "openvino" if find_spec("openvino") and not uses_gpu(models) else "torch"
    planner, generator = chosen_planner(models), chosen_generator(models)
    return {
        "embedder": _Role(models.embedder, models.embedder.pooling, runtime),
        "reranker": _Role(chosen_encoder(models, "reranker"), "classify", runtime),
        "reader": _Role(chosen_encoder(models, "reader"), "read", runtime),
        "entailment": _Role(chosen_encoder(models, "entailment"), "classify", runtime),
        "planner": _Role(planner, "generate", planner.backend),
        "generator": _Role(generator, "generate", generator.backend),
    }


def _is_ready(models: ModelSettings, role: _Role) -> bool:
    if role.backend == "openvino":
        return converted_folder(role.model, role.task, role.model.precision, models.cache).is_dir()
    return role.backend == "openai" or downloaded(role.model.name) is not None


def _files(models: ModelSettings, role: _Role) -> Path:
    extra = {"vllm": "gpu", "openvino": "cpu"}.get(role.backend)
    if extra and not find_spec(role.backend):
        raise BadInput(f'the {role.backend} backend needs: pip install "manyhop[{extra}]"')
    if role.backend == "openvino":
        return prepared(role.model, role.task, role.model.precision, models.cache)
    return download(role.model.name)


def _generator(models: ModelSettings, chosen: GeneratorSettings) -> BaseGenerator:
    if chosen.backend == "openai":
        return OpenAiGenerator(chosen)
    folder = _files(models, _Role(chosen, "generate", chosen.backend))
    return (VllmGenerator if chosen.backend == "vllm" else OpenVinoGenerator)(chosen, folder)


def _runtime(models: ModelSettings, name: str) -> Runtime:
    role = _roles(models)[name]
    if role.backend == "torch":
        return TorchRuntime(role.model, role.task, "cuda" if uses_gpu(models) else "cpu")
    return OpenVinoRuntime(_files(models, role), role.model.threads)
