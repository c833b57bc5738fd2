"""Which action caused each change of a linked case, and which state each action met."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from kinemap.alignment.linking.causes.bursts import with_bursts
from kinemap.alignment.linking.causes.by_order import BAND, causes_by_order, doubted_by_order
from kinemap.alignment.linking.causes.by_time import CausesByTime
from kinemap.alignment.linking.causes.paired import Candidates, Paired
from kinemap.alignment.linking.causes.places import places
from kinemap.alignment.linking.counts import totals
from kinemap.core.arrays import Floats, Ints
from kinemap.core.assignment import greedy_matching
from kinemap.core.durations import HOUR
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress

BLOCK = 4_000_000  # pairs of a change and an action that one thread holds at a time
MOSTLY = 0.9


@dataclass(frozen=True, eq=False)
class Effects:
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
        chosen = _chosen(paired, found)
        cause = np.append(found.action, UNLINKED)[chosen]
        automatic = 1 - totals(found.change, found.probability, len(cause))
        confidence = np.where(cause == UNLINKED, automatic, np.append(found.probability, 0)[chosen]).clip(0, 1)
        if changes.has_times:
            confidence[np.isnan(changes.time) & (cause == UNLINKED)] = np.nan
        own = np.flatnonzero(cause != UNLINKED)
        role = 1 - totals(found.action, found.probability, len(actions.kind))
        role[cause[own]] = confidence[own]
        if source == "order":
            confidence = doubted_by_order(paired, cause, confidence)
        if source != "rows":
            cause, confidence = with_bursts(changes, cause, confidence, paired.burst_gap)
        after, placed = places(paired, cause)

        if changes.has_times:  # an action beside a change with no time may have met either state
            is_untimed = np.r_[np.isnan(changes.time) & ~changes.opens & (cause == UNLINKED), False]
            is_beside = (after != UNLINKED) & (is_untimed[after] | is_untimed[after + 1])
            role[is_beside & (np.bincount(cause[cause != UNLINKED], minlength=len(role)) == 0)] = np.nan

        self.cause[changes.log_event] = np.where(cause == UNLINKED, UNLINKED, actions.log_event[cause])
        self.cause_confidence[changes.log_event] = confidence
        self.action_case[actions.log_event] = changes.log_case[actions.case]
        self.action_after[actions.log_event] = np.where(after == UNLINKED, UNLINKED, changes.log_event[after])
        self.action_confidence[actions.log_event] = role.clip(0, 1) * placed

    def left_to(self, paired: Paired) -> Paired:
        """A further log's cases. It cannot cause a change that has a cause here, or whose step nearly always has."""
        step, is_caused = paired.changes.kind, self.cause[paired.changes.log_event] != UNLINKED
        return paired.without_causes_for(is_caused | (totals(step, is_caused) > MOSTLY * np.bincount(step))[step])

    def adopt(self, other: Self) -> None:
        """Takes in the effects of a log that has no times."""
        is_open, is_caused, is_placed = self.cause == UNLINKED, other.cause != UNLINKED, other.action_case != UNLINKED
        confidence = np.where(is_caused, other.cause_confidence, np.fmin(self.cause_confidence, other.cause_confidence))
        self.cause[is_open], self.cause_confidence[is_open] = other.cause[is_open], confidence[is_open]
        for name in "action_case", "action_after", "action_confidence":
            getattr(self, name)[is_placed] = getattr(other, name)[is_placed]

    def leave_gaps(self, states: Log) -> None:
        """No step across a gap in the state log is known, nor the state that an idle action met within it."""
        if states.gaps is not None:
            self.cause[states.gaps], self.cause_confidence[states.gaps] = UNLINKED, np.nan
            is_within = np.isin(self.action_after, np.r_[states.gaps, states.gaps - 1])
            self.action_confidence[np.setdiff1d(np.flatnonzero(is_within), self.cause)] = np.nan

    def infer(self, paired: Paired, rng: np.random.Generator, progress: Progress) -> None:
        """Works on random blocks of the cases. By order, each block is large enough to fit a model of its own."""
        by_time = CausesByTime(paired, rng) if _times_tell_order(paired) else None
        whole, paired = paired, paired if by_time else paired.in_pieces()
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
        if len(paired) > len(whole):  # an action ahead of its piece's changes follows the piece before
            early = np.flatnonzero(self.action_after[paired.actions.log_event] == UNLINKED)
            first = paired.changes.offsets[paired.actions.case[early]]
            before = np.where(whole.changes.opens[first], UNLINKED, whole.changes.log_event[first - 1])
            self.action_after[paired.actions.log_event[early]] = before


def _times_tell_order(paired: Paired) -> bool:
    changes, actions = paired.changes, paired.actions
    known = ~np.isnan(changes.time[~changes.opens]), ~np.isnan(actions.time)
    if not changes.has_times or any(part.sum() < MOSTLY * len(part) for part in known):
        return False
    waits = [side.wait[~np.isnan(side.wait)] for side in (changes, actions)]
    apart = [np.count_nonzero(part >= paired.tick / 2) / max(len(part), 1) for part in waits]
    return bool(apart[0] >= MOSTLY if paired.tick >= HOUR else max(apart) >= 0.5 or not len(waits[0]))


def _chosen(paired: Paired, found: Candidates) -> Ints:
    """By change: the position of its candidate, or UNLINKED, by greedy matching on the probabilities.

    A change gets one if it more likely has a cause than not.
    """
    change, action, probability = found
    chosen = np.full(len(paired.changes.kind), UNLINKED)
    chosen[change[probability > 0.501]] = np.flatnonzero(probability > 0.501)
    left = np.flatnonzero((totals(change, probability)[change] > 0.5) & (probability > 0))
    left = left[
        (chosen[change[left]] == UNLINKED) & ~np.isin(action[left], action[chosen[chosen != UNLINKED]], kind="table")
    ]
    # Equals of one law pair off in order. Between laws, the order of rows must not decide, so a hash of the pair does.
    law = paired.actions.kind[action[left]]
    left = left[np.lexsort([(change[left] * 7919 + 1) * (law + 1) % 65521 % 64, -np.round(probability[left], 3)])]
    taken = left[greedy_matching(change[left], action[left])]
    chosen[change[taken]] = taken
    return chosen
