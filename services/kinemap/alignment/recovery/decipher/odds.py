"""Odds between two fits, tempered because the chain is a misspecified model of a real system."""

import numpy as np

from kinemap.alignment.recovery.decipher.fitting import MINOR, Fit
from kinemap.core.arrays import Floats, Ints

LOGISTIC = 1.7  # the logistic curve at 1.7 z is close to the normal one at z
BASE_TEMPERATURE = 2.0  # nats; a stated allowance for a model with no measured misfit


def odds(best: Fit, rival: Fit, misfit: float, noise: float = 0.0) -> float:
    """The rival's odds against a fit of the same corpus, which is known to be wrong by `misfit` nats an event.

    The difference in score is divided by its standard error. That combines the variance between cases (Vuong 1989),
    the misfit of the events in dispute, the `temperature_of` the fit, half a nat of Occam factor for each row that
    only one fit has, and any further `noise` in nats.
    """
    corpus, keys = best.model.corpus, np.union1d(best.model.chain.keys, rival.model.chain.keys)
    gaps = best.likelihood.astype(np.float64) - rival.likelihood
    variance = corpus.cases @ (gaps - np.average(gaps, weights=corpus.cases)) ** 2 / LOGISTIC**2
    ours, theirs = by_key(best, keys), by_key(rival, keys)
    disputed = np.abs(ours - theirs).sum() / 2
    larger = np.maximum(ours, theirs)
    is_material = larger > np.maximum(MINOR * larger.max(axis=1, keepdims=True), 1)
    rows = np.count_nonzero(is_material & (np.minimum(ours, theirs) < MINOR * larger))
    temperature = temperature_of(best, misfit * corpus.events)
    scale = np.sqrt(variance + (misfit * disputed) ** 2 + (rows / 2) ** 2 + temperature**2 + noise**2)
    return float(np.exp(min(rival.score - best.score, 0) / scale))


def temperature_of(fit: Fit, misfit: float) -> float:
    """The divisor of log-likelihood ratios, for a fit that is wrong by `misfit` nats in all.

    A false row can remove only the misfit of its own transition. If misfit is spread as events are, the transition of
    a random event holds Σ share² of it.
    """
    events = np.bincount(np.unique(fit.model.chain.keys, return_inverse=True)[1], fit.counts.sum(axis=0))
    return BASE_TEMPERATURE + misfit * float(events @ events / max(events.sum(), 1) ** 2)


def by_key(fit: Fit, keys: Ints) -> Floats:
    """A fit's counts, as keys × (laws + 1)."""
    counts = np.zeros((len(keys), len(fit.counts)), np.float32)
    np.add.at(counts, np.searchsorted(keys, fit.model.chain.keys), fit.counts.T)
    return counts
