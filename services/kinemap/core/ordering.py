"""Sorting values within groups."""

from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints


class Ordering(NamedTuple):
    order: Ints  # the positions of the values that are not NaN, by group and then by value
    starts: Ints  # by group: where it begins in `order`
    known: Ints  # by group: how many it has there


def stable_order(keys: Ints) -> Ints:
    """NumPy sorts by radix only the integers of up to 16 bits. No key is negative."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def by_group_and_value(values: Floats, group: Ints) -> Ints:
    """As `np.lexsort`, which is several times slower; but equal values come in any order."""
    order = np.argsort(values)
    return order[stable_order(group[order])]


def ordering_of(values: Floats, group: Ints, groups: int) -> Ordering:
    kept = np.flatnonzero(~np.isnan(values))  # one NaN also keeps NumPy from its vectorised sort
    known = np.bincount(group := group[kept], minlength=groups)
    return Ordering(kept[by_group_and_value(values[kept], group)], np.cumsum(known) - known, known)
