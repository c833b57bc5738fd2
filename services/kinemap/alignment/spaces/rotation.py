"""Finding the rotation between two sets of unit rows by self-learning (after Artetxe, Labaka and Agirre, 2018).

Rows are taken to be in order of frequency: the first ones are the best trained and the likeliest to be in both sets.
"""

from dataclasses import dataclass

import numpy as np

from kinemap.alignment.spaces.maps import procrustes
from kinemap.alignment.spaces.neighbours import csls, nearest
from kinemap.core.arrays import Floats, Ints, unit_rows
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress

SEARCH_ROWS = 2000
# Principal components. With more, SEARCH_ROWS do not average out a round's noise, and even a true rotation drifts.
SEARCH_AXES = 64
REFINED_ROWS = 4000
REFINING_ROUNDS = 3
NOISY_ROUNDS = 100  # of stochastic self-learning; good starts converge within about this many
BATCHES = 10  # random mini-batches in a round, so that a row sees a tenth of its candidates
SMALLEST_BATCH = 25
CONVERGING_ROUNDS = 10
PROFILE_BINS = 256
PROFILES_AT_ONCE = 500
# Restarts, two at a time until two agree. Each is initialised from a different number of the first rows.
RESTARTS = ((1.0, 0.75), (0.25, 0.375), (0.5, 0.625), (0.875, 0.125))  # as shares of the REFINED_ROWS
SAME_ANSWER = 0.5  # the share of rows on which two rotations agree; unrelated answers share about a tenth
NO_PAIRS: Ints = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Attempt:
    rotation: Floats
    cosine: float  # the mean over sources of the cosine to the nearest target
    nearest: Ints

    def agreement(self, other: "Attempt") -> float:
        return float(np.mean(self.nearest == other.nearest))


def leading(rows: Floats) -> Floats:
    """Unit rows along their first principal axes, where the search works."""
    if rows.shape[1] <= SEARCH_AXES:
        return rows
    first = rows[:REFINED_ROWS]
    return unit_rows(rows @ np.linalg.eigh(first.T @ first)[1][:, -SEARCH_AXES:])


def assess(source: Floats, target: Floats, rotation: Floats) -> Attempt:
    cosines, rows = nearest(source[:SEARCH_ROWS] @ rotation, target[:SEARCH_ROWS], 1)
    return Attempt(rotation, float(cosines.mean()), rows[:, 0])


def search(source: Floats, target: Floats, seed: int, progress: Progress) -> list[Attempt]:
    """Rotations between the `leading` rows, found from no pairs, the best first."""
    x, y = leading(source[:REFINED_ROWS]), leading(target[:REFINED_ROWS])
    available = min(len(source), len(target), REFINED_ROWS)

    def attempt(share: float) -> Attempt:
        rows = max(2, round(share * available))
        found = csls(_profiles(source[:rows]), _profiles(target[:rows]))
        start = procrustes(*_both_ways(x[:rows], y[:rows], found.targets[:, 0], found.sources[:, 0]))
        rng = np.random.default_rng([seed, round(1000 * share)])
        return assess(x, y, self_learn(x[:SEARCH_ROWS], y[:SEARCH_ROWS], start, NOISY_ROUNDS, rng))

    attempts: list[Attempt] = []
    for number, shares in enumerate(RESTARTS):
        progress(number / len(RESTARTS), "searching for a rotation")
        attempts = sorted(attempts + in_parallel(attempt, shares), key=lambda found: -found.cosine)
        if any(attempts[0].agreement(other) >= SAME_ANSWER for other in attempts[1:]):
            break
    return attempts


def _profiles(vectors: Floats) -> Floats:
    """Similarity distributions: each row of √(XXᵀ), sorted and binned. Invariant to rotation and to permutation."""
    left, spread, _ = np.linalg.svd(vectors, full_matrices=False)
    edges = np.linspace(0, len(vectors), min(PROFILE_BINS, len(vectors)), endpoint=False).astype(int)
    blocks = (left[start : start + PROFILES_AT_ONCE] for start in range(0, len(left), PROFILES_AT_ONCE))
    profiles = unit_rows(np.vstack([np.add.reduceat(np.sort(b * spread @ left.T), edges, axis=1) for b in blocks]))
    return unit_rows(profiles - profiles.mean(axis=0))


