"""How far to trust shared ids when no times can check them."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.recovery.linking.cases.partners import ODD_CASES
from kinemap.alignment.recovery.linking.causes.by_order import Lattice
from kinemap.alignment.recovery.linking.causes.paired import Paired
from kinemap.alignment.recovery.linking.counts import totals
from kinemap.alignment.recovery.linking.timelines import Timeline
from kinemap.core.arrays import Floats
from kinemap.core.groups import numbered

BLOCK = 20_000  # cases
BANDS = np.array([0.5, 0.75, 0.9, 0.97, 0.99])  # quantiles of the scores of false pairs


def weigh_namesakes(paired: Paired, rng: np.random.Generator) -> tuple[Floats, float]:
    """The evidence in each pair's events, and the log-odds that an id which both logs have names one case.

    As in Storey's method, pairs that score like the lower half of false ones are half of the false pairs among them.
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
    is_telling = seen[0] < expected[0] * (1 - 3 / np.sqrt(len(real)))
    accidental = np.clip(seen[0] / expected[0] - ODD_CASES if is_telling else 0, 1 / (len(real) + 2), 1)
    ratio = np.maximum((seen / expected - accidental) / (1 - accidental), ODD_CASES)
    return np.log(ratio)[band], float(np.log((1 - accidental) / accidental))


def _scores(paired: Paired, rng: np.random.Generator) -> Floats:
    """How much better each case's changes predict its actions than the action before does; then another case's."""
    others = paired.actions.take(rng.permutation(len(paired)))
    both = replace(paired, changes=paired.changes.joined(paired.changes), actions=paired.actions.joined(others))
    lattice = Lattice(both)
    lattice.learn(np.r_[paired.to_learn_from(rng), np.zeros(len(paired), bool)], automatic_openings=0.5)
    scores: Floats = lattice.causes()[1] - _by_bigrams(both.actions, paired.laws)
    return scores.reshape(2, -1)


def _by_bigrams(actions: Timeline, laws: int) -> Floats:
    """By case: the log-likelihood of its actions, each given the one before, and of its end."""
    before = np.where(actions.opens, laws, np.roll(actions.token, 1))
    last = actions.offsets[1:] - 1
    before, law = np.r_[before, actions.token[last]], np.r_[actions.token, np.full(len(last), laws)]
    _, bigram = numbered(before * (laws + 1) + law)
    chance = np.bincount(bigram)[bigram] / np.bincount(before)[before]
    return totals(np.r_[actions.case, np.arange(len(last))], np.log(chance))
