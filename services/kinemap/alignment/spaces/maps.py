"""Linear maps between spaces, and the two ways of fitting them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinemap.core.arrays import Floats, unit_rows

ROWS_AT_ONCE = 8192  # so that no float64 copy of a large space is made
OUTLIER_RESIDUAL = 2.0  # in a robust fit, a row this many median residuals off gets half its weight
FOLDS = 5  # of every cross-validation of a map
RANK_TOLERANCE = 1e-6  # of a singular value beside the largest: float32 rounding stays below it


@dataclass(frozen=True, eq=False)
class VectorMap:
    """Takes a row x to unit(unit(x) − centre) @ matrix + offset, where unit scales to length 1."""

    centre: Floats  # d
    matrix: Floats  # d × e
    offset: Floats  # e

    @classmethod
    def linear(cls, matrix: Floats) -> Self:
        return cls(np.zeros(matrix.shape[0]), matrix, np.zeros(matrix.shape[1]))

    def __call__(self, vectors: Floats) -> Floats:
        mapped = np.empty((len(vectors), len(self.offset)), np.float32)
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            # Lengths are taken in float64, where the square of any float32 is finite.
            block = unit_rows(vectors[start : start + ROWS_AT_ONCE].astype(np.float64))
            mapped[start : start + ROWS_AT_ONCE] = unit_rows(block - self.centre) @ self.matrix + self.offset
        return mapped


def procrustes(source: Floats, target: Floats) -> Floats:
    """The orthogonal W that minimises |source @ W − target| (Schönemann, 1966); semi-orthogonal if not square."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    rotation: Floats = left @ right
    return rotation


def determined_rotation(source: Floats, target: Floats) -> Floats:
    """As `procrustes`, but zero along the directions that the rows leave open, where that turns at random."""
    left, values, right = np.linalg.svd(source.T @ target, full_matrices=False)
    rotation: Floats = left * (values > RANK_TOLERANCE * values[0]) @ right
    return rotation


def ridge_towards(prior: Floats, x: Floats, y: Floats, ridge: float) -> Floats:
    """The W that minimises |x @ W − y|² + λ |W − prior|², where λ is `ridge` times the rows' mean variance."""
    gram = x.T @ x
    penalty = max(ridge, 1e-9) * max(float(np.trace(gram)), 1e-12) / min(x.shape)
    matrix: Floats = prior + np.linalg.solve(gram + penalty * np.eye(len(gram)), x.T @ (y - x @ prior))
    return matrix


def shows_outliers(rows: Floats) -> bool:
    """With few rows a map passes close to all of them, and residuals say nothing about which are wrong."""
    return bool(len(rows) > 2 * rows.shape[1])


def cauchy_weights(residuals: Floats) -> Floats:
    """By row of residuals: its weight in a step of iteratively reweighted least squares, under the Cauchy loss."""
    lengths = np.linalg.norm(residuals, axis=1)
    weights: Floats = 1 / (1 + (lengths / (OUTLIER_RESIDUAL * max(float(np.median(lengths)), 1e-9))) ** 2)
    return weights


def fit_rigid(source: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The orthogonal matrix and the offset with the least weighted squared error."""
    x, y, source_mean, target_mean = _centred(source, target, weights)
    matrix = procrustes(x, y)
    return matrix, target_mean - source_mean @ matrix


def fit_affine(source: Floats, target: Floats, weights: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The matrix and the offset that minimise weighted squared error plus a penalty on the matrix.

    The penalty is `ridge` times the mean variance along the axes that the rows span, so a few rows are not fitted
    exactly. It pulls towards the best scaled rotation, so directions that no row determines keep their length.
    """
    x, y, source_mean, target_mean = _centred(source, target, weights)
    prior = procrustes(x, y) * np.sqrt(np.sum(y**2) / max(float(np.sum(x**2)), 1e-12))
    matrix = ridge_towards(prior, x, y, ridge)
    return matrix, target_mean - source_mean @ matrix


def _centred(source: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Both sets about their weighted means and scaled by the weights' roots, then the two means."""
    shares = weights / weights.sum()
    source_mean, target_mean = shares @ source, shares @ target
    roots = np.sqrt(shares)[:, None]
    return roots * (source - source_mean), roots * (target - target_mean), source_mean, target_mean
