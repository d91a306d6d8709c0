"""Dense search in one segment: exact when it is small, by an inverted file when it is large."""

import math
import threading
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]

_TARGET_RECALL = 0.98
_LEAST_PROBED = 1 / 16
"""Questions lie further from the passages than the passages that calibrate the search do."""
_EXACT_BELOW = 2048
"""With fewer rows allowed, the probed lists may hold none of them, so all are compared."""
_GPU_DEPTH = 2048
_gpu_lock = threading.Lock()


def write_vectors(folder: Path, matrix: Matrix, exact_passages: int) -> None:
    """A row of zeros is a passage that bypassed the embedder."""
    embedded = matrix.any(axis=1)
    np.save(folder / "embedded.npy", embedded)
    if embedded.sum() <= exact_passages:
        index = faiss.IndexFlatIP(matrix.shape[1])
        index.add(matrix)
    else:
        index = _inverted_file(matrix, np.flatnonzero(embedded))
    faiss.write_index(index, str(folder / "vectors.faiss"))


def _inverted_file(matrix: Matrix, rows: Rows) -> Any:
    lists = max(1, min(int(2 * math.sqrt(len(rows))), len(rows) // 40))
    index = faiss.index_factory(matrix.shape[1], f"IVF{lists},SQfp16", faiss.METRIC_INNER_PRODUCT)
    sample = np.random.default_rng(0).permutation(rows)
    index.train(matrix[sample[: 40 * lists]])
    index.add(matrix)
    index.make_direct_map()
    # How many lists a search must probe depends on the data, so it is measured on the data.
    queries = matrix[sample[-100:]]
    _, exact = faiss.knn(queries, matrix, 11, faiss.METRIC_INNER_PRODUCT)
    _, homes = index.quantizer.search(matrix[exact[:, 1:].ravel()], 1)
    _, order = index.quantizer.search(queries, lists)
    needed = np.take_along_axis(order.argsort(axis=1), homes.reshape(len(queries), -1), axis=1) + 1
    index.nprobe = math.ceil(max(np.quantile(needed, _TARGET_RECALL), lists * _LEAST_PROBED))
    return index


@cache
def _gpu_resources() -> Any:
    return faiss.StandardGpuResources()


class Vectors:
    def __init__(self, folder: Path, gpu: bool) -> None:
        self.embedded: Mask = np.load(folder / "embedded.npy")
        self.index = faiss.read_index(str(folder / "vectors.faiss"))
        self.any = bool(self.embedded.any())
        self._on_gpu = None
        if gpu and faiss.get_num_gpus():
            with _gpu_lock:
                self._on_gpu = faiss.index_cpu_to_gpu(_gpu_resources(), 0, self.index)

    def take(self, rows: Rows) -> Matrix:
        matrix: Matrix = self.index.reconstruct_batch(rows)
        return matrix

    def search(self, query: Matrix, depth: int, allowed: Mask) -> tuple[Rows, Matrix]:
        """The best rows among those allowed, and their scores."""
        allowed = allowed & self.embedded
        count = int(np.count_nonzero(allowed))
        if count == 0:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        if count < min(_EXACT_BELOW, len(allowed) // 2):
            rows = np.flatnonzero(allowed)
            scores = self.take(rows) @ query
            best = np.argsort(-scores, kind="stable")[:depth]
            return rows[best], scores[best]
        if self._on_gpu is not None:
            # A GPU index ignores selectors and is not thread-safe.
            with _gpu_lock:
                reach = min(_GPU_DEPTH, math.ceil(2 * depth * len(allowed) / count))
                rows, scores = _allowed(self._on_gpu.search(query[None], reach), allowed)
            if len(rows) >= min(depth, count):
                return rows[:depth], scores[:depth]
        if count == len(allowed):
            return _allowed(self.index.search(query[None], depth), allowed)
        bitmap = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(bitmap)
        if isinstance(self.index, faiss.IndexIVF):
            probes = math.ceil(self.index.nprobe * len(allowed) / count)
            options = faiss.SearchParametersIVF(sel=selector, nprobe=min(probes, self.index.nlist))
        else:
            options = faiss.SearchParameters(sel=selector)
        return _allowed(self.index.search(query[None], depth, params=options), allowed)


def _allowed(result: tuple[Matrix, Rows], allowed: Mask) -> tuple[Rows, Matrix]:
    scores, rows = result[0][0], result[1][0]
    keep = (rows >= 0) & allowed[rows]
    return rows[keep], scores[keep]
