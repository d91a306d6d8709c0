"""Builds each role's model from the settings, downloading and converting it on first use."""

from manyhop.engine.models.encoders import EncoderEmbedder, EncoderVerifier
from manyhop.engine.models.files import Task, prepared
from manyhop.engine.models.libraries import installed, uses_gpu
from manyhop.engine.models.runtimes import OpenVinoRuntime, Runtime, TorchRuntime
from manyhop.engine.models.settings import EncoderSettings, ModelSettings
from manyhop.engine.settings import Settings


def load_embedder(settings: Settings) -> EncoderEmbedder:
    chosen = settings.models.embedder
    return EncoderEmbedder(chosen, _runtime(settings.models, chosen, chosen.pooling))


def load_verifier(settings: Settings) -> EncoderVerifier:
    models = settings.models
    return EncoderVerifier(
        models,
        _runtime(models, models.reranker, "classify"),
        _runtime(models, models.reader, "read"),
        _runtime(models, models.entailment, "classify"),
    )


def _runtime(models: ModelSettings, chosen: EncoderSettings, task: Task) -> Runtime:
    if uses_gpu(models):
        return TorchRuntime(chosen, task, "cuda")
    if not installed("openvino"):
        return TorchRuntime(chosen, task, "cpu")
    return OpenVinoRuntime(prepared(chosen, task, chosen.precision, models.cache), chosen.threads)
