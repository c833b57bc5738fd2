"""What a lead in score is worth, given that the chain is only an approximation of a real system."""

import numpy as np

from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.verdict import DEPARTURE, FOLD
from kinemap.core.arrays import Floats, Ints

LOGISTIC = 1.7  # the logistic curve at 1.7 z is close to the normal one at z


def odds(best: Fit, rival: Fit, misfit: float, noise: float = 0.0) -> float:
    """The rival's odds against a fit of the same corpus, which is known to be wrong by `misfit` nats an event.

    A lead means less the more it varies between cases (Vuong 1989), and little if it is no more than the model's own
    error on the events in dispute, or than a false row could gain by patching that error. A score is also the
    height of a peak and not its mass, which leaves about half a nat open for each row that only one of the fits has.
    `noise` is any further error of the scores, in nats.
    """
    corpus, keys = best.problem.corpus, np.union1d(best.problem.chain.keys, rival.problem.chain.keys)
    gaps = best.likelihood.astype(np.float64) - rival.likelihood
    variance = corpus.cases @ (gaps - np.average(gaps, weights=corpus.cases)) ** 2 / LOGISTIC**2
    ours, theirs = by_key(best, keys), by_key(rival, keys)
    disputed = np.abs(ours - theirs).sum() / 2
    larger = np.maximum(ours, theirs)
    is_material = larger > np.maximum(DEPARTURE * larger.max(axis=1, keepdims=True), 1)
    rows = np.count_nonzero(is_material & (np.minimum(ours, theirs) < DEPARTURE * larger))
    patch = patch_scale(best, misfit * corpus.events)
    scale = np.sqrt(variance + (misfit * disputed) ** 2 + (rows / 2) ** 2 + patch**2 + noise**2)
    return float(np.exp(min(rival.score - best.score, 0) / scale))


def patch_scale(fit: Fit, misfit: float) -> float:
    """The nats of evidence that count as one, for a fit that is wrong by `misfit` nats in all.

    A false row can remove only the misfit of its own transition. If misfit is spread as events are, the transition of
    a random event holds Σ share² of it.
    """
    events = np.bincount(np.unique(fit.problem.chain.keys, return_inverse=True)[1], fit.counts.sum(axis=0))
    return FOLD + misfit * float(events @ events / max(events.sum(), 1) ** 2)


def by_key(fit: Fit, keys: Ints) -> Floats:
    """A fit's counts, as keys × (laws + 1)."""
    counts = np.zeros((len(keys), len(fit.counts)), np.float32)
    np.add.at(counts, np.searchsorted(keys, fit.problem.chain.keys), fit.counts.T)
    return counts
