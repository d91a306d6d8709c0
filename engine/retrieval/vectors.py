"""Dense search in one segment: exact when it is small, by an inverted file when it is large."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
Ranking = tuple[list[int], list[float]]
"""Rows and their scores, best first."""
Lists = tuple[Rows, Matrix]
"""The lists of an inverted file that a search probes, and their scores. FAISS skips a -1."""

_TARGET_RECALL = 0.99
"""For passages as queries. Real questions lie further from the passages, and get about 0.97."""
_LEAST_PROBED = 1 / 16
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
    # In one write, which lets the kernel cache it in huge pages.
    (folder / "vectors.faiss").write_bytes(faiss.serialize_index(index))


def _inverted_file(matrix: Matrix, rows: Rows) -> Any:
    lists = max(1, min(int(2 * math.sqrt(len(rows))), len(rows) // 40))
    index = faiss.index_factory(matrix.shape[1], f"IVF{lists},SQfp16", faiss.METRIC_INNER_PRODUCT)
    # Vectors arrive in 16 bits, so without residuals they are kept exactly, through any merge.
    index.by_residual = False
    sample = np.random.default_rng(0).permutation(rows)
    index.train(matrix[sample[: 40 * lists]])
    index.add(matrix)
    index.make_direct_map()
    homes = faiss.vector_to_array(index.direct_map.array) >> 32
    # A query's product with a list's mean is its mean cosine with the list. FAISS's own centroids
    # are scaled to length 1, which overrates loose lists by more than a model's cosines vary.
    means = np.zeros((lists, index.d), np.float32)
    filed = homes[rows]
    for home in np.unique(filed).tolist():
        means[home] = matrix[rows[filed == home]].mean(axis=0)
    index.quantizer.reset()
    index.quantizer.add(means)
    # How many lists a search must probe depends on the data, so it is measured on the data.
    queries = matrix[sample[-2000:]]
    _, exact = faiss.knn(queries, matrix, 11, faiss.METRIC_INNER_PRODUCT)
    _, order = index.quantizer.search(queries, lists)
    needed = np.take_along_axis(order.argsort(axis=1), homes[exact[:, 1:]], axis=1) + 1
    index.nprobe = math.ceil(max(np.quantile(needed, _TARGET_RECALL), lists * _LEAST_PROBED))
    return index


@cache
def _gpu_resources() -> Any:
    return faiss.StandardGpuResources()


class Vectors:
    def __init__(self, folder: Path, gpu: bool) -> None:
        self.embedded: Mask = np.load(folder / "embedded.npy")
        # FAISS searches these bytes where they lie, so `cosines` can read them too. Mapped, they
        # are the pages that the checksum has just read, and a machine's replicas share them.
        self._bytes = np.asarray(np.memmap(folder / "vectors.faiss", np.uint8, "r"))
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(self._bytes))
        self.index = faiss.read_index(reader)
        self.index.referenced_objects = [self._bytes]
        self._starts = _starts_of_codes(self.index, self._bytes)
        if self._starts is not None:
            self._codes = sliding_window_view(self._bytes, self.index.code_size)
        self.has_means = _has_means(self.index)
        self.any, self.all = bool(self.embedded.any()), bool(self.embedded.all())
        self.on_gpu = None
        if gpu and faiss.get_num_gpus():
            with _gpu_lock:
                self.on_gpu = faiss.index_cpu_to_gpu(_gpu_resources(), 0, self.index)

    def take(self, rows: Rows) -> Matrix:
        matrix: Matrix = self.index.reconstruct_batch(rows)
        return matrix

    def cosines(self, rows: Rows, query: Matrix) -> NDArray[np.float64]:
        if self._starts is None:
            stored = self.take(rows)
        else:
            stored = self._codes[self._starts.take(rows)].view(np.float16)
        scores: NDArray[np.float64] = stored.astype(float).dot(query)
        return scores


def _has_means(index: Any) -> bool:
    """Earlier releases kept centroids of length 1, whose scores do not compare with means'."""
    if not isinstance(index, faiss.IndexIVF):
        return False
    return bool(np.linalg.norm(index.quantizer.reconstruct_n(), axis=1).min() < 0.999)


