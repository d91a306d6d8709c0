"""Parsing and embedding on Ray Data. The process that ingests still writes every segment."""

import asyncio
import tempfile
import warnings
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from manyhop.engine.errors import Unavailable
from manyhop.engine.models.loading import load_embedder
from manyhop.engine.models.protocols import Embedder
from manyhop.engine.retrieval.vectors import Matrix
from manyhop.engine.retrieval.writing.workers import EMBED_BATCH, Parsed, parse_file
from manyhop.engine.settings import Settings

T = TypeVar("T")

_PARSED: TypeAdapter[Parsed] = TypeAdapter(Parsed)
_WAVE_BYTES = 128 << 20
"""Files travel by value, as other nodes need not see the paths; this many are under way at once."""
_FILES_PER_TASK = 8
_TEXTS_PER_TASK = 4 * EMBED_BATCH
_CPU = 0.5
"""A reservation only. A whole core each would wait for ever beside a service on a small machine."""


class RayWorkers:
    """`Workers` for a `Library`, on the cluster that `launcher.connected` has joined."""

    def __init__(
        self, settings: Settings, load: Callable[[Settings], Embedder] = load_embedder
    ) -> None:
        self._settings = settings
        self._load = load

    def parse(self, files: Sequence[tuple[Path, str]]) -> AsyncGenerator[tuple[int, Parsed], None]:
        return _in_thread(self._parse(files))

    def _parse(self, files: Sequence[tuple[Path, str]]) -> Iterator[tuple[int, Parsed]]:
        wave: list[dict[str, Any]] = []
        size = 0
        for position, (path, name) in enumerate(files):
            try:
                contents = path.read_bytes()
            except OSError as error:
                yield position, f"it cannot be read: {error.strerror}"
            else:
                wave.append({"position": position, "name": name, "contents": contents})
                size += len(contents)
            if wave and (size >= _WAVE_BYTES or position == len(files) - 1):
                parsed = _dataset(wave, _FILES_PER_TASK).map(
                    _parse_row, fn_args=(self._settings,), num_cpus=_CPU, max_retries=2
                )
                for row in parsed.iter_rows():
                    yield row["position"], _PARSED.validate_json(row["parsed"])
                wave, size = [], 0

    def embed(self, texts: Sequence[str]) -> AsyncGenerator[tuple[Sequence[int], Matrix], None]:
        return _in_thread(self._embed(texts))

    def _embed(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[int], Matrix]]:
        import ray

        gpus = int(ray.cluster_resources().get("GPU", 0))
        # One embedder uses all the cores of its node, or a part of one GPU.
        most = gpus or sum(node["Alive"] for node in ray.nodes())
        rows = [{"position": position, "text": text} for position, text in enumerate(texts)]
        embedded = _dataset(rows, _TEXTS_PER_TASK).map_batches(
            _Embed,
            fn_constructor_args=(self._load, self._settings),
            batch_size=_TEXTS_PER_TASK,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=most),
            num_cpus=_CPU,
            num_gpus=0.05 if gpus else 0,
            max_restarts=2,
            max_task_retries=2,
        )
        for batch in embedded.iter_batches(batch_size=None):
            yield batch["position"].tolist(), np.stack(batch["vector"])


def _dataset(rows: list[dict[str, Any]], per_task: int) -> Any:
    import ray

    # Ray Data retries a crashing task for ever, and has no other way yet to cap that.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    dataset = ray.data.from_items(rows, override_num_blocks=-(-len(rows) // per_task))
    dataset.context.enable_progress_bars = False
    return dataset


def _parse_row(row: dict[str, Any], settings: Settings) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="manyhop-parse-") as folder:
        path = Path(folder, "file")
        path.write_bytes(row["contents"])
        parsed = parse_file(path, row["name"], settings)
    return {"position": row["position"], "parsed": _PARSED.dump_json(parsed)}


class _Embed:
    def __init__(self, load: Callable[[Settings], Embedder], settings: Settings) -> None:
        self._embedder = load(settings)
        self._runner = asyncio.Runner()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        vectors = self._runner.run(self._embedder.embed(batch["text"].tolist(), "passage"))
        return {"position": batch["position"], "vector": vectors}


async def _in_thread(items: Iterator[T]) -> AsyncGenerator[T, None]:
    import ray

    try:
        while (item := await asyncio.to_thread(next, items, None)) is not None:
            yield item
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise Unavailable(f"the cluster failed during ingest; run it again ({cause})") from error
