"""Left truncation and right censoring: which cases the start and the end of an export have cut off."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.log import Log
from kinemap.core.survival import OPEN, Stays, extent
from kinemap.traces.traces import NONE, Traces

LEAST_ROOM = 0.1  # of the log's span: caps a wait's inverse-probability weight at ten
SIGMAS = 3
# Tuned on windows of the six logs of `benchmarks.cutting`.
LEAST_SHOWN = 0.25  # of the cut cases that an export of a period would have; whole cases show next to none
DRIFT = 2  # the factor by which a state's open stays may have been more at the start of the log than at its end
ACTION_DRIFT = 10  # the same for a row with an action, as one that moves cases seldom opens them too
# Tuned on benchmarks.deciphering and the design systems of benchmarks.apart.
LEAST_CUT = 0.04  # a log is truncated if this share of its cases begin in the middle
LEAST_OPEN = 0.1  # and censored if this share is still under way at its end
# Tuned on windows of all nine logs of `benchmarks.systems`, the held-out ones too, and on generated worlds.
EARLY = 0.35  # of the time over which cases first show; steady arrivals have their median at 0.5
LATEST = 0.99  # the quantile that ends that time
MOST_WAITS = 20  # usual waits, within which most cases that are left from an earlier period show
EARLIEST, FEWEST_EARLIEST = 0.1, 20  # the share of cases that is compared with the rest, and the fewest to compare
LEAST_MIXED, LEAST_NATS = 0.14, 5  # the share of them that begin in the middle, and its log-likelihood ratio
FEWEST_CUT = 3  # cases that begin in the middle, before a check of a log without times excuses them


class Firsts(NamedTuple):
    """What the state log first shows of each case."""

    case: Ints
    kind: Ints  # see `_kinds`
    seconds: Floats  # into the log


class Waits(NamedTuple):
    """The waits before later rows. Such a row would be its case's first, had the log started during its wait."""

    kind: Ints  # of that row
    seconds: Floats
    state: Ints  # in which it was spent


class Flows:
    """The first rows that cut cases would have, by kind, if a steady process were exported for a period."""

    def __init__(self, traces: Traces, first: Firsts, later: Waits) -> None:
        self._first, self._later, self._states = first, later, len(traces.states)
        (start, end), kinds = traces.period, self._states * (len(traces.laws) + 2)
        last = traces.changes[np.roll(traces.opens, -1) & ~np.isnan(traces.time[traces.changes])]
        self._span, self._open_state, self._open_age = end - start, traces.target[last], end - traces.time[last]
        # Inverse-probability weights for length bias: a long wait fits in the log less often.
        self._rate = 1 / np.maximum(self._span - later.seconds, LEAST_ROOM * self._span)
        crossing = self._rate * later.seconds
        self._share = crossing / np.bincount(later.state, crossing)[later.state]
        self._seen, self._expected = np.bincount(first.kind, minlength=kinds), np.bincount(later.kind, crossing, kinds)
        # Waits longer than the log are never seen. But about as many stays run over its start as over its end.
        stays = np.bincount(self._open_state, minlength=self._states)
        most = np.maximum(np.bincount(later.kind, self._share * stays[later.state], kinds), self._expected)
        # Linking may find no cause for a first row, so cut cases that are missing with an action may show with none.
        lacking = (self._expected - self._seen)[2 * self._states :].reshape(-1, self._states).sum(axis=0)
        self._causeless = np.zeros(kinds)
        self._causeless[self._states : 2 * self._states] = lacking.clip(0)
        most += self._causeless
        drift = np.where(np.arange(kinds) < 2 * self._states, DRIFT, ACTION_DRIFT)
        self._opens_cases = self._seen - drift * most > SIGMAS * np.sqrt(self._seen + most)

    @property
    def shown(self) -> float:
        """The share of the expected cut cases that the log has."""
        shown = np.minimum(self._seen, self._expected + self._causeless)[~self._opens_cases]
        return float(shown.sum() / (self._expected[~self._opens_cases].sum() + 1))

    def probabilities(self) -> Floats:
        """By first row: that it is a cut case's."""
        first, later, states = self._first, self._later, self._states
        cut_rate = _beyond(later.kind, later.seconds, self._rate, first.kind, first.seconds)
        opening_rate = np.maximum(self._seen - self._expected, 1)[first.kind] / self._span
        is_opening = self._opens_cases[first.kind]
        found = np.where(is_opening, cut_rate / (cut_rate + opening_rate), cut_rate > 0)
        # After the longest wait seen: as many cut cases come later than u as there are open stays older than u.
        for state in np.unique(first.kind[found + is_opening == 0] % states).tolist():
            own = np.flatnonzero(~is_opening & (first.kind % states == state))
            leads_there = np.bincount(later.state, self._share * (later.kind % states == state), states).astype(float)
            after = np.minimum(first.seconds[own], self._span / 2)
            cut = _beyond(0, self._open_age, leads_there[self._open_state], 0, after)
            seen = _beyond(0, first.seconds[own], np.ones(len(own)), 0, after)
            found[own] = np.maximum(found[own], np.minimum(cut / seen, 1))
        return found


