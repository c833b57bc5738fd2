"""The likelihood of two tokens' counts if they have one rate: an overdispersed binomial deviance, with heavy tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from kinemap.alignment.recovery.matching.counts import Counts
from kinemap.core.arrays import Floats, Ints
from kinemap.core.blocks import by_blocks

TAILS = 8  # Student's degrees of freedom, so that one odd count cannot outvote a token's neighbours


@dataclass(frozen=True, eq=False)
class CountLikelihood:
    """Compares counts from the left log with counts from the right, allowing for `drift` beyond sampling noise."""

    left: Counts
    right: Counts
    drift: float  # the standard deviation of the log of a token's rate between the two logs

    @cached_property
    def share(self) -> float:
        """The left log's share of all events."""
        return float(self.left.events.sum() / (self.left.events.sum() + self.right.events.sum()))

    def of_counts(self, left: Floats, right: Floats) -> Floats:
        """The log-likelihood of two counts with one rate, 0 when they are in proportion."""
        share = self.share
        inflation = 1 + self.drift**2 * (left + right) * share * (1 - share)
        return heavy_tailed(deviance(left, right, share) / inflation)

    def of_absence(self, left: Floats, right: Floats, pairs: int) -> Floats:
        """The log-likelihood of each `left` count on one of `pairs` pairs that the `right` counts do not include."""
        singletons = np.count_nonzero(right == 1) + 0.5  # the Good–Turing estimate of how many such pairs occur
        score: Floats = self.of_counts(left, np.zeros(len(left))) - np.log1p(pairs / singletons) - 1
        return score

    def of_tokens(self, left: Ints, right: Ints) -> Floats:
        """The same for pairs of tokens: their frequencies, and their shares of starts and of stops."""
        return by_blocks(self._of_tokens, left, right)

    def _of_tokens(self, left: Ints, right: Ints) -> Floats:
        ours, *our_angles = self._profiles[0].take(left, axis=0).T
        theirs, *their_angles = self._profiles[1].take(right, axis=0).T
        variance = 1 / (ours + 0.5) + 1 / (theirs + 0.5) + self.drift**2 / 4
        score = self.of_counts(ours, theirs)
        for our_angle, their_angle in zip(our_angles, their_angles, strict=True):
            score += heavy_tailed((our_angle - their_angle) ** 2 / variance)
        return score

    @cached_property
    def _profiles(self) -> list[Floats]:
        """For each log, a row a token, so that one fetch from memory gives its events, starts and stops."""
        return [
            np.column_stack([log.events, _angle(log.first, log.events), _angle(log.last, log.events)])
            for log in (self.left, self.right)
        ]


def deviance(left: Floats, right: Floats, share: Floats | float) -> Floats:
    """The squared z-score (G statistic) of two counts against their sum falling left with probability `share`."""
    total = np.maximum(left + right, 1e-9)
    halved = xlogy(left, left / (total * share)) + xlogy(right, right / (total * (1 - share)))
    squared: Floats = np.maximum(2 * halved, 0)
    return squared


def heavy_tailed(squared: Floats) -> Floats:
    """The log of Student's density at a squared z-score, less its value at 0."""
    return -(TAILS + 1) / 2 * np.log1p(squared / TAILS)


def _angle(part: Floats, whole: Floats) -> Floats:
    """Anscombe's transform, which gives a share the variance 1 / (whole + ½) whatever its size."""
    angle: Floats = 2 * np.arcsin(np.sqrt((part + 3 / 8) / (whole + 3 / 4)))
    return angle
