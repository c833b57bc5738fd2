"""A log: a set of sequences of tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from kinemap.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Log:
    """Sequence i is `tokens[offsets[i]:offsets[i + 1]]`. No sequence is empty."""

    tokens: Ints  # int32 positions in the vocabulary, one an event
    offsets: Ints  # int64
    vocabulary: Sequence[str]
    cases: Sequence[str] | None = None  # one id a sequence
    times: Floats | None = None  # float64 seconds since 1970 UTC, one an event; NaN where unknown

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

    def counts(self) -> Ints:
        """The number of events of each token."""
        return np.bincount(self.tokens, minlength=len(self.vocabulary))

    def followed(self) -> Ints:
        """The positions of the events that have a next one in their sequence."""
        continues = np.ones(len(self.tokens), bool)
        continues[self.offsets[1:] - 1] = False
        return np.flatnonzero(continues)

    def take(self, sequences: Ints) -> Self:
        """The given sequences in the given order, with the same vocabulary."""
        lengths = self.lengths[sequences]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        events = np.arange(offsets[-1]) + np.repeat(self.offsets[sequences] - offsets[:-1], lengths)
        return replace(
            self,
            tokens=self.tokens[events],
            offsets=offsets,
            cases=None if self.cases is None else [self.cases[i] for i in sequences.tolist()],
            times=None if self.times is None else self.times[events],
        )

    def shuffled(self, rng: np.random.Generator) -> Self:
        """The same log with its sequences and vocabulary in random order, so that no order can leak an answer."""
        order = rng.permutation(len(self.vocabulary))
        mixed = self.take(rng.permutation(len(self)))
        tokens = np.argsort(order).astype(np.int32)[mixed.tokens]
        return replace(mixed, tokens=tokens, vocabulary=[self.vocabulary[i] for i in order.tolist()])
