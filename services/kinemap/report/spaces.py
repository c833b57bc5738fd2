"""The data behind static/spaces.js: two spaces apart, together before the map, and together after it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kinemap.client.client import Client
from kinemap.core.arrays import Floats, unit_rows
from kinemap.core.space import Partition, Space
from kinemap.report import bounds
from kinemap.report.projection import project, widened
from kinemap.v1.common_pb2 import Run

NEIGHBOURS = 5  # of each kind

Near: TypeAlias = list[list[tuple[str, float]]]  # for each kind, the nearest tokens with their cosines


@dataclass(frozen=True)
class Side:
    """One kind of token in the common space."""

    trained: Partition  # before the map
    named: Iterable[str | None]  # elsewhere on the page, the most wanted first


def trained_partition(client: Client, run: str, kind: str) -> Partition:
    """The run's partition of this kind, or its only one."""
    space = client.space(run)
    return space.get(kind) or next(iter(space.values()))


def space_figures(client: Client, run: Run, sides: Mapping[str, Side]) -> dict[str, Any]:
    """Each kind lists the frequent tokens, those that the page names, others, their neighbours, and any with no vector.

    A figure has, for each kind, the positions of its tokens. A neighbour is a position in its kind's list.
    """
    common = client.space(run)
    frequent = {kind: bounds.leading(common[kind].tokens, bounds.POINTS, len) for kind in sides}
    others = {kind: bounds.leading(common[kind].tokens, bounds.NEIGHBOURED, len) for kind in sides}
    named = {kind: _distinct(frequent[kind], side.named, others[kind]) for kind, side in sides.items()}
    near = _neighbours(client, run, common, named)
    placed, kinds, numbers = [], [], []
    for side, kind in enumerate(sides):
        neighbours = (token for lists in near.values() for token, _ in (lists[side] if lists else ()))
        tokens = sorted(_distinct(named[kind], neighbours), key=lambda token: token not in common[kind].rows)
        placed.append([token for token in tokens if token in common[kind].rows])
        numbers.append({token: number for number, token in enumerate(tokens)})
        kinds.append({"name": kind, "tokens": tokens, "frequent": len(frequent[kind]), "total": len(common[kind].rows)})

    def numbered(lists: Near | None) -> list[list[tuple[int, float]]] | None:
        return None if lists is None else [[(numbers[i][t], c) for t, c in one] for i, one in enumerate(lists)]

    for kind, listed, number in zip(sides, kinds, numbers, strict=True):
        listed["near"] = [numbered(near.get((kind, token))) for token in number]
    trained = [unit_rows(_vectors(side.trained, tokens)) for side, tokens in zip(sides.values(), placed, strict=True)]
    width = max(vectors.shape[1] for vectors in trained)
    counts = [len(tokens) for tokens in frequent.values()]
    figures = {
        "first": [trained[0], trained[0][:0]],
        "second": [trained[1][:0], trained[1]],
        "before": [widened(vectors, width) for vectors in trained],
        "after": [_vectors(common[kind], tokens) for kind, tokens in zip(sides, placed, strict=True)],
    }
    return {"kinds": kinds, "figures": {name: _figure(parts, counts) for name, parts in figures.items()}}


def _distinct(*groups: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(token for group in groups for token in group if token is not None))


def _vectors(partition: Partition, tokens: Sequence[str]) -> Floats:
    return partition.vectors[[partition.rows[token] for token in tokens]].astype(np.float64)


def _figure(parts: Sequence[Floats], frequent: Sequence[int]) -> dict[str, Any]:
    """The plane is that of the frequent tokens, which are always in view."""
    fitted = np.vstack([vectors[:count] for vectors, count in zip(parts, frequent, strict=True)])
    plane = project(np.vstack(parts), fitted)
    return {"xy": [plane["xy"][: len(parts[0])], plane["xy"][len(parts[0]) :]], "variance": plane["variance"]}


def _neighbours(
    client: Client, run: Run, common: Space, named: Mapping[str, Sequence[str]]
) -> dict[tuple[str, str], Near]:
    """What `kinemap nearest` gives, by kind and token, until the names that this adds fill the page's room."""
    near: dict[tuple[str, str], Near] = {}
    known = {token for tokens in named.values() for token in tokens}
    for kind, tokens in named.items():
        rows, vectors, room = common[kind].rows, common[kind].vectors, bounds.CHARACTERS
        near |= {(kind, token): [] for token in tokens if token not in rows or not vectors[rows[token]].any()}
        asked = [token for token in tokens if (kind, token) not in near][: bounds.NEIGHBOURED]
        if not asked:
            continue
        answers = [client.nearest_batch(run, asked, token_kind=kind, kind=other, k=NEIGHBOURS) for other in named]
        for token, *lists in zip(asked, *answers, strict=True):
            added = {found.token for one in lists for found in one} - known
            if (room := room - sum(map(len, added))) < 0:
                break
            known |= added
            near[kind, token] = [[(found.token, round(found.score, 3)) for found in one] for one in lists]
    return near
