"""Hidden paths drawn from a fit's posterior, and the misspecification that they show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.alignment.recovery.criticism import DecodedSteps, head
from kinemap.alignment.recovery.decipher.baseline import gain_from
from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.corpus import PIECE, pieces_of
from kinemap.alignment.recovery.decipher.fitting import Fit, in_lanes
from kinemap.alignment.recovery.decipher.inputs import Inputs
from kinemap.alignment.recovery.decipher.recursions import NO_EVENT
from kinemap.alignment.recovery.decipher.trellis import Trellis
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Floats, Ints

EVENTS = 30_000


@dataclass(frozen=True, eq=False)
class Paths:
    """By step. If the fit is right, these are distributed as a log of the system itself."""

    chain: Chain
    case: Ints
    piece: Ints
    row: Ints  # -1 for a stray event
    law: Ints  # NO_LAW for a silent change
    timing: Ints
    time: Floats

    @cached_property
    def misfit(self) -> float:
        """In nats an event: the information that the past has on the next law, wait and end, given the row."""
        case, row, law, timing = (part[self.law != NO_LAW] for part in (self.case, self.row, self.law, self.timing))
        goes_on = np.diff(case, append=-1) == 0
        following = np.where(goes_on, np.roll(law, -1) + 1, 0)
        gain = gain_from(row + 1, law, following)
        if self.chain.structure.idle or self.chain.structure.silent:  # other chains have a hazard by age
            gain += gain_from(
                row + 1, np.minimum(np.arange(len(case)) - np.searchsorted(case, case), PIECE), goes_on * 1
            )
        if len(timed := np.flatnonzero(np.roll(goes_on, 1) & (timing > 0))):
            gain += gain_from((row[timed] + 1) * (law.max() + 1) + law[timed], law[timed - 1], timing[timed])
        return gain / len(law)

    def cases_an_event(self, law: Ints, key: Ints) -> Floats:
        """For laws on keys: the share of their events that are the first in their piece; 1 if none was drawn."""
        size, placed = self.chain.keys.max() + key.max(initial=0) + 1, self.row >= 0
        drawn = self.law[placed] * size + self.chain.keys[self.row[placed]]
        cells, cell, events = np.unique(np.append(drawn, law * size + key), return_inverse=True, return_counts=True)
        cases = np.bincount(
            np.unique(self.piece[placed] * len(cells) + cell[: len(drawn)]) % len(cells), None, len(cells)
        )
        shares: Floats = ((cases + 1) / events)[cell[len(drawn) :]]
        return shares

    def decoded(self) -> DecodedSteps:
        chain, stray = self.chain, self.row < 0
        source, target = (np.where(stray, NO_STATE, end[self.row]) for end in (chain.source, chain.target))
        shown = (source != target) | stray | (not chain.structure.idle)
        return DecodedSteps(self.case[shown], source[shown], target[shown], self.time[shown])


def paths_of(inputs: Inputs, found: Fit, rng: np.random.Generator) -> Paths:
    chain, laws = found.model.chain, head(inputs.laws, EVENTS)
    corpus = pieces_of(laws, inputs.durations.timings(laws) if inputs.durations else np.zeros_like(laws.tokens))
    piece, event, arc = Trellis(chain, *in_lanes(found.model, [found.as_start()])).path(corpus, rng).T
    silent, times = event == NO_EVENT, np.full(len(laws.tokens), np.nan) if laws.times is None else laws.times
    law, time = np.where(silent, NO_LAW, corpus.laws[event]).astype(np.int64), np.where(silent, np.nan, times[event])
    case = np.cumsum(corpus.position == 0)[piece]
    return Paths(chain, case, piece, np.where(arc < 0, -1, chain.row[arc]), law, corpus.gaps[event], time)
