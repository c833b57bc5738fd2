"""PecanPy's compiled walker alone: warmed up, on all cores, and without turning its integers into labels.

    python pecanpy_walks.py EDGES WALKS LENGTH

It runs in an environment of its own, because PecanPy needs NumPy 1.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from numba_progress import ProgressBar
from pecanpy.pecanpy import FirstOrderUnweighted


def main(edges: str, walks: int, length: int) -> None:
    graph = FirstOrderUnweighted()
    graph.read_edg(edges, weighted=False, directed=True)
    moves = graph.get_has_nbrs(), graph.get_move_forward()
    for count in 1, walks:
        starts = np.random.default_rng(0).integers(graph.num_nodes, size=count, dtype=np.uint32)
        with ProgressBar(total=count, disable=True) as progress:
            began = time.perf_counter()
            steps = graph._random_walks(count, length - 1, 0, starts, *moves, progress)
            seconds = time.perf_counter() - began
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    print(
        json.dumps({"seconds": seconds, "quality": f"{steps[:, -1].sum() / 1e6:.1f}M events", "megabytes": peak / 1e6})
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
