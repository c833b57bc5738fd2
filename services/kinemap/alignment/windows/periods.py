"""Where the windows and the sample lie in time, judged from a sample of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats
from kinemap.merged.segments.buckets import Buckets

STRETCHES = 8  # of a sample, so that it shows a clock's drift and its seasons
FEWEST_STRETCHES = 3  # with both ends, as only those show the cases that an export cuts short
SAMPLE_EVENTS = 200_000  # of both logs; a model is fitted to 30,000 actions at most


class Clock(NamedTuple):
    """A log's is `ahead[i]` seconds ahead of the state log's when it shows `times[i]`."""

    times: Sequence[float] = (0.0,)
    ahead: Sequence[float] = (0.0,)

    def on_state_clock(self, times: Floats) -> Floats:
        return np.asarray(times - np.interp(times, self.times, self.ahead))


class Periods(NamedTuple):
    """Both in order, on the state log's clock."""

    starts: Floats
    ends: Floats


class Timeline:
    """The logs' rows in the order in which their cases begin."""

    def __init__(self, logs: Sequence[Buckets], clocks: Sequence[Clock]) -> None:
        each = [
            (clock.on_state_clock(log.first), clock.on_state_clock(log.last))
            for log, clock in zip(logs, clocks, strict=True)
        ]
        first, last = map(np.concatenate, zip(*each, strict=True))
        order = np.argsort(first, kind="stable")[: np.count_nonzero(~np.isnan(first))]
        self._first, self._last = first[order], last[order]
        self._weight = np.concatenate([log.weight for log in logs])[order]
        self._before = np.cumsum(self._weight) - self._weight
        self.events = float(self._weight.sum())
        spans = np.array([clock.on_state_clock(np.array(log.span)) for log, clock in zip(logs, clocks, strict=True)])
        self.actions_span = float(spans[1:, 0].min()), float(spans[1:, 1].max())
        self.common = max(spans[0, 0], self.actions_span[0]), min(spans[0, 1], self.actions_span[1])

    def bounds(self, events: int) -> Floats:
        """Between windows in which equally many events' cases begin, and at most about so many."""
        windows = int(np.ceil(self.events / events))
        return np.unique(self._time_at(np.arange(1, windows) * self.events / windows))

    def sample(self, events: int, stretches: int = STRETCHES) -> Periods:
        """Evenly over the time that both levels cover. Each also brings the cases that are open as it starts."""
        low, high = np.interp(self.common, self._first, self._before)
        middle = self._time_at(np.array([low + high]) / 2)
        waiting = self._weight[(self._first < middle) & (middle < self._last)].sum()
        fewest = min(FEWEST_STRETCHES, stretches)
        size = max(min(events, SAMPLE_EVENTS) / stretches, min(waiting, events / fewest))
        count = int(np.clip(events // (size + waiting), fewest, stretches))
        if high - low <= count * size:
            return Periods(np.array(self.common[:1]), np.array([max(self.common)]))
        ranks = np.linspace(low, high - size, count) if count > 1 else np.array([low + high - size]) / 2
        return Periods(self._time_at(ranks), self._time_at(ranks + size))

    def _time_at(self, ranks: Floats) -> Floats:
        return np.asarray(np.interp(ranks, self._before, self._first))
