"""The data behind static/spaces.js: two spaces apart, together before the map, and together after it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from kinemap.client.client import Client
from kinemap.core.arrays import Floats, unit_rows
from kinemap.core.space import Partition, Space
from kinemap.report import bounds
from kinemap.report.projection import project, widened
from kinemap.v1.common_pb2 import Run

NEIGHBOURS = 5  # of each kind
NEIGHBOUR_CHARACTERS = 60  # of the name of a neighbour that is not drawn


@dataclass(frozen=True)
class Side:
    """One kind of token in the common space."""

    trained: Partition  # before the map
    wanted: Iterable[str]  # to draw first, when not all fit


def trained_partition(client: Client, run: str, kind: str) -> Partition:
    """The run's partition of this kind, or its only one."""
    space = client.space(run)
    return space.get(kind) or next(iter(space.values()))


def space_figures(client: Client, run: Run, sides: Mapping[str, Side]) -> dict[str, Any]:
    """Points are numbered through both kinds. A figure has the positions of those from its `first` on."""
    common = client.space(run)
    drawn = {kind: _chosen(common[kind], side.wanted) for kind, side in sides.items()}
    trained = [unit_rows(_vectors(sides[kind].trained, tokens)) for kind, tokens in drawn.items()]
    width = max(vectors.shape[1] for vectors in trained)
    figures = {
        "first": {"first": 0, **project(trained[0])},
        "second": {"first": len(trained[0]), **project(trained[1])},
        "before": {"first": 0, **project(np.vstack([widened(vectors, width) for vectors in trained]))},
        "after": {"first": 0, **project(np.vstack([_vectors(common[kind], drawn[kind]) for kind in drawn]))},
    }
    return {
        "kinds": [{"name": kind, "drawn": len(drawn[kind]), "total": len(common[kind].tokens)} for kind in drawn],
        "points": _points(client, run, common, drawn),
        "figures": figures,
    }


def _chosen(partition: Partition, wanted: Iterable[str]) -> list[str]:
    """The wanted tokens and then the frequent ones, in the partition's order, which decides who gets a label."""
    candidates = chain((token for token in wanted if token in partition.rows), partition.tokens[: bounds.POINTS])
    return sorted(bounds.leading(dict.fromkeys(candidates), bounds.POINTS, len), key=partition.rows.__getitem__)


def _vectors(partition: Partition, tokens: Sequence[str]) -> Floats:
    return partition.vectors[[partition.rows[token] for token in tokens]].astype(np.float64)


def _points(client: Client, run: Run, common: Space, drawn: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    """Each point's neighbours are those that `kinemap nearest` gives: a point's number, or else a name."""
    numbers = {key: i for i, key in enumerate((kind, token) for kind in drawn for token in drawn[kind])}
    points: list[dict[str, Any]] = [{"kind": kind, "token": token, "near": {}} for kind, token in numbers]
    for kind, tokens in drawn.items():
        directed = [token for token in tokens if common[kind].vectors[common[kind].rows[token]].any()]
        for other in drawn if directed else ():
            answers = client.nearest_batch(run, directed, token_kind=kind, kind=other, k=NEIGHBOURS)
            for token, found in zip(directed, answers, strict=True):
                points[numbers[kind, token]]["near"][other] = [
                    (numbers.get((other, near.token), near.token[:NEIGHBOUR_CHARACTERS]), round(near.score, 3))
                    for near in found
                ]
    return points