def self_learn(source: Floats, target: Floats, rotation: Floats, rounds: int, rng: np.random.Generator) -> Floats:
    """Stochastic self-learning: alternates Procrustes with nearest neighbours within random mini-batches.

    The noise escapes local optima, and a round costs a tenth of all pairs. A row's best cosine in its batch
    approximates the hubness term of CSLS.
    """
    groups = int(np.clip(min(len(source), len(target)) // SMALLEST_BATCH, 1, BATCHES))
    each = np.arange(groups)[:, None]
    for _ in range(rounds):
        x, y = (
            rows[rng.permutation(len(rows))[: len(rows) // groups * groups].reshape(groups, -1)]
            for rows in (source, target)
        )
        cosines = x @ rotation @ y.transpose(0, 2, 1)
        targets = (cosines - cosines.max(axis=1, keepdims=True) / 2).argmax(axis=2)
        sources = (cosines - cosines.max(axis=2, keepdims=True) / 2).argmax(axis=1)
        paired_x, paired_y = np.hstack([x, x[each, sources]]), np.hstack([y[each, targets], y])
        rotation = procrustes(paired_x.reshape(-1, x.shape[2]), paired_y.reshape(-1, y.shape[2]))
    return _converge(source, target, rotation)


def _converge(source: Floats, target: Floats, rotation: Floats) -> Floats:
    """Iterated Procrustes on mutual nearest neighbours, to convergence. It removes the mini-batches' noise."""
    before = None
    for _ in range(CONVERGING_ROUNDS):
        cosines = source @ rotation @ target.T
        targets = cosines.argmax(axis=1)
        targets[cosines.argmax(axis=0)[targets] != np.arange(len(source))] = -1
        if before is not None and np.array_equal(targets, before):
            break
        rotation, before = procrustes(source[targets >= 0], target[targets[targets >= 0]]), targets
    return rotation


def _both_ways(source: Floats, target: Floats, targets: Ints, sources: Ints) -> tuple[Floats, Floats]:
    return np.vstack([source, source[sources]]), np.vstack([target[targets], target])


def refine(source: Floats, target: Floats, rotation: Floats, given: Ints = NO_PAIRS, barred: Ints = NO_PAIRS) -> Ints:
    """Procrustes refinement. Returns the given pairs, and mutual CSLS neighbours among rows not given or barred."""
    pairs, taken = given, np.vstack([given, barred])
    for _ in range(REFINING_ROUNDS):
        found = csls(unit_rows(source[:REFINED_ROWS] @ rotation), target[:REFINED_ROWS])
        learned = np.column_stack([np.arange(len(found.targets)), found.targets[:, 0]])[found.mutual()]
        new = ~np.isin(learned[:, 0], taken[:, 0]) & ~np.isin(learned[:, 1], taken[:, 1])
        pairs = np.vstack([given, learned[new]])
        if len(pairs):
            rotation = procrustes(source[pairs[:, 0]], target[pairs[:, 1]])
    return pairs


def lift(source: Floats, target: Floats, rotation: Floats, given: Ints = NO_PAIRS, barred: Ints = NO_PAIRS) -> Ints:
    """As `refine`, from a rotation between the `leading` rows."""
    pairs = refine(leading(source[:REFINED_ROWS]), leading(target[:REFINED_ROWS]), rotation, barred=barred)
    pairs = np.vstack([given, pairs])
    return refine(source, target, procrustes(source[pairs[:, 0]], target[pairs[:, 1]]), given, barred)


def reweight(source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """For paired rows, a matrix for each side that stretches the axes on which the pairs agree most.

    Whiten, rotate both onto their canonical axes, scale by the root of each axis's correlation, and undo the
    whitening (Artetxe, Labaka and Agirre, 2018).
    """
    (whiten_x, colour_x), (whiten_y, colour_y) = _whitening(source), _whitening(target)
    axes_x, correlations, axes_y = np.linalg.svd((source @ whiten_x).T @ (target @ whiten_y), full_matrices=False)
    scale = np.sqrt(correlations)
    return (
        whiten_x @ axes_x * scale @ (axes_x.T @ colour_x @ axes_x),
        whiten_y @ axes_y.T * scale @ (axes_y @ colour_y @ axes_y.T),
    )


def _whitening(rows: Floats) -> tuple[Floats, Floats]:
    """(XᵀX)^−½ and its inverse, with a floor on the eigenvalues."""
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    roots = np.sqrt(np.maximum(variances, 1e-4 * variances.mean() + 1e-12))
    return axes / roots @ axes.T, axes * roots @ axes.T
