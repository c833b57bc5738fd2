"""The marginal probability of each match, allowing for whole states to be exchanged.

The search is overconfident about twins (states that nothing tells apart), as the laws of one state reinforce each
other. So the laws are grouped by the state they were matched to, and belief propagation labels the groups afresh.
"""

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.annealing import NEIGHBOURS
from kinemap.alignment.recovery.matching.counts import Counts, positions
from kinemap.alignment.recovery.matching.features import Features
from kinemap.alignment.recovery.matching.likelihood import CountLikelihood
from kinemap.alignment.recovery.matching.model import Candidates, MatchModel
from kinemap.alignment.recovery.matching.pairing import row_maxima
from kinemap.alignment.recovery.matching.propagation import STRONGEST, Labels, propagate
from kinemap.alignment.recovery.matching.search import Beliefs, Proposals
from kinemap.alignment.recovery.matching.symmetry import orbits
from kinemap.alignment.recovery.verdict import LEAST_LISTED, MOST_CONFIDENCE
from kinemap.core.arrays import Bools, Floats, Ints

# Tuned on benchmarks.recovery and benchmarks.verdicts.
LEAST_DRIFT = 0.03  # a floor on the estimated drift, as real logs are always overdispersed
TELLING_NAME = 0.2  # the similarity of spelling that breaks a symmetry
RUNNER_UP = 0.999  # the factor that keeps a tied rival below its match
TEMPERING = 0.7  # counts along a walk are not independent, so their log-likelihoods are discounted


def confidence(
    model: MatchModel, features: Features, beliefs: Beliefs, classes: Ints, drift: float
) -> tuple[Candidates, Floats]:
    """Each matched law's transition and its rivals, with probabilities that sum to at most 1 a law.

    `classes` are from `symmetry_classes`.
    """
    matches, likelihood = beliefs.matches, model.likelihood(drift)
    ends = np.full((2, len(model.laws)), -1)
    ends[:, matches.law] = matches.source, matches.target
    proposals = Proposals(model)
    keys = [beliefs.candidates.key, proposals.around(ends[0], 0), proposals.around(ends[1], 1)]
    keys.append(model.key_of(*features.neighbours(NEIGHBOURS)))
    twins, shares = _symmetric(model, matches, classes)
    found = model.candidates(np.concatenate([*keys, twins]))
    found = found[np.flatnonzero(ends[0, found.law] >= 0)]

    searched = np.zeros(len(found.key))
    listed = positions(found.key, beliefs.candidates.key)
    searched[listed[listed >= 0]] = beliefs.probability[listed >= 0]
    grouped = _propagate(model, likelihood, matches, found, _groups(model, ends))
    place = positions(found.key, twins)
    ceiling = np.ones(len(model.laws))
    ceiling[found.law[place[place >= 0]]] = shares[place >= 0]
    grouped = np.minimum(grouped, ceiling[found.law])
    grouped[place[place >= 0]] = shares[place >= 0]
    return found, reconciled(found.law, positions(matches.key, found.key) >= 0, searched, grouped)


def symmetry_classes(model: MatchModel, matches: Candidates, drift: float) -> Ints:
    """By transition: its class under the symmetries that no hint breaks, or -1."""
    known = np.isin(matches.law, model.certain[:, 0])
    if model.spelling:
        known |= model.spelling.similarity(matches.law, matches.source, matches.target) > TELLING_NAME
    return orbits(model.transitions, np.append(matches.source[known], matches.target[known]), drift)[0]


