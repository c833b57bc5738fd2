"""Blocking by time: finds the changes at an action's usual lags."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.candidates import Blocks
from kinemap.alignment.linking.events import Events
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.parallel import kernel

NEAREST = 8  # changes on either side of the usual lags, which are candidates too
BESIDE = 3  # changes of any kind on either side of an action, likewise
LEAST_SEARCHED = 0.02  # of a kind's anchors, or of a quarter of its actions; rarer cells propose no candidate


class Searches(NamedTuple):
    """The cells in which each kind of action usually has its anchor."""

    offsets: Ints  # by kind of action, into the others
    transition: Ints
    lags: Floats  # cells × 4: the quantiles .02, .2, .8 and .98
    share: Floats


class TimeIndex:
    """A sorted run of times for each transition, and a last one of all changes.

    Each run has an even grid over the log's span, with a bucket for each change, so a search starts near its answer.
    """

    def __init__(self, changes: Events, transition: Ints, transitions: int) -> None:
        by_time = np.argsort(changes.time, kind="stable")  # the default orders ties by the kind of CPU
        time, case = changes.time[by_time], changes.case.astype(np.int32)[by_time]
        order = np.argsort(transition.astype(np.uint8)[by_time], kind="stable")
        self.postings, self._time = np.r_[case[order], case], np.r_[time[order], time]
        self._span = first, last = changes.span
        sizes = np.r_[np.bincount(transition, None, transitions), len(time)]
        self._runs, self._scale = offsets_of(sizes), sizes / (last - first + 1)
        self._buckets = np.zeros(len(self._time) + 1, np.int32)
        for (start, stop), scale in zip(pairwise(self._runs), self._scale, strict=True):
            bucket = ((self._time[start:stop] - first) * scale).astype(np.int64)
            self._buckets[start + 1 : stop + 1] = start + np.cumsum(np.bincount(bucket, minlength=stop - start))

    def blocks(self, searches: Searches, offsets: Ints, kind: Ints, time: Floats) -> Blocks:
        """For units with these actions: the changes at each action's usual lags, and the nearest of any kind."""
        size = int(np.diff(searches.offsets)[kind].sum()) + len(kind)
        found = Blocks(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
        index = self._time, self._runs, self._buckets, self._span[0], self._scale
        count = _search(*index, searches, offsets, kind, time, found)
        return Blocks._make(part[:count] for part in found)

    def around(self, transition: Ints, time: Floats, steps: Sequence[int]) -> Floats:
        """Steps × times: the time of such a change so many places after each, or else the end of the log."""
        found = np.empty((len(steps), len(time)))
        for run in np.flatnonzero(np.bincount(transition)):
            own, times = transition == run, self._time[self._runs[run] : self._runs[run + 1]]
            at = np.searchsorted(times, time[own]) + np.array(steps)[:, None]
            inside = times.take(at, mode="clip") if len(times) else np.nan
            found[:, own] = np.where(at < 0, self._span[0], np.where(at < len(times), inside, self._span[1]))
        return found


@kernel
def _search(
    times: Floats, runs: Ints, buckets: Ints, first: float, scale: Floats,
    searches: Searches, offsets: Ints, kind: Ints, time: Floats, found: Blocks,
) -> int:  # fmt: skip
    def position(run: int, wanted: float) -> int:  # Numba inlines a closure; a call would count references
        bucket = runs[run] + int(max(min((wanted - first) * scale[run], runs[run + 1] - runs[run] - 1), 0))
        low, high = int(buckets[bucket]), min(buckets[bucket + 1], runs[run + 1])
        while low < high:
            middle = (low + high) >> 1
            is_below = times[middle] < wanted
            low, high = (middle + 1 if is_below else low), (high if is_below else middle)
        return low

    count, every = 0, len(runs) - 2
    for unit in range(len(offsets) - 1):
        for action in range(offsets[unit], offsets[unit + 1]):
            for cell in range(searches.offsets[kind[action]], searches.offsets[kind[action] + 1]):
                run = searches.transition[cell]
                start = position(run, time[action] + searches.lags[cell, 0])
                stop = position(run, time[action] + searches.lags[cell, 3])
                if stop - start > 2 * NEAREST:
                    start = max(start, position(run, time[action] + searches.lags[cell, 1]) - NEAREST)
                    stop = min(stop, position(run, time[action] + searches.lags[cell, 2]) + NEAREST)
                found.unit[count], found.start[count], found.stop[count] = unit, start, stop
                found.share[count], count = searches.share[cell], count + (stop > start)
            at = position(every, time[action])
            found.start[count], found.stop[count] = max(at - BESIDE, runs[every]), min(at + BESIDE, len(times))
            found.unit[count], found.share[count], count = unit, LEAST_SEARCHED, count + 1
    return count
