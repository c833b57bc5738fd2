"""Undirected graphs, given as the two ends of each edge."""

import numpy as np

from kinemap.core.arrays import Ints


def components(first: Ints, second: Ints, nodes: int) -> Ints:
    """The number of each node's connected component."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first.astype(np.int32), second.astype(np.int32))), (nodes, nodes))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)
