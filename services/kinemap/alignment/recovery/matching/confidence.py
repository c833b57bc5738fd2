"""How sure each match is, once whole states may trade places.

The search grows sure of twins too: each law of a twin state vouches for the others. So here the laws only stay
grouped as they were matched, and belief propagation asks afresh which state each group stands for. Twins come out
even, and a state that only a few rare laws touch stays in doubt.
"""

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.annealing import NEIGHBOURS
from kinemap.alignment.recovery.matching.counts import Counts, positions
from kinemap.alignment.recovery.matching.features import Descriptions
from kinemap.alignment.recovery.matching.likelihood import Agreement
from kinemap.alignment.recovery.matching.pairing import row_maxima
from kinemap.alignment.recovery.matching.problem import Candidates, Problem
from kinemap.alignment.recovery.matching.propagation import STRONGEST, Guesses, propagate
from kinemap.alignment.recovery.matching.search import Beliefs, Proposals
from kinemap.alignment.recovery.matching.symmetry import look_alikes
from kinemap.alignment.recovery.verdict import MOST_CONFIDENCE, RISK
from kinemap.core.arrays import Bools, Floats, Ints

LEAST_DRIFT = 0.03  # no two real logs agree better, whatever their counts suggest
LEAST_RIVAL = RISK  # the least confidence that earns a rival a row
TELLING_NAME = 0.2  # the similarity of spelling that breaks a symmetry
CAUTION = 0.7  # counts along a walk are not independent, so their log-likelihoods are discounted


def confidence(
    problem: Problem, descriptions: Descriptions, beliefs: Beliefs, classes: Ints, drift: float
) -> tuple[Candidates, Floats]:
    """Each matched law's transition and its rivals, with probabilities that sum to at most 1 a law.

    `classes` are from `symmetry_classes`.
    """
    matches, agreement = beliefs.matches, problem.agreement(drift)
    ends = np.full((2, len(problem.laws)), -1)
    ends[:, matches.law] = matches.source, matches.target
    proposals = Proposals(problem)
    keys = [beliefs.candidates.key, proposals.around(ends[0], 0), proposals.around(ends[1], 1)]
    keys.append(problem.key_of(*descriptions.neighbours(NEIGHBOURS)))
    twins, shares = _symmetric(problem, matches, classes)
    found = problem.candidates(np.concatenate([*keys, twins]))
    found = found[np.flatnonzero(ends[0, found.law] >= 0)]

    searched = np.zeros(len(found.key))
    listed = positions(found.key, beliefs.candidates.key)
    searched[listed[listed >= 0]] = beliefs.probability[listed >= 0]
    grouped = _propagate(problem, agreement, matches, found, _groups(problem, ends))
    place = positions(found.key, twins)
    ceiling = np.ones(len(problem.laws))
    ceiling[found.law[place[place >= 0]]] = shares[place >= 0]
    grouped = np.minimum(grouped, ceiling[found.law])
    grouped[place[place >= 0]] = shares[place >= 0]
    return found, reconciled(found.law, positions(matches.key, found.key) >= 0, searched, grouped)


def symmetry_classes(problem: Problem, matches: Candidates, drift: float) -> Ints:
    """By transition: its class under the symmetries that the hints leave standing, or -1."""
    known = np.isin(matches.law, problem.certain[:, 0])
    if problem.spelling:
        known |= problem.spelling.similarity(matches.law, matches.source, matches.target) > TELLING_NAME
    return look_alikes(problem.transitions, np.append(matches.source[known], matches.target[known]), drift)[0]


