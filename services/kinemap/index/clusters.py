"""Approximate cosine search: an inverted file, which scans only the clusters nearest to a query.

It builds in a small part of the time that a neighbour graph takes, and the same vectors always give the same index.
"""

import math
from pathlib import Path
from typing import Any, TypeAlias

import faiss
import numpy as np

from kinemap.core.arrays import Floats
from kinemap.core.errors import Corrupt, LimitExceeded
from kinemap.index.metrics import directions

Clusters: TypeAlias = Any  # a faiss.IndexIVFFlat

TRAINING_POINTS = 40  # a cluster; FAISS warns below 39
TRAINING_ROUNDS = 8
BLOCK_ROWS = 1 << 16
TRIAL_QUERIES = 256
TRIAL_NEIGHBOURS = 10
TRIAL_RECALL = 0.98  # on 2,560 neighbours, so the true recall is within about 0.01 of it


def build(vectors: Floats) -> Clusters:
    """√n clusters, of which a search probes as many as these vectors need for their recall."""
    size, dimensions = vectors.shape
    count = min(math.isqrt(size), size // TRAINING_POINTS)
    rng = np.random.default_rng(0)
    index = faiss.index_factory(dimensions, f"IVF{count},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter = TRAINING_ROUNDS
    index.train(directions(vectors[rng.choice(size, count * TRAINING_POINTS, replace=False)]))
    queries = directions(vectors[rng.choice(size, TRIAL_QUERIES, replace=False)])
    truth = faiss.ResultHeap(len(queries), TRIAL_NEIGHBOURS + 1, keep_max=True)
    for start in range(0, size, BLOCK_ROWS):
        block = directions(vectors[start : start + BLOCK_ROWS])
        index.add(block)
        scores, rows = faiss.knn(queries, block, TRIAL_NEIGHBOURS + 1, faiss.METRIC_INNER_PRODUCT)
        truth.add_result(scores, rows + start)
    truth.finalize()
    while index.nprobe < count and _recall(index, queries, truth.D[:, -1:]) < TRIAL_RECALL:
        index.nprobe = min(math.ceil(index.nprobe * 1.4), count)
    return index


def _recall(index: Clusters, queries: Floats, worst_true: Floats) -> float:
    """By score, so that ties count as found. The first result is the query itself, and does not count."""
    scores, _ = index.search(queries, TRIAL_NEIGHBOURS + 1)
    return float((scores[:, 1:] >= worst_true - 1e-6).mean())


def save(index: Clusters, path: Path) -> None:
    try:
        faiss.write_index(index, str(path))
    except RuntimeError as error:
        raise LimitExceeded(f"cannot write the search index; make room in {path.parent}") from error


def mapped(path: Path, vectors: Floats) -> Clusters:
    """The saved index of these vectors, memory-mapped, so that replicas on one machine share its pages."""
    try:
        index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
    except RuntimeError as error:
        raise Corrupt("the search index cannot be read") from error
    if not isinstance(index, faiss.IndexIVFFlat) or (index.ntotal, index.d) != vectors.shape:
        raise Corrupt("the search index is not that of these vectors")
    return index
