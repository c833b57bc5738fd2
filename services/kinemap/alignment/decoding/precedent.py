"""A fitted log's trigrams, and the quantiles of the waits in its bigrams. They do not depend on the machine."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinemap.alignment.recovery.transitions import clock_resolution, gaps_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered, offsets_of
from kinemap.core.log import Log
from kinemap.core.ordering import stable_order
from kinemap.traces.cuts import Waits

RARE = 0.01  # of a step's waits are longer than its `long` one
SLOW_FACTOR = 2.0  # a wait is slow if it is this many times the `long` one
FEWEST_WAITS = 20  # of a step, to estimate their quantiles
LEAST_SLOW = 60.0  # seconds; no shorter wait is worth a finding


@dataclass(frozen=True, eq=False)
class Precedent:
    """Keys are sorted, and number tokens from 1 in base `size + 1`, with 0 for what comes before a case."""

    size: int
    triples: Ints
    pairs: Ints  # those with enough known waits, to which the next two belong
    usual: Floats  # the median seconds between the two
    long: Floats

    @classmethod
    def of(cls, log: Log) -> Self:
        size = len(log.vocabulary)
        keys = _triples(log.tokens, log.unbroken, size)
        if log.times is None:
            keys.sort()
            return cls(size, keys[np.diff(keys, prepend=-1) > 0], keys[:0], np.zeros(0), np.zeros(0))
        triples, triple = numbered(keys)
        pairs, pair = numbered(triples % (size + 1) ** 2)
        gaps = gaps_of(log)
        pair = pair.astype(np.min_scalar_type(len(pairs)))[triple]
        pair[np.isnan(gaps)] = len(pairs)
        gaps, count = gaps[stable_order(pair)], np.bincount(pair, minlength=len(pairs))[: len(pairs)]
        known = count >= FEWEST_WAITS
        first, count = offsets_of(count)[:-1][known], count[known]
        middle, high = (first + (share * count).astype(int) for share in (0.5, 1 - RARE))
        for start, median, rare, end in np.column_stack([first, middle, high, first + count]).tolist():
            gaps[start:end].partition(rare - start)  # one place at a time, which NumPy vectorises
            gaps[start:rare].partition(median - start)
        usual, long = gaps[middle], gaps[high]
        tick = clock_resolution(log)  # with dates alone, a wait of 0 may be one of a day
        return cls(size, triples, pairs[known], usual, np.maximum(long, tick))

    def extended(self, later: Self) -> Self:
        """With the steps of a log whose vocabulary starts with this one's. A step keeps the waits that it has."""

        def renumbered(keys: Ints) -> Ints:
            return np.ravel_multi_index(np.unravel_index(keys, [self.size + 1] * 3), [later.size + 1] * 3)

        pairs, first = np.unique(np.r_[renumbered(self.pairs), later.pairs], return_index=True)
        usual, long = np.r_[self.usual, later.usual][first], np.r_[self.long, later.long][first]
        return type(self)(later.size, np.union1d(renumbered(self.triples), later.triples), pairs, usual, long)

    def shown(self, tokens: Ints, offsets: Ints) -> tuple[Bools, Bools]:
        """By event: whether the log had it after the same two events, and after the same one."""
        keys, radix = _triples(tokens, offsets, self.size), (self.size + 1) ** 2
        return np.isin(keys, self.triples) & (tokens >= 0), np.isin(keys % radix, self.triples % radix)

    def waits(self, tokens: Ints, offsets: Ints) -> tuple[Floats, Floats]:
        """By event: its usual wait, and the one beyond which it is slow; NaN where too few are known."""
        keys = _triples(tokens, offsets, self.size) % (self.size + 1) ** 2
        place = np.where(np.isin(keys, self.pairs), np.searchsorted(self.pairs, keys), -1)
        return np.append(self.usual, np.nan)[place], np.append(self._slow, np.nan)[place]

    def longest(self) -> Waits:
        """For each step with known waits: the longest that is not slow."""
        before, after = np.divmod(self.pairs, self.size + 1)
        return Waits(kind=after - 1, seconds=self._slow, state=before - 1)

    @property
    def _slow(self) -> Floats:
        slow: Floats = np.maximum(SLOW_FACTOR * self.long, LEAST_SLOW)
        return slow


def _triples(tokens: Ints, offsets: Ints, size: int) -> Ints:
    keys: Ints = tokens.astype(np.int64) + 1
    for _ in range(2):
        keys = np.roll(keys, 1)
        keys[offsets[:-1]] = 0
        keys *= size + 1
        keys += tokens + 1
    return keys
