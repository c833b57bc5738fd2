"""Learns which cases are over."""

import numpy as np

from kinemap.core.arrays import Floats
from kinemap.core.ordering import stable_order
from kinemap.moments.histories import NONE, Histories
from kinemap.moments.survival import kaplan_meier

RISK = 0.05  # a case is over once it is less likely than this ever to leave its state
PRIOR_STAYS = 0.5  # Jeffreys' prior: stays that end after the longest one seen
WITNESSES = 3 / RISK  # the rule of three


def patience(log: Histories) -> Floats:
    """By state: the idle time after which a case is over, from the plateau of the survival curve of its stays."""
    entry = np.flatnonzero((log.entered == np.arange(len(log.state))) & (log.state != NONE))
    case = log.case[entry]
    left = np.append(case[1:] == case[:-1], False)
    duration = np.where(left, np.roll(log.time[entry], -1), log.seen_until[case]) - log.time[entry]
    order = stable_order(log.state[entry])
    bounds = log.state[entry][order].searchsorted(np.arange(len(log.states) + 1))
    found = np.full(len(log.states), np.inf)
    for state in np.flatnonzero(np.diff(bounds)):
        stays = order[bounds[state] : bounds[state + 1]]
        if log.by_steps:  # no time passes after a last row, so it is an end where most stays are
            found[state] = 0 if left[stays].mean() < 0.5 else np.inf
            continue
        curve = kaplan_meier(duration[None, stays], left[None, stays], np.ones((1, len(stays))))
        staying = 1 - np.append(0, curve.mass.cumsum())
        settled = staying[-1] >= (1 - RISK) * (staying + PRIOR_STAYS / len(stays))
        idle = np.append(0, curve.duration)[settled.argmax()]
        # Where most cases move on, a plateau may be only the edge of the log, so it needs sufficient follow-up.
        if settled.any() and (staying[-1] >= 0.5 or (duration[stays] > 2 * idle).sum() >= WITNESSES):
            found[state] = idle
    return found
