"""Forecasts: what the nearest precedents did, blended with what all cases in the state did."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.moments.space import MomentSpace
from kinemap.moments.survival import Masses, aalen_johansen, paths, time_to

PIVOT_MOMENTS = 4096  # a share then has a standard error under 0.01
PIVOT_QUANTILES = 200  # that stand for the pivot table in an estimate of time
MEMORY = 1 / 16  # of the log's span; tuned on Hospital Billing, BPI 2012 and ServiceNow
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Tuning:
    """What the back-test chose. A `trust` is the precedents' share of a blend with the pivot table."""

    neighbours: int
    decay: int  # the power by which a precedent's weight falls with its age
    pivot_decay: int
    horizons: Sequence[float]
    trust: Sequence[float]  # by horizon
    action_trust: float

    def closest(self, horizon: float) -> int:
        return int(np.abs(np.log(np.divide(self.horizons, horizon))).argmin())


class Sample(NamedTuple):
    """Weighted precedents, all in one state. Both arrays are questions × precedents."""

    position: Ints
    weight: Floats


def neighbours(space: MomentSpace, found: Ints, own: Ints, decay: int) -> Sample:
    """Weights fall linearly with rank, and as a power of age. A case is no precedent for itself."""
    weight = (1 - np.arange(found.shape[1]) / found.shape[1]) * _recency(space, found, decay)
    weight[space.case[found] == own[:, None]] *= NEGLIGIBLE
    return Sample(found, weight)


def pivot(space: MomentSpace, state: int, decay: int) -> Sample:
    """The cases in a state at a random time.

    Half of the draws ignore age, by importance sampling: recent moments are soon censored, and old ones then decide.
    """
    span = space.precedents.span(state)
    position, exposure = np.arange(span.start, span.stop), space.precedents.exposure[span]
    weight = exposure * _recency(space, position, decay)
    if len(position) > PIVOT_MOMENTS:
        drawn = systematic(chance := weight / weight.sum() + exposure / exposure.sum(), PIVOT_MOMENTS)
        position, weight = position[drawn], weight[drawn] / chance[drawn]
    return Sample(position[None], weight[None])


def systematic(weight: Floats, draws: int) -> Ints:
    """A systematic sample of positions, in proportion to their weights."""
    total = weight.cumsum()
    return np.asarray(total.searchsorted((np.arange(draws) + 0.5) * total[-1] / draws))


def states_after(space: MomentSpace, sample: Sample, horizon: float) -> Floats:
    """Questions × states."""
    path = paths(space.log, space.precedents.moments.take(sample.position.ravel()), horizon)
    return aalen_johansen(
        path, np.arange(len(path)).reshape(sample.position.shape), sample.weight, len(space.log.states)
    )


def next_actions(space: MomentSpace, sample: Sample) -> Floats:
    """Questions × laws. What a row lacks of 1 is the chance that no action follows."""
    log, moments = space.log, space.precedents.moments.take(sample.position)
    row = log.next_action[moments.row]
    return time_to(log, moments, row, sample.weight, log.actions_end).shares(log.law[row], max(len(log.laws), 1))


class Forecaster:
    """Answers for questions in one state, and keeps the pivot tables that it has made."""

    def __init__(self, space: MomentSpace, tuning: Tuning) -> None:
        self._space, self._tuning = space, tuning
        self._pivot = lru_cache(256)(lambda state: pivot(space, state, tuning.pivot_decay))
        self._pivot_states = lru_cache(4096)(lambda state, horizon: states_after(space, self._pivot(state), horizon))
        self._pivot_actions = lru_cache(256)(lambda state: next_actions(space, self._pivot(state)))
        self._pivot_times = lru_cache(256)(self._pivot_quantiles)
        self._arrivals = lru_cache(4)(lambda target: space.log.following(space.log.state == target))

    def sample(self, state: int, vectors: Floats, own: Ints) -> Sample:
        """`own` has each question's case, or NONE."""
        _, found = self._space.precedents.nearest(state, vectors, self._tuning.neighbours)
        return neighbours(self._space, found, own, self._tuning.decay)

    def states_after(self, state: int, sample: Sample, horizon: float) -> Floats:
        trust = self._tuning.trust[self._tuning.closest(horizon)]
        return trust * states_after(self._space, sample, horizon) + (1 - trust) * self._pivot_states(state, horizon)

    def next_actions(self, state: int, sample: Sample) -> Floats:
        # Precedents from after the end of the action log say nothing, and leave their weight to the pivot table.
        is_seen = self._space.precedents.time[sample.position] <= self._space.log.actions_end
        trust: Floats = self._tuning.action_trust * np.average(is_seen, 1, sample.weight, keepdims=True)
        return trust * next_actions(self._space, sample) + (1 - trust) * self._pivot_actions(state)

    def time_until(self, state: int, sample: Sample, target: int) -> Masses:
        trust, near = float(np.mean(self._tuning.trust)), self._time_until(sample, target)
        duration, mass = (each[None].repeat(len(near.mass), 0) for each in self._pivot_times(state, target))
        duration, mass = np.hstack([near.duration, duration]), np.hstack([trust * near.mass, (1 - trust) * mass])
        order = duration.argsort(1, kind="stable")
        return Masses(order, np.take_along_axis(duration, order, 1), np.take_along_axis(mass, order, 1))

    def _time_until(self, sample: Sample, target: int) -> Masses:
        moments = self._space.precedents.moments.take(sample.position)
        return time_to(self._space.log, moments, self._arrivals(target)[moments.row], sample.weight)

    def _pivot_quantiles(self, state: int, target: int) -> tuple[Floats, Floats]:
        """The pivot table's times until the target, and the mass of each."""
        _, (duration,), (mass,) = self._time_until(self._pivot(state), target)
        return duration[systematic(mass, PIVOT_QUANTILES)], np.full(PIVOT_QUANTILES, mass.sum() / PIVOT_QUANTILES)


def _recency(space: MomentSpace, position: Ints, decay: int) -> Floats:
    if space.log.by_steps:
        return np.ones(position.shape)
    age = space.log.now - space.precedents.time[position]
    return np.asarray((1 + age / (MEMORY * space.log.span)) ** -decay)
