"""The ε-closure: where a case can get to between two logged actions, summed over all silent paths and cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import LimitExceeded

MOST_WAYS = 5_000_000  # pairs of a state and where it gets to silently; about 300 MB
BLOCK_CELLS = 1 << 20  # of the dense matrices that are solved at a time
DAMPING = 1 - 1e-12  # keeps I - S invertible, and a path's cost above 0, where a silent step is certain


@dataclass(frozen=True, eq=False)
class SilentClosure:
    """Pair i says that silent steps, or none, lead from `origin[i]` to `end[i]`. Pairs are sorted by both."""

    steps: sparse.csr_array  # S: the probability of each silent transition
    key: Ints  # origin × states + end
    origin: Ints
    end: Ints
    visits: Floats  # (I - S)⁻¹: the probabilities of all such paths, summed
    best: Floats  # the probability of the likeliest
    previous: Ints  # the state before `end` on that path

    @classmethod
    def of(cls, states: int, source: Ints, target: Ints, weight: Floats) -> Self:
        steps = sparse.csr_array((np.minimum(weight, 1.0), (source, target)), (states, states), np.float64)
        touched = np.union1d(source, target).astype(np.int64)
        alone = np.setdiff1d(np.arange(states), touched)
        parts = [(alone, alone, np.ones(len(alone)), np.ones(len(alone)), alone), *_pairs(steps, touched)]
        origin, end, visits, best, previous = (np.concatenate(column) for column in zip(*parts, strict=True))
        key = origin * states + end
        order = np.argsort(key)
        return cls(steps, key[order], origin[order], end[order], visits[order], best[order], previous[order])

    def likeliest(self, origin: int, end: int) -> list[tuple[int, int]]:
        """The transitions of the likeliest path between a pair."""
        path = []
        while end != origin:
            previous = int(self.previous[self.key.searchsorted(origin * self.steps.shape[0] + end)])
            path.append((previous, end))
            end = previous
        return path[::-1]

    def passing(self, origins: Ints, ends: Ints, source: int, target: int) -> Floats:
        """For each pair, the share of its paths that take a transition at least once (Sherman-Morrison)."""
        step = self.steps[source, target]
        expected = self._visits(origins, source) * step * self._visits(target, ends) / self._visits(origins, ends)
        shares: Floats = expected / (1 + step * self._visits(target, source))
        return shares

    def _visits(self, origin: Ints | int, end: Ints | int) -> Floats:
        wanted = np.asarray(origin, np.int64) * self.steps.shape[0] + end
        pair = self.key.searchsorted(wanted)  # in range, as the last state is paired with itself
        return np.where(self.key[pair] == wanted, self.visits[pair], 0)


def refuse_past_limit(ways: int) -> None:
    if ways > MOST_WAYS:
        raise LimitExceeded(
            f"automatic changes join the states in over {MOST_WAYS:,} ways, too many to read cases with; "
            "align logs with fewer distinct states"
        )


def _pairs(steps: sparse.csr_array, touched: Ints) -> Iterator[tuple[Ints, Ints, Floats, Floats, Ints]]:
    """The columns of `SilentClosure` for the states that silent steps touch, some origins at a time."""
    if not (size := len(touched)):
        return
    from scipy.sparse.csgraph import dijkstra
    from scipy.sparse.linalg import splu

    inner = steps[touched][:, touched] * DAMPING
    factors = splu((sparse.eye_array(size) - inner).T.tocsc())
    costs = inner.copy()
    costs.data = -np.log(costs.data)
    found = 0
    for block in np.array_split(np.arange(size), min(size, size * size // BLOCK_CELLS + 1)):
        cost, previous = dijkstra(costs, indices=block, return_predecessors=True)
        likeliest = np.exp(-cost)
        row, end = np.nonzero(likeliest)
        refuse_past_limit(found := found + len(row))
        visits = factors.solve((np.arange(size)[:, None] == block).astype(float))[end, row]
        best = likeliest[row, end]
        yield touched[block[row]], touched[end], np.maximum(visits, best), best, touched[previous[row, end].clip(0)]
