"""Structural features of tokens, whitened by sampling noise, so that counterparts in two logs lie close together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kinemap.alignment.recovery.matching.counts import Counts, Sample
from kinemap.core.arrays import Floats, Ints
from kinemap.core.blocks import BLOCK, by_blocks

TRAITS = 5  # features of a token itself

# Tuned on benchmarks.recovery and benchmarks.verdicts.
STEPS = 4  # of the random walks, forward and back, over which those are averaged
DIMENSIONS = 12  # the directions kept: those with the most signal for their noise
SINGLETON_WEIGHT = 0.1  # the weight of a bigram seen once: most of a noisy log's are mistakes
SATURATION = 300  # events past which the neighbours' noise dominates a token's own
TAILS = 6  # Student's degrees of freedom: real logs hold outliers
LEAF = 32  # points
SLACK = 2  # a neighbour may be 1 + SLACK times as far as the true one; few are


@dataclass(frozen=True, eq=False)
class Features:
    """Both logs' tokens as points, scaled so that sampling noise has variance `noise` in every direction."""

    left: Floats
    right: Floats
    left_noise: Floats
    right_noise: Floats
    _neighbours: dict[int, tuple[Ints, Ints]] = field(default_factory=dict)

    @classmethod
    def of(cls, left: Sample, right: Sample, tolerance: float) -> Self:
        """`tolerance` is how far the logs may differ beyond sampling noise, as a share of each feature's spread."""
        points, errors = _with_errors((left, right))
        variance = 1 / np.maximum(np.concatenate([left.whole.events, right.whole.events]), 1) + 1 / SATURATION
        weight = 1 / variance / np.sum(1 / variance)
        variance *= weight.sum() / (weight @ variance)
        points -= (points @ weight)[:, None]
        spread = _scatter(points, weight)
        noise = _scatter(errors, weight) + np.diag(tolerance**2 * np.diag(spread) + 1e-6)
        whiten = np.linalg.inv(np.linalg.cholesky(noise)).T
        _, axes = np.linalg.eigh(whiten.T @ spread @ whiten)
        points, ours = (points.T @ (whiten @ axes[:, -DIMENSIONS:])).astype(np.float32), len(left.whole)
        return cls(points[:ours], points[ours:], variance[:ours], variance[ours:])

    def similarity(self, left: Ints, right: Ints) -> Floats:
        """The log-likelihood that two tokens are counterparts, 0 at best."""
        return by_blocks(self._similarity, left, right)

    def _similarity(self, left: Ints, right: Ints) -> Floats:
        gap = self.left.take(left, axis=0) - self.right.take(right, axis=0)
        distance = np.einsum("ij,ij->i", gap, gap) / (self.left_noise[left] + self.right_noise[right])
        score: Floats = -(TAILS + DIMENSIONS) / 2 * np.log1p(distance / TAILS)
        return score

    def neighbours(self, count: int) -> tuple[Ints, Ints]:
        """Pairs in which either token is, approximately, among the `count` nearest to the other."""
        if count not in self._neighbours:
            ours, theirs = _Tree(self.left), _Tree(self.right)
            (left, to_right), (right, to_left) = theirs.nearest(ours, count), ours.nearest(theirs, count)
            self._neighbours[count] = np.concatenate([left, to_left]), np.concatenate([to_right, right])
        return self._neighbours[count]


def discounted(bigrams: sparse.csr_array) -> sparse.csr_array:
    """Bigram counts with those seen only once discounted."""
    weights = bigrams.copy()
    weights.data[weights.data == 1] = SINGLETON_WEIGHT
    return weights


def row_shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scales each row that is not empty to sum to 1."""
    shares = matrix.tocsr(copy=True)
    shares.data /= np.repeat(shares.sum(axis=1), np.diff(shares.indptr))
    return shares


def _with_errors(samples: tuple[Sample, Sample]) -> tuple[Floats, Floats]:
    """A column for each token of both logs: its features, and half the difference between those of its halves."""
    sizes = [len(sample.whole) for sample in samples]
    points, errors = np.empty((2, 1 + 2 * STEPS, TRAITS, sum(sizes)))
    for sample, tokens in zip(samples, (slice(sizes[0]), slice(sizes[0], None)), strict=True):
        described = zip(*map(_describe, (sample.whole, *sample.halves)), strict=True)
        for step, (whole, first, second) in enumerate(described):
            points[step, :, tokens], errors[step, :, tokens] = whole.T, (first - second).T / 2
    return points.reshape(-1, sum(sizes)), errors.reshape(-1, sum(sizes))


def _scatter(points: Floats, weight: Floats) -> Floats:
    """The weighted sum of the columns' outer products, by blocks so that the points are not copied."""
    blocks = (slice(start, start + BLOCK // len(points)) for start in range(0, len(weight), BLOCK // len(points)))
    scatter: Floats = np.sum([points[:, block] * weight[block] @ points[:, block].T for block in blocks], axis=0)
    return scatter


def _describe(counts: Counts) -> Iterator[Floats]:
    """Frequency, shares of starts and stops, and concentration of neighbours; then their means further away."""
    weights = discounted(counts.bigrams)
    forward, backward = row_shares(weights), row_shares(weights.T)
    events = np.maximum(counts.events, 0.5)
    own = np.column_stack(
        [
            np.log(events / events.sum()),
            np.sqrt(counts.first / events),
            np.sqrt(counts.last / events),
            np.sqrt(forward.power(2).sum(axis=1)),
            np.sqrt(backward.power(2).sum(axis=1)),
        ]
    )
    own -= events @ own / events.sum()  # so that noise, which shifts every token alike, cancels
    yield own
    for step, ends in (forward, counts.last), (backward, counts.first):
        block = own
        for _ in range(STEPS):
            block = (1 - ends / events)[:, None] * (step @ block)
            yield block


class _Tree:
    """Points stored in the order of their tree, so that a leaf is one stretch of memory, and so are its queries."""

    def __init__(self, points: Floats) -> None:
        self._tokens = KDTree(points, LEAF, balanced_tree=False).indices
        self._tree = KDTree(points[self._tokens], LEAF, balanced_tree=False)

    def nearest(self, queries: "_Tree", count: int) -> tuple[Ints, Ints]:
        """A query's token and one of this tree's, `count` times for each query."""
        count = min(count, self._tree.n)
        found = by_blocks(lambda points: self._tree.query(points, count, eps=SLACK)[1], queries._tree.data)
        return np.repeat(queries._tokens, count), self._tokens[found.ravel()]
