"""What each change says for a link, which `explain` shows."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.linking.cases.comparison import Details
from kinemap.alignment.recovery.linking.cases.shortlist import Shortlist
from kinemap.alignment.recovery.linking.cases.trial import Trial
from kinemap.alignment.recovery.linking.causes.laws import LATE
from kinemap.alignment.recovery.linking.causes.paired import blur_of
from kinemap.alignment.recovery.linking.logs import Logs
from kinemap.core.arrays import Floats, Ints
from kinemap.core.links import UNLINKED


class Reasons(NamedTuple):
    """As in Links."""

    evidence: Floats
    rival_cause: Ints
    rival_evidence: Floats

    @classmethod
    def none(cls, changes: int) -> "Reasons":
        unknown = np.full(changes, np.nan, np.float32)
        return cls(unknown, np.full(changes, UNLINKED, np.int32), unknown.copy())

    @classmethod
    def of(cls, logs: Logs, trial: Trial, shortlist: Shortlist, details: Details) -> "Reasons":
        """`details` are of two pairs a case, and are scored again where those are not its partner and its rival.

        A rival's cause is the action that the change fits best, unless that comes too late.
        """
        states, laws, comparison = logs.states, logs.laws, trial.comparison
        found = cls.none(len(states.token))
        for rank, (pair, evidence) in enumerate(
            [(shortlist.pair, found.evidence), (shortlist.rival, found.rival_evidence)]
        ):
            law = np.append(shortlist.law, UNLINKED)[pair]
            stale = np.flatnonzero((pair != UNLINKED) & (details.law[rank] != law))
            comparison.score(stale, law[stale], details.of_rank(rank))
            is_listed = (pair != UNLINKED)[comparison.changes.case]
            evidence[states.log_event] = np.where(is_listed, details.evidence[rank], np.nan)
        change = np.flatnonzero(is_listed & (details.action[1] != UNLINKED))
        action = comparison.actions.event[details.action[1, change]]
        lag = states.time[change] - trial.timing.on_state_clock(laws.time[action])
        is_cause = lag >= -LATE - blur_of(trial.timing.noise, comparison.tick)
        found.rival_cause[states.log_event[change[is_cause]]] = laws.log_event[action[is_cause]]
        return found
