"""The measures of closeness. A cosine is higher for closer vectors, and a distance is lower."""

from typing import Literal, TypeAlias

import numpy as np

from kinemap.core.arrays import Floats, Ints

Metric: TypeAlias = Literal["cosine", "l2", "l1"]


def directions(vectors: Floats) -> Floats:
    """Float32 rows of length 1 or 0. Lengths are summed in float64, where no float32 can overflow or vanish."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=np.float64))
    lengths = np.maximum(lengths, np.finfo(np.float64).tiny)
    unit: Floats = np.divide(vectors, lengths[..., None], out=np.empty(vectors.shape, np.float32), casting="same_kind")
    return unit


def as_seen_by(metric: Metric, vectors: Floats) -> Floats:
    """Vectors ready to be added up: cosine ignores lengths, so they must not weigh in a sum either."""
    return (directions(vectors) if metric == "cosine" else vectors).astype(np.float64)


def closeness(metric: Metric, a: Floats, b: Floats) -> Floats:
    """Row by row, with broadcasting."""
    a, b = as_seen_by(metric, a), as_seen_by(metric, b)
    if metric == "cosine":
        return np.asarray((a * b).sum(-1)).clip(-1, 1)
    return np.asarray(np.linalg.norm(a - b, 2 if metric == "l2" else 1, axis=-1))


def best_first(metric: Metric, scores: Floats) -> Ints:
    """The order of each row. Ties keep their order."""
    return (-scores if metric == "cosine" else scores).argsort(kind="stable")