def reconciled(token: Ints, is_match: Bools, searched: Floats, grouped: Floats) -> Floats:
    """One probability for each candidate: the lesser of the two estimates for a match, and the greater for a rival."""
    own = np.zeros(token.max(initial=0) + 1)
    own[token[is_match]] = np.minimum(grouped, searched)[is_match]
    rival = np.where(is_match, 0, np.maximum(grouped, searched))
    rival *= np.minimum(1, (1 - own) / np.maximum(np.bincount(token, rival, len(own)), 1e-12))[token]
    # Pool a match with a rival that exceeds it, as isotonic regression would, so that the match still ranks first.
    level = ((own + np.maximum(row_maxima(token, rival, len(own)), own)) / 2)[token]
    merged: Floats = np.minimum(np.where(is_match, level, np.minimum(rival, RUNNER_UP * level)), MOST_CONFIDENCE)
    return merged


def link_odds(score: Floats, unseen: Floats, states: int) -> Floats:
    """A candidate's log odds against its link joining two states that have no transition."""
    floor = np.maximum(TEMPERING * unseen - (1 - TEMPERING) * np.log(states), -STRONGEST - np.log(states))
    log_odds: Floats = TEMPERING * score - floor
    return log_odds


def _symmetric(model: MatchModel, matches: Candidates, classes: Ints) -> tuple[Ints, Floats]:
    """The keys of each law's transitions in the orbit of its match, and 1 / the size of that orbit."""
    matches = matches[np.flatnonzero((matches.transition >= 0) & (classes[matches.transition] >= 0))]
    order = np.argsort(classes, kind="stable")
    first, beyond = (np.searchsorted(classes[order], classes[matches.transition], side) for side in ("left", "right"))
    size = beyond - first
    row, rank = np.nonzero(np.arange(round(1 / LEAST_LISTED)) < np.where(size * LEAST_LISTED <= 1, size, 0)[:, None])
    keys = np.append(matches.key, model.key_of(matches.law[row], order[first[row] + rank]))
    return keys, 1 / np.append(size, size[row])


def _groups(model: MatchModel, ends: Ints) -> Ints:
    """2 × laws: the group at each law's source and target, numbered as the state that it was matched to.

    An end that under a third of its bigrams connect to that group was matched on counts alone, and is no evidence for
    the group. It becomes a group of its own, numbered after the states.
    """
    bigrams, laws = model.laws.bigrams.tocoo(), len(model.laws)
    ties = np.where(ends[1, bigrams.row] == ends[0, bigrams.col], 1, -0.5) * bigrams.data
    tied = np.stack([np.bincount(bigrams.col, ties, laws), np.bincount(bigrams.row, ties, laws)]) > 0
    return np.where(tied, ends, model.transitions.states + np.arange(2 * laws).reshape(2, laws))


def _propagate(
    model: MatchModel, likelihood: CountLikelihood, matches: Candidates, found: Candidates, groups: Ints
) -> Floats:
    seen = model.transitions
    keys = groups[:, found.law] * seen.states + np.stack([found.source, found.target])
    labelled, ends = np.unique(keys.ravel(), return_inverse=True)
    group, state = np.divmod(labelled, seen.states)
    totals = CountLikelihood(
        _by_state(model.laws, matches.law, matches.source, matches.target, seen.states),
        _by_state(seen.counts, np.arange(len(seen)), seen.source, seen.target, seen.states),
        likelihood.drift,
    )
    score, whole = np.zeros(len(group)), group < seen.states
    score[whole] = TEMPERING * totals.of_tokens(group[whole], state[whole])
    unseen = likelihood.of_absence(model.laws.events, seen.counts.events, seen.states**2)
    log_odds = link_odds(model.own_score(found, likelihood), unseen[found.law], seen.states)
    return propagate(Labels(group, score, seen.states), found.law, ends.reshape(2, -1), log_odds)[1]


def _by_state(counts: Counts, token: Ints, source: Ints, target: Ints, states: int) -> Counts:
    """The visits, starts and stops of each state, from those of the tokens that join them."""
    first = np.bincount(source, counts.first[token], states).astype(float)
    visits = first + np.bincount(target, counts.events[token], states)
    last = np.bincount(target, counts.last[token], states).astype(float)
    return Counts(visits, first, last, sparse.csr_array((states, states)))
