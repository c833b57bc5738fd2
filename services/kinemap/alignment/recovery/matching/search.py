"""Graduated assignment: a law leaves the state that its predecessors reach, and reaches its successors' state.

Beliefs are a sparse list of candidates. Each round they vote on their neighbours' states, the votes propose new
candidates, and Sinkhorn scaling lets laws compete for transitions. Work and memory grow with the number of bigrams.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.annealing import (
    CONVERGED,
    EXCLUDED,
    LEAST_BELIEF,
    NEIGHBOURS,
    annealed,
    schedule,
    slacks,
)
from kinemap.alignment.recovery.matching.counts import positions
from kinemap.alignment.recovery.matching.features import Features
from kinemap.alignment.recovery.matching.model import Candidates, MatchModel
from kinemap.alignment.recovery.matching.pairing import assign, entries, sinkhorn, top_columns
from kinemap.core.arrays import Floats, Ints
from kinemap.core.progress import Progress

# Tuned on benchmarks.recovery and benchmarks.verdicts.
WINDOW = 6  # transitions proposed from one state: those nearest in frequency
DAMPING = 0.3  # the share of the last round's belief that is kept, against oscillation


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Candidates with their probabilities, and the positions of those chosen: at most one a law and a transition."""

    candidates: Candidates
    probability: Floats
    chosen: Ints

    @property
    def matches(self) -> Candidates:
        return self.candidates[self.chosen]


def search(model: MatchModel, features: Features, drift: float, progress: Progress, grow: bool) -> Beliefs:
    """Anneals from the features, or grows outward from the certain pairs."""
    likelihood, proposals = model.likelihood(drift), Proposals(model)
    alone, unused = slacks(likelihood)
    found = model.candidates(np.zeros(0, np.int64))
    belief: Floats = np.ones(len(found.key))
    stages = schedule(grow)
    for number, stage in enumerate(stages):
        progress(number / len(stages), "matching laws to transitions")
        before, held = found, belief
        sources, targets = model.votes(before, held)
        new = proposals.from_votes(sources, targets) if stage else model.key_of(*features.neighbours(NEIGHBOURS))
        found = model.candidates(np.append(before.key, new))
        likeness: Floats = np.zeros(len(found.key))
        if stage < 1:
            likeness = np.where(found.transition < 0, EXCLUDED / 2, features.similarity(found.law, found.transition))
        votes = entries(sources, found.law, found.source) + entries(targets, found.law, found.target)
        score = annealed(stage, likeness, model.own_score(found, likelihood), votes)
        belief = sinkhorn(found.law, found.transition, score, alone, unused)
        change = -belief
        change[positions(found.key, before.key)] += held
        moved = np.abs(change) @ model.laws.events[found.law] / model.laws.events.sum()
        belief += DAMPING * change * (number > 0)
        kept = np.flatnonzero(belief > LEAST_BELIEF)
        found, belief = found[kept], belief[kept]
        if stage == 1 and moved < CONVERGED:
            break
    return Beliefs(found, belief, assign(found.law, found.key % model.transitions.states**2, belief))


class Proposals:
    """Turns votes for states into candidates: a bounded number a law, however many transitions a state has."""

    def __init__(self, model: MatchModel) -> None:
        self._model = model
        seen = model.transitions
        events = seen.counts.events
        self._span = events.max() + 1
        self._expected = np.minimum(model.laws.events * events.sum() / model.laws.events.sum(), events.max())
        self._ends = []
        for end in seen.source, seen.target:
            order = np.lexsort((events, end))
            self._ends.append(
                (order, np.searchsorted(end[order], np.arange(seen.states + 1)), (end * self._span + events)[order])
            )

    def from_votes(self, sources: sparse.csr_array, targets: sparse.csr_array) -> Ints:
        """Keys that join a law's top-voted sources and targets, or either to a transition of similar frequency."""
        tails, heads = top_columns(sources, 3), top_columns(targets, 3)
        keys = [self.around(states, side) for side, ends in enumerate((tails, heads)) for states in ends[:2]]
        for rank, (source, target) in enumerate((source, target) for source in tails for target in heads):
            law = np.flatnonzero((source >= 0) & (target >= 0))
            if rank:  # only the top pair may propose a transition that the state log never shows
                law = law[self._model.transitions.find(source[law], target[law]) >= 0]
            keys.append(self._model.key(law, source[law], target[law]))
        return np.concatenate(keys)

    def around(self, state: Ints, side: int) -> Ints:
        order, starts, place = self._ends[side]
        law = np.flatnonzero(state >= 0)
        state = state[law]
        low, high = starts[state], starts[state + 1]
        wide = np.flatnonzero(high - low > WINDOW)
        middle = np.searchsorted(place, state[wide] * self._span + self._expected[law[wide]])
        low[wide] = np.clip(middle - WINDOW // 2, low[wide], high[wide] - WINDOW)
        slots = low[:, None] + np.arange(WINDOW)
        row, column = np.nonzero(slots < high[:, None])
        return self._model.key_of(law[row], order[slots[row, column]])
