"""The cases of a merged log, as columns of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.log import Log
from kinemap.core.survival import extent

if TYPE_CHECKING:
    import pyarrow as pa

NONE = -1
SAME_TIME = 2e-6  # times and lags are each rounded to a microsecond


class Column(NamedTuple):
    """A column of the source files."""

    codes: Ints  # by row: a position in `values`, or NONE
    values: "pa.Array"
    is_of_actions: bool  # so a change has its value only through a link


@dataclass(frozen=True, eq=False)
class Traces:
    """Case i has the rows from `offsets[i]` to `offsets[i + 1]`, in order. NONE and NaN stand for what a row lacks."""

    ids: "pa.Array"
    offsets: Ints
    states: Sequence[str]
    laws: Sequence[str]
    # By row, as in the merged log.
    time: Floats
    law: Ints
    source: Ints
    target: Ints
    lag: Floats
    confidence: Floats
    link_confidence: Floats
    log: Ints
    caseless: Ints  # by log: its actions that belong to no case, and so have no row here
    columns: Mapping[str, Column]

    @classmethod
    def of_log(cls, log: Log) -> Self:
        """One log by itself, with its tokens as the states and no ids."""
        import pyarrow as pa

        none, unknown = np.full(len(log.tokens), NONE), np.full(len(log.tokens), np.nan)
        source = np.roll(log.tokens, 1)
        source[log.offsets[:-1]] = NONE
        return cls(
            ids=pa.array([], pa.string()),
            offsets=log.offsets,
            states=log.vocabulary,
            laws=(),
            time=unknown if log.times is None else log.times,
            law=none,
            source=source,
            target=log.tokens,
            lag=unknown,
            confidence=unknown,
            link_confidence=unknown,
            log=none,
            caseless=none[:0],
            columns={},
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def case(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def is_change(self) -> Bools:
        return np.asarray((self.target != NONE) & (self.source != self.target))

    @cached_property
    def changes(self) -> Ints:
        return np.flatnonzero(self.is_change)

    @cached_property
    def opens(self) -> Bools:
        """By change: it is its case's first."""
        return np.asarray(np.diff(self.case[self.changes], prepend=NONE) != 0)

    @cached_property
    def has_states(self) -> Bools:
        """By case. One that has none is an unlinked case of an action log."""
        return self.marked(self.changes)

    @cached_property
    def acted(self) -> Floats:
        """When the row's action was taken."""
        return np.where(np.isnan(self.lag), self.time, self.time - self.lag)

    @cached_property
    def is_action(self) -> Bools:
        """An action that causes a burst of changes is on several rows, of which this marks the first."""
        is_action, is_caused = self.law != NONE, self.is_change & ~np.isnan(self.lag)
        rows = np.flatnonzero(is_caused[1:] & is_caused[:-1] & (self.law[1:] == self.law[:-1])) + 1
        is_same = (self.case[rows] == self.case[rows - 1]) & (abs(self.acted[rows] - self.acted[rows - 1]) < SAME_TIME)
        is_action[rows[is_same]] = False
        return np.asarray(is_action)

    @cached_property
    def period(self) -> tuple[float, float]:
        """Of the state log."""
        return extent(self.time[self.changes])

    def marked(self, rows: Ints) -> Bools:
        """By case: it has one of these rows."""
        has = np.zeros(len(self), bool)
        has[self.case[rows]] = True
        return has

    def in_force(self, is_given: Bools, rows: Ints) -> Ints:
        """For each row: the latest given row of its case up to it, or else the first after it, or else NONE."""
        given = np.r_[np.flatnonzero(is_given), NONE]
        case, after = np.r_[self.case[given[:-1]], NONE], np.cumsum(is_given)[rows]
        own = self.case[rows]
        return np.where(case[after - 1] == own, given[after - 1], np.where(case[after] == own, given[after], NONE))

    def values_at(self, name: str, rows: Ints) -> tuple[Ints, Ints]:
        """The column's value in force at each row, and the row that it comes from."""
        codes = self.columns[name].codes
        origin = self.in_force(codes != NONE, rows)
        return np.where(origin == NONE, NONE, codes[origin]), origin
