"""Follows an action log's clock past the time that its model was fitted to."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.clock import LEAST_DRIFT, SEASONS, Clock, centre_and_spread
from kinemap.alignment.linking.comparisons.times import Times
from kinemap.alignment.linking.counts import STANDS_OUT
from kinemap.alignment.linking.em import FEWEST_ANCHORS, Estimate
from kinemap.alignment.linking.model import LinkModel, Timing
from kinemap.alignment.linking.offsets import peaks
from kinemap.alignment.linking.scoring import Sides
from kinemap.core.arrays import Bools, Ints

SAMPLE = 4000  # of the earlier actions or units, and of the later ones
ROUNDS = 4  # each reaches further into a drift, as it brings more actions within their usual lags


def followed(model: LinkModel, sides: Sides, since: float, rng: np.random.Generator) -> LinkModel:
    """`since` is the time on the state log's clock up to which the clock is known."""
    if not (timing := model.timing) or not sides.has_times:
        return model
    times = sides.times(timing.lags)
    clock = timing.clock.carried_to(*times.actions.span)
    is_later = clock.on_state_clock(times.actions.time) > since
    if not sides.is_coarse:
        clock = _with_steps(times, replace(timing, clock=clock), is_later, since, rng)
    model = replace(model, timing=replace(timing, clock=clock))
    if sides.is_coarse or not is_later.any():
        return model
    units = _sample(np.bincount(times.actions.case, is_later, len(sides.units)) > 0)
    for _ in range(ROUNDS):
        if not (drifted := _with_drift(Estimate(sides, units, model), is_later)):
            break
        model = replace(model, timing=replace(timing, clock=drifted))
    return model


def _with_steps(times: Times, timing: Timing, is_later: Bools, since: float, rng: np.random.Generator) -> Clock:
    """Steps of an hour and, if the later actions fit none of those, to the peaks of their cross-correlation."""
    actions = _sample(is_later)
    actions = actions[np.argsort(times.actions.time[actions], kind="stable")]
    shown, later = times.actions.time[actions], is_later[actions]
    moved, levels = timing.clock.on_state_clock(shown), [*SEASONS]
    fit = [times.fit_to_any_case(actions, moved - level, timing.lags) for level in levels]
    changed = times.changes.time[times.changes.time > since]
    if later.any() and not later.all() and len(changed) and 2 * fit[0][later].mean() < fit[0][~later].mean():
        acted = timing.clock.on_state_clock(times.actions.time[is_later])
        levels += [peak.ahead for peak in peaks(changed, acted, times.tick, rng)]
        fit += [times.fit_to_any_case(actions, moved - level, timing.lags) for level in levels[len(fit) :]]
    clock, more = timing.clock, timing.clock.with_seasons(shown, np.column_stack(fit), np.array(levels))
    steps = np.union1d(clock.steps, more.steps)
    total = sum(one.levels[np.searchsorted(one.steps, np.append(steps, np.inf))] for one in (clock, more))
    return replace(clock, steps=steps, levels=np.asarray(total))


def _with_drift(estimate: Estimate, is_later: Bools) -> Clock | None:
    """The clock that gives the later actions the lags of the earlier ones. None if they have those already."""
    assert estimate.model.timing
    times, clock = estimate.sides.times(), estimate.model.timing.clock
    action, lag = estimate.steady_lags()
    later = is_later[action]
    if min(np.count_nonzero(later), np.count_nonzero(~later)) < FEWEST_ANCHORS:
        return None
    usual, spread = centre_and_spread(lag[~later], times.tick)
    start, acted = times.actions.time[is_later].min(), times.actions.time[action[later]]
    knots = np.append(start, clock.knots[clock.knots > start])
    tail = replace(clock, knots=knots, at_knots=clock.drifted(knots)).refitted(acted, lag[later] - usual, times.tick)
    noise = STANDS_OUT * spread * np.sqrt(1 / np.count_nonzero(later) + 1 / np.count_nonzero(~later))
    if np.abs(tail.drifted(acted) - clock.drifted(acted)).mean() <= max(LEAST_DRIFT, times.tick, noise):
        return None
    knots = np.append(clock.knots[clock.knots < start - 1], start - 1)
    return replace(clock, knots=np.r_[knots, tail.knots], at_knots=np.r_[clock.drifted(knots), tail.at_knots])


def _sample(is_later: Bools) -> Ints:
    """A systematic sample of the earlier ones, and another of the later ones."""
    earlier, later = np.flatnonzero(~is_later), np.flatnonzero(is_later)
    return np.union1d(earlier[:: len(earlier) // SAMPLE + 1], later[:: len(later) // SAMPLE + 1])