def _starts_of_codes(index: Any, file: NDArray[np.uint8]) -> Rows | None:
    """Where each row's 16-bit vector lies in an inverted file. FAISS decodes them 3 times slower.

    None for an exact index, and for the residuals that the first release stored.
    """
    if not isinstance(index, faiss.IndexIVF) or index.by_residual:
        return None
    addresses = [int(index.invlists.get_codes(n) or 0) for n in range(index.nlist)]
    lists, places = np.divmod(faiss.vector_to_array(index.direct_map.array), 2**32)
    starts: Rows = np.array(addresses)[lists] - file.ctypes.data + places * index.code_size
    return starts if 0 <= starts.min() <= starts.max() < len(file) else None


class Selection:
    """The vectors of some rows, ready to be searched."""

    def __init__(self, vectors: Vectors, allowed: Mask) -> None:
        self._vectors = vectors
        self._allowed = allowed & vectors.embedded
        self._count = int(np.count_nonzero(self._allowed))
        self._few: Rows | None = None
        selector = self._options = None
        self._probes = 0
        self.shares_probes = False
        if self._count < max(1, min(_EXACT_BELOW, len(allowed) // 2)):
            self._few = np.flatnonzero(self._allowed)
            return
        if self._count < len(allowed):
            # FAISS does not own the bitmap.
            self._bitmap = np.packbits(self._allowed, bitorder="little")
            selector = self._selector = faiss.IDSelectorBitmap(self._bitmap)
            self._options = faiss.SearchParameters(sel=selector)
        if isinstance(index := vectors.index, faiss.IndexIVF):
            self._probes = min(math.ceil(index.nprobe * len(allowed) / self._count), index.nlist)
            self._options = faiss.SearchParametersIVF(sel=selector, nprobe=self._probes)
            self.shares_probes = vectors.has_means and vectors.on_gpu is None

    def __len__(self) -> int:
        return self._count

    def nearest_lists(self, query: Matrix) -> Lists:
        """Those that a search of this segment alone probes."""
        scores, numbers = self._vectors.index.quantizer.search(query[None], self._probes)
        return numbers[0], scores[0]

    def search(self, query: Matrix, depth: int, lists: Lists | None = None) -> Ranking:
        vectors, count = self._vectors, self._count
        if count == 0:
            return [], []
        if self._few is not None:
            scores = vectors.take(self._few) @ query
            best = np.argsort(-scores, kind="stable")[:depth]
            return self._few[best].tolist(), scores[best].tolist()
        if vectors.on_gpu is not None:
            # A GPU index ignores selectors and is not thread-safe.
            with _gpu_lock:
                reach = min(_GPU_DEPTH, math.ceil(2 * depth * len(self._allowed) / count))
                rows, found = self._checked(*vectors.on_gpu.search(query[None], reach))
            if len(rows) >= min(depth, count):
                return rows[:depth], found[:depth]
        if lists is None:
            return self._checked(*vectors.index.search(query[None], depth, params=self._options))
        # The lists are not ranked twice. FAISS's wrapper of this call would take no selector.
        query = np.ascontiguousarray(query, np.float32)
        scores, best = np.empty((1, depth), np.float32), np.empty((1, depth), np.int64)
        asked, *arrays = map(faiss.swig_ptr, (query, *lists, scores, best))
        vectors.index.search_preassigned_c(1, asked, depth, *arrays, False, self._options)
        return self._checked(scores, best)

    def _checked(self, scores: Matrix, rows: Rows) -> Ranking:
        """FAISS pads its one line of results with -1."""
        if self._count == len(self._allowed) and rows.item(-1) >= 0:
            return rows.tolist()[0], scores.tolist()[0]
        keep = (rows >= 0) & self._allowed[rows]
        return rows[keep].tolist(), scores[keep].tolist()


def probed_share(sizes: Sequence[int]) -> float:
    """The share of several segments' probes that keeps about the recall of one segment."""
    return math.pow(max(sizes) / sum(sizes), 1 / 8)


def share_probes(selections: Sequence[Selection], query: Matrix) -> dict[Selection, Lists]:
    """Which lists each of several inverted files should probe.

    The best hits of many segments are nearer than those of one, so only the nearest of all their
    lists are probed. A segment that holds the query's subject keeps its full number.
    """
    sharing = [selection for selection in selections if selection.shares_probes]
    if len(sharing) < 2:
        return {}
    lists = {selection: selection.nearest_lists(query) for selection in sharing}
    ranked = np.sort(np.concatenate([scores for _, scores in lists.values()]))
    least = ranked[-math.ceil(probed_share([len(one) for one in sharing]) * len(ranked))]
    for numbers, scores in lists.values():
        numbers[scores < least] = -1
    return lists
