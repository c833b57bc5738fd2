"""Causes from times that are fine enough to tell a case's events apart."""

import numpy as np

from kinemap.alignment.linking.assignment import Side, posterior_of
from kinemap.alignment.linking.causes.laws import LATE, SPEEDS, Cells, Plausible, speed_of
from kinemap.alignment.linking.causes.paired import Candidates, Paired
from kinemap.alignment.linking.causes.ties import with_ties_shared, with_untimed
from kinemap.alignment.linking.counts import shares, totals
from kinemap.alignment.linking.lags import BINS, WIDTH, bin_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import HOUR, MINUTE
from kinemap.core.groups import numbered
from kinemap.core.parallel import kernel

NEAREST = 6  # actions on each side of a change, all of which are candidates
LOOK_BACK = 64  # actions, among which the latest of each law is a candidate too
ROUNDS = 6, 2, 3  # at most. Implausible causes are ruled out between these; twice, as others then take their place
SETTLED = 1e-3  # of the changes, which a round gives another cause
LAG_PRIOR = 20  # pseudo-counts with which the lags of a cell back off to those of its law
NEGLIGIBLE = 1e-6  # odds


class CausesByTime:
    """A model in which a change has at most one cause, and idle actions are a Poisson process around it.

    A candidate's odds are the chance that the cause has its law and lag, against the chance that there is no cause
    and an idle action has them.
    """

    def __init__(self, paired: Paired, rng: np.random.Generator) -> None:
        """Learns by EM on a sample of the cases."""
        self._paired = paired
        self._sample = sample = paired.take(np.flatnonzero(paired.to_learn_from(rng)))
        self._is_quick = np.ones(len(paired.steps), bool)  # by step: no cause took an hour, and the user named none
        self._taken = totals(sample.changes.kind, ~np.isnan(sample.changes.time), len(paired.steps))
        self._tests: list[Plausible] = []
        change, action, key = _listed(sample, np.zeros(len(paired.steps), bool))
        self._keys, bin_ = numbered(key)
        self._counts = np.zeros((2, len(self._keys)))  # of causes and of idle actions, by bin
        if len(change):
            self._learn(change, action, bin_)

    def causes(self, cases: Ints) -> tuple[Paired, Candidates]:
        """These cases, and their candidates that are not negligible."""
        part = self._paired.take(cases)
        change, action, key = _listed(part, self._is_quick)
        if not len(change):
            return part, Candidates(change, action, np.empty(0))
        keys, bin_ = numbered(np.r_[self._keys, key])
        counts, bins = np.zeros((2, len(keys))), _Bins(self._sample, keys)
        counts[:, bin_[: len(self._keys)]], bin_ = self._counts, bin_[len(self._keys) :]
        odds = bins.odds(counts, self._taken)
        kept = np.flatnonzero((odds > NEGLIGIBLE)[bin_])
        change, action, bin_ = change[kept], action[kept], bin_[kept]
        allowed = bins.cells.allowed(self._tests)[SPEEDS * bins.cell[bin_] + speed_of(part, change, action)]
        found = _weighed(change, action, odds[bin_] * self._precedence(part)[change] * allowed)
        return part, with_untimed(part, with_ties_shared(part, found, allowed))

    def _learn(self, change: Ints, action: Ints, bin_: Ints) -> None:
        sample, taken, bins = self._sample, self._taken, _Bins(self._sample, self._keys)
        cell, precedence = bins.cell[bin_], self._precedence(sample)[change]
        slowness = SPEEDS * cell + speed_of(sample, change, action)
        allowed = bins.cells.allowed(())[slowness]
        waits = sample.actions.wait
        gap = max(float(np.nansum(waits) / (np.count_nonzero(waits > 0) + 1)) / _grain(sample), 1)
        found = _weighed(change, action, (bins.densities(np.bincount(bin_), taken) * gap)[bin_] * precedence * allowed)
        for phase, rounds in enumerate(ROUNDS):
            if phase:
                self._tests.append(bins.cells.plausible(found, cell, np.ones(len(sample), bool)))
                allowed = bins.cells.allowed(self._tests)[slowness]
            for _ in range(rounds):
                caused = found.probability * allowed
                idle = (1 - totals(action, caused)).clip(0)[action]
                self._counts = np.array([totals(bin_, caused), totals(bin_, idle)])
                found = _weighed(change, action, bins.odds(self._counts, taken)[bin_] * precedence * allowed)
                if np.abs(found.probability - caused).sum() < SETTLED * taken.sum():
                    break
        took_long = (found.probability > 0.5) & (sample.lag(change, action) > HOUR)
        self._is_quick[sample.changes.kind[change[took_long]]] = False
        self._is_quick[bins.cells.step[sample.confirm(bins.cells.law, bins.cells.step)]] = False

    def _precedence(self, part: Paired) -> Floats:
        """By change: a prior that breaks the tie among the changes of a burst in favour of the first."""
        return np.where(part.changes.wait <= self._sample.burst_gap, 0.5, 1.0)


