"""Finds each law's transition: it leaves the state that its predecessors reach, and reaches its successors' state.

Beliefs are a sparse list of candidates. Each round they vote on their neighbours' states, the votes propose new
candidates, and Sinkhorn scaling lets laws compete for transitions. Work and memory grow with the number of bigrams.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kinemap.alignment.matching.counts import Counts, Transitions, positions
from kinemap.alignment.matching.features import Descriptions, row_shares, trusted
from kinemap.alignment.matching.likelihood import Agreement
from kinemap.alignment.matching.pairing import assign, balance, distinct, entries, leaders
from kinemap.alignment.priors import Spelling
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats, Ints
from kinemap.core.progress import Progress

NEIGHBOURS = 8  # first candidates for each law and each transition; the votes bring in the rest
FAINT = 0.02  # beliefs below this are dropped
WINDOW = 6  # transitions proposed from one state, those nearest in frequency
NAME_WEIGHT = 8.0  # in nats: a name settles twins and rare laws, but does not outvote the counts
STRAY = 0.05  # the chance that a neighbour's vote is noise
VOICES = 3  # the most independent votes that one side of a law counts for
SURPRISE = 1.0
ALONE = 1.0
UNUSED = 8.0
WARMING_ROUNDS = 10
ROUNDS = 40
COLD_LIKENESS = 0.5
COLD_OWN = 0.3
COLD_VOTES = 0.1
DAMPING = 0.3
STILL = 0.005


@dataclass(frozen=True, eq=False)
class Candidates:
    """Distinct (law, source, target) rows in that order. `transition` is -1 where the state log never shows it."""

    key: Ints
    law: Ints
    source: Ints
    target: Ints
    transition: Ints

    def __getitem__(self, rows: Ints) -> "Candidates":
        return Candidates(self.key[rows], self.law[rows], self.source[rows], self.target[rows], self.transition[rows])


@dataclass(frozen=True, eq=False)
class Problem:
    """Two counted logs, and what the user knows about them."""

    laws: Counts
    transitions: Transitions
    certain: Ints  # rows of law, source, target
    forbidden: Ints
    spelling: Spelling | None
    openers: Ints  # laws that open cases, and so take no transition

    def key(self, law: Ints, source: Ints, target: Ints) -> Ints:
        states = self.transitions.states
        return (law.astype(np.int64) * states + source) * states + target

    def key_of(self, law: Ints, transition: Ints) -> Ints:
        return self.key(law, self.transitions.source[transition], self.transitions.target[transition])

    def candidates(self, keys: Ints) -> Candidates:
        """The given candidates and the certain ones, less those that the hints rule out."""
        states = self.transitions.states
        certain = self.key(*self.certain.T)
        law, pair = np.divmod(keys, states**2)
        taken = np.isin(law, np.concatenate([self.certain[:, 0], self.openers])) | np.isin(pair, certain % states**2)
        keys = distinct(np.concatenate([keys[~taken & ~np.isin(keys, self.key(*self.forbidden.T))], certain]))
        law, pair = np.divmod(keys, states**2)
        source, target = np.divmod(pair, states)
        return Candidates(keys, law, source, target, self.transitions.find(source, target))

    @cached_property
    def voters(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Laws × laws: the weight that each gives to its predecessors, and to its successors."""
        return _voters(self.laws.bigrams.T.tocsr()), _voters(self.laws.bigrams)

    @cached_property
    def surprise(self) -> Floats:
        """By state: minus the log of its share of all bigrams. Meeting in a rare state says more."""
        counts = self.transitions.counts
        passing = np.bincount(self.transitions.target, counts.events - counts.last, self.transitions.states) + 0.5
        surprise: Floats = -np.log(passing / passing.sum())
        return surprise

    def votes(self, found: Candidates, belief: Floats) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Laws × states: the log-likelihood ratio that a law's neighbours give to each source, and each target."""
        shape = len(self.laws), self.transitions.states
        votes = []
        for voters, state in zip(self.voters, (found.target, found.source), strict=True):
            message = sparse.csr_array((belief, (found.law, state)), shape=shape)
            message.data = np.log1p(message.data / STRAY) + message.data * self.surprise[message.indices] * SURPRISE
            votes.append(voters @ message)
        return votes[0], votes[1]

    def own_score(self, found: Candidates, drift: float) -> Floats:
        """The log-likelihood of each candidate from the law's own counts and name."""
        agreement = Agreement(self.laws, self.transitions.counts, drift)
        score = agreement.of_tokens(found.law, found.transition)
        unseen = np.flatnonzero(found.transition < 0)
        score[unseen] = agreement.of_counts(self.laws.events[found.law[unseen]], np.zeros(len(unseen)))
        score[unseen] += self._novelty(found.source[unseen], found.target[unseen])
        if self.spelling:
            score += NAME_WEIGHT * self.spelling.similarity(found.law, found.source, found.target)
        return score

    def slacks(self, drift: float) -> tuple[Floats, Floats]:
        """The scores of leaving each law, and each transition, unmatched."""
        agreement = Agreement(self.laws, self.transitions.counts, drift)
        laws, transitions = self.laws.events, self.transitions.counts.events
        alone = agreement.of_counts(laws, 0 * laws) - ALONE
        alone[self.certain[:, 0]] = -100
        return np.maximum(alone, -100), np.maximum(agreement.of_counts(0 * transitions, transitions), -UNUSED)

    def unseen_score(self, drift: float) -> Floats:
        """By law: its `own_score` on a typical transition that the state log never shows."""
        agreement = Agreement(self.laws, self.transitions.counts, drift)
        lone = np.count_nonzero(self.transitions.counts.events == 1) + 0.5
        score: Floats = agreement.of_counts(self.laws.events, 0 * self.laws.events)
        return score - np.log1p(self.transitions.states**2 / lone) - 1

    def _novelty(self, source: Ints, target: Ints) -> Floats:
        """The log of the chance that a transition exists though unseen: Good and Turing's count, spread by degree."""
        seen = self.transitions
        lone = np.count_nonzero(seen.counts.events == 1) + 0.5
        leaving, entering = (np.bincount(end, minlength=seen.states) + 0.5 for end in (seen.source, seen.target))
        expected = lone * leaving[source] * entering[target] / (leaving.sum() * entering.sum())
        novelty: Floats = np.log(expected / (1 + expected)) - 1
        return novelty


