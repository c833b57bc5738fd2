"""The paper's scores: ranks (places) by equation 16, and the shares of laws that obey equations 12, 14 and 15."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from kinemap.alignment.paper.settings import PaperSettings
from kinemap.core.arrays import Bools, Floats, Ints, unit_rows

TOP_PERCENTS = (10, 30, 50)
MOST_SCORED = 1000  # laws; sampling this many adds at most 1.6 points of standard error to a share
DISTANCES_AT_ONCE = 1 << 21
TIE = 1e-6  # float32 vectors cannot tell distances closer than this apart
ISOSCELES_TOLERANCE = 0.1  # of the two sides' mean; the paper writes only "≈"
MOST_SIBLINGS = 4  # tried for equation 14 at each end of a law


class Places(NamedTuple):
    """Equation 16, in percent: how often the true law is among the first 10, 30 and 50%, and its mean place."""

    top10: float
    top30: float
    top50: float
    average: float


class Regularities(NamedTuple):
    """Percentages of laws."""

    midpoint: float  # equation 12
    analogy: float  # equation 14
    midpoint_or_analogy: float
    isosceles: float  # equation 15


@dataclass(frozen=True, eq=False)
class Triangles:
    """The laws to score: row `law[i]` of the laws takes row `source[i]` of the states to row `target[i]`."""

    law: Ints
    source: Ints
    target: Ints

    def take(self, chosen: Ints | Bools) -> "Triangles":
        return Triangles(self.law[chosen], self.source[chosen], self.target[chosen])

    def sample(self, rng: np.random.Generator) -> Ints:
        return rng.permutation(len(self.law))[:MOST_SCORED]


def places(states: Floats, laws: Floats, candidates: Floats, scored: Triangles, settings: PaperSettings) -> Places:
    """For each law τ from σ1 to σ2, orders the candidates υ by how close |υ − σ2| is to |τ − σ1|, and finds τ's row.

    All vectors are scaled to length 1. `candidates` is `laws`, except in a control.
    """
    states, laws, candidates = unit_rows(states), unit_rows(laws), unit_rows(candidates)
    sides = _lengths(laws[scored.law] - states[scored.source], settings)
    ahead, tied = np.empty(len(sides)), np.empty(len(sides))
    for block in _blocks(len(sides), len(candidates)):
        misses = np.abs(_distances(states[scored.target[block]], candidates, settings) - sides[block, None])
        own = np.take_along_axis(misses, scored.law[block, None], axis=1)
        ahead[block] = np.count_nonzero(misses < own - TIE, axis=1)
        tied[block] = np.count_nonzero(misses <= own + TIE, axis=1) - ahead[block]
    if settings.ties == "worst":
        ahead += tied - 1
    return _expected(ahead, tied if settings.ties == "mean" else np.ones(len(tied)), len(candidates))


def chance(candidates: int) -> Places:
    """What a random order scores. It nears 10 / 30 / 50 / 50 only as the laws become many."""
    return _expected(np.zeros(1), np.full(1, float(candidates)), candidates)


def _expected(ahead: Floats, tied: Floats, candidates: int) -> Places:
    """The expected scores when ties are broken at random: each rank is uniform from ahead + 1 to ahead + tied."""
    tops = [np.clip((candidates * percent // 100 - ahead) / tied, 0, 1) for percent in TOP_PERCENTS]
    return Places(*(100 * float(np.mean(values)) for values in (*tops, (ahead + (tied + 1) / 2) / candidates)))


def regularities(
    states: Floats, laws: Floats, triangles: Triangles, scored: Ints, settings: PaperSettings
) -> Regularities:
    """Scores the triangles at positions `scored`, reading "≈" in equations 12 and 14 as "is the nearest law to".

    A law obeys equation 14 if it does so with some law that shares its source or its target. The law back between
    the same two states has the same midpoint, so finding that one counts too.
    """
    states, laws = unit_rows(states), unit_rows(laws)
    middles = (states[triangles.source] + states[triangles.target]) / 2
    ends = np.full(len(laws), -1)
    low, high = np.minimum(triangles.source, triangles.target), np.maximum(triangles.source, triangles.target)
    ends[triangles.law] = low.astype(np.int64) * len(states) + high
    own = ends[triangles.law[scored]]
    midpoint = ends[_nearest(unit_rows(middles[scored]), laws, None, settings)] == own

    asker, sibling = _siblings(triangles, scored)
    differs = ends[triangles.law[sibling]] != own[asker]
    asker, sibling = asker[differs], sibling[differs]
    guesses = unit_rows(laws[triangles.law[sibling]] - middles[sibling] + middles[scored[asker]])
    found = ends[_nearest(guesses, laws, triangles.law[sibling], settings)] == own[asker]
    analogy = np.isin(np.arange(len(scored)), asker[found])

    vectors = laws[triangles.law[scored]]
    first, second = (_lengths(vectors - states[end[scored]], settings) for end in (triangles.source, triangles.target))
    isosceles = np.abs(first - second) <= ISOSCELES_TOLERANCE * (first + second) / 2
    return Regularities(*(100 * float(obeys.mean()) for obeys in (midpoint, analogy, midpoint | analogy, isosceles)))


def recovery(states: Floats, laws: Floats, triangles: Triangles, scored: Ints, settings: PaperSettings) -> float:
    """The percentage of the triangles at positions `scored` whose law has its own transition's midpoint nearest."""
    found = nearest_midpoints(states, laws[triangles.law[scored]], triangles.source, triangles.target, settings)
    same = [end[found] == end[scored] for end in (triangles.source, triangles.target)]
    return 100 * float(np.mean(same[0] & same[1]))


def nearest_midpoints(states: Floats, laws: Floats, source: Ints, target: Ints, settings: PaperSettings) -> Ints:
    """For each law, which of the given transitions has its midpoint nearest. The first wins a tie."""
    states = unit_rows(states)
    return _nearest(unit_rows(laws), unit_rows(states[source] + states[target]), None, settings)


def _siblings(triangles: Triangles, scored: Ints) -> tuple[Ints, Ints]:
    """Pairs of a position in `scored` and a triangle with the same source, or the same target."""
    askers, siblings = [], []
    for end in triangles.source, triangles.target:
        order = np.argsort(end, kind="stable")
        starts, stops = (np.searchsorted(end[order], end[scored], side) for side in ("left", "right"))
        asker, step = np.nonzero(np.arange(MOST_SIBLINGS + 1) < (stops - starts)[:, None])
        askers.append(asker)
        siblings.append(order[starts[asker] + step])
    return np.concatenate(askers), np.concatenate(siblings)


def _nearest(points: Floats, rows: Floats, excluded: Ints | None, settings: PaperSettings) -> Ints:
    nearest = np.empty(len(points), np.int64)
    for block in _blocks(len(points), len(rows)):
        distances = _distances(points[block], rows, settings)
        if excluded is not None:
            np.put_along_axis(distances, excluded[block, None], np.inf, axis=1)
        nearest[block] = distances.argmin(axis=1)
    return nearest


def _blocks(rows: int, columns: int) -> list[slice]:
    step = max(1, DISTANCES_AT_ONCE // columns)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _lengths(vectors: Floats, settings: PaperSettings) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, ord=1 if settings.norm == "l1" else 2, axis=1)
    return lengths


def _distances(points: Floats, rows: Floats, settings: PaperSettings) -> Floats:
    distances: Floats = cdist(points, rows, "cityblock" if settings.norm == "l1" else "euclidean")
    return distances
