"""Causes that times cannot settle: actions that share a timestamp, and changes that have none."""

import numpy as np

from kinemap.alignment.linking.causes.paired import Candidates, Paired
from kinemap.alignment.linking.counts import totals
from kinemap.core.arrays import Bools, Ints
from kinemap.core.groups import numbered, ranges

MOST_BETWEEN = 64  # actions around a change with no time


def with_ties_shared(paired: Paired, found: Candidates, allowed: Bools) -> Candidates:
    """Shares the probability of tied actions in proportion to the odds that each one's law comes with any change.

    EM alone would converge on whichever led by chance. Ties that cause several changes are left as they are.
    """
    actions, (change, action, probability) = paired.actions, found
    if not (actions.wait == 0).any():
        return found
    moment = np.cumsum(actions.wait != 0) - 1
    effects = totals(moment[action], probability, moment[-1] + 1)
    with_change = totals(actions.kind, effects.clip(max=1)[moment], paired.laws)
    odds = (with_change + 0.5) / (np.bincount(actions.kind, minlength=paired.laws) - with_change + 0.5)
    group = np.cumsum((np.diff(change, prepend=-1) != 0) | (np.diff(moment[action], prepend=-1) != 0)) - 1
    total, weight = totals(group, probability)[group], odds[actions.kind[action]] * allowed + 1e-12
    is_tied = effects[moment[action]] < total + 0.1
    return found._replace(probability=np.where(is_tied, total * weight / totals(group, weight)[group], probability))


def with_untimed(paired: Paired, found: Candidates) -> Candidates:
    """A change with no time takes a free action between its neighbours, by the laws that its step usually has."""
    changes, actions = paired.changes, paired.actions
    untimed = np.flatnonzero(np.isnan(changes.time))
    if not len(untimed):
        return found
    following = paired.changes_before(-paired.blur)  # an action's next change that has a time
    next_timed = _next(~np.isnan(changes.time) | changes.opens)[untimed + 1]
    start, stop = (np.searchsorted(following, next_timed, side) for side in ("left", "right"))
    case = changes.case[untimed]
    start, stop = start.clip(actions.offsets[case]), stop.clip(max=actions.offsets[case + 1])
    sizes = (stop - start).clip(0, MOST_BETWEEN)
    change, action = untimed.repeat(sizes), ranges(start, sizes)
    keys = [changes.kind[one] * paired.laws + actions.kind[other] for one, other in (found[:2], (change, action))]
    cells, cell = numbered(np.concatenate(keys))
    caused = totals(cell[: len(keys[0])], found.probability, len(cells))
    timed = totals(changes.kind, ~np.isnan(changes.time), len(paired.steps))
    by_step = totals(cells // paired.laws, caused, len(timed))
    free = (1 - totals(found.action, found.probability, len(actions.kind))).clip(0)
    weight = caused[cell[len(keys[0]) :]] * free[action]
    none = (timed - by_step).clip(0) + 1
    probability = weight / (totals(change, weight, len(changes.kind)) + none[changes.kind])[change]
    probability /= totals(action, probability, len(free))[action].clip(1)
    order = np.argsort(np.r_[found.change, change], kind="stable")
    return Candidates._make(
        np.r_[own, new][order] for own, new in zip(found, (change, action, probability), strict=True)
    )


def _next(marked: Bools) -> Ints:
    """For each position, and one past the last: the first marked position from there on, or that one."""
    positions = np.where(np.append(marked, True), np.arange(len(marked) + 1), len(marked))
    return np.minimum.accumulate(positions[::-1])[::-1]
