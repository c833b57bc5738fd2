"""Which cases the ends of an export have cut off."""

import numpy as np

from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered
from kinemap.core.ordering import stable_order
from kinemap.core.survival import INSTANT, OPEN, Stays
from kinemap.traces.traces import NONE, Traces

ROUNDS = 200  # of EM, on a few numbers
LEAST_ROOM = 0.1  # of the log's span, so that no one wait counts for more than ten


def began_earlier(traces: Traces) -> Floats:
    """By case: the probability that it began before the state log did.

    Cases that are first seen in a state s, at a time u into the log, are a mixture of two Poisson processes: true
    openings, at a steady rate for each s; and cut cases, at κ times the rate of changes into s after a wait over u.
    EM fits the rates and κ, which is near 1 for an export of a period and 0 for one of whole cases.
    """
    (start, end), changes, opens = traces.period, traces.changes, traces.opens
    probability, span = np.zeros(len(traces)), end - start
    time, state = traces.time[changes], traces.target[changes].astype(np.int64)
    waits = np.diff(time, prepend=np.nan)
    is_later, is_first = ~opens & (waits > 0), opens & ~np.isnan(time)
    if not (is_later.any() and is_first.any()):
        return probability
    wait, entered, first, into = waits[is_later], state[is_later], state[is_first], time[is_first] - start
    rate = 1 / np.maximum(span - wait, LEAST_ROOM * span)  # a long wait fits in the log less often
    expected = rate @ wait
    rival = np.flatnonzero((np.bincount(first, minlength=len(traces.states)) > 0)[entered])
    rival = rival[np.argsort(wait[rival])]
    rival = rival[stable_order(entered[rival])]
    keys, total = entered[rival] + 1j * wait[rival], np.r_[0, np.cumsum(rate[rival])]
    cut_rate = total[np.searchsorted(keys, first + 1)] - total[np.searchsorted(keys, first + 1j * into)]
    cut = _responsibilities(first, cut_rate * span / expected)

    # Waits about as long as the log cannot be fitted, and would pass for openings. So in a cut log, doubt any first
    # change whose action is also taken later in a case, or whose state mostly shows cut cases; with a Pareto tail.
    stay = _longest(state, np.where(np.roll(opens, -1), end - time, np.roll(waits, -1)), len(traces.states))
    law = traces.law[changes]
    kind = state * (len(traces.laws) + 1) + law + 1
    is_usual = _is_usual_opening(kind[is_first], cut)
    before_action = _longest_before_actions(traces, stay)[law[is_first]]
    recurs = np.isin(kind[is_first], kind[~opens]) | (before_action > 0) & ~is_usual
    doubt = np.maximum(
        np.bincount(first, cut)[first] / np.bincount(first)[first], recurs * min(cut.sum() / expected, 1)
    )
    # The wait before a change may be as long as any stay in a state that leads to it. The usual opening is spared that.
    possible = _longest(entered[rival], stay[np.roll(state, 1)[is_later][rival]], len(stay))
    seen = _longest(entered[rival], wait[rival], len(stay))
    reach = np.where(is_usual, seen[first], np.maximum(possible[first], before_action))
    tail = (reach / np.maximum(np.maximum(into, reach), INSTANT)) ** 2
    probability[traces.case[changes[is_first]]] = np.maximum(cut, doubt * tail)
    return probability


def _is_usual_opening(kind: Ints, cut: Floats) -> Bools:
    """The kind of first change with the most true openings, unless it shows more cut cases than those."""
    kind = numbered(kind)[1]
    is_usual = kind == np.bincount(kind, 1 - cut).argmax()
    return np.asarray(is_usual & (cut[is_usual].mean() < 0.5))


def _longest_before_actions(traces: Traces, stay: Floats) -> Floats:
    """By law, with a last place for NONE: the longest stay in any state in which it is taken.

    Idle actions count, since a row that repeats the state looks like a change if the earlier rows are cut off.
    """
    rows = np.flatnonzero((traces.law != NONE) & (traces.source != NONE))
    return _longest(traces.law[rows], stay[traces.source[rows]], len(traces.laws) + 1)


def _longest(state: Ints, seconds: Floats, states: int) -> Floats:
    longest = np.zeros(states)
    np.maximum.at(longest, state, np.nan_to_num(seconds))
    return longest


def _responsibilities(state: Ints, density: Floats) -> Floats:
    """EM. `density` is that of a cut case being first seen there and then, where an opening's is 1 in its own state."""
    counts, found, in_doubt = np.bincount(state), np.zeros(len(state)), np.flatnonzero(density > 0)
    state, density, cut = state[in_doubt], density[in_doubt], np.full(len(in_doubt), 0.5)
    for _ in range(ROUNDS):
        of_cuts, openings = cut.sum() * density, counts - np.bincount(state, cut, len(counts))
        cut, before = of_cuts / (of_cuts + openings[state]), cut
        if np.abs(cut - before).sum() < 0.01:
            break
    found[in_doubt] = cut
    return found


def is_cut(began_earlier: Floats) -> Bools:
    return began_earlier > 1 - CONFIDENT


def has_ended(traces: Traces, end: float) -> Bools:
    """By case: nothing more is likely to happen, going by how cases go on from its state after so long a silence.

    Without times, a case has ended if most events in its state are their case's last.
    """
    rows = np.flatnonzero((traces.target != NONE) | (traces.law != NONE))
    origin = traces.in_force(traces.target != NONE, rows)
    rows, state = rows[origin != NONE], traces.target[origin[origin != NONE]]
    case, time, ended = traces.case[rows], traces.time[rows], np.zeros(len(traces), bool)
    is_last = np.diff(case, append=NONE) != 0
    if np.isnan(end):
        ended[case[is_last]] = (2 * np.bincount(state, is_last) > np.bincount(state))[state[is_last]]
        return ended
    silence = np.where(is_last, end, np.roll(time, -1)) - time
    timed = np.where(is_last, silence >= 0, ~np.isnan(silence))
    way, count = np.where(is_last, OPEN, state)[timed], len(traces.states)
    silences = Stays(state[timed], silence[timed].clip(0), way, count, count, end - traces.period[0])
    ended[case[timed & is_last]] = silences.leaving() < 1 - CONFIDENT
    return ended
