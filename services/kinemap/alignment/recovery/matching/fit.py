"""Goodness of fit of a pairing of tokens, in shares of bigrams.

Noise and a wrong pairing both give impossible bigrams. Noise spreads them thinly, while a wrong pairing repeats a few,
so only significantly repeated ones count against it. Each measure is an effect size with the sampling noise taken
out, so it does not grow with the size of the logs.
"""

from dataclasses import dataclass

import numpy as np

from kinemap.alignment.recovery.matching.counts import Counts
from kinemap.alignment.recovery.matching.likelihood import deviance
from kinemap.alignment.recovery.matching.pairing import entries
from kinemap.core.arrays import Bools, Floats, Ints

# Tuned on benchmarks.recovery and benchmarks.verdicts.
CONFLICT_FACTOR = 4  # a bigram that is this many times commoner than expected is a conflict, and not drift
SIGNIFICANT = 12  # and by what G statistic: 9 against 0 in logs of one size
CLOSE_MISFIT, CLOSE_LIFT = 0.002, 0.75  # see `is_close`


@dataclass(frozen=True)
class GoodnessOfFit:
    """The left log is the one being explained."""

    connected: float  # the share of its bigrams that the pairing makes possible
    chance: float  # the same if its tokens came in random order
    contradicted: float  # the share of its events in impossible bigrams too often repeated to be noise
    missing: float  # the share of the right log's events in bigrams that the left should show, and does not
    drift: float  # the spread of the log of paired tokens' rates, beyond sampling noise
    steps: int  # its number of bigrams
    singletons: float  # the share of its possible bigrams seen only once, which any pairing can overfit

    @property
    def misfit(self) -> float:
        return self.contradicted + self.missing

    @property
    def is_close(self) -> bool:
        """The stopping rule for restarts."""
        return self.misfit < CLOSE_MISFIT and self.lift > CLOSE_LIFT

    @property
    def lift(self) -> float:
        """`connected` on a scale from 0 at chance to 1."""
        return 1 - (1 - self.connected) / max(1 - self.chance, 0.05)

    @property
    def null_lift(self) -> float:
        """The `lift` that small logs give under the null: two standard errors, and two overfitted laws a singleton."""
        return float(2 * self.singletons + 2 / np.sqrt(self.steps + 1))

    @property
    def loss(self) -> float:
        """Ranks pairings of the same logs."""
        return self.misfit + (1 - self.connected)


def measure(left: Counts, right: Counts, partner: Ints, connects: Bools, chance: float, stray: Bools) -> GoodnessOfFit:
    """`partner` gives each left token's right token or -1.

    `connects` marks the possible `left.bigrams`, and `stray` the right tokens that are put down to noise.
    """
    repeats = left.bigrams.data
    total = max(repeats.sum(), 1)
    return GoodnessOfFit(
        connected=float(1 - repeats[~connects].sum() / total),
        chance=chance,
        contradicted=_contradicted(left, right, connects, chance),
        missing=_missing(left, right, partner, stray),
        drift=_drift(left, right, partner),
        steps=int(repeats.sum()),
        singletons=float(np.count_nonzero(repeats[connects] == 1) / max(repeats[connects].sum(), 1)),
    )


def _contradicted(left: Counts, right: Counts, connects: Bools, chance: float) -> float:
    bigrams = left.bigrams.tocoo()
    one, other, repeats = bigrams.row[~connects], bigrams.col[~connects], bigrams.data[~connects]
    leads, follows = ((left.events - ends) / max(bigrams.data.sum(), 1) for ends in (left.last, left.first))
    # A stray token may be drawn evenly or by frequency, and spoils the bigram on either side of it.
    scatter = (leads[one] + follows[other]) / (4 * len(left)) + leads[one] * follows[other] / 2
    noise = repeats.sum() * scatter / max(1 - chance, 0.05)
    ratio = right.events.sum() / left.events.sum()
    return float(repeats[_outnumbers(repeats, noise * ratio, ratio)].sum() / left.events.sum())


def _missing(left: Counts, right: Counts, partner: Ints, stray: Bools) -> float:
    inverse = np.full(len(right), -1)
    inverse[partner[partner >= 0]] = np.flatnonzero(partner >= 0)
    bigrams = right.bigrams.tocoo()
    one, other = inverse[bigrams.row], inverse[bigrams.col]
    paired = (one >= 0) & (other >= 0)
    shown = np.zeros(len(paired))
    shown[paired] = entries(left.bigrams, one[paired], other[paired])
    # Drift compounds along a walk, so a bigram is compared conditionally on its first token.
    ratio = left.events.sum() / right.events.sum()
    scale = np.where(one >= 0, np.minimum(left.events[one] / np.maximum(right.events[bigrams.row], 1), ratio), ratio)
    absent = _outnumbers(bigrams.data, shown, scale, 2 * CONFLICT_FACTOR) & ~stray[bigrams.row] & ~stray[bigrams.col]
    return float(bigrams.data[absent].sum() / right.events.sum())


def _drift(left: Counts, right: Counts, partner: Ints) -> float:
    ours, theirs = left.events[partner >= 0] + 0.5, right.events[partner[partner >= 0]] + 0.5
    if not len(ours):
        return 0.0
    gap = np.log(ours / left.events.sum() * right.events.sum() / theirs)
    excess = np.average(gap**2 - 1 / ours - 1 / theirs, weights=ours / ours.sum() + theirs / theirs.sum())
    return float(np.sqrt(max(excess, 0)))


def _outnumbers(count: Floats, other: Floats, ratio: Floats | float, factor: float = CONFLICT_FACTOR) -> Bools:
    """Whether each count passes a G-test and a least ratio against `other`, which has `ratio` times the sample."""
    return (count * ratio > factor * other) & (deviance(count, other, 1 / (1 + np.maximum(ratio, 1e-9))) > SIGNIFICANT)
