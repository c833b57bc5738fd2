"""P(law | step), and tests of whether a law causes a step or merely comes last before it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.causes.paired import BRIEF, Candidates, Paired
from kinemap.alignment.linking.counts import STANDS_OUT, quartiles, shares, totals
from kinemap.core.alignment import NO_LAW
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import MINUTE
from kinemap.core.groups import numbered

LATE = 10.0  # seconds by which a tool may log an action after its effect
POISSON_SPREAD = np.log(3) / np.log(2)  # the interquartile range of an exponential wait, over its median
POISSON_MATCH = 1 - 1 / np.e  # of changes and actions, the most that a Poisson process pairs off by chance
FEWEST_FOR_A_SPREAD = 5
SPEEDS = 3
PROMPT, LOGGED_LATE, SLOW = range(SPEEDS)


class Plausible(NamedTuple):
    """Which candidates may be causes, as far as a sample shows. A cell that it lacks may have prompt ones."""

    slow: Ints  # the keys of the cells whose causes may be slow
    accidental: Ints  # and of those whose prompt candidates are no more than chance would give
    late: Bools  # by step: whether its causes may be logged late


class Cells:
    """The pairs of a step and a law that some candidates fall in. A cell's key is step × laws + law."""

    def __init__(self, paired: Paired, keys: Ints) -> None:
        self._paired = paired
        self._keys, self.of = numbered(keys)
        self.step, self.law = np.divmod(self._keys, paired.laws)
        self._is_allowed = paired.allow(self.law, self.step)
        self._is_confirmed = paired.confirm(self.law, self.step)
        steps = np.arange(len(paired.steps))
        self._may_be_automatic = paired.allow(np.full(len(steps), NO_LAW), steps)
        self._is_given = self._is_confirmed | ~self._may_be_automatic[self.step]

    def __len__(self) -> int:
        return len(self.step)

    def emissions(self, caused: Floats, changes: Floats) -> tuple[Floats, Floats]:
        """P(law | step) by cell and P(no law | step) by step, from their counts. They back off to all steps."""
        paired, steps = self._paired, np.arange(len(changes))
        automatic = np.maximum(changes - totals(self.step, caused, len(steps)), 0)
        pooled = (automatic.sum() + 1) / (changes.sum() + 2)
        caused = caused + 2 * self._is_confirmed  # one more than `shares` discounts
        by_law = (totals(self.law, caused, paired.laws) + 1) / (caused.sum() + paired.laws)
        fallback = np.r_[(1 - pooled) * by_law[self.law], np.full(len(steps), pooled)]
        found = shares(np.r_[caused, automatic], np.r_[self.step, steps], fallback)
        return found[: len(self)], found[len(self) :] * np.where(self._may_be_automatic, 1, 1e-9)

    def allowed(self, tests: Sequence[Plausible]) -> Bools:
        """By cell and then speed: whether the user and all the tests let such candidates be causes."""
        allowed = np.repeat(self._is_allowed[:, None], SPEEDS, axis=1)
        for test in tests:
            slow = np.isin(self._keys, test.slow) | self._is_given
            at_once = slow | ~np.isin(self._keys, test.accidental)
            allowed &= np.column_stack([at_once, at_once & (test.late[self.step] | self._is_confirmed), slow])
        return allowed.ravel()

    def plausible(self, found: Candidates, cell: Ints, seen: Bools) -> Plausible:
        """Tests each cell against the null that its law is a Poisson process, independent of the changes.

        A cause is prompt, has a steady lag, or comes once for each change. Actions after the change count only if most
        of the step's changes have a cause; otherwise they are replies.
        `found` has the candidates of the cases that are `seen`.
        """
        paired, likely = self._paired, found.probability > 0.5
        change, action, cell = found.change[likely], found.action[likely], cell[likely]
        count = np.bincount(cell, minlength=len(self))
        prompt = totals(cell, speed_of(paired, change, action) != SLOW, len(self))
        chance = 1 / (1 + BRIEF)  # that an exponential wait is under 1 / BRIEF of another
        are_prompt = 2 * prompt >= count
        beat_chance = prompt > chance * count + STANDS_OUT * np.sqrt(chance * (1 - chance) * count)

        low, lag, high = quartiles(cell, paired.lag(change, action), len(self))
        least_wait, _, most_wait = quartiles(cell, paired.changes.wait[change], len(self))
        steady = 2 * (high - low) < np.fmin(POISSON_SPREAD * lag, most_wait - least_wait)
        # If the step's other changes come as long after the one before, the action only restarts a timer.
        soonest, _, latest = self._waits_with_no_cause(change, seen)
        steady &= ~((soonest <= high) & (low <= latest) & (2 * (latest - soonest) < most_wait - least_wait))
        slow = (are_prompt & (count > 0)) | (steady & (count >= FEWEST_FOR_A_SPREAD))
        slow |= self._are_one_for_one(count, seen) | self._is_given
        at_once = slow | are_prompt | beat_chance
        taken = paired.times_taken(seen)
        late = 2 * totals(self.step, count * at_once, len(taken)) > taken
        return Plausible(self._keys[slow], self._keys[~at_once], late)

    def _waits_with_no_cause(self, caused: Ints, seen: Bools) -> Floats:
        """By cell: the quartiles of the waits of its step's other changes, or NaN if they are too few."""
        changes, steps = self._paired.changes, len(self._paired.steps)
        waits = np.where(seen[changes.case], changes.wait, np.nan)
        waits[caused] = np.nan
        are_enough = totals(changes.kind, ~np.isnan(waits), steps) >= FEWEST_FOR_A_SPREAD
        return np.where(are_enough, quartiles(changes.kind, waits, steps), np.nan)[:, self.step]

    def _are_one_for_one(self, caused: Ints, seen: Bools) -> Bools:
        """By cell: its law's precision for the step, and the recall of all such laws, exceed POISSON_MATCH."""
        paired = self._paired
        changes, actions, following = paired.changes, paired.actions, paired.changes_before(-paired.blur)
        ahead = np.flatnonzero(seen[actions.case] & (following < changes.offsets[actions.case + 1]))
        keys, met = self._keys, np.sort(changes.kind[following[ahead]] * paired.laws + actions.kind[ahead])
        chances = np.maximum(np.searchsorted(met, keys, "right") - np.searchsorted(met, keys), caused)
        is_specific = caused > POISSON_MATCH * chances
        taken = paired.times_taken(seen)
        used, offered = (totals(self.step, part * is_specific, len(taken)) for part in (caused, chances))
        most = np.maximum(taken, offered)
        is_covered = used > POISSON_MATCH * most + STANDS_OUT * np.sqrt(POISSON_MATCH * (1 - POISSON_MATCH) * most)
        found: Bools = is_specific & is_covered[self.step]
        return found


def speed_of(paired: Paired, change: Ints, action: Ints) -> Ints:
    """A change is prompt if it comes with its action, or within a minute and briefly against the wait before that."""
    lag = paired.lag(change, action)
    quiet = np.fmin(paired.quiet[action], paired.changes.wait[change] - lag)
    is_slow = lag > paired.blur + np.fmin(quiet / BRIEF, MINUTE).clip(0)
    return np.where(is_slow, SLOW, np.where(lag < -paired.blur, LOGGED_LATE, PROMPT))