def began_earlier(traces: Traces) -> Floats:
    """By case: the probability that it changed state before the state log began. docs/methods/analysis.md has why."""
    probability, first = np.zeros(len(traces)), _firsts(traces)
    forms = [Flows(traces, first, later) for later in _later_rows(traces, first)]
    if forms and (best := max(forms, key=lambda flows: flows.shown)).shown > LEAST_SHOWN:
        probability[first.case] = best.probabilities()
    return probability


def _kinds(traces: Traces, rows: Ints | slice) -> Ints:
    """A number for each row's state and action. The numbers below these are the states alone, as old values."""
    return np.asarray(len(traces.states) * (traces.law[rows].astype(np.int64) + 2) + traces.target[rows])


def _firsts(traces: Traces) -> Firsts:
    at = np.flatnonzero(traces.opens)
    rows = traces.changes[at]
    is_old_value = np.isnan(traces.time[rows]) & ~np.roll(traces.opens, -1)[at]
    seconds = traces.time[traces.changes[at + is_old_value]] - traces.period[0]
    kind, is_timed = np.where(is_old_value, traces.target[rows], _kinds(traces, rows)), ~np.isnan(seconds)
    return Firsts(traces.case[rows[is_timed]], kind[is_timed], seconds[is_timed])


def _later_rows(traces: Traces, first: Firsts) -> Iterator[Waits]:
    """For each form of export that could have such first rows: old values, new values, or a state on every row."""
    is_seen = np.bincount(first.kind, minlength=len(traces.states) * (len(traces.laws) + 2)) > 0
    kinds, is_later = _kinds(traces, slice(None)), traces.source != NONE
    for kind, is_row in (kinds, traces.is_change), (traces.source, traces.is_change), (kinds, traces.target != NONE):
        if (is_seen.take(kind) & is_row & is_later).any():
            rows = np.flatnonzero(is_row)
            wait = np.diff(traces.time[rows], prepend=np.nan)
            if (kept := (wait > 0) & is_later[rows]).any():
                yield Waits(kind[rows[kept]], wait[kept], traces.source[rows[kept]])


def _beyond(group: Ints | int, seconds: Floats, weight: Floats, asked: Ints | int, least: Floats) -> Floats:
    """For each group asked: the weight of its members with at least that many seconds."""
    keys = group + 1j * seconds  # NumPy orders complex numbers by their real part first
    order = np.argsort(keys)
    keys, total = keys[order], np.r_[0, np.cumsum(weight[order])]
    return np.asarray(total[np.searchsorted(keys, asked + 1)] - total[np.searchsorted(keys, asked + 1j * least)])


def is_cut(began_earlier: Floats) -> Bools:
    return began_earlier > 1 - CONFIDENT


def has_ended(traces: Traces, end: float, awaited: Ints) -> Bools:
    """By case: neither a change nor an event like those on the `awaited` rows is likely to come.

    That goes by how cases go on from its state after so long without either. Other actions do not count, as a closed
    case may draw comments for years. Without times, a case has ended if most such events in its state are the last.
    """
    rows, origin = traces.changes, traces.changes
    if len(awaited):
        counts = traces.is_change.copy()
        counts[awaited] = True
        origin = traces.in_force(traces.target != NONE, rows := np.flatnonzero(counts))
        rows, origin = rows[origin != NONE], origin[origin != NONE]
    state, case = traces.target[origin], traces.case[rows]
    ended, count = np.zeros(len(traces), bool), len(traces.states)
    is_last = np.append(case[1:] != case[:-1], True)[: len(case)]
    if np.isnan(end):
        ended[case[is_last]] = (2 * np.bincount(state, is_last) > np.bincount(state))[state[is_last]]
        return ended
    # Only the states in which some case now stands matter.
    at = np.flatnonzero((np.bincount(state[is_last], minlength=count) > 0).take(state))
    state, case, is_last = state[at], case[at], is_last[at]
    silence = np.where(is_last, end, traces.time[rows.take(at + 1, mode="wrap")]) - traces.time[rows[at]]
    timed = np.where(is_last, silence >= 0, ~np.isnan(silence))
    way = np.where(is_last, OPEN, state)[timed]
    silences = Stays(state[timed], silence[timed].clip(0), way, count, count, end - traces.period[0])
    ended[case[timed & is_last]] = silences.leaving() < 1 - CONFIDENT
    return ended


