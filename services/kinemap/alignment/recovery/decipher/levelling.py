"""Puts the rivals of the best fit on equal terms with it.

EM leaves traces of wrong laws on every row, so fits that were searched for different lengths differ by many nats, and a
tie looks like a lead. Here each rival is the best fit with one region changed, and all get the same passes.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess, in_lanes
from kinemap.alignment.recovery.decipher.island import Island
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.race import BUDGET, GAIN
from kinemap.alignment.recovery.decipher.symmetry import exchanged, look_alikes
from kinemap.alignment.recovery.verdict import FOLD
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats

ROUNDS = 3  # a further one follows only if a rival wins
PASSES = 2
MOST_EXCHANGES = 6 * LANES
FILLS = 2, 3  # the fewest and the most times that a round fills the lanes


def levelled(island: Island, fits: list[Fit]) -> list[Fit]:
    """Replaces fits of the island's form by the best one and its variants.

    Those have a region from another of the fits, look-alike states exchanged, or minor laws dropped.
    """
    best, chain = island.best, island.problem.chain
    most, started = min(MOST_EXCHANGES, LANES * (1 + len(chain.source) // 50)), island.work
    changed = [exchanged(best.emission, pairs) for pairs in look_alikes(best, most)]
    for _ in range(ROUNDS):
        changed += [emission for fit in sorted(fits, key=lambda one: -one.score) for emission in _grafts(best, fit)]
        pruned = [guess.emission for guess in moves.prunings(best)]  # the first is the best fit as it is
        guesses = [Guess(one, chain.choices.prior) for one in pruned + _screened(best, changed, len(pruned))]
        lanes = [guesses[first : first + LANES] for first in range(0, len(guesses), LANES)]
        fits = [fit for some in lanes for fit in island.attempt(some, batches=0, passes=PASSES)]
        best, changed = max(fits, key=lambda one: one.score), []
        if best.score < fits[0].score + FOLD or island.work - started > BUDGET / 10:
            break
    return fits


def _grafts(best: Fit, rival: Fit) -> list[Floats]:
    """The best fit with the rival's commonest laws where they differ: on each connected set of rows, and on all."""
    chain = best.problem.chain
    is_used = np.maximum(best.counts.sum(axis=0), rival.counts.sum(axis=0)) > 1
    differs = is_used & (best.counts.argmax(axis=0) != rival.counts.argmax(axis=0))
    if not differs.any():
        return []
    source = np.where(chain.source == NO_STATE, chain.target, chain.source)
    links = sparse.coo_array((differs[differs], (source[differs], chain.target[differs])), (chain.states,) * 2)
    region = connected_components(links, directed=False)[1][source]
    regions = [differs & (region == number) for number in np.unique(region[differs])]
    theirs = np.where(rival.emission < rival.emission.max(axis=0), moves.lowered(rival.emission), rival.emission)
    return [np.where(rows, theirs, best.emission) for rows in [*regions, differs]]


def _screened(best: Fit, emissions: list[Floats], taken: int) -> list[Floats]:
    """One for each answer, and of those the best as they stand: all that nearly tie, and enough to fill the lanes.

    So many lanes are `taken` already.
    """
    answers: dict[bytes, Floats] = {}
    for emission in best.emission, *emissions:
        answers.setdefault(emission.argmax(axis=0).tobytes(), emission)
    problem, listed, scores = best.problem, list(answers.values()), []
    for first in range(0, len(listed), LANES):
        guesses = [Guess(emission, problem.chain.choices.prior) for emission in listed[first : first + LANES]]
        trellis = problem.trellis(*in_lanes(problem, guesses), len(problem.corpus.laws) / 3)
        scores += (problem.corpus.cases @ trellis.likelihood(problem.corpus)).tolist()
    losses = scores[0] - np.array(scores[1 : len(listed)])
    fills = np.clip(math.ceil((taken + np.count_nonzero(losses < 2 * GAIN)) / LANES), *FILLS)
    return [listed[1 + i] for i in np.argsort(losses)[: fills * LANES - taken].tolist()]
