"""The two logs as the comparison of cases reads them. Rare transitions and laws are pooled, to bound its tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinemap.alignment.recovery.linking.cases.chance import rarity_of
from kinemap.alignment.recovery.linking.timelines import Timeline
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.ordering import ordering_of
from kinemap.core.parallel import kernel

KINDS_OF_CHANGE = 64
KINDS_OF_LAW = 40


@dataclass(frozen=True, eq=False)
class Changes:
    offsets: Ints  # by case
    kind: Ints
    time: Floats
    rarity: Floats  # see `rarity_of`
    kinds: int

    @classmethod
    def of(cls, timeline: Timeline, tick: float) -> Self:
        kind = _pooled(timeline.token, KINDS_OF_CHANGE)
        rarity = rarity_of(kind, timeline.time, timeline.wait, tick)
        return cls(timeline.offsets, kind, timeline.time, rarity, int(kind.max()) + 1)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def case(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def events_of(self, cases: Ints) -> Ints:
        return ranges(self.offsets[cases], self.offsets[cases + 1] - self.offsets[cases])

    def take(self, cases: Ints) -> Self:
        lengths, events = self.offsets[cases + 1] - self.offsets[cases], self.events_of(cases)
        kind, time, rarity = self.kind[events], self.time[events], self.rarity[events]
        return replace(self, offsets=offsets_of(lengths), kind=kind, time=time, rarity=rarity)


@dataclass(frozen=True, eq=False)
class Actions:
    """The actions that have a time, by case and again by kind.

    A law has three kinds of action: one that opens a case, its first in a case otherwise, and its repeats.
    """

    offsets: Ints  # by case
    event: Ints  # the position in the timeline
    kind: Ints
    time: Floats
    share: Floats  # one over the number of actions of this kind in the case

    held_offsets: Ints  # by case
    held: Ints  # the distinct kinds of each case

    kind_offsets: Ints
    time_by_kind: Floats  # ascending within a kind
    case_by_kind: Ints

    @classmethod
    def of(cls, timeline: Timeline, usable: Bools) -> Self:
        law = _pooled(timeline.token, KINDS_OF_LAW)
        is_first, _ = _within_cases(timeline.offsets, law, law.max() + 1)
        kind = 3 * law + ~is_first + ~timeline.opens
        event = np.flatnonzero(usable)
        return cls.listed(timeline.case[event], kind[event], timeline.time[event], event, len(timeline), kind.max() + 1)

    @classmethod
    def listed(cls, case: Ints, kind: Ints, time: Floats, event: Ints, cases: int, kinds: int) -> Self:
        """From actions in order of case and then of time."""
        offsets = offsets_of(np.bincount(case, minlength=cases))
        is_first, repeats = _within_cases(offsets, kind, kinds)
        held_offsets = offsets_of(np.bincount(case[is_first], minlength=cases))
        order, starts, _ = ordering_of(time, kind, kinds)
        by_kind = np.append(starts, len(order)), time[order], case[order]
        return cls(offsets, event, kind, time, 1 / repeats, held_offsets, kind[is_first], *by_kind)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def kinds(self) -> int:
        return len(self.kind_offsets) - 1

    @cached_property
    def span(self) -> tuple[float, float]:
        return (float(self.time.min()), float(self.time.max())) if len(self.time) else (0.0, 0.0)

    @cached_property
    def prevalence(self) -> Floats:
        """By kind: the share of cases that hold it, and never 0."""
        return (np.bincount(self.held, minlength=self.kinds) + 0.5) / (len(self) + 0.5)

    def holds(self, cases: Ints) -> Bools:
        """Cases × kinds."""
        lengths = self.held_offsets[cases + 1] - self.held_offsets[cases]
        holds = np.zeros((len(cases), self.kinds), bool)
        holds[np.repeat(np.arange(len(cases)), lengths), self.held[ranges(self.held_offsets[cases], lengths)]] = True
        return holds


def _pooled(tokens: Ints, kinds: int) -> Ints:
    """Each token's rank by frequency, the last rank standing for all the rest."""
    rank = np.argsort(np.argsort(-np.bincount(tokens), kind="stable"))
    return np.minimum(rank, kinds - 1)[tokens]


@kernel
def _within_cases(offsets: Ints, kind: Ints, kinds: int) -> tuple[Bools, Ints]:
    """By event: whether it is the first of its kind in its case, and how many of them the case has."""
    is_first, repeats, seen = np.empty(len(kind), np.bool_), np.empty(len(kind), np.int64), np.zeros(kinds, np.int64)
    for case in range(len(offsets) - 1):
        for event in range(offsets[case], offsets[case + 1]):
            is_first[event] = seen[kind[event]] == 0
            seen[kind[event]] += 1
        for event in range(offsets[case], offsets[case + 1]):
            repeats[event] = seen[kind[event]]
        for event in range(offsets[case], offsets[case + 1]):
            seen[kind[event]] = 0
    return is_first, repeats
