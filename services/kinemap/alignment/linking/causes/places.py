"""The state that each action met."""

import numpy as np

from kinemap.alignment.linking.causes.paired import Paired
from kinemap.alignment.linking.counts import totals
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import latest, numbered, offsets_of, ranges
from kinemap.core.links import UNLINKED

MOST_PLACES = 64


def places(paired: Paired, cause: Ints) -> tuple[Ints, Floats]:
    """By action: the last change before it took effect, or UNLINKED, and the probability of that.

    An idle action is placed by its time. Where that leaves a choice, it is placed by its order among the causes, and
    then by the states in which its law is usually idle.
    """
    changes, actions = paired.changes, paired.actions
    caused = np.flatnonzero(cause != UNLINKED)
    first_effect, last_effect = np.full(len(actions.kind), len(cause)), np.full(len(actions.kind), UNLINKED)
    np.minimum.at(first_effect, cause[caused], caused)
    np.maximum.at(last_effect, cause[caused], caused)

    # A place is the position of the next change.
    start, stop = changes.offsets[actions.case], changes.offsets[actions.case + 1]
    is_timed = ~np.isnan(actions.time) & changes.has_times
    first_place = np.where(is_timed, paired.changes_before(-paired.blur), start)
    last_place = np.where(is_timed, paired.changes_before(paired.blur), stop)
    low = (np.maximum.accumulate(last_effect) + 1).clip(first_place, last_place)
    high = np.minimum.accumulate(first_effect[::-1])[::-1].clip(first_place, last_place)
    if paired.noise > paired.tick / 2:  # jitter may have swapped an action with a cause that is close to it
        caused_at = np.where(last_effect == UNLINKED, np.nan, actions.time)
        since, until = actions.time - _carried(caused_at), _carried(caused_at[::-1])[::-1] - actions.time
        low = np.where(np.abs(since) <= paired.blur, first_place, low)
        high = np.where(np.abs(until) <= paired.blur, last_place, high)
    low, high = (np.where(last_effect == UNLINKED, end(low, high), first_effect) for end in (np.minimum, np.maximum))
    place, probability = low, np.ones(len(low))
    idle = np.flatnonzero(last_effect == UNLINKED)
    if np.any(high > low):
        place[idle], probability[idle] = _likeliest(
            paired, idle, low[idle], (high - low + 1)[idle].clip(max=MOST_PLACES)
        )
    return np.where(place > start, place - 1, UNLINKED), probability


def _carried(values: Floats) -> Floats:
    """Each NaN becomes the last value before it."""
    return values[latest(~np.isnan(values))]


def _likeliest(paired: Paired, idle: Ints, low: Ints, choices: Ints) -> tuple[Ints, Floats]:
    changes, starts = paired.changes, offsets_of(choices)[:-1]
    action, place = np.repeat(idle, choices), ranges(low, choices)
    case = paired.actions.case[action]
    has_before, has_after = place > changes.offsets[case], place < changes.offsets[case + 1]
    entered = paired.steps.target[changes.kind].astype(np.int64) + 1
    state = np.where(has_before, entered[place - 1], 0)
    visits = np.bincount(np.r_[entered, np.zeros(len(paired), np.int64)])[state]
    _, cell = numbered(state * paired.laws + paired.actions.kind[action])

    timely = np.ones(len(action))
    for has, lag in (has_before, -paired.lag(place - 1, action)), (has_after, paired.lag(place % len(entered), action)):
        timely *= np.where(has & ~np.isnan(lag), 1 + np.tanh(3 * lag / paired.blur), 2) / 2 + 1e-9
    # Only actions with one place are counted: EM on the others would reinforce its own first guess.
    weight = timely * (totals(cell, np.repeat(choices == 1, choices))[cell] + 0.5) / (visits + 1)
    share = weight / np.repeat(np.add.reduceat(weight, starts), choices)
    best = np.maximum.reduceat(share, starts)
    chosen = np.maximum.reduceat(np.where(share == np.repeat(best, choices), place, -1), starts)
    return chosen, best