def search(problem: Problem, descriptions: Descriptions, drift: float, progress: Progress) -> "Beliefs":
    """Anneals from the descriptions alone to the neighbours' votes alone."""
    found = problem.candidates(problem.key_of(*descriptions.neighbours(NEIGHBOURS)))
    alone, unused = problem.slacks(drift)
    likeness = descriptions.similarity(found.law, found.transition) * COLD_LIKENESS
    belief = balance(
        found.law, found.transition, likeness + problem.own_score(found, drift) * COLD_OWN, alone - 20, unused
    )
    proposals = Proposals(problem)
    for number in range(ROUNDS):
        progress(number / ROUNDS, "matching laws to transitions")
        kept = np.flatnonzero(belief > FAINT)
        before, held = found[kept], belief[kept]
        sources, targets = problem.votes(before, held)
        warmth = min(1, (number + 1) / WARMING_ROUNDS)
        found = problem.candidates(np.concatenate([before.key, proposals.from_votes(sources, targets)]))
        votes = entries(sources, found.law, found.source) + entries(targets, found.law, found.target)
        score = problem.own_score(found, drift) * (COLD_OWN + warmth * (1 - COLD_OWN)) + votes * (
            COLD_VOTES + warmth * (1 - COLD_VOTES)
        )
        if warmth < 1:
            likeness = descriptions.similarity(found.law, found.transition)
            score += (1 - warmth) * COLD_LIKENESS * np.where(found.transition < 0, -40, likeness)
        belief = balance(found.law, found.transition, score, alone - 20 * (1 - warmth), unused)
        previous = np.zeros(len(belief))
        previous[positions(found.key, before.key)] = held
        moved = np.abs(belief - previous) @ problem.laws.events[found.law] / problem.laws.events.sum()
        belief += DAMPING * (previous - belief)
        if warmth == 1 and moved < STILL:
            break
    kept = np.flatnonzero(belief > FAINT)
    found = found[kept]
    return Beliefs(found, belief[kept], assign(found.law, found.key % problem.transitions.states**2, belief[kept]))


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Candidates with their probabilities, and the positions of those chosen: at most one a law and a transition."""

    candidates: Candidates
    probability: Floats
    chosen: Ints

    @property
    def matches(self) -> Candidates:
        return self.candidates[self.chosen]


class Proposals:
    """Turns votes for states into candidates: a bounded number a law, however many transitions a state has."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        seen = problem.transitions
        events = seen.counts.events
        self._span = events.max() + 1
        self._expected = np.minimum(problem.laws.events * events.sum() / problem.laws.events.sum(), events.max())
        self._ends = []
        for end in seen.source, seen.target:
            order = np.lexsort((events, end))
            self._ends.append((order, end[order], (end * self._span + events)[order]))

    def from_votes(self, sources: sparse.csr_array, targets: sparse.csr_array) -> Ints:
        """Keys that join a law's leading sources to its leading targets, or either to a transition as common as it."""
        tails, heads = leaders(sources, 3), leaders(targets, 3)
        keys = [self.around(states, side) for side, ends in enumerate((tails, heads)) for states in ends[:2]]
        for rank, (source, target) in enumerate((source, target) for source in tails for target in heads):
            law = np.flatnonzero((source >= 0) & (target >= 0))
            if rank:  # only the leaders may propose a transition that the state log never shows
                law = law[self._problem.transitions.find(source[law], target[law]) >= 0]
            keys.append(self._problem.key(law, source[law], target[law]))
        return np.concatenate(keys)

    def around(self, state: Ints, side: int) -> Ints:
        order, end, place = self._ends[side]
        law = np.flatnonzero(state >= 0)
        state = state[law]
        low, high = np.searchsorted(end, state), np.searchsorted(end, state, side="right")
        middle = np.searchsorted(place, state * self._span + self._expected[law])
        slots = np.maximum(np.minimum(middle - WINDOW // 2, high - WINDOW), low)[:, None] + np.arange(WINDOW)
        row, column = np.nonzero(slots < high[:, None])
        return self._problem.key_of(law[row], order[slots[row, column]])


def _voters(bigrams: sparse.csr_array) -> sparse.csr_array:
    shares = row_shares(trusted(bigrams))
    neighbours = np.repeat(np.diff(shares.indptr), np.diff(shares.indptr))
    shares.data[shares.data * neighbours < 0.1] = 0
    shares.eliminate_zeros()
    events = bigrams.sum(axis=1)
    voices = VOICES * events / (events + VOICES - 1)
    return sparse.diags_array(voices) @ row_shares(shares)
