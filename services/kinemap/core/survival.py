"""How long stays in a state last, when some are still under way.

Kaplan–Meier by state and Aalen–Johansen by way out, for all states at once. SciPy has only the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.ordering import by_group_and_value, stable_order

OPEN = -1
ROUNDING = 1e-9  # of a sum of probabilities
INSTANT = 2.0**-20  # seconds, less than any two times differ by


def extent(times: Floats) -> tuple[float, float]:
    """The first and the last, or NaN."""
    return float(np.fmin.reduce(times, initial=np.nan)), float(np.fmax.reduce(times, initial=np.nan))


def stay_lengths(time: Floats, is_last: Bools, follows: Bools, end: float) -> tuple[Ints, Floats, Bools]:
    """From changes by case: those that begin a stay of known length, that length, and whether it is open at `end`.

    A stay has none if the next change does not follow it directly, but comes after a gap.
    """
    seconds = np.where(is_last, end, np.roll(time, -1)) - time
    kept = np.flatnonzero(~np.isnan(seconds) & (is_last | np.roll(follows, -1)))
    return kept, seconds[kept].clip(0), is_last[kept]


@dataclass(frozen=True, eq=False)
class Stays:
    state: Ints
    seconds: Floats  # so far, if it is open
    way: Ints  # numbers the way out, of which each belongs to one state; or OPEN
    states: int
    ways: int
    span: float  # of the log
    count: Floats | float = 1.0  # of the stays that each entry stands for

    def leaving(self) -> Floats:
        """By open stay: the probability that it ends within another span of the log.

        The hazard is that of the state's stays beyond this one's age, or beyond the median age of its open stays if
        that is less, so that the oldest are not judged by themselves alone.
        """
        order, stays = self._order, self._order[self._is_open]  # a search for sorted values stays in the cache
        state = self.state[stays]
        age = np.minimum(self.seconds[stays], self._usual_age[state])
        keys = self.state[order] + 1j * self.seconds[order]  # NumPy orders complex numbers by their real part first
        first, beyond = np.searchsorted(keys, state + 1j * age), self._bounds[state + 1]
        exits, time = (np.r_[0, np.cumsum((own * self.count)[order])] for own in (self.way != OPEN, self.seconds))
        exposure = time[beyond] - time[first] - age * (self._before[beyond] - self._before[first])
        leaving = np.empty(len(order))
        leaving[stays] = self._within_a_span(exits[beyond] - exits[first], exposure)
        return np.asarray(leaving[self.way == OPEN])

    def quantiles_by_state(self, levels: Sequence[float]) -> Floats:
        """Levels × states. NaN where too few stays have ended to reach the level."""
        return weighted_quantiles(*self._ended[:3], np.ones(self.states), levels)

    def quantiles_by_way(self, levels: Sequence[float]) -> Floats:
        """Levels × ways, of the stays that end that way.

        Stays that outlast the log are shared among the ways as the late exits are, unless cases end in that state.
        """
        state, seconds, mass, way, count = self._ended
        is_late = seconds >= self._usual_age[state]
        beyond = np.maximum(self.seconds - self._usual_age[self.state], 0) * self.count
        exits, exposure = np.bincount(state, is_late * count, self.states), np.bincount(self.state, beyond, self.states)
        goes_on = self._within_a_span(exits, exposure) > 0.5
        late = np.bincount(state, mass * is_late, self.states)
        scale = goes_on * (1 - np.bincount(state, mass, self.states)) / np.maximum(late, ROUNDING)
        whole, order = np.bincount(way, mass * (1 + is_late * scale[state]), self.ways), stable_order(way)
        return weighted_quantiles(way[order], seconds[order], mass[order], whole, levels)

    def _within_a_span(self, exits: Floats | Ints, exposure: Floats | Ints) -> Floats:
        return np.asarray(-np.expm1(-exits * self.span / np.maximum(exposure, ROUNDING)))

    @cached_property
    def _order(self) -> Ints:
        """By state and length. A stay that is open at some length outlasts one that ended at it."""
        return by_group_and_value(np.where(self.way == OPEN, self.seconds + INSTANT, self.seconds), self.state)

    @cached_property
    def _bounds(self) -> Ints:
        return np.asarray(np.r_[0, np.cumsum(np.bincount(self.state, minlength=self.states))])

    @cached_property
    def _counts(self) -> Floats:
        """In `_order`."""
        return self.count[self._order] if isinstance(self.count, np.ndarray) else np.full(len(self.way), self.count)

    @cached_property
    def _before(self) -> Floats:
        """The stays before each place in `_order`, and then all."""
        return np.append(0, np.cumsum(self._counts))

    @cached_property
    def _is_open(self) -> Bools:
        """In `_order`."""
        return np.asarray((self.way == OPEN)[self._order])

    @cached_property
    def _usual_age(self) -> Floats:
        """By state: the median length of its open stays, or 0."""
        stays, own = self._order[self._is_open], self._counts[self._is_open]
        counts, age = np.bincount(self.state[stays], own, self.states), np.zeros(self.states)
        middle = np.searchsorted(np.cumsum(own), (np.cumsum(counts) - counts // 2)[counts > 0])
        age[counts > 0] = self.seconds[stays[middle]]
        return age

    @cached_property
    def _ended(self) -> tuple[Ints, Floats, Floats, Ints, Floats]:
        """The state, length, probability mass, way and count of the stays that ended, in `_order`.

        Each open stay passes its mass on to the longer ones: Efron's redistribution to the right.
        """
        censored, stays = np.flatnonzero(self._is_open), self._order[~self._is_open]
        bounds, count = self._before[self._bounds], self._counts[~self._is_open]
        longer = bounds[self.state[self._order[censored]] + 1] - self._before[censored + 1]
        gained = np.r_[0, np.cumsum(np.log1p(self._counts[censored] / np.maximum(longer, 1)))]
        state, before = self.state[stays], np.flatnonzero(~self._is_open) - np.arange(len(stays))
        base = gained[np.searchsorted(censored, self._bounds[:-1])] + np.log(np.maximum(np.diff(bounds), 1))
        return state, self.seconds[stays], count * np.exp(gained[before] - base[state]), self.way[stays], count


def weighted_quantiles(
    group: Ints, values: Floats, mass: Floats, whole: Floats | Ints, levels: Sequence[float]
) -> Floats:
    """Of values sorted within sorted groups. A level that is met exactly gives the midpoint, as for a plain median."""
    bounds, reached = np.searchsorted(group, np.arange(len(whole) + 1)), np.r_[0, np.cumsum(mass)]
    wanted = reached[bounds[:-1]] + np.outer(levels, whole)
    low, high = (np.searchsorted(reached[1:], wanted + slack).clip(bounds[:-1]) for slack in (-ROUNDING, ROUNDING))
    padded = np.r_[values, np.nan]
    return np.where(low < bounds[1:], (padded[low] + padded[np.where(high < bounds[1:], high, low)]) / 2, np.nan)
