"""How a state log and its action logs fit together: their clocks, their cases and their events."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import DAY

UNLINKED = -1
# What says which case is which. With `events` the action log has no cases, and with `rows` one table holds both logs.
Basis: TypeAlias = Literal["times", "ids", "ids and times", "columns", "columns and times", "events", "rows"]


class KnownLink(NamedTuple):
    state_case: str
    law_case: str  # an id; or FILE:ID; or FILE:ROW for an action in a log without cases
    is_certain: bool  # or else forbidden


class Compared(NamedTuple):
    """A comparison that links rest on."""

    kind: str  # time, row, answer, or one of the ways in which two columns correspond
    state_column: str = ""
    law_column: str = ""
    is_of_ids: bool = False  # it compares the two logs' case ids


class LinkedLog(NamedTuple):
    """One action log, which is a run of the law log's events."""

    name: str
    first_event: int
    basis: Basis | None  # None if it shares no case
    has_cases: bool
    case_column: str  # where that was a guess: the column that the evidence chose
    several_units: bool  # a case of the state log may have several of its cases or, if it has none, actions
    several_cases: bool  # and one of those may belong to several cases of the state log
    comparisons: Sequence[int]  # positions in `Links.comparisons`
    tick: float  # the seconds that its times and the state log's can tell apart
    # Its clock is `clock_ahead[i]` seconds ahead when it shows `clock_times[i]`, and linear in between. A step is two
    # knots at one time. Both are empty if times were not compared.
    clock_times: Sequence[float]
    clock_ahead: Sequence[float]

    @property
    def clock_offset(self) -> float | None:
        """For most of its span. Dates that agree show no offset, as they would hide one of hours."""
        if not self.clock_times:
            return None
        ahead = float(np.median(self.ahead_at(np.linspace(self.clock_times[0], self.clock_times[-1], 1001))))
        return ahead if ahead or self.tick < DAY else None

    def ahead_at(self, times: Floats) -> Floats:
        return np.asarray(np.interp(times, self.clock_times, self.clock_ahead)) if self.clock_times else times * 0


@dataclass(frozen=True, eq=False)
class Links:
    """Cases are positions in their log, and events are positions in its `tokens`. Weights are in nats."""

    logs: Sequence[LinkedLog]
    comparisons: Sequence[Compared]

    # By event of the law log: its case, or UNLINKED if its log has none. Cases that come from another column than the
    # one imported are numbered after the law log's own ids, those of cases with no event included.
    action_law_case: Ints
    more_ids: Sequence[str]
    # The actions in an hour that their clock showed twice, whose other reading fits; and how far it was ahead then.
    reread: Ints
    reread_ahead: Floats

    # Edges between a state case and a unit, which is a law case or one action. By state case, the likeliest first.
    state_case: Ints
    law_case: Ints  # UNLINKED for one action
    action: Ints  # the unit's first
    confidence: Floats  # the probability that the unit belongs to the case
    weights: Floats  # edges × comparisons
    merged: Bools  # the merged log has it
    # Where the edge's run of the next two starts, or UNLINKED. It has an entry for each event of the state case.
    first_anchor: Ints
    anchor: Ints  # the unit's action that goes with the change, or UNLINKED
    anchor_weight: Floats

    # By event of the state log.
    cause: Ints  # the placement of the action that caused it; UNLINKED if it is automatic or its case has no partner
    cause_confidence: Floats  # the probability of that, the link included; NaN if nothing is known

    # By placement: each event of the law log, and then each of `repeated`, which belong to further cases.
    repeated: Ints
    action_case: Ints  # the state case that it belongs to, or UNLINKED
    link_confidence: Floats  # the probability of that; NaN with no case
    # Its place in that case: the last event of the state log before it took effect, or UNLINKED if there is none.
    # Then the state that it met is unknown, unless it opened the case.
    action_after: Ints
    # The probability that both are right. NaN with no case, or where the state log does not show the state that it met.
    action_confidence: Floats

    @cached_property
    def placed(self) -> Ints:
        """By placement: the event of the law log."""
        return np.append(np.arange(len(self.action_law_case)), self.repeated)

    def log_of(self, actions: Ints) -> Ints:
        """UNLINKED gives UNLINKED."""
        return np.searchsorted([log.first_event for log in self.logs], actions, "right") - 1

    def on_state_clock(self, actions: Ints, times: Floats) -> Floats:
        """The `times` of these events of the law log."""
        ahead = self.logs[0].ahead_at(times)
        for log in self.logs[1:]:
            ahead[actions >= log.first_event] = log.ahead_at(times[actions >= log.first_event])
        if len(self.reread):
            at = np.searchsorted(self.reread, actions).clip(max=len(self.reread) - 1)
            ahead = np.where(self.reread[at] == actions, self.reread_ahead[at], ahead)
        return times - ahead

    def lags(self, changed: Floats, actions: Ints, acted: Floats) -> Floats:
        """From actions at these times on the state log's clock to their changes. Dates show only lags of over a day."""
        lags, are_dates = changed - acted, np.array([log.tick >= DAY for log in self.logs])
        if not are_dates.any():
            return lags
        return np.where(are_dates[self.log_of(actions)] & (np.abs(lags) < DAY), np.nan, lags)

    @property
    def linked_cases(self) -> int:
        """The number of state cases that are merged with some action."""
        return int(np.count_nonzero(np.bincount(self.action_case - UNLINKED)[1:]))


@dataclass(frozen=True, eq=False)
class ValueTable:
    """Which values of two columns go together, by column."""

    log: Sequence[str]
    state_column: Sequence[str]
    state_value: Sequence[str]
    law_column: Sequence[str]
    law_value: Sequence[str]
    cases: Floats  # the expected number of linked cases that have both
    share: Floats  # of those with the state value
