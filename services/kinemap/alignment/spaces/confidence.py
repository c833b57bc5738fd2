"""A map's dictionary, and how sure each row is.

Every source has a best target, whether or not it has a counterpart. Decoys show what the best looks like without one:
they are paired sources with their own targets taken away (after Elias and Gygi's target-decoy search).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, logsumexp

from kinemap.alignment.spaces.maps import FOLDS, determined_rotation
from kinemap.alignment.spaces.neighbours import NEIGHBOURHOOD, SAMPLED_ROWS, csls, nearest
from kinemap.core.arrays import Floats, Ints, unit_rows

# In units of the mean cosine distance of matches. It had the best Brier score over word and graph embeddings.
TEMPERATURE = 0.25
LEAST_DISTANCE = 0.01  # or two copies of one space would have a temperature of 0
MOST_EXAMPLES = 2000  # of each class, for a logistic regression
WEIGHT_VARIANCE = 4.0  # a normal prior on the weight of a standardised feature, which separable classes need
MOST_LOG_ODDS = 15.0  # bounds the search for a prior
DICTIONARY_TOKENS = 200_000  # of each side; the exact search costs their product


@dataclass(frozen=True, eq=False)
class Matches:
    """Row i says that source token `source[i]` means target token `target[i]`. The most confident come first."""

    source: Ints
    target: Ints
    confidence: Floats


def best_targets(source: Floats, target: Floats) -> tuple[Ints, Floats]:
    """Each source's best target by CSLS in a common space, and the probability that it is right if any is.

    That is the geometric mean of two softmaxes: the target's share among the source's candidates, and the source's
    among the target's.
    """
    source, target = unit_rows(source), unit_rows(target)
    found = csls(source, target, NEIGHBOURHOOD)
    best = found.targets[:, 0]
    distance = 1 - float(np.einsum("ij,ij->i", source, target[best]).mean())
    temperature = TEMPERATURE * max(distance, LEAST_DISTANCE)
    forward, backward = found.target_scores / temperature, found.source_scores / temperature
    normalisers = (logsumexp(forward, axis=1) + logsumexp(backward, axis=1)[best]) / 2
    return best, np.exp(np.minimum(forward[:, 0] - normalisers, 0)).astype(np.float64)


def beyond_chance(
    source: Floats, target: Floats, best: Ints, given: Ints, fitted: Ints, rng: np.random.Generator
) -> Floats:
    """For each of the first sources, the posterior probability that it has a counterpart.

    The rows are centred, and not yet mapped. A row that repeats a given pair is tested against random pairs instead.
    """
    moved = _cross_fitted(source, target, fitted, rng)
    own = np.arange(len(best))
    is_given = np.isin(own * len(target) + best, given[:, 0] * len(target) + given[:, 1])
    probability = np.zeros(len(best))
    if is_given.any():
        at_random = rng.choice(given[:, 0], MOST_EXAMPLES), rng.integers(len(target), size=MOST_EXAMPLES)
        cosines, null = (
            np.einsum("ij,ij->i", moved[sources], target[targets])[:, None]
            for sources, targets in ((own[is_given], best[is_given]), at_random)
        )
        # Storey's estimate of the share of wrong pairs: half of them fall below the median of random ones.
        wrong = min(2 * (np.count_nonzero(cosines <= np.median(null)) + 1) / len(cosines), 1)
        probability[is_given] = expit(_log_ratio(cosines, null, cosines) - np.log(wrong))
    if not is_given.all() and len(anchors := _anchors(moved, target, given, fitted, rng)):
        absent, searched = anchors[:, 1], target[:DICTIONARY_TOKENS]
        two = nearest(moved[anchors[:, 0]], searched, 2)[1]
        decoys = _margins(moved, target, anchors[:, 0], np.where(two[:, 0] == absent, two[:, 1], two[:, 0]), absent)
        # A learned pair may be wrong, so those are the positive examples only if no pair was given.
        paired = np.unique((given if len(given) else fitted)[:, 0])[:MOST_EXAMPLES]
        firsts, rest = nearest(moved[paired], searched, 1)[1][:, 0], best[~is_given]
        positives = _margins(moved, target, paired, firsts, firsts)
        ratio = _log_ratio(positives, decoys, _margins(moved, target, own[~is_given], rest, rest))
        probability[~is_given] = expit(ratio + _prior_log_odds(ratio))
    return probability


def _cross_fitted(source: Floats, target: Floats, fitted: Ints, rng: np.random.Generator) -> Floats:
    """Cross-fitting: each source under a rotation fitted without its pair, as in many dimensions one overfits."""
    folds = rng.permutation(len(source)) % FOLDS
    moved = np.empty((len(source), target.shape[1]), np.float32)
    for fold in range(FOLDS):
        seen = fitted[folds[fitted[:, 0]] != fold]
        moved[folds == fold] = unit_rows(
            source[folds == fold] @ determined_rotation(source[seen[:, 0]], target[seen[:, 1]])
        )
    return moved


def _anchors(moved: Floats, target: Floats, given: Ints, fitted: Ints, rng: np.random.Generator) -> Ints:
    """The pairs to make decoys from: the given ones, and the half of the learned ones with the larger leads."""
    anchors, learned = given, fitted[~np.isin(fitted[:, 0], given[:, 0])]
    if len(learned):
        leads = _leads(moved[learned[:, 0]], target, learned[:, 1], learned[:, 1])
        anchors = np.vstack([given, learned[leads >= np.median(leads)]])
    return rng.permutation(anchors)[:MOST_EXAMPLES]


def _margins(moved: Floats, target: Floats, sources: Ints, chosen: Ints, absent: Ints) -> Floats:
    """Two features of each match: its lead, and its cosine less that of the target's nearest other source."""
    cosines, rows = nearest(target[chosen], moved[:SAMPLED_ROWS], 2)
    rival = np.where(rows[:, 0] == sources, cosines[:, 1], cosines[:, 0])
    margin = np.einsum("ij,ij->i", moved[sources], target[chosen]) - rival
    return np.column_stack([_leads(moved[sources], target, chosen, absent), margin])


