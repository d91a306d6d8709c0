"""Importing the model libraries safely, and finding out what hardware they have."""

import os
import sys
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import Any

from manyhop.engine.errors import BadInput
from manyhop.engine.models.settings import ModelSettings


def installed(package: str) -> str | None:
    """The package's version, without importing it."""
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def hide_torchvision() -> None:
    """Call before importing transformers, which imports torchvision whenever it is installed.

    The converter's dependencies bring a CUDA build of it that cannot load beside CPU torch.
    """
    if "+cpu" in (installed("torch") or ""):
        sys.modules.setdefault("torchvision", None)  # type: ignore[arg-type]


def import_openvino() -> Any:
    """OpenVINO with its telemetry off. Call before importing NNCF, optimum or GenAI too."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    try:
        import openvino
    except ImportError:
        raise BadInput('models need OpenVINO on a CPU: pip install "manyhop[cpu]"') from None
    return openvino


def uses_gpu(settings: ModelSettings) -> bool:
    if settings.device != "auto":
        return settings.device == "cuda"
    # The `gpu` extra is known by vLLM. Without it, spare the seconds that importing torch takes.
    if not find_spec("vllm"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def cpu_properties(threads: int) -> dict[str, Any]:
    """Several of our processes share the cores, so none may pin its threads."""
    return {"ENABLE_CPU_PINNING": False} | ({"INFERENCE_NUM_THREADS": threads} if threads else {})