def reconciled(token: Ints, is_match: Bools, searched: Floats, grouped: Floats) -> Floats:
    """One probability for each candidate: a match is as sure as the less sure of the search and the propagation."""
    own = np.zeros(token.max(initial=0) + 1)
    own[token[is_match]] = np.minimum(grouped, searched)[is_match]
    rival = np.where(is_match, 0, np.maximum(grouped, searched))
    rival *= np.minimum(1, (1 - own) / np.maximum(np.bincount(token, rival, len(own)), 1e-12))[token]
    # Where a rival comes out ahead of the match, neither is to be preferred.
    level = ((own + np.maximum(row_maxima(token, rival, len(own)), own)) / 2)[token]
    merged: Floats = np.minimum(np.where(is_match, level, np.minimum(rival, MOST_CONFIDENCE * level)), MOST_CONFIDENCE)
    return merged


def link_odds(score: Floats, unseen: Floats, states: int) -> Floats:
    """A candidate's log odds against its link joining two states that have no transition."""
    floor = np.maximum(CAUTION * unseen - (1 - CAUTION) * np.log(states), -STRONGEST - np.log(states))
    log_odds: Floats = CAUTION * score - floor
    return log_odds


def _symmetric(problem: Problem, matches: Candidates, classes: Ints) -> tuple[Ints, Floats]:
    """The keys of the places where a symmetry could put a law as well as where it is, and each one's even share."""
    matches = matches[np.flatnonzero((matches.transition >= 0) & (classes[matches.transition] >= 0))]
    order = np.argsort(classes, kind="stable")
    first, beyond = (np.searchsorted(classes[order], classes[matches.transition], side) for side in ("left", "right"))
    size = beyond - first
    row, rank = np.nonzero(np.arange(round(1 / LEAST_RIVAL)) < np.where(size * LEAST_RIVAL <= 1, size, 0)[:, None])
    keys = np.append(matches.key, problem.key_of(matches.law[row], order[first[row] + rank]))
    return keys, 1 / np.append(size, size[row])


def _groups(problem: Problem, ends: Ints) -> Ints:
    """2 × laws: the group at each law's source and target, numbered as the state that it was matched to.

    An end that few of its bigrams tie to that group was put there only to fit the counts, and would vouch for it
    falsely. It becomes a group of its own, numbered after the states.
    """
    bigrams, laws = problem.laws.bigrams.tocoo(), len(problem.laws)
    ties = np.where(ends[1, bigrams.row] == ends[0, bigrams.col], 1, -0.5) * bigrams.data
    tied = np.stack([np.bincount(bigrams.col, ties, laws), np.bincount(bigrams.row, ties, laws)]) > 0
    return np.where(tied, ends, problem.transitions.states + np.arange(2 * laws).reshape(2, laws))


def _propagate(problem: Problem, agreement: Agreement, matches: Candidates, found: Candidates, groups: Ints) -> Floats:
    seen = problem.transitions
    keys = groups[:, found.law] * seen.states + np.stack([found.source, found.target])
    guessed, ends = np.unique(keys.ravel(), return_inverse=True)
    group, state = np.divmod(guessed, seen.states)
    totals = Agreement(
        _by_state(problem.laws, matches.law, matches.source, matches.target, seen.states),
        _by_state(seen.counts, np.arange(len(seen)), seen.source, seen.target, seen.states),
        agreement.drift,
    )
    score, whole = np.zeros(len(group)), group < seen.states
    score[whole] = CAUTION * totals.of_tokens(group[whole], state[whole])
    unseen = agreement.of_absence(problem.laws.events, seen.counts.events, seen.states**2)
    log_odds = link_odds(problem.own_score(found, agreement), unseen[found.law], seen.states)
    return propagate(Guesses(group, score, seen.states), found.law, ends.reshape(2, -1), log_odds)[1]


def _by_state(counts: Counts, token: Ints, source: Ints, target: Ints, states: int) -> Counts:
    """The visits, starts and stops of each state, from those of the tokens that join them."""
    first = np.bincount(source, counts.first[token], states).astype(float)
    visits = first + np.bincount(target, counts.events[token], states)
    last = np.bincount(target, counts.last[token], states).astype(float)
    return Counts(visits, first, last, sparse.csr_array((states, states)))
