"""A first guess at which actions go with which changes, from how often they meet in time in any cases at all."""

import numpy as np

from kinemap.alignment.recovery.linking.cases.sides import Actions, Changes
from kinemap.alignment.recovery.linking.counts import STANDS_OUT
from kinemap.alignment.recovery.linking.lags import LOW, WIDTH
from kinemap.alignment.recovery.linking.timelines import DAY
from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import kernel

GROWTH = 3  # of each window over the last, so that a whole number of ticks lies on either side
WIDEST = 3 * DAY
MOST_MET = 2048  # actions in the widest window of a typical change


def excess_anchors(changes: Changes, ahead: Floats, actions: Actions, tick: float) -> Floats:
    """As `Anchoring.joint`. Where a kind of action is commoner near a kind of change than just beyond, the excess
    is taken for anchors, spread evenly over the window in which it is clearest.
    """
    widest = min(WIDEST, MOST_MET * (np.ptp(actions.span) + tick) / len(actions.time))
    reach = tick / 2 * float(GROWTH) ** np.arange(max(np.log(widest / tick) / np.log(GROWTH), 0) + 2)
    time = changes.time + ahead
    met = _met(changes.kind, time, changes.kinds, actions.kind_offsets, actions.time_by_kind, reach)
    within, level = met.cumsum(axis=2)[:, :, :-1], met[:, :, 1:] / (GROWTH - 1)
    surprise = (within - level) / np.sqrt(level * GROWTH / (GROWTH - 1) + 1)
    best = surprise.argmax(axis=2)
    surprise, excess = (np.take_along_axis(part, best[:, :, None], 2) for part in (surprise, within - level))
    taken = np.bincount(changes.kind[~np.isnan(time)], minlength=changes.kinds) + 1
    share = np.where(surprise > STANDS_OUT, excess / taken[:, None, None], 0).clip(0, 1)[:, :, 0]
    # A change has one anchor. A wide window also holds the rest of its case, so the narrowest go first.
    in_window = best[:, :, None] == np.arange(len(reach) - 1)
    wanted = np.einsum("ca,caw->cw", share, in_window)
    granted = np.diff(wanted.cumsum(axis=1).clip(max=1), prepend=0) / wanted.clip(1e-9)
    lags = np.where(np.abs(LOW + WIDTH / 2) * tick <= reach[:-1, None], WIDTH, 0)
    share *= np.take_along_axis(granted, best, axis=1)
    joint: Floats = share[:, :, None] * (lags / lags.sum(axis=1, keepdims=True))[best]
    return joint


@kernel
def _met(kind: Ints, time: Floats, kinds: int, kind_offsets: Ints, action_time: Floats, reach: Floats) -> Floats:
    """Kinds of change × kinds of action × windows: the pairs that are within each reach and not the one before."""
    met = np.zeros((kinds, len(kind_offsets) - 1, len(reach)))
    for action in range(len(kind_offsets) - 1):
        times = action_time[kind_offsets[action] : kind_offsets[action + 1]]
        for change in np.flatnonzero(~np.isnan(time)):
            low = high = np.searchsorted(times, time[change])
            for window, seconds in enumerate(reach):
                inner = high - low
                while low > 0 and times[low - 1] >= time[change] - seconds:
                    low -= 1
                while high < len(times) and times[high] <= time[change] + seconds:
                    high += 1
                met[kind[change], action, window] += high - low - inner
    return met
