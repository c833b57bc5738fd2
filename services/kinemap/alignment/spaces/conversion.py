"""`source_to_target`: the ways of fitting it from pairs, and how each does on pairs that it never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from kinemap.alignment.spaces.maps import cauchy_weights, determined_rotation, ridge_towards, shows_outliers
from kinemap.alignment.spaces.neighbours import nearest
from kinemap.core.arrays import Floats, Ints, unit_rows

RIVALS = 20_000  # the first targets, among which a held-out source has to find its own
TOP = 10  # the nearest targets by which a converted vector is scored


class Recipe(NamedTuple):
    ridge: float  # the pull towards a scaled rotation, at one pair a dimension; infinite for the rotation itself
    gain: float  # stretches the result about the targets' mean, to undo the shrinkage that causes hubness


# Tuned on the migrations of benchmarks.spaces. Ties go to the first, which is Procrustes.
RECIPES = [Recipe(*values) for values in product((np.inf, 2.0, 0.5), (1.0, 1.5, 2.25))]


@dataclass(frozen=True, eq=False)
class Scores:
    """One value for each held-out source."""

    rank: Floats  # of its target among the ten nearest, from 1; infinite if it is not there
    overlap: Floats  # the share of the target's own nearest that the converted vector finds too

    @property
    def merit(self) -> Floats:
        return 1 / self.rank + self.overlap

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(np.concatenate([part.rank for part in parts]), np.concatenate([part.overlap for part in parts]))


class Converter:
    """Fits maps from the source's directions to the target's vectors as they were trained."""

    def __init__(self, source: Floats, target: Floats) -> None:
        self._source, self._target = unit_rows(source), target

    def fit(self, pairs: Ints, recipes: Sequence[Recipe]) -> Iterator[tuple[Floats, Floats]]:
        """The matrix and the offset by each recipe, scaled to give vectors as long as the targets."""
        sources, targets = self._source[pairs[:, 0]].astype(np.float64), self._target[pairs[:, 1]].astype(np.float64)
        shares = _shares(sources, targets)
        source_mean, target_mean, roots = shares @ sources, shares @ targets, np.sqrt(shares)[:, None]
        x, y = roots * (sources - source_mean), roots * (targets - target_mean)
        rotation = _scaled_rotation(x, y)
        matrices: dict[float, tuple[Floats, float]] = {}
        for ridge, gain in recipes:
            if ridge not in matrices:
                fitted = rotation if ridge == np.inf else ridge_towards(rotation, x, y, ridge * x.shape[1] / len(x))
                matrices[ridge] = fitted, float(np.sum((x @ fitted) ** 2))
            matrix, spread = matrices[ridge]
            centre = float(target_mean @ target_mean)
            scale = np.sqrt((centre + float(np.sum(y**2))) / max(centre + gain**2 * spread, 1e-300))
            yield scale * gain * matrix, scale * (target_mean - gain * source_mean @ matrix)

    def rivals(self, given: Ints, held_out: Ints) -> Ints:
        """The targets that held-out sources search.

        A map from fewer pairs than dimensions has its range in the span of their targets, which would then be hubs.
        So those targets are left out.
        """
        rows = np.arange(min(len(self._target), RIVALS))
        few = len(given) < min(self._source.shape[1], self._target.shape[1])
        rows = np.setdiff1d(rows, given[:, 1]) if few and len(rows) > len(given) + 1 else rows
        return np.union1d(rows, held_out[:, 1])

    def score(self, pairs: Ints, held_out: Ints, rows: Ints, recipes: Sequence[Recipe]) -> list[Scores]:
        """How each recipe, fitted on `pairs`, converts the sources of `held_out`, by cosine among `rows`.

        A source with several right targets counts by its best.
        """
        rivals, right = unit_rows(self._target[rows]), np.searchsorted(rows, held_out[:, 1])
        sources, owner = np.unique(held_out[:, 0], return_inverse=True)
        wanted = _others(nearest(rivals[right], rivals, TOP + 1)[1], right)
        scores = []
        for matrix, offset in self.fit(pairs, recipes):
            found = nearest(self._source[sources] @ matrix + offset, rivals, TOP + 1)[1][owner]
            hits = found[:, :TOP] == right[:, None]
            rank, overlap = np.full(len(sources), np.inf), np.zeros(len(sources))
            np.minimum.at(rank, owner, np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf))
            np.maximum.at(overlap, owner, (_others(found, right)[:, :, None] == wanted[:, None]).any(2).mean(1))
            scores.append(Scores(rank, overlap))
        return scores


def _scaled_rotation(x: Floats, y: Floats) -> Floats:
    rotation = determined_rotation(x, y)
    scaled: Floats = rotation * np.sqrt(np.sum(y**2) / max(np.sum((x @ rotation) ** 2), 1e-12))
    return scaled


def _shares(sources: Floats, targets: Floats) -> Floats:
    """Each pair's weight, which is low for one that a rotation fits badly."""
    weights: Floats = np.ones(len(sources))
    if shows_outliers(sources):
        x, y = sources - sources.mean(axis=0), targets - targets.mean(axis=0)
        weights = cauchy_weights(x @ _scaled_rotation(x, y) - y)
    shares: Floats = weights / weights.sum()
    return shares


def _others(found: Ints, own: Ints) -> Ints:
    """Each row without its own token, or else without its last."""
    order = np.argsort(found == own[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, order[:, :-1], axis=1)
