"""The two ways to run an encoder: OpenVINO on a CPU, torch on a GPU."""

import json
import threading
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from manyhop.engine.models.files import Task, download
from manyhop.engine.models.libraries import cpu_properties, import_openvino
from manyhop.engine.models.settings import ModelChoice

_first_call = threading.Lock()


class Runtime(Protocol):
    tokenizer: Any
    config: dict[str, Any]
    """The model's config.json."""
    batch_tokens: int
    """Larger batches gain no speed, and hold up other callers."""
    width_step: int
    """Inputs are padded to a multiple of it; each new shape costs a compilation."""

    def __call__(self, inputs: NDArray[np.int64]) -> NDArray[np.float32]:
        """From token ids, mask and segment ids, stacked as (3, batch, width)."""


class OpenVinoRuntime:
    batch_tokens = 512
    width_step = 8

    def __init__(self, folder: Path, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        core = import_openvino().Core()
        properties = cpu_properties(threads) | {"PERFORMANCE_HINT": "LATENCY"}
        model = core.compile_model(folder / "openvino_model.xml", "CPU", properties)
        self._request = model.create_infer_request()
        # The bindings set themselves up in the first call of a process. If two threads make it at
        # once, one waits for the other while it holds the interpreter lock, and both hang.
        with _first_call:
            self(np.array([[[0] * 8], [[1] * 8], [[0] * 8]], np.int64))

    def __call__(self, inputs: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.asarray(self._request.infer(list(inputs))[0], np.float32)


class TorchRuntime:
    def __init__(self, settings: ModelChoice, task: Task, device: str) -> None:
        from manyhop.engine.models.networks import EncoderNetwork, load_tokenizer

        folder = download(settings.name)
        network = EncoderNetwork(folder, settings.adapter, task)
        self.tokenizer = load_tokenizer(folder).backend_tokenizer
        self.config: dict[str, Any] = network.model.config.to_dict()
        self.batch_tokens, self.width_step = (512, 8) if device == "cpu" else (32768, 128)
        self._network = network if device == "cpu" else network.half().to(device)
        self._device = device

    def __call__(self, inputs: NDArray[np.int64]) -> NDArray[np.float32]:
        import torch

        with torch.inference_mode():
            output = self._network(*torch.from_numpy(inputs).to(self._device))
        return np.asarray(output.float().cpu().numpy(), np.float32)