def _weighed(change: Ints, action: Ints, odds: Floats) -> Candidates:
    some, probability = np.flatnonzero(odds > NEGLIGIBLE), np.zeros(len(odds))
    probability[some] = posterior_of(Side(change[some]), Side(action[some]), np.log(odds[some])).probability
    return Candidates(change, action, probability)


class _Bins:
    """The cells, split by lag. A bin's key is its cell's key × BINS + its lag."""

    def __init__(self, paired: Paired, keys: Ints) -> None:
        self.cells, self._lag = Cells(paired, keys // BINS), keys % BINS
        self.cell = self.cells.of
        law_lags, self._by_law = numbered(self.cells.law[self.cell] * BINS + self._lag)
        self._law, self._law_lag = np.divmod(law_lags, BINS)
        self._step, self._linked = self.cells.step[self.cell], paired.linked_share[self.cells.law[self.cell]]

    def densities(self, candidates: Ints, taken: Floats) -> Floats:
        """Candidates for each change and tick: a first guess that favours near and steady lags."""
        density: Floats = candidates / np.maximum(taken, 1)[self._step] / WIDTH[self._lag] * self._linked
        return density

    def odds(self, counts: Floats, taken: Floats) -> Floats:
        """From the sample's counts: of causes and of idle actions by bin, and of changes by step."""
        caused, idle = counts
        law, automatic = self.cells.emissions(totals(self.cell, caused), taken)
        pooled = shares(totals(self._lag, caused, BINS), np.zeros(BINS, np.int64), 1 / BINS)
        by_law = shares(totals(self._by_law, caused), self._law, pooled[self._law_lag], LAG_PRIOR)
        lag = shares(caused, self.cell, by_law[self._by_law], LAG_PRIOR)

        # The rate of idle actions, with a discount of 1. It backs off to the law's rate at that lag over all steps.
        idle_by_law = totals(self._by_law, idle)
        law_share = (totals(self._law, idle_by_law) + 1) / (idle.sum() + self._law.max() + 1)
        anywhere = law_share[self._law] * (np.maximum(totals(self._law_lag, idle_by_law) - 1, 0) + 0.5)[self._law_lag]
        usual = np.maximum(idle_by_law - 1, anywhere)[self._by_law] / (taken.sum() + 1)
        expected = np.maximum((idle - 1) / np.maximum(taken, 1)[self._step], usual)
        odds: Floats = self._linked * law[self.cell] * lag / (automatic[self._step] * expected)
        return odds


def _grain(paired: Paired) -> float:
    """The width of the narrowest bins. Finer ones would only split the counts."""
    return max(paired.tick, paired.noise)


def _listed(paired: Paired, is_quick: Bools) -> tuple[Ints, Ints, Ints]:
    changes, actions = paired.changes, paired.actions
    return _candidates(
        is_quick, changes.offsets, changes.time, changes.kind, actions.offsets, actions.time, actions.kind,
        paired.laws, LATE + paired.blur, _grain(paired),
    )  # fmt: skip


@kernel
def _candidates(
    is_quick: Bools, offsets: Ints, time: Floats, step: Ints, action_offsets: Ints, action_time: Floats, law: Ints,
    laws: int, late: float, tick: float
) -> tuple[Ints, Ints, Ints]:  # fmt: skip
    """The change, the action and the key of the bin. The first pass counts them, and the second lists them.

    For a step that `is_quick`, an action of the last minute rules out those of hours before, to save time.
    """
    found, last_offered = np.empty((3, 0), np.int64), np.empty(laws, np.int64)
    for listing in (False, True):
        count, last_offered[:] = 0, -1
        for case in range(len(offsets) - 1):
            first, stop = action_offsets[case], action_offsets[case + 1]
            following = first
            for change in range(offsets[case], offsets[case + 1]):
                if np.isnan(time[change]):
                    continue
                while following < stop and not action_time[following] > time[change] + tick / 2:
                    following += 1
                has_prompt = following > first and time[change] - action_time[following - 1] < MINUTE
                for action in range(min(following + NEAREST, stop) - 1, max(following - LOOK_BACK, first) - 1, -1):
                    lag = time[change] - action_time[action]
                    if has_prompt and lag > HOUR and is_quick[step[change]]:
                        break
                    if lag >= -late and (action >= following - NEAREST or last_offered[law[action]] != change):
                        last_offered[law[action]] = change
                        if listing:
                            found[0, count], found[1, count] = change, action
                            found[2, count] = (step[change] * laws + law[action]) * BINS + bin_of(lag / tick)
                        count += 1
        if not listing:
            found = np.empty((3, count), np.int64)
    return found[0], found[1], found[2]
