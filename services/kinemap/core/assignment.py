"""One-to-one assignment over a sparse list of pairs."""

import numpy as np

from kinemap.core.arrays import Bools, Ints


def greedy_matching(row: Ints, column: Ints) -> Bools:
    """Takes, in the order given, each pair whose row and column are both still free."""
    taken, left = np.zeros(len(row), bool), np.arange(len(row))
    while len(left):
        is_first = np.ones(len(left), bool)
        for side in row[left], column[left]:
            first = np.empty(side.max() + 1, np.int64)
            first[side[::-1]] = left[::-1]
            is_first &= first[side] == left
        taken[won := left[is_first]] = True
        left = left[~np.isin(row[left], row[won]) & ~np.isin(column[left], column[won])]
    return taken
