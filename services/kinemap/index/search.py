"""Nearest neighbours among the vectors of one partition."""

import math
from functools import cached_property

import faiss
import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.index.clusters import TRIAL_NEIGHBOURS, Clusters
from kinemap.index.metrics import Metric, directions

FARTHEST = float(np.finfo(np.float32).max)


class Index:
    """Cosine searches use the clusters, if there are any. All other searches compare with every vector."""

    def __init__(self, vectors: Floats, clusters: Clusters | None = None) -> None:
        self._vectors = vectors
        self._clusters = clusters

    @property
    def approximate(self) -> bool:
        return self._clusters is not None

    def search(self, queries: Floats, k: int, metric: Metric = "cosine", *, exact: bool = False) -> tuple[Floats, Ints]:
        """Scores and rows, both queries × min(k, vectors), best first. Every row is real and every score finite."""
        k = min(k, len(self._vectors))
        if metric != "cosine":
            return self._by_distance(queries, k, metric)
        queries = directions(queries)
        scores, rows = self._probe(queries, k, exact) if self.approximate else self._flat.search(queries, k)
        return np.minimum(np.maximum(scores, -1), 1), rows

    @cached_property
    def _flat(self) -> faiss.IndexFlatIP:
        index = faiss.IndexFlatIP(self._vectors.shape[1])
        index.add(directions(self._vectors))
        return index

    def _probe(self, queries: Floats, k: int, exact: bool) -> tuple[Floats, Ints]:
        clusters: Clusters = self._clusters
        # The number of probes was tuned for ten neighbours, and more of them lie in more clusters.
        probes = clusters.nlist if exact else round(clusters.nprobe * math.sqrt(max(1, k / TRIAL_NEIGHBOURS)))
        scores, rows = clusters.search(queries, k, params=faiss.SearchParametersIVF(nprobe=probes))
        if not exact and (short := rows[:, -1] < 0).any():  # the probed clusters held fewer than k
            scores[short], rows[short] = self._probe(queries[short], k, exact=True)
        return scores, rows

    def _by_distance(self, queries: Floats, k: int, metric: Metric) -> tuple[Floats, Ints]:
        kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_L1
        scores, rows = faiss.knn(queries.clip(-FARTHEST, FARTHEST).astype(np.float32), self._vectors, k, kind)
        if metric == "l2":
            scores = np.sqrt(scores)
        for query in np.flatnonzero((rows < 0).any(1)):  # FAISS skips a vector whose distance overflows float32
            distances = np.linalg.norm(self._vectors - queries[query].astype(float), 2 if metric == "l2" else 1, axis=1)
            rows[query] = distances.argsort(kind="stable")[:k]
            scores[query] = distances[rows[query]].clip(max=FARTHEST)
        return scores, rows
