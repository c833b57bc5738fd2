"""Sparse histograms that can be added and subtracted, as quantile sketches with logarithmic bins can."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.blocks import BLOCK
from kinemap.core.groups import numbered

BIN_WIDTH = 0.03  # of a duration, so a quantile is off by less
SHORTEST = 1e-3  # seconds, below which the bins are even


class Histogram(NamedTuple):
    """Entries are in the order of their keys. Each keeps the sum of its values, so a lone value stays exact."""

    keys: Ints  # columns × entries
    events: Floats
    total: Floats

    @classmethod
    def of(
        cls, keys: Sequence[Ints | Bools], values: Floats | None = None, events: Floats | None = None
    ) -> "Histogram":
        entry, first = numbered_rows(keys)
        count = np.bincount(entry, events, len(first)).astype(float)
        total = np.zeros(len(first)) if values is None else np.bincount(entry, values, len(first)).astype(float)
        return cls(np.array([column[first] for column in keys], np.int64), count, total)

    @classmethod
    def summed(cls, parts: Sequence["Histogram"]) -> "Histogram":
        keys, events, total = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
        whole = cls.of(list(keys), total, events)
        return whole.take((whole.events != 0) | (whole.total != 0))

    @classmethod
    def by_blocks(cls, count: Callable[..., "Histogram"], *columns: NDArray[Any]) -> "Histogram":
        """`count(*columns)`, with temporaries that stay in the cache."""
        starts = range(0, max(len(columns[0]), 1), BLOCK)
        return cls.summed([count(*(column[at : at + BLOCK] for column in columns)) for at in starts])

    def sums(self, group: Ints, size: int, share: Ints | Bools | float = 1) -> Floats:
        """Of the events of the entries in each group."""
        return np.bincount(group, self.events * share, size).astype(float)

    def negated(self) -> "Histogram":
        return Histogram(self.keys, -self.events, -self.total)

    def take(self, entries: Bools) -> "Histogram":
        return Histogram(self.keys[:, entries], self.events[entries], self.total[entries])

    @property
    def means(self) -> Floats:
        return self.total / self.events


def numbered_rows(columns: Sequence[Ints | Bools]) -> tuple[Ints, Ints]:
    """The number of each row of these columns among the distinct ones in order, and a row for each number."""
    number: Ints = np.zeros(len(columns[0]), np.int64)
    size = 1
    for column in columns:
        low = int(column.min(initial=0))
        if size * (span := int(column.max(initial=0)) - low + 1) > len(number):  # or else `numbered` would sort
            used, number = numbered(number)
            size = len(used)
        number, size = number * span + column - low, size * span
    used, number = numbered(number)
    first = np.empty(len(used), np.int64)
    first[number] = np.arange(len(number))
    return number, first


def duration_bins(seconds: Floats) -> Ints:
    return np.asarray(np.round(np.arcsinh(seconds / SHORTEST) / BIN_WIDTH), np.int64)
