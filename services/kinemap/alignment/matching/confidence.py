"""How sure each match is, once whole states may trade places.

The search grows sure of twins too: each law of a twin state vouches for the others. So here the laws only stay
grouped as they were matched, and belief propagation asks afresh which state each group stands for. Twins come out
even, and a state that only a few rare laws touch stays in doubt.
"""

import numpy as np
from scipy import sparse

from kinemap.alignment.matching.counts import Counts, positions
from kinemap.alignment.matching.features import Descriptions
from kinemap.alignment.matching.likelihood import Agreement
from kinemap.alignment.matching.pairing import row_maxima
from kinemap.alignment.matching.search import NEIGHBOURS, Beliefs, Candidates, Problem, Proposals
from kinemap.core.arrays import Floats, Ints

ROUNDS = 12
CAUTION = 0.7  # counts along a walk are not independent, so their log-likelihoods are discounted
STRONGEST = 20.0  # the most that one law can say about a state, in nats
UNLISTED = -3.0  # the log-likelihood of the totals of a state that no candidate mentions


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
    own = np.zeros(len(source))
    own[found.law[is_match]] = np.minimum(grouped, searched)[is_match]
    rival = np.where(is_match, 0, np.maximum(grouped, searched))
    rival *= np.minimum(1, (1 - own) / np.maximum(np.bincount(found.law, rival, len(own)), 1e-12))[found.law]
    # Where a rival comes out ahead of the match, neither is to be preferred.
    ahead = np.maximum(row_maxima(found.law, rival, len(own)), own)
    level = np.minimum((own + ahead) / 2, np.maximum(own, 0.5))
    return found, np.where(is_match, level[found.law], np.minimum(rival, 0.999 * level[found.law]))


def _propagate(problem: Problem, matches: Candidates, found: Candidates, groups: Ints, drift: float) -> Floats:
    """Marginals of the candidates. `groups` is 2 × laws: the group at each law's source, and at its target."""
    states, laws = problem.transitions.states, len(problem.laws)
    # An end is one side of one law; a slot is a state for an end; a guess is a state for a group.
    ends = np.concatenate([found.law, found.law + laws])
    slots, slot = np.unique(ends * states + np.concatenate([found.source, found.target]), return_inverse=True)
    end, state = np.divmod(slots, states)
    group_of_end = groups.ravel()
    guesses, guess = np.unique(group_of_end[end] * states + state, return_inverse=True)
    group = guesses // states
    opposite = np.roll(slot, len(found.law))

    totals = Agreement(
        _by_state(problem.laws, matches.law, matches.source, matches.target, states),
        _by_state(
            problem.transitions.counts,
            np.arange(len(problem.transitions)),
            problem.transitions.source,
            problem.transitions.target,
            states,
        ),
        drift,
    )
    prior = CAUTION * totals.of_tokens(group, guesses % states)
    floor = CAUTION * problem.unseen_score(drift) - np.log(states) * (1 - CAUTION)
    floor[problem.certain[:, 0]] = -np.inf
    floor = np.maximum(floor, -STRONGEST - np.log(states))
    score = CAUTION * problem.own_score(found, drift)
    score[np.isin(found.law, problem.certain[:, 0])] = 0
    odds = np.exp(np.minimum(score - floor[found.law], STRONGEST + np.log(states)))

    message = np.zeros(len(slots))
    for _ in range(ROUNDS):
        belief = prior + np.bincount(guess, message, len(guesses))
        top = np.maximum(row_maxima(group, belief, states), UNLISTED)
        weight = np.exp(belief - top[group])
        whole = np.bincount(group, weight, states) + states * np.exp(UNLISTED - top)
        elsewhere = np.maximum(whole[group_of_end] - np.bincount(end, weight[guess], 2 * laws), 0)
        cavity = weight[guess] * np.exp(-message)
        cavity /= (np.bincount(end, cavity, 2 * laws) + elsewhere + 1e-300)[end]
        message = np.log1p(np.bincount(slot, np.tile(odds, 2) * cavity[opposite], len(slots)))
    joint = odds * (cavity[slot] * cavity[opposite])[: len(odds)]
    marginals: Floats = joint / (1 + np.bincount(found.law, joint, laws))[found.law]
    return marginals


def _by_state(counts: Counts, token: Ints, source: Ints, target: Ints, states: int) -> Counts:
    """The visits, starts and stops of each state, from those of the tokens that join them."""
    first = np.bincount(source, counts.first[token], states).astype(float)
    visits = first + np.bincount(target, counts.events[token], states)
    return Counts(visits, first, np.bincount(target, counts.last[token], states), sparse.csr_array((states, states)))
