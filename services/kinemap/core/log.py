"""A log: a set of sequences of tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.bigrams import count_bigrams
from kinemap.core.blocks import by_blocks, over_groups
from kinemap.core.groups import offsets_of, ranges


@dataclass(frozen=True, eq=False)
class Log:
    """Sequence i is `tokens[offsets[i]:offsets[i + 1]]`. No sequence is empty."""

    tokens: Ints  # int32 positions in the vocabulary, one an event
    offsets: Ints  # int64
    vocabulary: Sequence[str]
    cases: Sequence[str] | None = None  # one id a sequence
    times: Floats | None = None  # float64 seconds since 1970 UTC, one an event; NaN where unknown
    gaps: Ints | None = None  # sorted positions of the events whose true predecessor is missing from the log

    @classmethod
    def from_sequences(cls, sequences: Iterable[Sequence[str]]) -> Self:
        """Numbers tokens by first appearance, and leaves out empty sequences."""
        numbers: dict[str, int] = {}
        tokens: list[int] = []
        offsets = [0]
        for sequence in sequences:
            if sequence:
                tokens.extend([numbers.setdefault(token, len(numbers)) for token in sequence])
                offsets.append(len(tokens))
        return cls(np.array(tokens, np.int32), np.array(offsets, np.int64), list(numbers))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        for start, end in pairwise(self.offsets.tolist()):
            yield [self.vocabulary[token] for token in self.tokens[start:end].tolist()]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def unbroken(self) -> Ints:
        """Like `offsets`, for the stretches in which no event is missing."""
        return self.offsets if self.gaps is None else np.union1d(self.offsets, self.gaps)

    def counts(self) -> Ints:
        """The number of events of each token."""
        counts = np.zeros(len(self.vocabulary), np.int64)
        np.add.at(counts, self.tokens, 1)  # `bincount` would first copy every token to 64 bits
        return counts

    @cached_property
    def bigrams(self) -> tuple[Ints, Ints]:
        """As `count_bigrams`. Kept, since several stages of an alignment ask for them."""
        return count_bigrams(self.tokens, self.unbroken, len(self.vocabulary))

    def followed(self) -> Ints:
        """The positions of the events that have a next one in their sequence, with no gap between."""
        continues = np.ones(len(self.tokens), bool)
        continues[self.unbroken[1:] - 1] = False
        return np.flatnonzero(continues)

    def take(self, sequences: Ints) -> Self:
        """The given sequences in the given order, with the same vocabulary."""
        lengths = self.lengths[sequences]
        offsets = offsets_of(lengths)
        tokens = np.empty(offsets[-1], self.tokens.dtype)
        times = None if self.times is None else np.empty(offsets[-1], self.times.dtype)

        def copy(first: int, beyond: int) -> None:
            own, here = slice(first, beyond), slice(offsets[first], offsets[beyond])
            events = ranges(self.offsets[sequences[own]], lengths[own])
            tokens[here] = self.tokens.take(events)
            if times is not None and self.times is not None:
                times[here] = self.times.take(events)

        over_groups(copy, offsets)
        return replace(
            self,
            tokens=tokens,
            offsets=offsets,
            cases=None if self.cases is None else [self.cases[i] for i in sequences.tolist()],
            times=times,
            gaps=None if self.gaps is None else self._gaps_in(sequences, offsets),
        )

    def only(self, kept: Bools) -> Self:
        """The marked events, without the sequences that this empties. A gap passes to the next event that is kept."""
        before = np.append(0, np.cumsum(kept))
        filled = np.flatnonzero(np.diff(before[self.offsets]))
        offsets = before[np.append(self.offsets[filled], len(kept))]
        cases = self.cases
        return replace(
            self,
            tokens=self.tokens[kept],
            offsets=offsets,
            cases=cases if cases is None or len(filled) == len(self) else [cases[i] for i in filled.tolist()],
            times=None if self.times is None else self.times[kept],
            gaps=None if self.gaps is None else np.setdiff1d(before[self.gaps], offsets),
        )

    def _gaps_in(self, sequences: Ints, offsets: Ints) -> Ints:
        """Where the gaps of these sequences lie, once the sequences start at `offsets`."""
        assert self.gaps is not None
        bounds = np.searchsorted(self.gaps, self.offsets)
        counts = np.diff(bounds)[sequences]
        moved: Ints = self.gaps[ranges(bounds[sequences], counts)]
        return moved + np.repeat(offsets[:-1] - self.offsets[sequences], counts)

    def shuffled(self, rng: "np.random.Generator") -> Self:
        """The same log with its sequences and vocabulary in random order, so that no order can leak an answer."""
        order = rng.permutation(len(self.vocabulary))
        mixed = self.take(rng.permutation(len(self)))
        tokens = by_blocks(np.argsort(order).astype(np.int32).take, mixed.tokens)
        return replace(mixed, tokens=tokens, vocabulary=[self.vocabulary[i] for i in order.tolist()])


def case_ids(log: Log) -> Sequence[str]:
    """A log without ids numbers its cases from 1."""
    return log.cases or [str(number + 1) for number in range(len(log))]
