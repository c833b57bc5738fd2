"""One log as linking reads it: cases in order of time, and each event's kind, time and columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from kinemap.alignment.linking.files import BLANK, Column, parts_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import latest, offsets_of, ranges
from kinemap.core.resolution import RESOLUTIONS, resolution_of
from kinemap.core.survival import extent


@dataclass(frozen=True, eq=False)
class Events:
    """Case i has the events from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Ints
    kind: Ints  # a law, or a transition
    kinds: Sequence[str]  # their names, by which a model applies to other files
    time: Floats  # the middle of the span that the timestamp stands for; NaN where unknown
    resolution: float  # the length of that span in seconds, for the most finely timed kind
    log_case: Ints  # each case's position in the log
    log_event: Ints  # and each event's
    columns: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, offsets: Ints, kind: Ints, kinds: Sequence[str], times: Floats, rng: np.random.Generator) -> Self:
        """Cases that begin together come in random order, so that a file's order cannot tell twins apart."""
        shuffled = rng.permutation(len(offsets) - 1)
        cases = shuffled[np.argsort(np.fmin.reduceat(times, offsets[:-1])[shuffled], kind="stable")]
        resolution = resolution_of(times, kind, rng)
        every = cls(offsets, kind, kinds, times, resolution, np.arange(len(cases)), np.arange(len(kind))).take(cases)
        return replace(every, kind=every.kind.astype(np.int64), time=every.time + resolution / 2)

    def __len__(self) -> int:
        return len(self.offsets) - 1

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
        opens = np.zeros(len(self.kind) + 1, bool)
        opens[self.offsets] = True
        return opens[:-1]

    @cached_property
    def wait(self) -> Floats:
        """By event: the seconds since the one before it in its case, or NaN."""
        return np.where(self.opens, np.nan, np.diff(self.time, prepend=np.nan))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first time and the last; NaN if there is none."""
        return extent(self.time)

    @property
    def has_times(self) -> bool:
        return not np.isnan(self.span[0])

    def column(self, name: str) -> Column:
        """One of `columns`, or a composite key of them."""
        return reduce(Column.joined, [self.columns[part] for part in parts_of(name, self.columns)])

    def commonest(self, most: int) -> list[str]:
        counts = np.bincount(self.kind)
        return [self.kinds[kind] for kind in np.argsort(-counts, kind="stable")[:most] if counts[kind]]

    def numbered(self, names: Sequence[str]) -> Ints:
        """By event: the position of its kind among the names, or the one after them."""
        numbers = {name: number for number, name in enumerate(names)}
        return np.array([numbers.get(name, len(names)) for name in self.kinds])[self.kind]

    def events_of(self, cases: Ints) -> Ints:
        return ranges(self.offsets[cases], self.lengths[cases])

    def take(self, cases: Ints) -> Self:
        return self.regrouped(self.events_of(cases), offsets_of(self.lengths[cases]), self.log_case[cases])

    def regrouped(self, events: Ints, offsets: Ints, log_case: Ints) -> Self:
        """These events in this order, cut into other cases."""
        kind, time, log_event = self.kind[events], self.time[events], self.log_event[events]
        return replace(self, offsets=offsets, kind=kind, time=time, log_case=log_case, log_event=log_event)

    def timed(self) -> Self:
        """The same cases without their events that have no time. Some may be left empty."""
        if not (unknown := np.isnan(self.time)).any():
            return self
        return self.regrouped(np.flatnonzero(~unknown), offsets_of(~unknown)[self.offsets], self.log_case)

    def untimed(self) -> Self:
        return replace(self, time=np.full(len(self.time), np.nan), resolution=RESOLUTIONS[-1])

    def one_event_a_case(self) -> Self:
        return replace(self, offsets=np.arange(len(self.kind) + 1), log_case=self.log_case[self.case])

    def with_blanks_filled(self) -> Self:
        """An event with a blank cell takes its case's last value before it, or else the first after it."""
        columns = {}
        for name, column in self.columns.items():
            code = column.code.copy()
            for way in (slice(None), slice(None, None, -1)) if (code == BLANK).any() else ():
                events, case = self.log_event[way], self.case[way]
                last = latest(code[events] != BLANK)
                code[events] = np.where(case[last] == case, code[events[last]], BLANK)
            columns[name] = column._replace(code=code)
        return replace(self, columns=columns)
