"""The law log as EM reads it: distinct pieces of cases, each with the number of cases that it stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.log import Log

PIECE = 48  # events; longer cases are cut, so that one endless trace can be sampled like many short ones
STRAY = 1e-3  # the fixed probability of a stray: an outlier that follows no transition of the state log


@dataclass(frozen=True, eq=False)
class Corpus:
    """Piece i is `laws[offsets[i]:offsets[i + 1]]`."""

    laws: Ints
    gaps: Ints  # by event: see `Durations.timings`
    offsets: Ints
    cases: Floats  # by piece
    position: Ints  # by piece: the events of its case that come before it, counted up to PIECE
    closes: Bools  # by piece: its case ends with it
    frequency: Floats  # by law: its share of the whole log
    stray: Floats  # by law: the chance that an event is this law and a stray

    def __len__(self) -> int:
        return len(self.cases)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def events(self) -> float:
        """How many events the pieces stand for."""
        return float(self.cases @ self.lengths)

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.cases, dtype=np.float64)

    def batch(self, events: int, rng: np.random.Generator) -> Self:
        """A random sample of about so many events; the corpus itself if that is no larger."""
        if len(self.laws) <= events:
            return self
        total = self._cumulative[-1]
        draws = rng.uniform(0, total, max(1, round(events * total / self.events)))
        return self._take(*np.unique(np.searchsorted(self._cumulative, draws), return_counts=True))

    def thinned(self, events: int, rng: np.random.Generator) -> Self:
        """At most about so many distinct events, by Bernoulli sampling of cases."""
        if len(self.laws) <= events:
            return self
        share = events / len(self.laws)
        while (1 - (1 - share) ** self.cases) @ self.lengths > 1.1 * events:
            share *= 0.8
        return self.sampled(share, rng)

    def sampled(self, share: float, rng: np.random.Generator) -> Self:
        """Keeps each case with this chance."""
        kept = rng.binomial(self.cases.astype(np.int64), share)
        return self._take(np.flatnonzero(kept), kept[kept > 0])

    def untimed(self) -> Self:
        return replace(self, gaps=np.zeros_like(self.gaps))

    def _take(self, pieces: Ints, cases: Ints) -> Self:
        lengths = self.lengths[pieces]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        events = np.arange(offsets[-1]) + np.repeat(self.offsets[pieces] - offsets[:-1], lengths)
        return replace(
            self,
            laws=self.laws[events],
            gaps=self.gaps[events],
            offsets=offsets,
            cases=cases.astype(np.float32),
            position=self.position[pieces],
            closes=self.closes[pieces],
        )


def pieces_of(laws: Log, gaps: Ints) -> Corpus:
    """Cuts cases into pieces, whose events stay where they are in the log."""
    position = positions(laws)
    firsts = np.flatnonzero(position % PIECE == 0)
    offsets = np.append(firsts, len(position))
    counts = laws.counts()
    frequency = (counts + 0.5) / (counts + 0.5).sum()
    return Corpus(
        laws=laws.tokens.astype(np.int32),
        gaps=gaps.astype(np.int32),
        offsets=offsets,
        cases=np.ones(len(firsts), np.float32),
        position=np.minimum(position[firsts], PIECE),
        closes=np.isin(offsets[1:], laws.offsets),
        frequency=frequency.astype(np.float32),
        stray=(STRAY * (frequency + 1 / len(frequency)) / 2).astype(np.float32),
    )


def corpus_of(laws: Log, gaps: Ints) -> Corpus:
    """Cuts cases into pieces and merges the pieces that are equal."""
    whole = pieces_of(laws, gaps)
    firsts, offsets = whole.offsets[:-1], whole.offsets
    symbols = np.stack([whole.laws, whole.gaps], axis=1)
    numbers: dict[tuple[bytes, int, bool], int] = {}
    spans = zip(firsts.tolist(), offsets[1:].tolist(), whole.position.tolist(), whole.closes.tolist(), strict=True)
    original = [numbers.setdefault((symbols[a:b].tobytes(), at, end), i) for i, (a, b, at, end) in enumerate(spans)]
    return whole._take(*np.unique(original, return_counts=True))


def positions(log: Log) -> Ints:
    """For each event, how many come before it in its sequence."""
    before: Ints = np.arange(len(log.tokens)) - np.repeat(log.offsets[:-1], log.lengths)
    return before
