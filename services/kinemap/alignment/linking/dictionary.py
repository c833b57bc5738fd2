"""The dictionary and the machine of linked logs, which are counts."""

from dataclasses import replace
from functools import partial

import numpy as np

from kinemap.alignment.linking.counts import quartiles, totals
from kinemap.alignment.linking.losses import beyond_gaps, beyond_losses, loss_rate
from kinemap.alignment.recovery.machine import machine_of
from kinemap.alignment.recovery.types import Hints, row_keys
from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary, Machine
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.core.survival import OPEN, Stays, extent, stay_lengths
from kinemap.merged.rows import picked, states_before

SUREST = 0.9999  # 1 is kept for what the user says


def counted(states: Log, laws: Log, links: Links, hints: Hints) -> tuple[Dictionary, Machine, Links]:
    """Also the links, with the doubt that lost rows cast on their events."""
    count = Count(states, laws, links, hints)
    doubted, dictionary = together(count.confidence, count.timed)
    confidence, links = doubted
    confidence[
        hints.confirm(states.vocabulary, laws.vocabulary, dictionary.law, dictionary.source, dictionary.target)
    ] = 1
    dictionary = replace(dictionary, confidence=confidence)
    machine = machine_of(dictionary, states, totals(count.change_row, count.is_later, len(confidence)))
    changes_only = bool(np.all(count.before != states.tokens) and np.any(count.met != NO_STATE))
    return dictionary, replace(machine, changes_only=changes_only), links


