"""The dictionary and the machine of linked logs, which are counts."""

from dataclasses import replace
from functools import partial

import numpy as np

from kinemap.alignment.recovery.linking.counts import quartiles, totals
from kinemap.alignment.recovery.linking.losses import beyond_gaps, beyond_losses, loss_rate
from kinemap.alignment.recovery.machine import machine_of
from kinemap.alignment.recovery.types import Hints, row_keys
from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary, Machine
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.core.parallel import together

SUREST = 0.9999  # 1 is kept for what the user says


def counted(states: Log, laws: Log, links: Links, hints: Hints) -> tuple[Dictionary, Machine]:
    """A row's confidence is that of its surest event, which holds however the events' errors depend on each other."""
    size, before = len(states.vocabulary) + 1, _states_before(states)
    is_caused, is_change = links.cause != UNLINKED, before != states.tokens
    change = np.flatnonzero(~np.isnan(links.cause_confidence) & (is_caused | is_change))
    cause = links.cause[change]
    idle = np.flatnonzero(np.bincount(links.cause[is_caused], minlength=len(laws.tokens)) == 0)
    met = _states_met(states, laws, links, idle, hints)
    certain = hints.numbered(states.vocabulary, laws.vocabulary)[0].T

    # The changes, the idle actions and the user's rows, end to end.
    step = (before.astype(np.int64) + 1) * size + states.tokens + 1
    steps, taken = numbered(
        np.r_[step, (met.astype(np.int64) + 1) * (size + 1), (certain[1] + 1) * size + certain[2] + 1]
    )
    event_law = np.r_[np.where(cause == UNLINKED, NO_LAW, laws.tokens[cause]), laws.tokens[idle], certain[0]]
    keys, row = numbered((event_law.astype(np.int64) + 1) * len(steps) + np.r_[taken[change], taken[len(step) :]])
    change_row, idle_row, _ = np.split(row, np.cumsum([len(change), len(idle)]))
    law, row_step = keys // len(steps) - 1, keys % len(steps)
    source, target = steps[row_step] // size - 1, steps[row_step] % size - 1
    count = np.bincount(row[: len(change) + len(idle)], minlength=len(keys)).astype(np.float64)
    dictionary = Dictionary(states.vocabulary, laws.vocabulary, law, source, target, count, np.zeros(len(keys)))

    is_later = (cause != UNLINKED) & (cause == links.cause[change - 1]) & (before[change] != NO_STATE)
    is_real: Floats = np.ones(len(keys))
    lost = 0.0
    if links.basis != "rows":
        in_bursts = totals(change_row, is_later | np.roll(is_later, -1), len(keys))
        is_real, lost = _beyond_lost_rows(dictionary, row_step, idle_row, in_bursts)
    # An action whose change was lost leaves the state unknown until the next row.
    is_followed, after, placed = np.ones(len(states.tokens) + 1), links.action_after[idle], met != NO_STATE
    np.minimum.at(is_followed, after[placed], is_real[idle_row[placed]])
    of_changes = links.cause_confidence[change] * np.where(before[change] == NO_STATE, 1, is_followed[change - 1])
    of_idle = np.where(placed, links.action_confidence[idle] * is_followed[after], 0)
    confidence = dictionary.confidence
    np.maximum.at(confidence, np.r_[change_row, idle_row], np.r_[of_changes * is_real[change_row], of_idle])
    if lost:  # not every lost change leaves such an action
        follows = before[change] != NO_STATE
        earlier = before[change[follows] - 1], before[after[placed]]
        exposed = _rows_at(dictionary, law[change_row[follows]], earlier[0], states.tokens[change[follows]])
        exposed += _rows_at(dictionary, law[idle_row[placed]], earlier[1], earlier[1])
        confidence *= beyond_gaps(count, exposed, lost)
    confidence.clip(0, SUREST, out=confidence)
    confidence[hints.confirm(states.vocabulary, laws.vocabulary, law, source, target)] = 1

    if states.times is not None and laws.times is not None:
        acted = np.where(cause == UNLINKED, np.nan, laws.times[cause])
        (low, lag, high), (_, dwell, _) = together(
            partial(quartiles, change_row, states.times[change] - acted + links.ahead_at(acted), len(keys)),
            partial(quartiles, taken[: len(step)], _dwells(states.times, before, is_change), len(steps)),
        )
        dictionary = replace(dictionary, lag=lag, lag_spread=high - low, dwell=dwell[row_step])

    machine = machine_of(dictionary, states, totals(change_row, is_later, len(keys)))
    return dictionary, replace(machine, changes_only=bool(is_change.all() and np.any(met != NO_STATE)))


def _beyond_lost_rows(rows: Dictionary, step: Ints, idle_rows: Ints, in_bursts: Floats) -> tuple[Floats, float]:
    """By row, and the share of changes that are lost.

    A lost action makes its change seem automatic, and a lost change makes its action seem idle, unless
    it was one of a burst.
    """
    is_automatic, is_idle = rows.law == NO_LAW, (np.bincount(idle_rows, minlength=len(step)) > 0) & rows.placed
    is_change = ~is_idle & (rows.target != NO_STATE)
    _, meeting = numbered((rows.law + 1) * (len(rows.states) + 1) + rows.source + 1)
    automatic = beyond_losses(totals(step, rows.count * is_automatic), totals(step, rows.count * is_change))[step]
    alone = totals(meeting[idle_rows], rows.placed[idle_rows], meeting.max() + 1)
    met = totals(meeting, (rows.count - in_bursts) * rows.placed)
    acts = totals(meeting, rows.placed & ~is_idle) > 0  # a law that never acts has no change to lose
    idle = np.where(acts, beyond_losses(alone, met), 1)[meeting]
    return np.where(is_automatic, automatic, np.where(is_idle, idle, 1)), loss_rate(alone, met)


def _rows_at(rows: Dictionary, law: Ints, source: Ints, target: Ints) -> Floats:
    """By row, which come in order: how many of these events have its law, source and target."""
    keys, wanted = row_keys(rows.states, rows.law, rows.source, rows.target), row_keys(rows.states, law, source, target)
    nearest = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return totals(nearest, keys[nearest] == wanted, len(keys))


def _states_met(states: Log, laws: Log, links: Links, idle: Ints, hints: Hints) -> Ints:
    after = links.action_after[idle]
    met = np.where((after == UNLINKED) | np.isnan(links.action_confidence[idle]), NO_STATE, states.tokens[after])
    if hints.forbidden or hints.complete:
        met[~hints.allow(states.vocabulary, laws.vocabulary, laws.tokens[idle], met, met)] = NO_STATE
    return met


def _states_before(states: Log) -> Ints:
    before = np.roll(states.tokens, 1)
    before[states.offsets[:-1]] = NO_STATE
    return before


def _dwells(times: Floats, before: Ints, is_change: Bools) -> Floats:
    """By event that leaves a state: the time since that state was entered. Otherwise NaN."""
    entered = np.maximum.accumulate(np.where(is_change, np.arange(len(times)), 0))
    return np.where(is_change & (before != NO_STATE), times - times[np.roll(entered, 1)], np.nan)
