"""The common space: one map that takes trained law vectors to the midpoints of the states they connect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kinemap.alignment.spaces.maps import FOLDS, VectorMap, cauchy_weights, fit_affine, fit_rigid, shows_outliers
from kinemap.core.alignment import NO_STATE, Dictionary, Evidence
from kinemap.core.arrays import Floats, Ints, unit_rows
from kinemap.core.space import Partition, Space

FEWEST_TO_VALIDATE = 5  # with fewer laws a held-out score is noise
ROBUST_ROUNDS = 3  # the weights barely move after this many
LEAST_WEIGHT = 1e-3  # a dictionary with no confident row still gives a map


@dataclass(frozen=True)
class MapSettings:
    kind: Literal["affine", "orthogonal"] = "affine"
    ridge: float = 0.1  # had the best held-out fit on random worlds, with either trainer
    robust: bool = True


@dataclass(frozen=True, eq=False)
class CommonSpace:
    """A space, and for each partition the map that took its trained vectors there."""

    space: Space
    maps: Mapping[str, VectorMap]
    evidence: Sequence[Evidence] = ()


def common_space(
    states: Partition, laws: Partition, dictionary: Dictionary, settings: MapSettings, seed: int = 0
) -> CommonSpace:
    """Keeps the states where they were trained, at length 1, and moves every law by one fitted map.

    The two partitions may differ in dimension, and need not hold every token of the dictionary.
    """
    rows, targets, weights = midpoints(states, laws, dictionary)
    if not len(rows):
        unmoved = VectorMap.linear(np.eye(laws.dimensions, states.dimensions))
        return CommonSpace(*placed(states, laws, unmoved))
    sources = unit_rows(laws.vectors[rows].astype(np.float64))
    law_map = VectorMap(np.zeros(laws.dimensions), *fit_map(sources, targets, weights, settings))
    if len(rows) < FEWEST_TO_VALIDATE:
        return CommonSpace(*placed(states, laws, law_map))
    rng = np.random.default_rng(seed)
    evidence = Evidence(
        "midpoint_fit",
        "share of the midpoints' variance that the map predicts for held-out laws; the control shuffles the laws",
        _held_out_fit(sources, targets, weights, settings, rng),
        _held_out_fit(rng.permutation(sources), targets, weights, settings, rng),
        "Vectors predict a law's place",
        "higher",
    )
    return CommonSpace(*placed(states, laws, law_map), [evidence])


def placed(states: Partition, laws: Partition, law_map: VectorMap) -> tuple[Space, dict[str, VectorMap]]:
    """Both partitions in the states' coordinates, and their maps."""
    maps = {"state": VectorMap.linear(np.eye(states.dimensions)), "law": law_map}
    trained = {"state": states, "law": laws}
    return {kind: Partition(part.tokens, maps[kind](part.vectors)) for kind, part in trained.items()}, maps


def midpoints(states: Partition, laws: Partition, dictionary: Dictionary) -> tuple[Ints, Floats, Floats]:
    """The rows of `laws` that are matched, each one's count-weighted midpoint, and its mean confidence.

    A law that opens a case has one state, and that state is its midpoint.
    """
    state_row = np.append(rows_in(states, dictionary.states), -1)  # so that NO_STATE has no row
    law = np.append(rows_in(laws, dictionary.laws), -1)[dictionary.law]  # nor has NO_LAW
    target = state_row[dictionary.target]
    source = np.where(dictionary.source == NO_STATE, target, state_row[dictionary.source])
    usable = (law >= 0) & (source >= 0) & (target >= 0) & (dictionary.count > 0)
    rows, owner = np.unique(law[usable], return_inverse=True)
    counts = dictionary.count[usable]
    shares = counts / np.bincount(owner, counts)[owner]
    points = unit_rows(states.vectors.astype(np.float64))
    middles = np.zeros((len(rows), states.dimensions))
    np.add.at(middles, owner, shares[:, None] * (points[source[usable]] + points[target[usable]]) / 2)
    confidence = np.bincount(owner, shares * dictionary.confidence[usable])
    return rows, middles, np.maximum(confidence, LEAST_WEIGHT)


def rows_in(partition: Partition, tokens: Sequence[str]) -> Ints:
    """Each token's row, or -1 if it has no vector."""
    return np.array([partition.rows.get(token, -1) for token in tokens], np.int64)


def fit_map(sources: Floats, targets: Floats, weights: Floats, settings: MapSettings) -> tuple[Floats, Floats]:
    """The matrix and the offset. Robust fits reweight by the Cauchy loss, so a wrong row cannot drag the map."""

    def fit(row_weights: Floats) -> tuple[Floats, Floats]:
        if settings.kind == "orthogonal":
            return fit_rigid(sources, targets, row_weights)
        return fit_affine(sources, targets, row_weights, settings.ridge)

    matrix, offset = fit(weights)
    if settings.robust and shows_outliers(sources):
        for _ in range(ROBUST_ROUNDS):
            matrix, offset = fit(weights * cauchy_weights(sources @ matrix + offset - targets))
    return matrix, offset


def _held_out_fit(
    sources: Floats, targets: Floats, weights: Floats, settings: MapSettings, rng: np.random.Generator
) -> float:
    """Weighted R² of each midpoint as predicted by a map that never saw its law."""
    folds = rng.permutation(len(sources)) % FOLDS
    predicted = np.empty_like(targets)
    for fold in range(FOLDS):
        seen = folds != fold
        matrix, offset = fit_map(sources[seen], targets[seen], weights[seen], settings)
        predicted[~seen] = sources[~seen] @ matrix + offset
    error = weights @ np.sum((predicted - targets) ** 2, axis=1)
    variance = weights @ np.sum((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=1)
    return float(1 - error / variance) if variance > 1e-12 else 0.0
