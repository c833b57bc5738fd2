"""Describes a moment by what was known then, and maps that description to its vector."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import in_parallel, kernel
from kinemap.moments.histories import NONE, Histories, Moments

COMMON = 24  # states and actions with a feature of their own; the rarer ones share one more
RECENT_ROWS = 64  # in which actions are counted
KNOTS, KNOT_STEP = 24, 0.35  # a wait is a hat function of its logarithm
WEEK_KNOTS, WEEK_SECONDS = 14, 604_800
COARSENESS = 2
COARSE_KNOTS = KNOTS // COARSENESS + 1
BLOCK = 1 << 12

# Where each block of features starts. Feature 0 is the constant.
PREVIOUS_STATE = 1
LAST_ACTIONS = PREVIOUS_STATE + COMMON + 1
ACTION_COUNTS = LAST_ACTIONS + 2 * (COMMON + 1)
WAITS = ACTION_COUNTS + COMMON + 1
WEEK = WAITS + 3 * KNOTS
ACTION_WAITS = WEEK + WEEK_KNOTS  # the last action, crossed with the idle time on coarser knots
VALUES = ACTION_WAITS + (COMMON + 1) * COARSE_KNOTS
MOST_ACTIVE = 4 + COMMON + 1 + 5 * 2  # of a moment's features, besides one for each column


class Features(NamedTuple):
    """A sparse matrix, with a row for each moment that is padded with zeros."""

    feature: Ints
    amount: Floats


@dataclass(frozen=True, eq=False)
class Description:
    """Which features there are."""

    state_rank: Ints  # by state: its place by frequency, at most COMMON
    law_rank: Ints
    value_start: Ints  # by column: where its values start in `value_feature`
    value_feature: Ints  # NONE for a value that is too rare
    unit: float  # of the waits

    @cached_property
    def size(self) -> int:
        return max(VALUES, int(self.value_feature.max(initial=0)) + 1)

    def of(self, log: Histories, moments: Moments) -> Features:
        """Reads no row after a moment's own."""
        shape = len(moments.row), MOST_ACTIVE + len(log.columns)
        features = Features(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        row = moments.row.astype(np.int64)
        first, entered = log.offsets[log.case[row]], log.entered[row]
        waits = (moments.time - log.time[np.array([row, entered, first])]) / self.unit
        previous, values = log.origin[row], log.value[row]
        _describe(
            np.array([first, row, np.where(previous == NONE, NONE, self.state_rank[previous])]),
            np.minimum(np.log1p(waits) / KNOT_STEP, KNOTS - 1.001),
            np.zeros(len(row)) if log.by_steps else moments.time % WEEK_SECONDS * (WEEK_KNOTS / WEEK_SECONDS),
            np.where(values == NONE, NONE, self.value_feature[self.value_start + values]),
            log.law,
            self.law_rank,
            *features,
        )
        return features


@dataclass(frozen=True, eq=False)
class Encoder:
    """Linear maps for each frequent state, and for the rest together."""

    description: Description
    group: Ints  # by `situation`
    weights: Floats  # groups × features × dimensions

    def vectors(self, log: Histories, moments: Moments) -> Floats:
        vectors = np.zeros((len(moments.row), self.weights.shape[2]), np.float32)

        def fill(start: int) -> None:
            part = moments.take(block := slice(start, start + BLOCK))
            _project(*self.description.of(log, part), self.group[situation(log, part)], self.weights, vectors[block])

        in_parallel(fill, range(0, len(vectors), BLOCK)) if len(vectors) > BLOCK else fill(0)
        return vectors


def situation(log: Histories, moments: Moments) -> Ints:
    """Two for each state. Events come in bursts, so the instant of one is unlike the wait that follows."""
    return np.asarray(2 * log.state[moments.row] + (moments.time == log.time[moments.row]))


@kernel
def _describe(
    places: Ints, knots: Floats, week: Floats, values: Ints, law: Ints, law_rank: Ints, index: Ints, amount: Floats
) -> None:
    """`places` has each moment's first row, its own row and the rank of its previous state."""
    counts = np.zeros(COMMON + 1, np.int64)
    for i in range(len(index)):
        first, row, previous = places[0, i], places[1, i], places[2, i]
        amount[i, 0], at, actions = 1, 1, 0
        if previous != NONE:
            index[i, at], amount[i, at], at = PREVIOUS_STATE + previous, 1, at + 1
        for earlier in range(row, max(first - 1, row - RECENT_ROWS), -1):
            if law[earlier] != NONE:
                rank = law_rank[law[earlier]]
                counts[rank] += 1
                if actions < 2:
                    index[i, at], amount[i, at], at = LAST_ACTIONS + actions * (COMMON + 1) + rank, 1, at + 1
                if not actions:
                    place = knots[0, i] / COARSENESS
                    at = _hat(place, ACTION_WAITS + rank * COARSE_KNOTS, COARSE_KNOTS, index[i], amount[i], at)
                actions += 1
        for rank in range(COMMON + 1):
            if counts[rank]:
                index[i, at], amount[i, at], at = ACTION_COUNTS + rank, math.log1p(counts[rank]), at + 1
                counts[rank] = 0
        for wait in range(3):
            at = _hat(knots[wait, i], WAITS + wait * KNOTS, KNOTS, index[i], amount[i], at)
        at = _hat(week[i], WEEK, WEEK_KNOTS, index[i], amount[i], at)
        for feature in values[i]:
            if feature != NONE:
                index[i, at], amount[i, at], at = feature, 1, at + 1


@kernel
def _hat(place: float, start: int, knots: int, index: Ints, amount: Floats, at: int) -> int:
    """Shares a place between the two knots around it, the last of which is followed by the first."""
    knot = int(place)
    index[at], amount[at] = start + knot % knots, knot + 1 - place
    index[at + 1], amount[at + 1] = start + (knot + 1) % knots, place - knot
    return at + 2


@kernel
def _project(index: Ints, amount: Floats, group: Ints, weights: Floats, vectors: Floats) -> None:
    for i in range(len(index)):
        for at in range(index.shape[1]):
            if not amount[i, at]:
                continue
            weight, scale = weights[group[i], index[i, at]], amount[i, at]
            for dimension in range(len(weight)):
                vectors[i, dimension] += scale * weight[dimension]
