"""Linked cases side by side, on the state log's clock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.logs import Steps
from kinemap.core.alignment import NO_LAW
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import HOUR, MINUTE
from kinemap.core.groups import latest
from kinemap.core.parallel import kernel

ENOUGH_OF_A_STEP = 400  # changes to learn from; they fix a share to within 0.05
LONGEST = 2000  # changes of a case that are aligned by order at once
BRIEF = 10  # a wait is brief if it is less than a tenth of another


class Candidates(NamedTuple):
    """Possible causes, in order of change."""

    change: Ints
    action: Ints
    probability: Floats


@dataclass(frozen=True, eq=False)
class Paired:
    """Case i of `changes` is case i of `actions`. A change's token is its step, and an action's is its law."""

    changes: Events
    actions: Events
    steps: Steps
    linked_share: Floats  # by law: of its actions, those that are here. A log without cases leaves out most idle ones
    noise: float  # the standard deviation of the steadiest lag
    allow: Callable[[Ints, Ints], Bools]  # whether the user lets each law, or NO_LAW, occur on its step
    confirm: Callable[[Ints, Ints], Bools]  # whether the user says that it does
    explained: Bools | None = None  # by step: its changes have their causes in another log

    def __len__(self) -> int:
        return len(self.changes)

    def take(self, cases: Ints) -> Self:
        return replace(self, changes=self.changes.take(cases), actions=self.actions.take(cases))

    def in_pieces(self) -> Self:
        """Long cases are cut where time moves on, into pieces of about LONGEST changes. Events keep their positions."""
        changes, actions = self.changes, self.actions
        if not changes.has_times or changes.lengths.max(initial=0) <= LONGEST:
            return self
        first = changes.offsets[actions.case]
        upcoming = np.minimum(self.changes_before(-self.tick / 2), changes.offsets[actions.case + 1] - 1)
        cuts = np.flatnonzero(actions.opens | (np.diff((upcoming - first) // LONGEST, prepend=0) > 0))
        changes, actions = (
            replace(side, offsets=np.r_[starts, len(side.kind)], log_case=side.log_case[actions.case[cuts]])
            for side, starts in ((changes, np.where(actions.opens, first, upcoming)[cuts]), (actions, cuts))
        )
        return replace(self, changes=changes, actions=actions)

    @property
    def laws(self) -> int:
        return len(self.linked_share)

    @property
    def is_open(self) -> Bools:
        """By step: its causes may be in this log."""
        return np.ones(len(self.steps), bool) if self.explained is None else ~self.explained

    def without_causes_for(self, is_explained: Bools) -> Self:
        """The changes that another log explains get a copy of their step, which no law may cause."""
        steps, size = self.steps, len(self.steps)
        return replace(
            self,
            changes=replace(self.changes, kind=self.changes.kind + size * is_explained),
            steps=Steps(np.tile(steps.source, 2), np.tile(steps.target, 2)),
            allow=lambda law, step: np.where(step < size, self.allow(law, step % size), law == NO_LAW),
            confirm=lambda law, step: (step < size) & self.confirm(law, step % size),
            explained=np.arange(2 * size) >= size,
        )

    @cached_property
    def quiet(self) -> Floats:
        """By action: the seconds since the last action of its case that has another time."""
        actions = self.actions
        return actions.wait[latest(actions.wait != 0)]

    @property
    def tick(self) -> float:
        return max(self.changes.resolution, self.actions.resolution)

    @property
    def blur(self) -> float:
        """Events this many seconds apart may have happened at once."""
        return self.tick / 2 if self.tick >= HOUR else min(4 * self.noise, HOUR) + self.tick

    @cached_property
    def burst_gap(self) -> float:
        """The longest wait within a burst: a minute, or less in a system whose actions follow each other faster."""
        waits = self.actions.wait[self.actions.wait > 0]
        return min(MINUTE, waits.mean() / BRIEF if len(waits) else MINUTE) + self.changes.resolution

    def lag(self, change: Ints, action: Ints) -> Floats:
        lag: Floats = self.changes.time[change] - self.actions.time[action]
        return lag

    def changes_before(self, later: float = 0.0) -> Ints:
        """By action: the position of the first change of its case that comes more than `later` seconds after it."""
        changes, actions = self.changes, self.actions
        return _first_after(changes.offsets, changes.time, actions.offsets, actions.time + later)

    def times_taken(self, seen: Bools) -> Floats:
        """By step, in the cases that are `seen`."""
        return totals(self.changes.kind, seen[self.changes.case], len(self.steps))

    def to_learn_from(self, rng: np.random.Generator) -> Bools:
        """By case. Every change of a rare step is among them."""
        step = self.changes.kind
        chosen = rng.random(len(step)) * np.bincount(step)[step] < ENOUGH_OF_A_STEP
        return np.logical_or.reduceat(chosen, self.changes.offsets[:-1])


@kernel
def _first_after(offsets: Ints, time: Floats, moment_offsets: Ints, moment: Floats) -> Ints:
    """An event with no time goes with the one before it."""
    found = np.empty(len(moment), np.int64)
    for case in range(len(offsets) - 1):
        event = offsets[case]
        for query in range(moment_offsets[case], moment_offsets[case + 1]):
            while event < offsets[case + 1] and not np.isnan(moment[query]) and not time[event] > moment[query]:
                event += 1
            found[query] = event
    return found
