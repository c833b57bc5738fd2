"""Links the events of linked cases."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from kinemap.alignment.recovery.linking.assignment import assigned
from kinemap.alignment.recovery.linking.causes.bursts import with_bursts
from kinemap.alignment.recovery.linking.causes.by_order import BAND, causes_by_order, doubted_by_order
from kinemap.alignment.recovery.linking.causes.by_time import CausesByTime
from kinemap.alignment.recovery.linking.causes.paired import Candidates, Paired
from kinemap.alignment.recovery.linking.causes.places import places
from kinemap.alignment.recovery.linking.counts import totals
from kinemap.alignment.recovery.linking.timelines import HOUR
from kinemap.core.arrays import Floats, Ints
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress

BLOCK = 4_000_000  # pairs of a change and an action that one thread holds at a time
MOSTLY_TIMED = 0.9


@dataclass(frozen=True, eq=False)
class Events:
    """As in Links, by position in the logs, but before the doubt about each pair of cases is counted."""

    cause: Ints
    cause_confidence: Floats
    action_case: Ints
    action_after: Ints
    action_confidence: Floats

    @classmethod
    def unlinked(cls, changes: int, actions: int) -> Self:
        none, unknown = np.full(actions, UNLINKED, np.int32), np.full(actions, np.nan)
        return cls(np.full(changes, UNLINKED, np.int32), np.full(changes, np.nan), none, none.copy(), unknown)

    def add(self, paired: Paired, found: Candidates, source: Literal["rows", "times", "order"]) -> None:
        """Fills in these cases, from the probabilities of their candidates."""
        changes, actions = paired.changes, paired.actions
        chosen = assigned(found.change, found.action, found.probability, len(changes.token))
        cause = np.append(found.action, UNLINKED)[chosen]
        automatic = 1 - totals(found.change, found.probability, len(cause))
        confidence = np.where(cause == UNLINKED, automatic, np.append(found.probability, 0)[chosen]).clip(0, 1)
        if changes.has_times:
            confidence[np.isnan(changes.time) & (cause == UNLINKED)] = np.nan
        own = np.flatnonzero(cause != UNLINKED)
        role = 1 - totals(found.action, found.probability, len(actions.token))
        role[cause[own]] = confidence[own]
        if source == "order":
            confidence = doubted_by_order(paired, cause, confidence)
        if source != "rows":
            cause, confidence = with_bursts(changes, cause, confidence, paired.burst_gap)
        after, placed = places(paired, cause)

        self.cause[changes.log_event] = np.where(cause == UNLINKED, UNLINKED, actions.log_event[cause])
        self.cause_confidence[changes.log_event] = confidence
        self.action_case[actions.log_event] = changes.log_case[actions.case]
        self.action_after[actions.log_event] = np.where(after == UNLINKED, UNLINKED, changes.log_event[after])
        self.action_confidence[actions.log_event] = role.clip(0, 1) * placed

    def infer(self, paired: Paired, rng: np.random.Generator, progress: Progress) -> None:
        """Each block is a random share of the cases, and large enough to learn their order from by itself."""
        by_time = CausesByTime(paired, rng) if _times_tell_order(paired) else None
        size = paired.changes.lengths * paired.actions.lengths.clip(max=16 if by_time else 2 * BAND)
        count = min(2 * int(size.sum() / (2 * BLOCK) + 0.9) or 1, len(paired))  # even, as most machines' cores are
        block, streams = rng.permutation(len(paired)) % count, rng.spawn(count)

        def solve(number: int) -> None:
            progress(number / count, "finding each change's cause")
            cases = np.flatnonzero(block == number)
            if by_time:
                self.add(*by_time.causes(cases), "times")
            else:
                part = paired.take(cases)
                self.add(part, causes_by_order(part, streams[number]), "order")

        in_parallel(solve, range(count))


def _times_tell_order(paired: Paired) -> bool:
    changes, actions = paired.changes, paired.actions
    if not changes.has_times or paired.tick >= HOUR:
        return False
    known = ~np.isnan(changes.time[~changes.opens]), ~np.isnan(actions.time)
    waits = actions.wait[~np.isnan(actions.wait)]
    are_apart = 2 * np.count_nonzero(waits >= paired.tick / 2) >= len(waits)
    return bool(are_apart) and all(part.sum() >= MOSTLY_TIMED * len(part) for part in known)
