"""Checks the clock by what it is for: the right one gives the most changes a cause."""

import numpy as np

from kinemap.alignment.recovery.linking.causes.by_time import CausesByTime
from kinemap.alignment.recovery.linking.causes.laws import LATE
from kinemap.alignment.recovery.linking.clocks.origin import Timing
from kinemap.alignment.recovery.linking.counts import STANDS_OUT
from kinemap.alignment.recovery.linking.logs import Logs
from kinemap.alignment.recovery.linking.timelines import HOUR
from kinemap.core.arrays import Ints

CHANGES = 5000  # that each clock is tried on


def better_clock(logs: Logs, state: Ints, law: Ints, timing: Timing, rng: np.random.Generator) -> Timing | None:
    """Another timing that gives clearly more changes of these pairs of cases a cause, if there is one.

    A clock that was given is tried against the estimate. An estimate is tried against the whole hour below it: where
    every effect is slow, the steadiest lag may be that of the next action after a change.
    """
    if logs.tick >= HOUR or not timing.clock.is_steady:
        return None
    if timing.estimate:
        other = timing.estimate
    elif timing.noise > LATE:
        other = Timing(timing.clock.moved(-(timing.clock.at_knots[0] % HOUR)), 0)
    else:
        return None
    some = rng.random(len(state)) * logs.states.lengths[state].sum() < CHANGES
    some[0] = True
    tried = logs.paired(state[some], law[some], timing), logs.paired(state[some], law[some], other)
    before, after = (CausesByTime(paired, rng).causes(np.arange(len(paired)))[1].probability.sum() for paired in tried)
    return other if after > before + STANDS_OUT * np.sqrt(len(tried[0].changes.token)) / 2 else None
