"""How sure each match is, once whole states may trade places.

The search grows sure of twins too: each law of a twin state vouches for the others. So here the laws only stay
grouped as they were matched, and belief propagation asks afresh which state each group stands for. Twins come out
even, and a state that only a few rare laws touch stays in doubt.
"""

import numpy as np
from scipy import sparse

from kinemap.alignment.matching.annealing import NEIGHBOURS
from kinemap.alignment.matching.counts import Counts, positions
from kinemap.alignment.matching.features import Descriptions
from kinemap.alignment.matching.likelihood import Agreement
from kinemap.alignment.matching.pairing import row_maxima
from kinemap.alignment.matching.problem import Candidates, Problem
from kinemap.alignment.matching.propagation import STRONGEST, Guesses, propagate
from kinemap.alignment.matching.search import Beliefs, Proposals
from kinemap.core.arrays import Bools, Floats, Ints

LEAST_DRIFT = 0.03  # no two real logs agree better, whatever their counts suggest
LEAST_RIVAL = 0.05  # the least confidence that earns a rival a row
MOST_CONFIDENT = 0.999  # only the user can make a row certain
CAUTION = 0.7  # counts along a walk are not independent, so their log-likelihoods are discounted


def confidence(
    problem: Problem, descriptions: Descriptions, beliefs: Beliefs, drift: float
) -> tuple[Candidates, Floats]:
    """Each matched law's transition and its rivals, with probabilities that sum to at most 1 a law."""
    matches = beliefs.matches
    source, target = np.full((2, len(problem.laws)), -1)
    source[matches.law], target[matches.law] = matches.source, matches.target
    proposals = Proposals(problem)
    keys = [beliefs.candidates.key, proposals.around(source, 0), proposals.around(target, 1)]
    found = problem.candidates(np.concatenate([*keys, problem.key_of(*descriptions.neighbours(NEIGHBOURS))]))
    found = found[np.flatnonzero(source[found.law] >= 0)]

    grouped = _propagate(problem, matches, found, np.stack([source, target]), drift)
    searched = np.zeros(len(grouped))
    listed = positions(found.key, beliefs.candidates.key)
    searched[listed[listed >= 0]] = beliefs.probability[listed >= 0]
    is_match = (found.source == source[found.law]) & (found.target == target[found.law])
    return found, reconciled(found.law, is_match, searched, grouped)


def reconciled(token: Ints, is_match: Bools, searched: Floats, grouped: Floats) -> Floats:
    """One probability for each candidate: a match is as sure as the less sure of the search and the propagation."""
    own = np.zeros(token.max(initial=0) + 1)
    own[token[is_match]] = np.minimum(grouped, searched)[is_match]
    rival = np.where(is_match, 0, np.maximum(grouped, searched))
    rival *= np.minimum(1, (1 - own) / np.maximum(np.bincount(token, rival, len(own)), 1e-12))[token]
    # Where a rival comes out ahead of the match, neither is to be preferred.
    level = ((own + np.maximum(row_maxima(token, rival, len(own)), own)) / 2)[token]
    return np.minimum(np.where(is_match, level, np.minimum(rival, 0.999 * level)), MOST_CONFIDENT)


def _propagate(problem: Problem, matches: Candidates, found: Candidates, groups: Ints, drift: float) -> Floats:
    """Marginals of the candidates. `groups` is 2 × laws: the group at each law's source, and at its target."""
    seen = problem.transitions
    keys = groups[:, found.law] * seen.states + np.stack([found.source, found.target])
    guessed, ends = np.unique(keys.ravel(), return_inverse=True)
    group, state = np.divmod(guessed, seen.states)
    totals = Agreement(
        _by_state(problem.laws, matches.law, matches.source, matches.target, seen.states),
        _by_state(seen.counts, np.arange(len(seen)), seen.source, seen.target, seen.states),
        drift,
    )
    guesses = Guesses(group, CAUTION * totals.of_tokens(group, state), seen.states)
    agreement = problem.agreement(drift)
    unseen = agreement.of_absence(problem.laws.events, seen.counts.events, seen.states**2)
    log_odds = link_odds(problem.own_score(found, agreement), unseen[found.law], seen.states)
    return propagate(guesses, found.law, ends.reshape(2, -1), log_odds)[1]


def link_odds(score: Floats, unseen: Floats, states: int) -> Floats:
    """A candidate's log odds against its link joining two states that have no transition."""
    floor = np.maximum(CAUTION * unseen - (1 - CAUTION) * np.log(states), -STRONGEST - np.log(states))
    log_odds: Floats = CAUTION * score - floor
    return log_odds


def _by_state(counts: Counts, token: Ints, source: Ints, target: Ints, states: int) -> Counts:
    """The visits, starts and stops of each state, from those of the tokens that join them."""
    first = np.bincount(source, counts.first[token], states).astype(float)
    visits = first + np.bincount(target, counts.events[token], states)
    return Counts(visits, first, np.bincount(target, counts.last[token], states), sparse.csr_array((states, states)))
