"""Measures how often a unit looks linked to a case that cannot be its own.

A unit's control is the better of two such cases: its runner-up, and its best with the clock weeks out of step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.counts import STANDS_OUT, best_of, binomial_tail, isotonic, totals
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.model import SIZES, LinkModel
from kinemap.alignment.linking.scoring import DECISIVE
from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import DAY

BANDS, LEAST_BAND = 8, 20  # of the links, by weight
ODDS = 8  # so that nearly nine in ten of the better links are right
EXACT_ODDS = 3  # where no coincidence that the controls miss could explain the links
MOST = 0.75  # of a log. A case's relative is in the other log half of the time, so relatives explain fewer links
SIGNIFICANCE = 1e-3
FEWEST = 7  # links with no control; chance gives as many once in a hundred
WEEK = 7 * DAY
# Nats; tuned on the pull requests. With a larger bias, different cases of one batch pass for links.
MOST_BIAS = 2.0


class Test(NamedTuple):
    """The sampled units that are above some weight, beside their controls."""

    real: int
    control: int
    needed: int
    is_contradicted: bool = False  # by the linked cases' events
    is_unconfirmed: bool = False  # by those, as too few of them vary

    @property
    def is_passed(self) -> bool:
        return self.real >= self.needed

    @property
    def is_a_sign(self) -> bool:
        """Of shared cases, though perhaps too few or too faint to link."""
        return binomial_tail(self.real, self.real + self.control, 2 / 3) < SIGNIFICANCE


class Calibrated(NamedTuple):
    model: LinkModel
    test: Test


def calibrate(estimate: Estimate) -> Calibrated:
    sides, units, best = estimate.sides, len(estimate.units), _likeliest_cases(estimate)
    real = _best(estimate, np.full(units, -1))[0]
    # By dates alone most cases have a near twin, shared or not, so the runner-up is no null. The shifted clock is.
    by_dates = bool(sides.is_coarse and estimate.model.timing and not estimate.model.matches)
    others = [_best(other, best) for other in _controls(estimate)[-1 if by_dates else 0 :]]
    control, odds = np.max(others, axis=0) if others else np.full((2, units), -np.inf)
    linked = estimate.linked
    weights = np.sort(real[linked > 0.5])
    if not len(weights):
        return Calibrated(estimate.model, Test(0, 0, FEWEST))
    edges = np.unique(weights[:: max(-(-len(weights) // BANDS), LEAST_BAND)])

    # Storey's bound on the share of units that have no case: their weights are distributed as the controls are.
    below = np.array(
        [
            [np.count_nonzero(side <= edge) for edge in np.quantile(control, [0.25, 0.5, 0.75], method="lower")]
            for side in (real, control)
        ]
    )
    alone = float(np.min((below[0] + 1) / (below[1] + 1), initial=1))
    taken = (1 - alone) * units / len(sides.cases)
    free = 1 if estimate.model.relation.further_units.any() else max(1 - taken, 0)
    band, control_band = (np.searchsorted(edges[1:], side, "right") for side in (real, control))
    false = alone * free * totals(control_band, 1 / (1 + np.exp(-odds.clip(-50))), len(edges))
    claimed, doubted = totals(band, linked, len(edges)), totals(band, linked * (1 - linked), len(edges))
    look_alikes = -isotonic(-((false - doubted) / claimed).clip(0, 1), claimed)
    middles = totals(band, linked * real.clip(edges[0], weights[-1]), len(edges)) / claimed
    test = _test(real, control, weights, EXACT_ODDS if by_dates or len(weights) > MOST * units else ODDS)
    return Calibrated(replace(estimate.model, weights=middles, look_alikes=look_alikes), test)


def bias_of(estimate: Estimate) -> Floats:
    """The model's bias, by noise-contrastive estimation against the clock out of step.

    If a share s of the units has a case, a unit's likelihood ratio x is 1 − s + s·x times as common as in the control.
    """
    nobody = np.full(len(estimate.units), -1)
    barred = _likeliest_cases(estimate) if estimate.model.matches else nobody
    grid, size = np.arange(-20, 20.1, 0.25), estimate.sides.times().size[estimate.units]
    ours, theirs = (
        np.bincount(np.searchsorted(grid[1:], side) * SIZES + size, minlength=len(grid) * SIZES).reshape(-1, SIZES)
        for side in (_best(estimate, nobody)[0], _best(_controls(estimate)[-1], barred)[0])
    )
    step, share = np.arange(-6, 6.1, 0.25), 1 / (1 + np.exp(-np.arange(-6, 6.1, 0.5)))[:, None]
    ratio = 1 - share + share * np.exp(step[:, None, None] + grid)
    is_real = (ratio / (1 + ratio)).clip(1e-3, 1 - 1e-3)
    fit = np.log(is_real) @ ours + np.log1p(-is_real) @ theirs - (estimate.model.bias + step[:, None, None]) ** 2 / 2
    found: Floats = estimate.model.bias + step[fit[:, fit.max(axis=0).sum(axis=1).argmax()].argmax(axis=0)]
    return found if estimate.sides.is_coarse else found.clip(max=MOST_BIAS)


def _controls(estimate: Estimate) -> list[Estimate]:
    found = [] if estimate.model.relation.further_cases.any() else [estimate]
    if timing := estimate.model.timing:
        first, last = estimate.sides.cases.span
        # Whole weeks or days keep the rhythm of work. A tenth of the span keeps nine tenths of the overlap.
        shift = next((step for step in (WEEK, DAY) if 10 * step <= last - first), (last - first) / 10)
        shifted = replace(timing, clock=timing.clock.moved(shift))
        found.append(replace(estimate, model=replace(estimate.model, timing=shifted)))
    return found


def _likeliest_cases(estimate: Estimate) -> Ints:
    """By unit, or -1 if it has no candidate."""
    pairs = estimate.pairs
    return np.append(estimate.sides.owner[pairs.case], -1)[best_of(pairs.unit, estimate.shares, len(estimate.units))]


def _best(estimate: Estimate, barred: Ints) -> Floats:
    """By unit: the log-likelihood ratio of its best case other than the barred one, and the log-odds of that link."""
    pairs = estimate.pairs
    share = np.where(estimate.sides.owner[pairs.case] == barred[pairs.unit], -np.inf, estimate.shares)
    odds = share - estimate.log_chance + estimate.prior.log_odds_of_joining(pairs.unit, pairs.case)
    found = np.full((2, len(barred)), -np.inf)
    for total, part in zip(found, (share, odds), strict=True):
        np.logaddexp.at(total, pairs.unit, part)
    return found


def _test(real: Floats, control: Floats, weights: Floats, odds: int) -> Test:
    """The better half of the links must be `odds` times as many as their controls, and more than chance gives.

    Where weak links hide them, the best quarter or eighth may pass, against an upper confidence bound of the controls.
    """
    tests = []
    for part in 2, 4, 8:
        ours, theirs = (int(np.count_nonzero(side >= weights[-(len(weights) // part) - 1])) for side in (real, control))
        sure = theirs + STANDS_OUT * np.sqrt(theirs) + FEWEST * (part > 2)
        tests.append(Test(ours, theirs, int(max(odds * sure, FEWEST))))
    if np.count_nonzero(real > np.log(len(real) + 1) + control.max(initial=0) + DECISIVE) > len(real) / 2:
        return tests[0]._replace(needed=min(tests[0].needed, 2))  # even a few cases pass if no control comes near
    return max(tests, key=lambda test: test.real / test.needed)
