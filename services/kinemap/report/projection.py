"""Vectors on a plane."""

from typing import TypedDict

import numpy as np

from kinemap.core.arrays import Floats

DECIMALS = 4  # finer than a pixel, even well zoomed in


class Projection(TypedDict):
    xy: list[list[float]]
    variance: list[float]  # the share of it along each axis


def project(vectors: Floats) -> Projection:
    """The first two principal components of n × d vectors. The map is affine, so a midpoint stays a midpoint."""
    if not len(vectors):
        return Projection(xy=[], variance=[0.0, 0.0])
    centred = widened(vectors - vectors.mean(axis=0, dtype=np.float64), 2)
    centred = np.vstack([centred, np.zeros_like(centred[:1])])  # so that even one point has two components
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    xy = left[:-1, :2] * spread[:2]
    xy *= np.where(xy.max(axis=0) < -xy.min(axis=0), -1, 1)  # the signs are otherwise LAPACK's choice
    shares = spread[:2] ** 2 / (np.sum(spread**2) or 1)
    return Projection(xy=xy.round(DECIMALS).tolist(), variance=shares.round(DECIMALS).tolist())


def widened(vectors: Floats, dimensions: int) -> Floats:
    """With columns of zeros added, to at least this many."""
    return np.pad(vectors, [(0, 0), (0, max(dimensions - vectors.shape[1], 0))])
