"""Models on disk: downloaded once, converted once, and never looked up online again."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

from filelock import FileLock

from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.models.libraries import installed
from manyhop.engine.models.settings import ModelChoice
from manyhop.engine.records import Record

Task = Literal["mean", "cls", "classify", "read", "generate"]
"""What a model outputs; the first two are an embedder's poolings."""

_ENCODER_FORMAT, _GENERATOR_FORMAT = 2, 1
"""Raise one when its conversion changes, so that older results are not used."""
_TEXT_FILES = [
    *("config.json", "generation_config.json", "chat_template.jinja", "tokenizer*"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model"),
]


class Recipe(Record):
    """Everything that decides a converted model."""

    name: str
    adapter: Path | None
    task: Task
    precision: str


def downloaded(name: str, *, weights: bool = True) -> Path | None:
    """The folder of a model's files, if this machine has them all."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:  # A path, not a hub id.
        return None
    found = isinstance(config, str) and _complete(Path(config).parent, weights)
    return Path(str(config)).parent if found else None


def download(name: str, *, weights: bool = True) -> Path:
    """The folder of a model's files. The hub is asked only if some are missing."""
    if folder := downloaded(name, weights=weights):
        return folder
    from huggingface_hub import snapshot_download

    try:
        patterns = _TEXT_FILES + ["model*.safetensors*"] * weights
        folder = Path(snapshot_download(name, allow_patterns=patterns))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise Unavailable(f"model {name} is no folder and cannot be downloaded: {cause}") from error
    if not _complete(folder, weights):
        raise BadInput(f"model {name} lacks a tokenizer or weights in the safetensors format")
    return folder


def _complete(folder: Path, weights: bool) -> bool:
    """An interrupted download leaves whole files, but not all of them."""
    needed = {"tokenizer_config.json"}
    if not any(folder.glob("vocab.*")):
        needed.add("tokenizer.json")
    if weights and (index := folder / "model.safetensors.index.json").exists():
        needed.update(json.loads(index.read_bytes())["weight_map"].values())
    elif weights:
        needed.add("model.safetensors")
    return all((folder / name).exists() for name in needed)


def identity(model: ModelChoice) -> str:
    """The model's name, with a digest of its adapter. The same on every machine."""
    if model.adapter is None:
        return model.name
    digest = hashlib.sha256()
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        try:
            digest.update((model.adapter.expanduser() / name).read_bytes())
        except OSError as error:
            raise BadInput(f"{model.adapter} is not a LoRA adapter: {error}") from None
    _require_own_base(model.name, model.adapter.expanduser())
    return f"{model.name}+{digest.hexdigest()[:12]}"


def _require_own_base(name: str, adapter: Path) -> None:
    """PEFT merges an adapter into any model of the same width, which then answers wrongly.

    A folder's name says nothing of its model. A mirror or a quantised copy keeps the name's start.
    """
    try:
        config = json.loads((adapter / "adapter_config.json").read_bytes())
    except ValueError as error:
        raise BadInput(f"{adapter} is not a LoRA adapter: {error}") from None
    base = config.get("base_model_name_or_path") or ""
    if all(re.fullmatch(r"\w[\w.-]*/[\w.-]+", n) and not Path(n).is_dir() for n in (name, base)):
        one, other = (re.sub(r"[\W_]", "", n.partition("/")[2]).lower() for n in (name, base))
        if not (one.startswith(other) or other.startswith(one)):
            raise BadInput(
                f"the adapter {adapter} was trained on {base}, not {name}; "
                f'give that model `name = "{base}"`, or unset its adapter and train a new one'
            )


def converted_folder(model: ModelChoice, task: Task, precision: str, cache: Path | None) -> Path:
    """Where the model belongs in OpenVINO's format. The folder is complete if it exists."""
    source = Path(model.name).expanduser()
    # A folder can be trained again in place.
    stamps = [(f.name, f.stat().st_mtime_ns) for f in sorted(source.glob("*.safetensors"))]
    form = _GENERATOR_FORMAT if task == "generate" else _ENCODER_FORMAT
    key = repr((identity(model), stamps, task, precision, installed("openvino"), form))
    root = (cache or _default_cache()).expanduser()
    return root / f"{source.name}-{precision}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def prepared(model: ModelChoice, task: Task, precision: str, cache: Path | None) -> Path:
    """The model's converted folder, made now if it is not there yet."""
    target = converted_folder(model, task, precision, cache)
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            folder = str(download(model.name))
            _convert(
                Recipe(name=folder, adapter=model.adapter, task=task, precision=precision), target
            )
    return target


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "manyhop" / "models"


def _convert(recipe: Recipe, target: Path) -> None:
    """In a process of its own, which returns its memory and keeps torch out of this one."""
    for abandoned in target.parent.glob(f"{target.name}.*.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)
    partial = Path(f"{target}.{os.getpid()}.partial")
    module = "manyhop.engine.models.conversion"
    result = subprocess.run(
        [sys.executable, "-P", "-m", module, recipe.model_dump_json(), partial],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        shutil.rmtree(partial, ignore_errors=True)
        killed = result.returncode < 0
        cause = "killed, perhaps for memory" if killed else result.stderr.strip().split("\n")[-1]
        error = Unavailable(f"cannot convert {recipe.name}: {cause}")
        error.add_note(result.stderr[-4000:])
        raise error
    partial.rename(target)
