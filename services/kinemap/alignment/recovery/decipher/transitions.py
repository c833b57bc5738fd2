"""What the state log says about the process: where cases begin, how they move, and why they end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.alignment.recovery.decipher.corpus import PIECE, positions
from kinemap.alignment.recovery.transitions import count_transitions
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.log import Log

LEAST_HAZARD = 0.003  # any case may be cut off anywhere, for instance by the end of the export
EM_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Transitions:
    """The distinct transitions of a state log, in order of source and then target."""

    log: Log
    source: Ints
    target: Ints
    count: Floats
    taken: Ints  # the transition that leaves each event of `log.followed()`
    original: Ints  # by state: its number in the user's log; see `split_states`
    automatic: Bools  # the user says that no action causes it

    @property
    def states(self) -> int:
        return len(self.log.vocabulary)

    @property
    def exits(self) -> Floats:
        return np.bincount(self.source, self.count, self.states).astype(np.float64)

    def originals(self, states: Ints) -> Ints:
        return np.where(states == NO_STATE, NO_STATE, self.original[states])

    def keys(self, source: Ints, target: Ints) -> Ints:
        """Numbers that are the same for the same two states of the user's log, however they were split."""
        keys: Ints = (self.originals(source) + 1) * (self.original.max() + 1) + self.original[target]
        return keys

    @cached_property
    def depth(self) -> Floats:
        """By state: the mean position of its first visit in a case."""
        log = self.log
        visit = np.repeat(np.arange(len(log)), log.lengths) * self.states + log.tokens
        firsts = np.unique(visit, return_index=True)[1]
        tokens = log.tokens[firsts]
        visits = np.bincount(tokens, minlength=self.states)
        mean: Floats = np.bincount(tokens, positions(log)[firsts], self.states) / np.maximum(visits, 1)
        return mean

    @property
    def repeats(self) -> float:
        """The share of steps that stay in their state."""
        return float(self.count[self.source == self.target].sum() / max(self.count.sum(), 1))


def transitions_of(log: Log, original: Ints, certain: Ints, automatic: Ints) -> Transitions:
    """Counts transitions. The (source, target) rows given exist even if the log never shows them."""
    counted, radix = count_transitions(log), np.array([len(original), 1])
    hinted = np.vstack([certain, automatic])
    shown = original[np.column_stack([counted.source, counted.target])] @ radix
    if len(unseen := hinted[~np.isin(hinted @ radix, shown)]):
        counted = count_transitions(log, unseen)
    source, target = counted.source, counted.target
    is_automatic = np.isin(original[np.column_stack([source, target])] @ radix, automatic @ radix)
    count = np.maximum(counted.count, 1.0)
    return Transitions(log, source, target, count, counted.taken.astype(int), original, is_automatic)


def ending_risks(log: Log, skipped: int) -> tuple[Floats, Floats]:
    """Splits the ends of cases between two competing risks, by EM: the state reached, and the case's age.

    A ticket ends because it is closed; a test run ends after twenty steps wherever it is. Blaming the state for the
    second kind would penalise the states that come late. The first `skipped` events of each case have no law.
    Returns the ends that each state causes, and the hazard after each number of laws up to PIECE + 1.
    """
    states, ages = len(log.vocabulary), PIECE + 2
    age = np.minimum(positions(log) + 1 - skipped, ages - 1)
    cell = log.tokens.astype(np.int64) * ages + age
    visits = np.bincount(cell, minlength=states * ages).reshape(states, ages)[:, 1:]
    ends = np.bincount(cell[log.offsets[1:] - 1], minlength=states * ages).reshape(states, ages)[:, 1:]
    stop = 0.5 * ends.sum(axis=1) / np.maximum(visits.sum(axis=1), 1)
    hazard = np.full(ages - 1, 0.5 * ends.sum() / max(visits.sum(), 1) + LEAST_HAZARD)
    for _ in range(EM_ROUNDS):
        aged = ends * hazard / (hazard + (1 - hazard) * stop[:, None])
        stop = (ends - aged).sum(axis=1) / np.maximum((visits - aged).sum(axis=1), 1e-9)
        hazard = ((aged.sum(axis=0) + 0.1) / (visits.sum(axis=0) + 2)).clip(LEAST_HAZARD, 0.99)
    return (ends - aged).sum(axis=1), np.append(0, hazard)
