"""What happened in each case, row by row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import unknown
from kinemap.core.groups import in_use, offsets_of

NONE = -1


class Moments(NamedTuple):
    """Cases at given times. `row` is the case's last row by then."""

    row: Ints
    time: Floats

    def take(self, chosen: Ints | Bools | slice) -> "Moments":
        return Moments(self.row[chosen], self.time[chosen])


@dataclass(frozen=True, eq=False)
class Histories:
    """Case i is the rows `offsets[i]:offsets[i + 1]`, in order of time. Every case reaches a state."""

    cases: Sequence[str]
    states: Sequence[str]
    laws: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[str]]  # by column
    rounded: Sequence[str]  # the columns with so many numbers that only their first digits are kept
    by_steps: bool  # the log has no times, so a row's time is its number in its case

    offsets: Ints
    seen_until: Floats  # by case: what comes later is censored

    time: Floats
    state: Ints  # after the row; NONE before the case's first
    law: Ints  # NONE for a row with no action
    value: Ints  # rows × columns, as they stood after the row; NONE before a column's first

    @cached_property
    def case(self) -> Ints:
        return np.repeat(np.arange(len(self.cases), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def last(self) -> Ints:
        """By case: its last row."""
        return self.offsets[1:] - 1

    @cached_property
    def entered(self) -> Ints:
        """By row: the row on which the case entered its state."""
        return latest(np.diff(self.state, prepend=NONE) != 0, self.offsets)

    @cached_property
    def origin(self) -> Ints:
        """By row: the state before its own, or NONE."""
        return np.where(self.entered > self.offsets[self.case], self.state[self.entered - 1], NONE)

    @cached_property
    def acted(self) -> Ints:
        """By row: the case's latest row with an action, or else its first row."""
        return latest(self.law != NONE, self.offsets)

    @cached_property
    def next_action(self) -> Ints:
        return self.following(self.law != NONE)

    @property
    def now(self) -> float:
        """If it has times: until when the log was kept."""
        return float(self.seen_until[0])

    @cached_property
    def actions_end(self) -> float:
        """Until when actions were logged, which may be before `now`."""
        return np.inf if self.by_steps else float(self.time.max(initial=-np.inf, where=self.law != NONE))

    @cached_property
    def span(self) -> float:
        """The length of the log, without a few early stragglers."""
        return self.now - float(np.quantile(self.time[self.offsets[:-1]], 0.02)) or 1.0

    def following(self, marked: Bools) -> Ints:
        """By row: the next marked row of its case, or NONE."""
        found = np.append(np.flatnonzero(marked), len(marked)).astype(np.int32)[np.cumsum(marked)]
        return np.where(found <= self.last[self.case], found, NONE)

    def follow_up(self, moments: Moments) -> Floats:
        """For how long the case was seen after each moment."""
        return self.seen_until[self.case[moments.row]] - moments.time

    def until(self, time: float) -> Self:
        """The log as it stood at that time."""
        earlier = self.only(self.time <= time)
        return replace(earlier, seen_until=np.minimum(earlier.seen_until, time))

    def renumbered(self) -> Self:
        """With only the names that its rows have, in the order of their first appearance."""
        (states, state), (laws, law) = in_use(self.states, self.state), in_use(self.laws, self.law)
        values, value = [], np.empty_like(self.value)
        for at, texts in enumerate(self.values):
            own, value[:, at] = in_use(texts, self.value[:, at])
            values.append(own)
        log = replace(self, states=states, state=state, laws=laws, law=law, values=values, value=value)
        return log.without([name for name, own in zip(self.columns, values, strict=True) if not own])

    def without(self, columns: Collection[str]) -> Self:
        kept = [at for at, name in enumerate(self.columns) if name not in columns]
        if len(kept) == len(self.columns):
            return self
        names, values = [self.columns[at] for at in kept], [self.values[at] for at in kept]
        return replace(self, columns=names, values=values, value=np.ascontiguousarray(self.value[:, kept]))

    def only(self, kept: Bools) -> Self:
        """The marked rows, without the cases that this leaves with no state."""
        has_state = np.bincount(self.case[kept & (self.state != NONE)], minlength=len(self.cases)) > 0
        kept = kept & has_state[self.case]
        if kept.all():
            return self
        return replace(
            self,
            cases=[self.cases[case] for case in np.flatnonzero(has_state).tolist()],
            offsets=offsets_of(np.bincount(self.case[kept], minlength=len(self.cases))[has_state]),
            seen_until=self.seen_until[has_state],
            time=self.time[kept],
            state=self.state[kept],
            law=self.law[kept],
            value=self.value[kept],
        )


def latest(marked: Bools, offsets: Ints) -> Ints:
    """By row: its case's last marked row up to it, or else the case's first row."""
    rows = np.arange(len(marked), dtype=np.int32) * marked
    rows[offsets[:-1]] = offsets[:-1]
    return np.maximum.accumulate(rows)


def carried_forward(codes: Ints, offsets: Ints) -> Ints:
    """Each NONE takes the code before it in its case. Nothing moves backwards, where it would leak the future."""
    return codes[latest(codes != NONE, offsets)]


def column_named(log: Histories, name: str) -> int:
    """A name that both logs have means the state log's, unless it says `law:`."""
    bare = name.removeprefix("state:").removeprefix("law:")
    for spelling in name, f"state:{name}", bare:
        if spelling in log.columns:
            return log.columns.index(spelling)
    raise unknown("usable column", name[: limits.NAME_CHARACTERS], log.columns)
