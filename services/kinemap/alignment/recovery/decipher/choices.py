"""The chain's parameters: categorical distributions, with the state log's counts as their Dirichlet priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kinemap.core.arrays import Bools, Floats, Ints

RIGID = -1.0  # a `drift` that holds the observed choices at the state log's values
GROWTH = 3.0  # tuned on the design systems of benchmarks.apart


@dataclass(frozen=True, eq=False)
class Choices:
    """Each group is one distribution, and a choice is one outcome. Chances and usage (counts) are choices × lanes.

    `drift` is how far the two logs' processes differ: Var(p' − p) = drift × p(1 − p). At 0 they are one process, and
    the state log's counts weigh as much as the law log's.
    """

    group: Ints
    count: Floats
    observed: Bools  # counted in the state log; the rest are learned from the law log under a weak prior
    bounded: Bools  # its chance can grow no more than GROWTH times

    @cached_property
    def _membership(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(self.group)), (self.group, np.arange(len(self.group)))))

    def totals(self, values: Floats) -> Floats:
        """For each choice, the sum over its group."""
        totals: Floats = (self._membership @ values)[self.group]
        return totals

    @cached_property
    def size(self) -> Floats:
        return self.totals(self.count)

    @cached_property
    def prior(self) -> Floats:
        return self.count / self.size

    @cached_property
    def _ceiling(self) -> Floats:
        """Without it, EM uses rare states as extra hidden states, to model what the chain cannot otherwise express."""
        return np.where(self.bounded, GROWTH * (self.count + 1) / self.size, 1)

    def estimate(self, usage: Floats, drift: float) -> Floats:
        """The M step: the posterior mean, capped at the ceiling."""
        if drift == RIGID:
            usage, drift = usage * ~self.observed[:, None], 0
        counts = usage + self._pseudocounts(drift)[:, None]
        chances = np.minimum(counts / self.totals(counts), self._ceiling[:, None])
        return chances / self.totals(chances)

    def draw(self, usage: Floats, drift: float, rng: np.random.Generator) -> Floats:
        """Chances drawn from their posterior."""
        counts = rng.standard_gamma(usage + self._pseudocounts(drift)[:, None]) + 1e-12
        chances = np.minimum(counts / self.totals(counts), self._ceiling[:, None])
        return chances / self.totals(chances)

    def log_prior(self, chances: Floats, drift: float) -> Floats:
        """By lane, relative to the prior's peak."""
        return self._pseudocounts(max(drift, 0)) @ np.log(chances / self.prior[:, None])

    def drift_of(self, usage: Floats) -> float:
        """A moment estimate of the drift, from the two-sample χ² of the transitions; 0 if within 3 standard errors."""
        used = self.totals(usage) + 1e-9
        effective = 1 / (1 / self.size + 1 / used)
        pooled = (self.count + usage) / (self.size + used)
        freedom = self.bounded * (1 - self.prior)
        excess = self.bounded @ (effective * (usage / used - self.prior) ** 2 / pooled) - freedom.sum()
        if excess <= 3 * np.sqrt(2 * freedom.sum()) or freedom @ effective < 1:
            return 0.0
        return float(excess / (freedom @ effective))

    def _pseudocounts(self, drift: float) -> Floats:
        counts: Floats = self.count / (1 + drift * self.size * self.observed)
        return counts


class ChoiceList:
    """Collects groups of choices, and hands back their positions."""

    def __init__(self) -> None:
        self._group: list[int] = []
        self._count: list[float] = []
        self._observed: list[bool] = []
        self._bounded: list[bool] = []

    def add(self, group: Ints, count: Floats, *, observed: bool, bounded: bool = False) -> Ints:
        first = len(self._group)
        self._group += (group + max(self._group, default=-1) + 1).tolist()
        self._count += count.tolist()
        self._observed += [observed] * len(group)
        self._bounded += [bounded] * len(group)
        return np.arange(first, len(self._group))

    def add_pairs(self, yes: Floats, no: Floats, *, observed: bool) -> tuple[Ints, Ints]:
        both = self.add(np.tile(np.arange(len(yes)), 2), np.concatenate([yes, no]), observed=observed)
        return both[: len(yes)], both[len(yes) :]

    def finished(self) -> Choices:
        return Choices(np.array(self._group), np.array(self._count), np.array(self._observed), np.array(self._bounded))
