"""Two sets of cases, cut so that each was watched for as long as the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemap.analysis.waits import visits_of, waits_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.traces.cuts import began_earlier, is_cut
from kinemap.traces.traces import NONE, Traces


class Cohort(NamedTuple):
    """Some cases of a log, as it stood at `end`."""

    traces: Traces
    start: Floats  # by case of the log
    has: Bools  # likewise
    end: float
    has_lost_openings: bool  # the log has cases that began before it, and not all can be told


@dataclass(frozen=True, eq=False)
class Sample:
    cohort: Cohort
    changes: Ints  # those within each case's follow-up

    @cached_property
    def medians(self) -> dict[tuple[str, str], float]:
        """By transition: the median wait, from all that the cohort shows."""
        traces, _, has, end, _ = self.cohort
        changes = traces.changes[has[traces.case[traces.changes]] & ~(traces.time[traces.changes] > end)]
        visits = visits_of(traces, changes, end)
        waits = waits_of(traces, visits, np.full(len(visits.row), NONE))[1]
        rows = zip(waits.state.tolist(), waits.target.tolist(), waits.median.tolist(), strict=True)
        return {(traces.states[state], traces.states[target]): median for state, target, median in rows}


def cohorts_of(logs: Sequence[Traces]) -> list[Cohort]:
    """Of one log or two, without the cases that began before theirs.

    A log that has such cases also loses those first seen in a state, or at an action, that the other log has only later
    in its cases.
    """
    cuts = [is_cut(began_earlier(traces)) for traces in logs]
    if len(logs) == 2:
        cuts = [_with_inner(logs[i], cuts[i], logs[1 - i], cuts[1 - i]) if cuts[i].any() else cuts[i] for i in (0, 1)]
    return list(map(_cohort, logs, cuts))


def _with_inner(traces: Traces, cut: Bools, other: Traces, other_cut: Bools) -> Bools:
    firsts, theirs = traces.changes[traces.opens], other.changes[other.opens]
    openings, later, cut = theirs[~other_cut[other.case[theirs]]], other.source != NONE, cut.copy()
    for (names, codes), (their_names, their_codes) in zip(_levels(traces), _levels(other), strict=True):
        inner = {their_names[code] for code in np.setdiff1d(their_codes[later], np.r_[NONE, their_codes[openings]])}
        cut[traces.case[firsts]] |= np.array([*(name in inner for name in names), False])[codes[firsts]]
    return cut


def _levels(traces: Traces) -> list[tuple[Sequence[str], Ints]]:
    return [(traces.states, traces.target), (traces.laws, traces.law)]


def _cohort(traces: Traces, cut: Bools) -> Cohort:
    start = np.full(len(traces), np.nan)
    firsts = np.flatnonzero(traces.opens)
    start[traces.has_states] = np.fmin.reduceat(traces.time[traces.changes], firsts)
    if not (traces.has_states & ~cut).any():
        raise WrongState("every case may have begun before its log did; export a longer period, or whole cases")
    return Cohort(traces, start, traces.has_states & ~cut, traces.period[1], bool(cut.any()))


def split(cohort: Cohort, at: float | None) -> tuple[Cohort, Cohort, float]:
    """The cases that began before a time, as they stood then, and those that began later. By default, two halves."""
    starts = cohort.start[cohort.has & ~np.isnan(cohort.start)]
    if not len(starts):
        raise WrongState("the logs have no times; compare two alignments instead")
    at = float(np.median(starts)) if at is None else at
    before, after = cohort.has & (cohort.start < at), cohort.has & (cohort.start >= at)
    if not (before.any() and after.any()):
        first, last = (np.datetime64(int(time), "s") for time in (starts.min(), starts.max()))
        raise InvalidInput(f"cases begin from {first} to {last}; give a time that has some on each side")
    return cohort._replace(has=before, end=at), cohort._replace(has=after), at


def matched(first: Cohort, second: Cohort) -> tuple[Sample, Sample]:
    """Cuts each case's follow-up to the other cohort's at the same quantile, if that is shorter.

    Both then have one distribution of follow-up. So if they come from one process, whatever is counted in them has one
    distribution too, however many of their cases are cut off.
    """
    return _cut(first, second), _cut(second, first)


def _cut(own: Cohort, other: Cohort) -> Sample:
    traces, limit = own.traces, np.full(len(own.traces), np.inf)
    cases = np.flatnonzero(own.has & ~np.isnan(own.start))
    theirs = np.sort(other.end - other.start[other.has & ~np.isnan(other.start)])
    if len(cases) and len(theirs):
        cases = cases[np.argsort(-own.start[cases], kind="stable")]
        allowed = theirs[((np.arange(len(cases)) + 0.5) * len(theirs) / len(cases)).astype(np.int64)]
        limit[cases] = np.minimum(own.start[cases] + allowed, own.end)
    case = traces.case[traces.changes]
    late = np.cumsum(traces.time[traces.changes] > limit[case])
    before = np.r_[0, late][np.flatnonzero(traces.opens)][np.cumsum(traces.opens) - 1]
    return Sample(own, traces.changes[own.has[case] & (late == before)])
