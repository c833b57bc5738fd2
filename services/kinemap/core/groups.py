"""Numbering the distinct keys of a large array."""

import numpy as np

from kinemap.core.arrays import Ints


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and the position of each key among them. No key is negative."""
    if not len(keys) or keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(keys.max() + 1, bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]
