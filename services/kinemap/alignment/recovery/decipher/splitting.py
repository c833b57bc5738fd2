"""State splitting by predecessor, where the state log is not first-order: a reopened case is not like a new one.

Otherwise EM uses rare states to carry that memory, and puts laws on transitions that they never take.
"""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from kinemap.alignment.recovery.transitions import gaps_of
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

DWELL_BINS = 4
MOST_SPLITS = 16  # the strongest are kept, as each adds a state to every pass


def split_states(log: Log) -> tuple[Log, Ints]:
    """The log with a further state for each way into one that changes what follows; and each state's original."""
    size, before = len(log.vocabulary), log.followed()
    came, goes = np.full((2, len(log.tokens)), size)
    came[before + 1], goes[before] = log.tokens[before], log.tokens[before + 1]
    dwell = np.roll(gaps_of(log), -1)
    order = np.argsort(log.tokens, kind="stable")
    splits = []
    for visits in np.split(order, np.cumsum(log.counts())[:-1]):
        while len(visits):
            gain, way = _best_split(came[visits], goes[visits], dwell[visits], size)
            if gain <= 0:
                break
            splits.append((gain, visits[came[visits] == way]))
            visits = visits[came[visits] != way]
    tokens, original = log.tokens.copy(), list(range(size))
    for _, visits in sorted(splits, key=lambda split: -split[0])[:MOST_SPLITS]:
        tokens[visits] = len(original)
        original.append(int(log.tokens[visits[0]]))
    return replace(log, tokens=tokens, vocabulary=[log.vocabulary[i] for i in original]), np.array(original)


def _best_split(came: Ints, goes: Ints, dwell: Floats, edge: int) -> tuple[float, int]:
    """The predecessor that best predicts the exit, and its gain. `edge` stands for a case's start and its end."""
    ways, way = np.unique(came, return_inverse=True)
    if len(ways) < 2:
        return 0.0, edge
    # Cases that end by age seldom end in their first state, which says nothing of the state.
    going, later = goes != edge, came != edge
    gains = _gains(way[going], goes[going], len(ways)) + _gains(way[later], going[later], len(ways))
    if (timed := ~np.isnan(dwell)).any():
        bins = np.searchsorted(np.quantile(dwell[timed], np.arange(1, DWELL_BINS) / DWELL_BINS), dwell[timed])
        gains += _gains(way[timed], bins, len(ways))
    best = int(np.argmax(gains - np.bincount(way) / len(way) / 2))  # of two ways, the rarer gets the new state
    return float(gains[best]), int(ways[best])


def _gains(way: Ints, outcome: Ints, ways: int) -> Floats:
    """By predecessor: the log-likelihood ratio for a distribution of its own, less log(n) for each parameter.

    That is twice the BIC penalty, since the law log has to fit a row for each new transition too.
    """
    kinds, kind = np.unique(outcome, return_inverse=True)
    own = np.bincount(way * len(kinds) + kind, minlength=ways * len(kinds)).reshape(ways, len(kinds))
    whole = own.sum(axis=0, keepdims=True)

    def likelihood(counts: Ints) -> Floats:
        nats: Floats = xlogy(counts, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=1)
        return nats

    penalty = max(len(kinds) - 1, 0) * np.log(len(way) + 1)
    gains: Floats = likelihood(own) + likelihood(whole - own) - likelihood(whole) - penalty
    return gains