class Count:
    """The rows, and the one that each change and each idle action falls in."""

    def __init__(self, states: Log, laws: Log, links: Links, hints: Hints) -> None:
        self._states, self._laws, self._links = states, laws, links
        size, before, is_caused = len(states.vocabulary) + 1, states_before(states), links.cause != UNLINKED
        change = np.flatnonzero(~np.isnan(links.cause_confidence) & (is_caused | (before != states.tokens)))
        cause, tokens = links.cause[change], laws.tokens[links.placed]
        idle = np.flatnonzero(np.bincount(links.cause[is_caused], minlength=len(tokens)) == 0)
        met = _states_met(states, laws, links, idle, hints)
        self.before, self.met, self.change, self._cause, self.idle = before, met, change, cause, idle
        self.is_later = (cause != UNLINKED) & (cause == links.cause[change - 1]) & (before[change] != NO_STATE)

        # The changes, the idle actions and the user's rows, end to end.
        told_law, told_source, told_target = hints.numbered(states.vocabulary, laws.vocabulary)[0].T
        source, target = np.r_[before, met, told_source], np.r_[states.tokens, met, told_target]
        steps, taken = numbered((source.astype(np.int64) + 1) * size + target + 1)
        self._step, self.step_targets = taken[: len(before)], steps % size - 1
        law = np.r_[np.where(cause == UNLINKED, NO_LAW, tokens[cause]), tokens[idle], told_law]
        keys, row = numbered((law.astype(np.int64) + 1) * len(steps) + np.r_[taken[change], taken[len(before) :]])
        self.change_row, self.idle_row, _ = np.split(row, np.cumsum([len(change), len(idle)]))
        law, self._row_step = np.divmod(keys, len(steps))
        source, target = np.divmod(steps[self._row_step], size)
        count = np.bincount(row[: len(change) + len(idle)], minlength=len(keys)).astype(np.float64)
        self.rows = Dictionary(states.vocabulary, laws.vocabulary, law - 1, source - 1, target - 1, count, 0 * count)

    def confidence(self) -> tuple[Floats, Links]:
        """A row's is that of its surest event, which holds however the events' errors depend on each other."""
        rows, links, change, idle_row = self.rows, self._links, self.change, self.idle_row
        is_real: Floats = np.ones(len(rows.law))
        lost = 0.0
        if links.logs[0].basis != "rows":
            in_bursts = totals(self.change_row, self.is_later | np.roll(self.is_later, -1), len(rows.law))
            is_real, lost = _beyond_lost_rows(rows, self._row_step, idle_row, in_bursts)
        # An action whose change was lost leaves the state unknown until the next row.
        after, placed, follows = links.action_after[self.idle], self.met != NO_STATE, self.before[change] != NO_STATE
        is_followed, confidence = np.ones(len(self.before) + 1), np.zeros(len(rows.law))
        np.minimum.at(is_followed, after[placed], is_real[idle_row[placed]])
        beyond: Floats = np.ones(len(rows.law))
        if lost:  # not every lost change leaves such an action
            source, target = self.before[change[follows] - 1], self._states.tokens[change[follows]]
            exposed = _rows_at(rows, rows.law[self.change_row[follows]], source, target)
            met = self.before[after[placed]]
            beyond = beyond_gaps(rows.count, exposed + _rows_at(rows, rows.law[idle_row[placed]], met, met), lost)
        of_changes, of_actions = links.cause_confidence.copy(), links.action_confidence.copy()
        of_changes[change] *= np.where(follows, is_followed[change - 1], 1) * (is_real * beyond)[self.change_row]
        of_actions[self.idle[placed]] *= (is_followed[after] * beyond[idle_row])[placed]
        np.maximum.at(confidence, self.change_row, of_changes[change])
        np.maximum.at(confidence, idle_row[placed], of_actions[self.idle[placed]])
        return confidence.clip(0, SUREST), replace(links, cause_confidence=of_changes, action_confidence=of_actions)

    def timed(self) -> Dictionary:
        """The rows with their lags and dwell times, if the logs have times."""
        states, laws = self._states, self._laws
        if states.times is None or laws.times is None:
            return self.rows
        size, (lags, is_hidden) = len(self.rows.law), self.lags()
        # Dates hide the lags within a day, so the rest would mislead where those are most.
        lags[(2 * totals(self.change_row, is_hidden, size) >= self.rows.count)[self.change_row]] = np.nan
        stays = self.stays(states.times)[0]
        (low, lag, high), (dwell,) = together(
            partial(quartiles, self.change_row, lags, size), partial(stays.quantiles_by_way, [0.5])
        )
        return replace(self.rows, lag=lag, lag_spread=high - low, dwell=dwell[self._row_step])

    def lags(self) -> tuple[Floats, Bools]:
        """By change, of logs with times: its lag or NaN, and whether it has one that dates hide."""
        assert self._states.times is not None and self._laws.times is not None
        links, action, changed = self._links, self._links.placed[self._cause], self._states.times[self.change]
        acted = links.on_state_clock(action, np.where(self._cause == UNLINKED, np.nan, self._laws.times[action]))
        lags = links.lags(changed, action, acted)
        return lags, np.isnan(lags) & ~np.isnan(changed - acted)

    def stays(self, times: Floats) -> tuple[Stays, Floats]:
        """As `waits` has them, with a way out for each step; and when each began."""
        states, changes = self._states, np.flatnonzero(self.before != self._states.tokens)
        start, end = extent(time := times[changes])
        is_first = np.zeros(len(times), bool)
        is_first[states.offsets[:-1]] = True
        kept, seconds, is_open = stay_lengths(
            time, np.roll(is_first[changes], -1), self.before[changes] != NO_STATE, end
        )
        way, size = np.where(is_open, OPEN, self._step[np.roll(changes, -1)[kept]]), len(states.vocabulary)
        return Stays(states.tokens[changes[kept]], seconds, way, size, len(self.step_targets), end - start), time[kept]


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
    met = np.where(
        (after == UNLINKED) | np.isnan(links.action_confidence[idle]), NO_STATE, picked(states.tokens, after, NO_STATE)
    )
    if hints.forbidden or hints.complete:
        met[~hints.allow(states.vocabulary, laws.vocabulary, laws.tokens[links.placed[idle]], met, met)] = NO_STATE
    return met
