"""How two logs of the same cases fit together: their clocks, their cases and their events."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from kinemap.core.arrays import Floats, Ints

UNLINKED = -1
# `times`, `ids` or both say which case is which. With `events` the law log has no cases, and with `rows` both logs
# were read from one table.
Basis: TypeAlias = Literal["times", "ids", "ids and times", "events", "rows"]


@dataclass(frozen=True, eq=False)
class Links:
    """Cases are positions in their log, and events are positions in its `tokens`. Evidence is log-odds, in nats."""

    basis: Basis

    # The law log's clock is `clock_ahead[i]` seconds ahead when it shows `clock_times[i]`, and linear in between.
    # A step is two knots at one time. Both are empty if either log has no times.
    clock_times: Floats
    clock_ahead: Floats

    # Pairs of cases that may be one, by state case and then the likeliest first. Empty with `events`.
    state_case: Ints
    law_case: Ints
    confidence: Floats  # the probability that the two are one case
    id_evidence: Floats  # from their ids; 0 if ids were not used
    event_evidence: Floats  # from their events

    # By state case. No two share a partner, so of twins each gets one.
    partner: Ints  # the law case that it is merged with, or UNLINKED
    rival: Ints  # the best other law case, or UNLINKED; listed among the pairs however unlikely

    # By event of the state log.
    cause: Ints  # the action that caused it; UNLINKED if it is automatic or its case has no partner
    cause_confidence: Floats  # the probability of that, the link of the cases included; NaN if nothing is known
    evidence: Floats  # its part of the partner's `event_evidence`
    rival_cause: Ints  # as `cause`, if the rival were the partner
    rival_evidence: Floats

    # By event of the law log.
    action_case: Ints  # the state case that it belongs to, or UNLINKED
    # Its place in that case: the last event of the state log before it took effect, or UNLINKED if there is none.
    # Then the state that it met is unknown, unless it opened the case.
    action_after: Ints
    # The probability that both are right. NaN with no case, or past the end of a state log that was cut short: the
    # state that it met is then unknown too.
    action_confidence: Floats

    @property
    def clock_offset(self) -> float | None:
        """The seconds by which the law log's clock is ahead, for most of its span."""
        if not len(self.clock_times):
            return None
        return float(np.median(self.ahead_at(np.linspace(self.clock_times[0], self.clock_times[-1], 1001))))

    def ahead_at(self, law_times: Floats) -> Floats:
        """What to subtract from times of the law log to have them on the state log's clock."""
        if not len(self.clock_times):
            return np.zeros(len(law_times))
        return np.asarray(np.interp(law_times, self.clock_times, self.clock_ahead))

    @property
    def linked_cases(self) -> int:
        """The number of state cases that are merged with some action."""
        return int(np.count_nonzero(np.bincount(self.action_case - UNLINKED)[1:]))
