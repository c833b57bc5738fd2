"""Which of a fit's openings are real. The first action of a truncated case looks like one."""

import numpy as np

from kinemap.alignment.recovery.decipher.fitting import MINOR, Fit
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints

SELDOM = 0.02  # of a law's openings; tuned on benchmarks.deciphering and the design systems of benchmarks.apart


def unopened_share(best: Fit, *, is_cohort: bool) -> float:
    """The share of cases that the fit reads as beginning in the middle, or that have a false opening.

    `cuts.began_earlier` cannot say this, as it needs states. In a cohort every case may be truncated, and the fit then
    takes their first actions for openings, so any law that also makes changes is suspect.
    """
    chain, corpus = best.model.chain, best.model.corpus
    misread = best.counts[false_openings(best.counts, chain.source, chain.target)].sum()
    if is_cohort:
        misread = max(misread, _doubtful_openings(best))
    return min(float(best.usage[chain.cut] + misread) / max(float(corpus.cases @ (corpus.position == 0)), 1), 1)


def false_openings(counts: Floats, source: Ints, target: Ints) -> Bools:
    """Laws × rows: openings by a law that more often reaches the same state from another, so the case was cut."""
    opening, arriving = source == NO_STATE, np.zeros((target.max(initial=0) + 1, len(counts)))
    np.add.at(arriving, target[~opening], counts.T[~opening])
    is_false: Bools = opening & (counts < arriving[target].T)
    return is_false


def _doubtful_openings(best: Fit) -> float:
    """The opening events whose law also changes the state of a case under way, however seldom."""
    chain = best.model.chain
    opening = chain.source == NO_STATE
    major = best.counts * (best.counts > MINOR * best.counts.sum(axis=0))
    changes = major[:, ~opening & (chain.source != chain.target)].sum(axis=1)
    opens = best.counts[:, opening].sum(axis=1)
    return float(opens[changes > SELDOM * opens].sum())
