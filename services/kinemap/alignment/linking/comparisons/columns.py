"""The interface of the comparisons of columns: each puts a pair at a level, and each level has a match weight."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from kinemap.alignment.linking.candidates import Blocks
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import JOINER
from kinemap.core.arrays import Floats, Ints

LEVELS = 12
MISSING, NOTHING_SHARED = 0, 1  # the levels after these show ever more agreement


@dataclass(frozen=True, eq=False)
class Match:
    """The parameters of one comparison."""

    kind: str  # values, ids, numbers, text, mention, mentioned or mapped
    state_column: str
    law_column: str
    detail: int = 0  # the decimals of numbers, or the words in an id that is mentioned
    is_key: bool = False  # a value names one case, and is not in both logs by accident
    is_composite: bool = False  # each name joins two headers; otherwise a JOINER in it is part of one
    weights: Floats = field(default_factory=lambda: np.zeros(LEVELS))  # by level: log(m / u)
    overlaps: Sequence[float] = ()  # with each comparison before it: 0 if independent, 1 if one implies the other
    # Only for `mapped`: how many linked cases have each pair of values.
    state_values: Sequence[str] = ()
    law_values: Sequence[str] = ()
    counts: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.state_column, self.law_column

    @property
    def uses(self) -> set[tuple[str, str]]:
        """A column counts once. A text that mentions an id can still be compared by its other words."""
        state, law = (
            {(level, part) for part in (name.split(JOINER) if self.is_composite else [name])}
            for level, name in (("state", self.state_column), ("law", self.law_column))
        )
        return {"mention": state, "mentioned": law}.get(self.kind, state | law)

    def net(self, weight: Floats, earlier: Sequence[Floats]) -> Floats:
        """The pairs' weights, less the most that one of the earlier comparisons has counted of them already."""
        counted = np.zeros(len(weight))
        for overlap, other in zip(self.overlaps, earlier, strict=True):
            if overlap:
                counted = np.maximum(counted, overlap * np.minimum(weight, other))
        return weight - counted


class Comparison(Protocol):
    """Two columns, ready to be compared. Units and cases are positions in their Events."""

    @property
    def postings(self) -> Ints:
        """Cases, of which `blocks` names runs."""

    def blocks(self, units: Ints, longest: int) -> Blocks:
        """The candidates that it proposes for these units, which it numbers from 0, in runs of at most `longest`."""

    def with_units(self, match: Match, units: Events) -> "Comparison":
        """For a few other units, with what it knows of how common each value is."""

    def levels(self, match: Match, unit: Ints, case: Ints) -> Ints: ...

    def learned(self, match: Match, unit: Ints, case: Ints, posterior: Floats) -> tuple[Match, Ints]:
        """Fits what it has besides weights to these pairs, and gives their levels as if each had been left out."""
