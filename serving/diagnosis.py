"""The checks of `manyhop doctor`. None downloads, converts or loads a model."""

import os
import platform
import shutil
from collections.abc import Iterator
from typing import Literal

import psutil

from manyhop.engine.errors import ManyhopError
from manyhop.engine.models import loading
from manyhop.engine.models.libraries import installed, uses_gpu
from manyhop.engine.records import Record
from manyhop.engine.retrieval.manifest import EmbedderLabel
from manyhop.engine.retrieval.storage import Storage
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.documents import DocumentStore
from manyhop.engine.store.keys import KeyStore

_GB = 10**9
_MEMORY_GB = 10
_DISK_GB = 2


class Check(Record):
    area: str
    status: Literal["ok", "warning", "error"] = "ok"
    detail: str
    fix: str | None = None


def _check(area: str, detail: str, fix: str, *, passed: bool, fatal: bool = False) -> Check:
    if passed:
        return Check(area=area, detail=detail)
    return Check(area=area, status="error" if fatal else "warning", detail=detail, fix=fix)


def _hardware(settings: Settings) -> Iterator[Check]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    yield Check(area="hardware", detail=f"{cores} usable cores, {platform.machine()}")
    memory = psutil.virtual_memory()
    yield _check(
        "hardware",
        f"{memory.total / _GB:.0f} GB of memory, {memory.available / _GB:.0f} GB free",
        f"the default models are sized for {_MEMORY_GB} GB; or set models.generator.url",
        passed=memory.available >= _MEMORY_GB * _GB,
    )
    folder = next(path for path in (settings.data, *settings.data.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    detail = f"{free / _GB:.0f} GB of disk free for {settings.data}"
    yield _check("hardware", detail, "free some, or move --data", passed=free >= _DISK_GB * _GB)
    if uses_gpu(settings.models):
        import torch

        cards = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
        fix = 'install the driver and manyhop[gpu], or set models.device = "cpu"'
        detail = f"GPU: {', '.join(cards) or 'none that torch can use'}"
        yield _check("hardware", detail, fix, passed=bool(cards), fatal=True)
    else:
        idle = settings.models.device == "auto" and shutil.which("nvidia-smi")
        fix = (
            "this machine has NVIDIA's driver; to use a GPU, install manyhop[gpu] in place of [cpu]"
        )
        yield _check("hardware", "the models run on the CPU", fix, passed=not idle)


def _packages(_: Settings) -> Iterator[Check]:
    names = ("manyhop", "ray", "torch", "openvino-genai", "vllm", "faiss-cpu", "faiss-gpu")
    found = {name: version for name in names if (version := installed(name))}
    yield _check(
        "packages",
        ", ".join(f"{name} {version}" for name, version in found.items()),
        "install exactly one of manyhop[cpu] and manyhop[gpu], in a new environment",
        passed=("faiss-cpu" in found) != ("faiss-gpu" in found),
        fatal=True,
    )


def _models(settings: Settings) -> Iterator[Check]:
    for role, name, backend, prepared in loading.readiness(settings):
        detail = f"{role}: {name} on {backend}{'' if prepared else ', not prepared'}"
        yield _check("models", detail, "run `manyhop pull`", passed=prepared)


def _store(settings: Settings) -> Iterator[Check]:
    if not settings.has_store():
        fix = "run `manyhop ingest PATH`, or give --data"
        yield _check("store", f"none yet in {settings.data}", fix, passed=False)
        return
    database = open_database(settings)
    try:
        yield Check(area="store", detail=database.url.set(query={}).render_as_string())
        keys = KeyStore(database).list()
        live = sum(key.revoked_at is None for key in keys)
        detail = f"{live} live keys" if keys else "no keys, so only this machine may call"
        yield _check(
            "store", detail, "run `manyhop keys create NAME`", passed=bool(live or not keys)
        )
        store = DocumentStore(database)
        if not (collections := store.collections()):
            yield _check("index", "no documents", "run `manyhop ingest PATH`", passed=False)
        for name in collections:
            yield from _guarded("index", _collection(settings, store, name))
    finally:
        database.dispose()


def _collection(settings: Settings, store: DocumentStore, name: str) -> Iterator[Check]:
    manifest, storage = store.manifest(name), Storage(settings)
    segments = manifest.segments
    live = sum(segment.live for segment in segments)
    yield Check(area="index", detail=f"{name}: {live:,} passages in {len(segments)} segments")
    manifest.check_embedder(EmbedderLabel.of(settings))
    for part in filter(None, (part for s in segments for part in (s.text, s.vectors))):
        storage.fetch(part)  # It verifies the checksums.
    if waiting := sum(segment.live for segment in segments if segment.vectors is None):
        detail = f"{name}: {waiting:,} passages are found by keyword only"
        yield _check("index", detail, "run the same `manyhop ingest` again", passed=False)
    if dead := sum(segment.dead for segment in segments):
        detail = f"{name}: {dead:,} deleted passages are still on disk"
        yield _check("index", detail, "run `manyhop documents compact`", passed=False)


def _guarded(area: str, checks: Iterator[Check]) -> Iterator[Check]:
    """A failure is a finding, and the other checks go on. Our errors name their own remedy."""
    try:
        yield from checks
    except (ManyhopError, OSError) as error:
        yield Check(area=area, status="error", detail=str(error))


def diagnose(settings: Settings) -> list[Check]:
    areas = {"hardware": _hardware, "packages": _packages, "models": _models, "store": _store}
    return [c for area, run in areas.items() for c in _guarded(area, run(settings))]
