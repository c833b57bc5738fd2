"""The model by which cases are compared: each change is anchored to an action of its case at some lag, or to none.

An anchor need not be a cause. A comment that tends to follow the opening of a case is as good a sign of the case.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinemap.alignment.recovery.linking.cases.sides import Actions
from kinemap.alignment.recovery.linking.counts import dense_shares, totals
from kinemap.alignment.recovery.linking.lags import BINS, LOW, WIDTH
from kinemap.alignment.recovery.linking.timelines import DAY
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of

FIRST_REACH = 30 * DAY  # of the first guess; anchors further off are learned from the cases that nearer ones link
BELIEVED = 0.5
SEARCHED = 0.995  # of a change's anchors, if the budget allows
BUDGET = 128  # actions met by chance in the search for one change, once half of its anchors are covered
UTMOST = 1024  # however few are


@dataclass(frozen=True, eq=False)
class Tally:
    """The anchors in some pairs of cases, each pair weighed by its probability."""

    change: Ints  # the kind of each change
    pair: Ints  # and its pair
    anchored: Bools
    action: Ints  # the kind of each anchor
    lag: Ints  # and its bin
    weight: Floats  # by pair
    holds: Bools  # pairs × kinds of action


@dataclass(frozen=True, eq=False)
class Searches:
    """Where to look for anchors. A change of kind k has the searches from `offsets[k]` to `offsets[k + 1]`."""

    offsets: Ints
    action: Ints  # the kind
    least: Floats  # lag, in ticks
    most: Floats
    missed: Floats  # by kind of change: the probability that they find no anchor


@dataclass(frozen=True, eq=False)
class Anchoring:
    joint: Floats  # P(kind of action, bin of lag | kind of change); the rest of each change's mass is unanchored
    presence: Floats  # P(the case holds the kind of action | kind of change)
    unused: Floats  # by kind of action: the odds, up to 1, that a case holds it and nothing is anchored to it

    @classmethod
    def guessed(cls, seen: Floats, actions: Actions, tick: float, width: float) -> Self:
        """Half of the anchors that are `seen` are believed. Of the other changes, a quarter have an anchor within
        `width` seconds, and a quarter at any scale beyond.
        """
        distance = np.abs(LOW + WIDTH / 2) * tick
        near = np.where(distance <= width, WIDTH, 0)
        far = (distance > width) & (distance <= FIRST_REACH)
        lag = (near / near.sum() + far / far.sum()) / 4
        kind = actions.prevalence / actions.prevalence.sum()
        joint = BELIEVED * seen + (1 - BELIEVED * seen.sum(axis=(1, 2), keepdims=True)) * kind[:, None] * lag
        return cls(joint, np.tile(actions.prevalence, (len(seen), 1)), np.ones(actions.kinds))

    @classmethod
    def learned(cls, tally: Tally, changes: int, actions: Actions) -> Self:
        weight, shape = tally.weight[tally.pair], (changes, actions.kinds, BINS)
        cell = np.ravel_multi_index((tally.change[tally.anchored], tally.action, tally.lag), shape)
        counts = totals(cell, weight[tally.anchored], changes * actions.kinds * BINS).reshape(shape)
        pooled = dense_shares(counts.sum(axis=(0, 1)), np.full(BINS, 1 / BINS))
        lag = dense_shares(counts, dense_shares(counts.sum(axis=1), pooled)[:, None])
        kind = dense_shares(counts.sum(axis=2), actions.prevalence / actions.prevalence.sum())
        seen = totals(tally.change, weight, changes)
        anchored = (counts.sum(axis=(1, 2)) + 1) / (seen + 2)

        by_pair = totals(tally.pair * changes + tally.change, weight, len(tally.weight) * changes)
        presence = (by_pair.reshape(-1, changes).T @ tally.holds + actions.prevalence) / (seen[:, None] + 1)
        used = np.zeros_like(tally.holds)
        used[tally.pair[tally.anchored], tally.action] = True
        unused = np.minimum((tally.weight @ (tally.holds & ~used) + 1) / (tally.weight @ used + 1), 1)
        return cls((anchored[:, None] * kind)[:, :, None] * lag, presence, unused)

    def without_lag(self, ticks: float) -> Self:
        """Anchors at about this lag, either way, are given the other lags of all anchors instead."""
        is_there = np.abs(np.log((np.abs(LOW + WIDTH / 2) + 1e-9) / ticks)) < np.log(1.5)
        elsewhere = self.joint.sum(axis=(0, 1)) * ~is_there
        moved = self.joint[:, :, is_there].sum(axis=2, keepdims=True)
        return replace(
            self,
            joint=self.joint * np.where(is_there, 1 / BINS, 1) + moved * (1 - 1 / BINS) * elsewhere / elsewhere.sum(),
        )

    @property
    def unanchored(self) -> Floats:
        unanchored: Floats = 1 - self.joint.sum(axis=(1, 2))
        return unanchored

    @property
    def weights(self) -> Floats:
        """`joint`, given that the case holds the kind of action."""
        weights: Floats = self.joint / np.maximum(self.presence, self.joint.sum(axis=2))[:, :, None]
        return weights

    def searches(self, actions: Actions, tick: float) -> Searches:
        """Covers the lags that hold the most anchors for the fewest other actions."""
        changes = len(self.joint)
        rate = np.diff(actions.kind_offsets) / (np.ptp(actions.span) / tick + 1)
        met = (rate[:, None] * WIDTH).ravel()
        by_kind = self.joint.sum(axis=2, keepdims=True) / (1 - self.unanchored)[:, None, None]
        least = np.minimum(1 - SEARCHED, actions.prevalence / actions.prevalence.sum() / 2)[:, None]
        mass = np.where(by_kind > least, self.joint, 0).reshape(changes, -1)
        chosen = np.zeros(mass.shape, bool)
        for row, held in zip(chosen, mass, strict=True):
            cells = np.flatnonzero(held > np.repeat(least, BINS) * held.sum() / BINS)
            cells = cells[np.argsort(-held[cells] / (met[cells] + 1e-30))]
            covered = (held[cells].cumsum() - held[cells]) / held.sum()
            spent = met[cells].cumsum() - met[cells]
            row[cells] = (covered < SEARCHED) & (spent < np.where(covered < 0.5, UTMOST, BUDGET))

        edges = np.diff(chosen.reshape(self.joint.shape).astype(np.int8), axis=2, prepend=0, append=0)
        change, action, first = np.nonzero(edges > 0)
        last = np.nonzero(edges < 0)[2] - 1
        offsets = offsets_of(np.bincount(change, minlength=changes))
        missed = 1 - (mass * chosen).sum(axis=1)
        return Searches(offsets, np.ascontiguousarray(action), LOW[first], LOW[last] + WIDTH[last], missed)
