"""Rounds of EM on samples of one action log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.calibrate import bias_of
from kinemap.alignment.linking.clock import Clock
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.model import LinkModel, Timing
from kinemap.alignment.linking.offsets import Peak
from kinemap.alignment.linking.relation import Relation
from kinemap.alignment.linking.scoring import Sides
from kinemap.alignment.linking.weights import Weigher
from kinemap.core.arrays import Ints
from kinemap.core.groups import ranges

FEWEST_UNITS, LONGEST_UNIT = 640, 1000  # of a sample; and the events of one unit that count towards its size
FREE_ROUNDS, MOST_ROUNDS = 3, 12
SETTLED = 0.005  # of the likelihood and of the links, gained in a round


class Effort(NamedTuple):
    trial: int  # the actions that a start is tried on
    sample: int  # and that the best one goes on with
    stretches: int  # of time that each is made of, so that a unit's rivals are in it too
    warm_up: int  # rounds


# With dates, links show only in how whole days of cases pair off. Tuned on BPI 2012 and Hospital Billing.
FINE, COARSE = Effort(5000, 30_000, 32, 3), Effort(30_000, 90_000, 2, 6)


@dataclass(frozen=True)
class Given:
    """What the user says of one action log."""

    clock_offset: float | None = None
    matched: Sequence[tuple[str, str]] = ()  # a column of the state log, and one of this log


class Learner:
    def __init__(self, sides: Sides, given: Given, rng: np.random.Generator) -> None:
        self.sides, self.given, self.rng = sides, given, rng
        self.overlapping: Sequence[Match] = ()  # the comparisons by tokens that may be tried
        self._relation = Relation.first_guess(sides.cases, sides.units, sides.single, sides.has_cases)
        self._effort = effort = COARSE if sides.is_coarse else FINE
        self.trial, self.sample = (_sample(sides.units, size, effort.stretches, rng) for size in effort[:2])

    def tried(self, peak: Peak | None, start: LinkModel | Sequence[Match] = (), *, is_led: bool = False) -> Estimate:
        """A few rounds on a small sample, from a clock's offset, from some columns, or from both.

        A sole column may name a person, so times must show the links without it, unless the start `is_led` by it.
        """
        model = start if isinstance(start, LinkModel) else LinkModel(self._relation, matches=start)
        if peak:
            times = self.sides.times()
            timing = Timing(Clock.steady(peak.ahead, times.actions.span), times.first_guess(peak.width / 2))
            model = replace(model, timing=timing)
        warm_up = 0 if model.matches else self._effort.warm_up
        estimate = Estimate(self.sides, self.trial, model, is_warming_up=warm_up > 0)
        for round_ in range(1, warm_up + FREE_ROUNDS + 1):
            before, model = estimate, self._improved(estimate, try_columns=round_ == warm_up + 1)
            matches = self.sides.overlaps.independent(model.matches)
            is_sole = len(matches) == 1 and not matches[0].is_key
            if is_sole and peak and not (is_led or self.sides.is_coarse):
                model = replace(model, matches=())
            estimate = Estimate(self.sides, self.trial, model, is_warming_up=round_ < warm_up)
            if self.sides.is_coarse:
                estimate = self._unbiased(estimate) if round_ > warm_up else estimate
            elif round_ > 1 and estimate.is_decisive and not estimate.is_diffuse:
                break
            if round_ > warm_up + 1 and _is_settled(before, estimate):
                break
        estimate = replace(estimate, is_warming_up=False) if estimate.is_warming_up else estimate
        if self.sides.is_coarse or not estimate.is_diffuse:
            return estimate
        # Anchors that fit any case add up to a high likelihood until the bias corrects for their dependence.
        return min(estimate, self._unbiased(estimate), key=lambda trial: trial.likelihood)

    def converged(self, estimate: Estimate) -> Estimate:
        for round_ in range(MOST_ROUNDS):
            before, estimate = estimate, replace(estimate, model=self._improved(estimate, try_columns=round_ % 3 == 0))
            if before.is_decisive and _is_settled(before, estimate, 10 * SETTLED):
                break
            if round_ % 2 == 0:
                estimate = self._unbiased(estimate)
            elif _is_settled(before, estimate):
                break
        return estimate

    def _unbiased(self, estimate: Estimate) -> Estimate:
        """A single action's weight is a plain ratio of two densities, and needs no bias."""
        if not estimate.model.timing or self.sides.single:
            return estimate
        return replace(estimate, model=replace(estimate.model, bias=bias_of(estimate)))

    def _improved(self, estimate: Estimate, try_columns: bool) -> LinkModel:
        """The M step."""
        matched = self.given.matched
        model = estimate.relation_and_timing(move_clock=self.given.clock_offset is None)
        untried = [*self.overlapping, *self.sides.columns.mappable(matched)] if try_columns else []
        if model.matches or untried:
            model = replace(model, matches=Weigher(estimate, self.rng).matches(untried, matched))
        return model


def _is_settled(before: Estimate, after: Estimate, share: float = SETTLED) -> bool:
    is_as_likely = after.likelihood - before.likelihood < share * abs(before.likelihood)
    return is_as_likely and abs(after.links - before.links) < SETTLED * before.links + 1


def _sample(units: Events, events: int, stretches: int, rng: np.random.Generator) -> Ints:
    size = max(events * len(units) // int(units.lengths.clip(max=LONGEST_UNIT).sum()), FEWEST_UNITS)
    if size >= len(units):
        return np.arange(len(units))
    edges, length = np.arange(stretches + 1) * len(units) // stretches, size // stretches
    return ranges(rng.integers(edges[:-1], edges[1:] - length + 1), np.full(stretches, length))