def _leads(moved: Floats, target: Floats, chosen: Ints, absent: Ints) -> Floats:
    """Each source's cosine to its chosen target, less its mean cosine to the next ten, leaving out the absent one."""
    cosines, rows = nearest(moved, target[:SAMPLED_ROWS], NEIGHBOURHOOD + 2)
    counted = (rows != chosen[:, None]) & (rows != absent[:, None])
    counted &= counted.cumsum(axis=1) <= NEIGHBOURHOOD
    background = (cosines * counted).sum(axis=1) / counted.sum(axis=1)
    leads: Floats = np.einsum("ij,ij->i", moved, target[chosen]) - background
    return leads


def _log_ratio(positives: Floats, negatives: Floats, rows: Floats) -> Floats:
    """Each row's log likelihood ratio, by a logistic regression of the positive examples against the negative."""
    examples = np.vstack([positives, negatives]).astype(np.float64)
    centre, scale = examples.mean(axis=0), examples.std(axis=0) + 1e-6
    features, sign = (examples - centre) / scale, np.repeat([1.0, -1.0], [len(positives), len(negatives)])

    def loss(weights: Floats) -> float:
        fit = log_expit(sign * (features @ weights[1:] + weights[0])).sum()
        return float(weights[1:] @ weights[1:] / (2 * WEIGHT_VARIANCE) - fit)

    intercept, *slopes = minimize(loss, np.zeros(features.shape[1] + 1)).x
    ratio: Floats = (rows - centre) / scale @ slopes + intercept - np.log(len(positives) / len(negatives))
    return ratio


def _prior_log_odds(ratio: Floats) -> float:
    """Empirical Bayes: the mixture weight that best explains these log likelihood ratios, with add-one smoothing."""

    def loss(odds: float) -> float:
        share, rest = log_expit(odds), log_expit(-odds)
        return -float(np.logaddexp(share + ratio, rest).sum() + share + rest)

    return float(minimize_scalar(loss, bounds=(-MOST_LOG_ODDS, MOST_LOG_ODDS)).x)
