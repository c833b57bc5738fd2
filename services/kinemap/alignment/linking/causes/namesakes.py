"""Tests pairs that only equal ids link: is their order of events likelier than that of shuffled pairs?"""

from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.causes.by_order import Lattice
from kinemap.alignment.linking.causes.paired import Paired
from kinemap.alignment.linking.counts import STANDS_OUT, totals
from kinemap.alignment.linking.events import Events
from kinemap.core.arrays import Floats
from kinemap.core.groups import numbered

BLOCK = 20_000  # cases
BANDS = np.array([0.5, 0.75, 0.9, 0.97, 0.99])  # quantiles of the scores of false pairs
ODD_CASES = 0.01  # the share of true pairs that may fit as badly as false ones


def weigh_namesakes(paired: Paired, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """By pair: the match weight of its order, and the probability that it is one case.

    Storey's estimate gives the share of collisions: twice the share of pairs below the median of the shuffled ones.
    """
    count = len(paired) // BLOCK + 1
    block, scores = rng.permutation(len(paired)) % count, np.empty((2, len(paired)))
    for number in range(count):
        scores[:, block == number] = _scores(paired.take(np.flatnonzero(block == number)), rng)
    real, false = scores
    edges = np.quantile(false, BANDS) + 1e-9
    band = np.searchsorted(edges, real)
    seen = np.bincount(band, minlength=len(edges) + 1) / len(real)
    expected = (np.bincount(np.searchsorted(edges, false), minlength=len(edges) + 1) + 0.5) / (len(false) + 0.5)
    # Cases that are all alike score as false pairs do, and so can tell nothing against their ids.
    is_telling = seen[0] < expected[0] * (1 - STANDS_OUT / np.sqrt(len(real)))
    accidental = np.clip(seen[0] / expected[0] - ODD_CASES if is_telling else 0, 0.01 / (len(real) + 2), 1 - 1e-9)
    ratio = np.maximum((seen / expected - accidental) / (1 - accidental), ODD_CASES)[band]
    return np.log(ratio), 1 / (1 + accidental / (1 - accidental) / ratio)


def _scores(paired: Paired, rng: np.random.Generator) -> Floats:
    """2 × pairs, real and shuffled: the log-likelihood ratio of the actions given the changes, to a bigram model."""
    own = np.arange(len(paired))
    changes, actions = paired.changes.take(np.r_[own, own]), paired.actions.take(np.r_[own, rng.permutation(own)])
    lattice = Lattice(replace(paired, changes=changes, actions=actions))
    lattice.learn(np.r_[paired.to_learn_from(rng), np.zeros(len(paired), bool)], automatic_openings=0.5)
    scores: Floats = lattice.causes()[1] - _by_bigrams(actions, paired.laws)
    return scores.reshape(2, -1)


def _by_bigrams(actions: Events, laws: int) -> Floats:
    """By case: the log-likelihood of its actions, each given the one before, and of its end."""
    before = np.where(actions.opens, laws, np.roll(actions.kind, 1))
    last = actions.offsets[1:] - 1
    before, law = np.r_[before, actions.kind[last]], np.r_[actions.kind, np.full(len(last), laws)]
    _, bigram = numbered(before * (laws + 1) + law)
    chance = np.bincount(bigram)[bigram] / np.bincount(before)[before]
    return totals(np.r_[actions.case, np.arange(len(last))], np.log(chance))
