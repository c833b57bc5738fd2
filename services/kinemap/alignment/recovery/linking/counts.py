"""Sums, shares and quartiles by group."""

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.ordering import ordering_of

STANDS_OUT = 3.0  # standard errors, which chance exceeds once in 740


def totals(group: Ints | Bools, weights: Floats | Bools, groups: int = 0) -> Floats:
    """The sum of the weights in each group, for at least so many groups."""
    return np.bincount(group, weights, groups).astype(np.float64, copy=False)


def shares(counts: Floats, group: Ints, fallback: Floats | float, prior: float = 1) -> Floats:
    """Each count's share of its group. It gives up 1 to `fallback`, so that no event is evidence for itself.

    `fallback` also has `prior` events' worth of its own.
    """
    kept, total = np.maximum(counts - 1, 0), totals(group, counts) + prior
    found: Floats = (kept + (total - totals(group, kept))[group] * fallback) / total[group]
    return found


def dense_shares(counts: Floats, fallback: Floats) -> Floats:
    """As `shares`, with a group along the last axis."""
    kept = np.maximum(counts - 1, 0)
    total = counts.sum(axis=-1, keepdims=True) + 1
    found: Floats = (kept + (total - kept.sum(axis=-1, keepdims=True)) * fallback) / total
    return found


def quartiles(group: Ints, values: Floats, groups: int) -> Floats:
    """3 × groups, leaving out NaN. A group with no value has NaN."""
    order, starts, sizes = ordering_of(values, group, groups)
    rank, found = starts + np.outer([0.25, 0.5, 0.75], sizes - 1), np.full((3, groups), np.nan)
    rank = rank[:, sizes > 0]
    low, high = (values[order[end(rank).astype(np.int64)]] for end in (np.floor, np.ceil))
    found[:, sizes > 0] = low + (high - low) * (rank % 1)
    return found
