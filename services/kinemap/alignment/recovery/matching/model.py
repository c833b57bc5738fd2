"""Two counted logs and the user's hints, and the scores that they give to a law on a transition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.annealing import EXCLUDED, NOISE_RATE, voters_of
from kinemap.alignment.recovery.matching.counts import Counts, Transitions
from kinemap.alignment.recovery.matching.likelihood import CountLikelihood
from kinemap.alignment.recovery.spelling import Spelling
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.blocks import by_blocks
from kinemap.core.groups import distinct

# Tuned on benchmarks.recovery and benchmarks.verdicts.
NAME_WEIGHT = 12.0  # in nats: a name settles twins and rare laws, but does not outvote the neighbours
SURPRISAL_WEIGHT = 0.5  # of a state's surprisal in a vote; at the full weight of 1, votes reinforce each other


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
class MatchModel:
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
        settled, forbidden = np.append(self.certain[:, 0], self.openers), self.key(*self.forbidden.T)

        def is_ruled_out(keys: Ints) -> Bools:
            law, pair = np.divmod(keys, states**2)
            return np.isin(law, settled) | np.isin(pair, certain % states**2) | np.isin(keys, forbidden)

        keys = distinct(keys[~by_blocks(is_ruled_out, keys)], certain)
        law, pair = np.divmod(keys, states**2)
        source, target = np.divmod(pair, states)
        return Candidates(keys, law, source, target, self.transitions.find(source, target))

    def likelihood(self, drift: float) -> CountLikelihood:
        return CountLikelihood(self.laws, self.transitions.counts, drift)

    def votes(self, found: Candidates, belief: Floats) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Laws × states: the log-likelihood ratio that a law's neighbours give to each source, and each target."""
        shape = len(self.laws), self.transitions.states
        votes = []
        for voters, state in zip(self._voters, (found.target, found.source), strict=True):
            message = sparse.csr_array((belief, (found.law, state)), shape=shape)
            message.data = (
                np.log1p(message.data / NOISE_RATE) + message.data * self._surprisal[message.indices] * SURPRISAL_WEIGHT
            )
            votes.append(voters @ message)
        return votes[0], votes[1]

    def own_score(self, found: Candidates, likelihood: CountLikelihood) -> Floats:
        """The log-likelihood of each candidate from the law's own counts and name."""
        score = likelihood.of_tokens(found.law, found.transition)
        unseen = np.flatnonzero(found.transition < 0)
        score[unseen] = likelihood.of_counts(self.laws.events[found.law[unseen]], np.zeros(len(unseen)))
        score[unseen] += self._unseen_prior(found.source[unseen], found.target[unseen])
        if self.spelling:
            score += NAME_WEIGHT * self.spelling.similarity(found.law, found.source, found.target)
        score[np.isin(found.law, self.certain[:, 0])] = -EXCLUDED
        return score

    @cached_property
    def _voters(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return voters_of(self.laws.bigrams.T.tocsr()), voters_of(self.laws.bigrams)

    @cached_property
    def _surprisal(self) -> Floats:
        """By state: minus the log of its share of all bigrams."""
        counts = self.transitions.counts
        passing = np.bincount(self.transitions.target, counts.events - counts.last, self.transitions.states) + 0.5
        surprisal: Floats = -np.log(passing / passing.sum())
        return surprisal

    def _unseen_prior(self, source: Ints, target: Ints) -> Floats:
        """The log-probability that an unseen transition exists: the Good–Turing count, spread by degree."""
        seen = self.transitions
        singletons = np.count_nonzero(seen.counts.events == 1) + 0.5
        leaving, entering = (np.bincount(end, minlength=seen.states) + 0.5 for end in (seen.source, seen.target))
        expected = singletons * leaving[source] * entering[target] / (leaving.sum() * entering.sum())
        log_prior: Floats = np.log(expected / (1 + expected)) - 1
        return log_prior
