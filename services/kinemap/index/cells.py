"""Euclidean search through an inverted file whose lists are runs of rows, so that only their centres are stored."""

from functools import cached_property

import faiss
import numpy as np

from kinemap.core.arrays import Floats, Ints

CELL_ROWS = 256
FLAT_ROWS = 8 * CELL_ROWS  # a search would probe most of the cells
MOST_CELLS = 512
TRAINING_POINTS, TRAINING_ROUNDS = 16, 4
SPARE_PROBES = 3  # beyond the cells that would just hold the neighbours


def partition(vectors: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """The centres of k-means cells, and each vector's cell."""
    if len(vectors) <= FLAT_ROWS:
        return vectors[:1], np.zeros(len(vectors), np.int64)
    count = min(len(vectors) // CELL_ROWS, MOST_CELLS)
    faiss.omp_set_num_threads(1)  # for this thread alone; the states already fill the cores, and idle threads spin
    means = faiss.Kmeans(vectors.shape[1], count, niter=TRAINING_ROUNDS, min_points_per_centroid=1)
    means.train(vectors[rng.choice(len(vectors), count * TRAINING_POINTS, replace=False)])
    return means.centroids, means.assign(vectors)[1]


def exact(queries: Floats, vectors: Floats, k: int) -> tuple[Floats, Ints]:
    """Squared distances and rows, both queries × min(k, vectors), nearest first."""
    found: tuple[Floats, Ints] = faiss.knn(queries, vectors, min(k, len(vectors)))
    return found


class Cells:
    """`vectors` are in the order of their cells, which have these sizes."""

    def __init__(self, vectors: Floats, centres: Floats, sizes: Ints) -> None:
        self._vectors, self._centres, self._sizes = vectors, centres, sizes
        self._parameters: dict[int, faiss.SearchParametersIVF] = {}

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """As `exact`, but among the nearest cells."""
        probes = SPARE_PROBES + 2 * k * len(self._sizes) // len(self._vectors)
        if probes >= len(self._sizes):
            return exact(queries, self._vectors, k)
        if probes not in self._parameters:
            self._parameters[probes] = faiss.SearchParametersIVF(nprobe=probes)
        distances, rows = self._index.search(queries, k, params=self._parameters[probes])
        if rows[:, -1].min() < 0:  # the probed cells held fewer than k
            short = rows[:, -1] < 0
            distances[short], rows[short] = exact(queries[short], self._vectors, k)
        return distances, rows

    @cached_property
    def _index(self) -> faiss.IndexIVFFlat:
        index = faiss.index_factory(self._vectors.shape[1], f"IVF{len(self._sizes)},Flat")
        index.quantizer.add(self._centres)
        index.is_trained = True
        vectors = np.ascontiguousarray(self._vectors, np.float32)
        cells = np.repeat(np.arange(len(self._sizes), dtype=np.int64), self._sizes)
        index.add_core(len(vectors), faiss.swig_ptr(vectors), None, faiss.swig_ptr(cells))
        return index