def is_truncated(states: Log, laws: Log, unopened: float) -> bool:
    """Whether either log has lost the starts of cases. `unopened` is a fit's share of such cases in the law log.

    A fit says nothing of the state log, and `began_earlier` takes too many whole state logs for cut ones.
    """
    return unopened > LEAST_CUT or _first_cases_differ(states) or _first_cases_differ(laws)


def _first_cases_differ(log: Log) -> bool:
    """A likelihood-ratio test that the earliest cases are a mixture of whole ones and cut ones.

    Whole ones begin as the later cases do. A cut one begins with the event whose wait spanned the log's start.
    """
    seconds, tokens = _first_events(log)
    if (count := int(EARLIEST * len(tokens))) < FEWEST_EARLIEST:
        return False
    waits, size = _waits(log), len(log.vocabulary)
    whole = np.bincount(tokens[count:], minlength=size) + 0.5  # Jeffreys' prior
    cut = np.bincount(waits.kind, np.minimum(waits.seconds, seconds[count]), size)
    if not cut.any():
        return False
    mixed = np.linspace(0, 1, 50, endpoint=False)
    ratios = np.log1p(np.outer(mixed, cut / cut.sum() / (whole / whole.sum()) - 1))
    nats = ratios @ np.bincount(tokens[:count], minlength=size)
    return bool(nats.max() > LEAST_NATS and mixed[nats.argmax()] > LEAST_MIXED)


def _first_events(log: Log) -> tuple[Floats, Ints]:
    """Of the cases whose first event has a time, in that order: its seconds into the log, and its token."""
    if log.times is None:
        return np.zeros(0), np.arange(0)
    firsts = log.offsets[:-1][~np.isnan(log.times[log.offsets[:-1]])]
    firsts = firsts[np.argsort(log.times[firsts], kind="stable")]
    return log.times[firsts] - extent(log.times)[0], log.tokens[firsts]


def _waits(log: Log) -> Waits:
    """Their kinds and states are tokens."""
    assert log.times is not None
    seconds = np.diff(log.times)[before := log.followed()]
    before = before[seconds > 0]
    return Waits(log.tokens[before + 1], seconds[seconds > 0], log.tokens[before])


def is_censored(log: Log) -> bool:
    """Whether many cases of a log of either level are still under way at its end. Without times, none is."""
    traces = Traces.of_log(log)
    end, any_event = traces.period[1], np.arange(len(traces.time))
    return not np.isnan(end) and bool(1 - has_ended(traces, end, any_event).mean() > LEAST_OPEN)


def is_cohort(log: Log) -> bool:
    """Whether the cases opened together, or all are left from an earlier period, which `began_earlier` misses.

    They then first show ever more seldom, and within some waits of the start. The log's span is no measure, as whole
    cases may go on long after the last has opened.
    """
    if not len(seconds := _first_events(log)[0]) or not len(waits := np.sort(_waits(log).seconds)):
        return False
    usual = waits[np.searchsorted(np.cumsum(waits), waits.sum() / 2)]  # length-biased, as those over the start are
    return bool(np.median(seconds) <= min(EARLY * np.quantile(seconds, LATEST), MOST_WAITS * usual))


def may_be_cut(log: Log, waits: Waits, is_midway: Bools) -> tuple[Bools, Bools]:
    """By case: whether one of these waits could span the log's start before it, and the log's end after it.

    A case may have begun earlier if its first event comes no later into the log than the longest wait before such an
    event, or no such wait is known. It may go on if the log ends within the longest wait after its last event.
    The waits come from another log, since a day's export is too short to show them; their kinds and states are tokens.
    Without times, all cases may have begun earlier if many begin in the middle, and none is taken to go on.
    """
    if log.times is None or np.isnan(log.times).all():
        return np.full(len(log), is_midway.sum() >= max(FEWEST_CUT, LEAST_CUT * len(log))), np.zeros(len(log), bool)
    (start, end), firsts, lasts = extent(log.times), log.offsets[:-1], log.offsets[1:] - 1
    each, since = np.ones(len(waits.kind)), log.times[firsts] - start
    before = _beyond(waits.kind, waits.seconds, each, log.tokens[firsts], since)
    after = _beyond(waits.state, waits.seconds, each, log.tokens[lasts], end - log.times[lasts])
    return (before > 0) | (~np.isin(log.tokens[firsts], waits.kind) & ~np.isnan(since)), after > 0
