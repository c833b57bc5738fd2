"""How far two columns say the same, as a customer's name and address do, or a postcode and its city.

Fellegi and Sunter add weights as if false pairs agreed on each column independently. Two cases of the state log are a
false pair, so that log alone shows the dependence.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.mapped import Labels
from kinemap.alignment.linking.counts import STANDS_OUT, best_of
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK
from kinemap.core.arrays import Ints

MOST_CASES = 30_000  # among which a value of one case in ten million still gives 45 equal pairs


class _Overlap(NamedTuple):
    share: float  # the pointwise mutual information of agreeing on both, over the weight of agreeing on the coarser
    lead: int  # how many fewer pairs agree on the first


class Values:
    """Each case's values in some columns, from one of its events."""

    def __init__(self, cases: Events) -> None:
        self._cases = cases
        self._codes: dict[str, Ints] = {}

    def rarest(self, names: Sequence[str]) -> Ints:
        """Columns × cases. The event is that with the least frequent values, which skips an initial placeholder."""
        for name in set(names) - self._codes.keys():
            events = replace(self._cases, columns={name: self._cases.column(name)})
            self._codes[name] = Labels.of(events.with_blanks_filled().one_event_a_case(), name).code
        codes = np.array([self._codes[name] for name in names])
        rarity = -np.sum([np.log(np.bincount(own)[own]) for own in codes - BLANK], axis=0)
        return codes[:, best_of(self._cases.case, rarity, len(self._cases))]


class Overlaps:
    def __init__(self, cases: Events) -> None:
        self._cases = cases
        self._found: dict[tuple[str, str], _Overlap] = {}

    def following(self, earlier: Sequence[Match], match: Match) -> Match:
        """The match, to be weighed after these."""
        return replace(match, overlaps=[self._between(one, match).share for one in earlier])

    def independent(self, matches: Sequence[Match]) -> list[Match]:
        """Without those whose evidence a finer column mostly gives, or an earlier one that is as fine."""

        def is_told(at: int, by: int) -> bool:
            share, lead = self._between(matches[by], matches[at])
            return share > 0.5 and (lead, at) > (0, by)

        places = range(len(matches))
        return [matches[at] for at in places if not any(is_told(at, by) for by in places if by != at)]

    @cached_property
    def _sample(self) -> Values:
        return Values(self._cases.take(np.arange(min(len(self._cases), MOST_CASES))))

    def _between(self, first: Match, second: Match) -> _Overlap:
        if (names := (first.state_column, second.state_column)) not in self._found:
            self._found[names] = _overlap(self._sample.rarest(names))
        return self._found[names]


def _overlap(codes: Ints) -> _Overlap:
    codes = codes[:, (codes != BLANK).all(axis=0)]
    every = codes.shape[1] * (codes.shape[1] - 1) / 2
    one, other, both = map(_equal_pairs, (*codes, codes[0] << 32 | codes[1]))
    surely = max(np.sqrt(both) - STANDS_OUT / 2, 0) ** 2  # the root of a Poisson count has a deviation of 1/2
    if surely * every <= one * other:
        return _Overlap(0.0, other - one)
    return _Overlap(float(np.log(surely * every / one / other) / np.log(every / max(one, other))), other - one)


def _equal_pairs(codes: Ints) -> int:
    counts = np.unique(codes, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
