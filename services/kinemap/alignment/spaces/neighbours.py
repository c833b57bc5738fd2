"""Nearest neighbours across two sets of unit rows, in memory that grows with their sizes and not their product."""

from dataclasses import dataclass

import faiss
import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import in_parallel

NEIGHBOURHOOD = 10  # the usual k of CSLS
ROWS_AT_ONCE = 1024
SAMPLED_ROWS = 20_000  # of the other side: enough to estimate how crowded a row's neighbourhood is


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each source's best targets and each target's best sources, best first, with their scores."""

    targets: Ints
    target_scores: Floats
    sources: Ints
    source_scores: Floats

    def mutual(self) -> Bools:
        """By source: whether it is its best target's best source."""
        agrees: Bools = self.sources[self.targets[:, 0], 0] == np.arange(len(self.targets))
        return agrees


def nearest(queries: Floats, rows: Floats, k: int) -> tuple[Floats, Ints]:
    """The k largest inner products of each query, best first, and their rows."""
    queries, rows = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(rows, np.float32)

    def search(start: int) -> tuple[Floats, Ints]:
        faiss.omp_set_num_threads(1)  # for this thread alone; the blocks already fill the cores, and idle threads spin
        block = queries[start : start + ROWS_AT_ONCE]
        found: tuple[Floats, Ints] = faiss.knn(block, rows, min(k, len(rows)), metric=faiss.METRIC_INNER_PRODUCT)
        return found

    scores, positions = zip(*in_parallel(search, range(0, len(queries), ROWS_AT_ONCE)), strict=True)
    return np.vstack(scores), np.vstack(positions)


def csls(source: Floats, target: Floats, k: int = 1) -> Neighbours:
    """Ranks both ways by 2 cos(x, y) − r(x) − r(y), where r is the mean cosine to a row's nearest on the other side.

    Taking r off stops a few hubs from being everything's neighbour (Conneau et al., 2018). Two more columns make the
    whole score one inner product.
    """
    source_hubness = nearest(source, target[:SAMPLED_ROWS], NEIGHBOURHOOD)[0].mean(axis=1)
    target_hubness = nearest(target, source[:SAMPLED_ROWS], NEIGHBOURHOOD)[0].mean(axis=1)
    left = np.column_stack([2 * source, -source_hubness, np.ones_like(source_hubness)])
    right = np.column_stack([target, np.ones_like(target_hubness), -target_hubness])
    target_scores, targets = nearest(left, right, k)
    source_scores, sources = nearest(right, left, k)
    return Neighbours(targets, target_scores, sources, source_scores)
