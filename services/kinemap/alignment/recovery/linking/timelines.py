"""A log as linking reads it: cases in order of time, and each event with what it is and when."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinemap.alignment.recovery.transitions import count_transitions
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.log import Log

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
RESOLUTIONS = DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE, MINUTE, 1.0, 0.001
ON_THE_GRID = 0.99  # of the times; a few that were typed in by hand do not make a log finer
TIMES_TO_INSPECT = 10_000


@dataclass(frozen=True, eq=False)
class Timeline:
    """Case i has the events from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Ints
    token: Ints  # a law, or a transition
    time: Floats  # the middle of the span that the timestamp stands for; NaN where unknown
    resolution: float  # the length of that span, in seconds
    log_case: Ints  # each case's position in the log
    log_event: Ints  # and each event's

    @classmethod
    def of(cls, log: Log, tokens: Ints, rng: np.random.Generator) -> Self:
        """Cases that begin together come in random order, so that a file's order cannot tell twins apart."""
        times = np.full(len(tokens), np.nan) if log.times is None else log.times
        shuffled = rng.permutation(len(log))
        cases = shuffled[np.argsort(np.fmin.reduceat(times, log.offsets[:-1])[shuffled], kind="stable")]
        lengths = log.lengths[cases]
        events = ranges(log.offsets[cases], lengths)
        resolution = _resolution(times)
        token = tokens[events].astype(np.int64)
        return cls(offsets_of(lengths), token, times[events] + resolution / 2, resolution, cases, events)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def position(self) -> Ints:
        """By case of the log, for a timeline that has them all."""
        position = np.empty(len(self), np.int64)
        position[self.log_case] = np.arange(len(self))
        return position

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def case(self) -> Ints:
        """By event."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def opens(self) -> Bools:
        """By event: it is the first of its case."""
        opens = np.zeros(len(self.token), bool)
        opens[self.offsets[:-1]] = True
        return opens

    @cached_property
    def wait(self) -> Floats:
        """By event: the seconds since the one before it in its case, or NaN."""
        return np.where(self.opens, np.nan, np.diff(self.time, prepend=np.nan))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first time and the last; NaN if there is none."""
        return float(np.fmin.reduce(self.time)), float(np.fmax.reduce(self.time))

    @property
    def has_times(self) -> bool:
        return not np.isnan(self.span[0])

    def events_of(self, cases: Ints) -> Ints:
        return ranges(self.offsets[cases], self.lengths[cases])

    def take(self, cases: Ints) -> Self:
        events = self.events_of(cases)
        return replace(
            self,
            offsets=offsets_of(self.lengths[cases]),
            token=self.token[events],
            time=self.time[events],
            log_case=self.log_case[cases],
            log_event=self.log_event[events],
        )

    def joined(self, other: Self) -> Self:
        arrays = {name: np.r_[getattr(self, name), getattr(other, name)] for name in ("token", "time", "log_event")}
        offsets, cases = np.r_[self.offsets, other.offsets[1:] + self.offsets[-1]], np.r_[self.log_case, other.log_case]
        return replace(self, offsets=offsets, log_case=cases, **arrays)

    def untimed(self) -> Self:
        return replace(self, time=np.full(len(self.time), np.nan), resolution=RESOLUTIONS[-1])

    def one_event_a_case(self) -> Self:
        return replace(self, offsets=np.arange(len(self.token) + 1), log_case=self.log_case[self.case])


@dataclass(frozen=True, eq=False)
class Steps:
    """The transitions of a state log, with one from NO_STATE for each state that opens a case."""

    source: Ints
    target: Ints

    def __len__(self) -> int:
        return len(self.source)


def steps_of(states: Log) -> tuple[Steps, Ints]:
    """The steps, and the one that each event takes."""
    counted = count_transitions(states)
    opened, opening = np.unique(states.tokens[states.offsets[:-1]], return_inverse=True)
    taken = np.empty(len(states.tokens), np.int64)
    taken[states.followed() + 1] = counted.taken
    taken[states.offsets[:-1]] = len(counted.count) + opening
    source = np.concatenate([counted.source, np.full(len(opened), NO_STATE)])
    return Steps(source, np.concatenate([counted.target, opened])), taken


def _resolution(times: Floats) -> float:
    sample = times[:: len(times) // TIMES_TO_INSPECT + 1]
    sample = sample[~np.isnan(sample)]
    for unit in RESOLUTIONS if len(sample) else ():
        # Relative to one of them, since midnight in another zone is as round as midnight in UTC.
        ticks = (sample - np.quantile(sample, 0.5, method="lower")) / unit
        if np.mean(np.abs(ticks - np.round(ticks)) * unit < RESOLUTIONS[-1] / 2) >= ON_THE_GRID:
            return unit
    return RESOLUTIONS[-1]
