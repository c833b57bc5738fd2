"""Undirected graphs, given as the two ends of each edge."""

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.parallel import kernel


def components(first: Ints, second: Ints, nodes: int) -> Ints:
    """The number of each node's connected component, in the order of their first nodes.

    SciPy's takes longer to import than an update takes to link.
    """
    parent = np.arange(nodes, dtype=np.int64)
    _union_find(first.astype(np.int64), second.astype(np.int64), parent)
    return np.asarray((np.cumsum(parent == np.arange(nodes)) - 1)[parent])


@kernel
def _union_find(first: Ints, second: Ints, parent: Ints) -> None:
    """With path halving. A parent is never above its child, so a last pass leaves each node its root."""
    for edge in range(len(first)):
        one, other = first[edge], second[edge]
        while parent[one] != one:
            parent[one] = parent[parent[one]]
            one = parent[one]
        while parent[other] != other:
            parent[other] = parent[parent[other]]
            other = parent[other]
        parent[max(one, other)] = min(one, other)
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
