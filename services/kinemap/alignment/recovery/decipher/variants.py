"""Rivals that differ from the best fit in a few rows, and are scored on equal terms with it.

EM leaves traces of wrong laws on every row, so fits that were searched for different lengths differ by many nats, and a
tie looks like a lead. Variants share the best fit's traces, and all get the same passes.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess, fit, in_lanes
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.race import BUDGET, GAIN
from kinemap.alignment.recovery.decipher.symmetry import exchanged, look_alikes
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats, Ints

ROUNDS = 3
LEAST_WIN = 2.0  # nats by which a variant must beat the best fit to earn a further round
REFITS = 2  # passes of EM
MOST_EXCHANGES = 6 * LANES
FILLS = 2, 3  # the fewest and the most times that a round fills the lanes


def variants_of(best: Fit, rivals: list[Fit], rng: np.random.Generator) -> list[Fit]:
    """The best fit with regions taken from rivals of its form, look-alike states exchanged, or minor laws dropped.

    A round starts from the last one's winner. Scores are moved so that its unchanged copy keeps its score.
    """
    problem = best.problem
    most = min(MOST_EXCHANGES, LANES * (1 + len(problem.chain.source) // 50))
    exchanges: Iterable[Floats] = (exchanged(best.emission, pairs) for pairs in look_alikes(best, most))
    rivals = [rival for rival in rivals if rival.problem.chain.form == problem.chain.form]
    round_work = FILLS[1] * (REFITS + 1) * problem.work(len(problem.corpus.laws))
    for _ in range(int(np.clip(math.ceil(BUDGET / 10 / round_work), 1, ROUNDS))):
        guesses = moves.prunings(best)
        changed = chain(exchanges, *(_grafts(best, rival) for rival in rivals))
        guesses += [Guess(emission, best.chances) for emission in _screened(best, changed, len(guesses))]
        batches = (guesses[first : first + LANES] for first in range(0, len(guesses), LANES))
        found = [one for batch in batches for one in fit(problem, batch, 0, REFITS, rng)]
        rivals = [replace(one, score=one.score - found[0].score + best.score) for one in found]
        best, exchanges = max(rivals, key=lambda one: one.score), []
        if best.score < rivals[0].score + LEAST_WIN:
            break
    return rivals


def _grafts(best: Fit, rival: Fit) -> Iterator[Floats]:
    """The best fit with the rival's commonest laws where they differ: on each connected set of rows, and on all."""
    rows = best.problem.chain
    is_used = np.maximum(best.counts.sum(axis=0), rival.counts.sum(axis=0)) > 1
    differs = is_used & (best.counts.argmax(axis=0) != rival.counts.argmax(axis=0))
    source = np.where(rows.source == NO_STATE, rows.target, rows.source)
    links = sparse.coo_array((differs[differs], (source[differs], rows.target[differs])), (rows.states,) * 2)
    region = connected_components(links, directed=False)[1][source]
    theirs = np.where(rival.emission < rival.emission.max(axis=0), moves.lowered(rival.emission), rival.emission)
    for number in np.unique(region[differs]):
        yield np.where(differs & (region == number), theirs, best.emission)
    yield np.where(differs, theirs, best.emission)


def _screened(best: Fit, emissions: Iterable[Floats], taken: int) -> list[Floats]:
    """One for each answer, and of those the best as they stand. `taken` is the number of lanes already in use."""
    changes: dict[bytes, tuple[Ints, Floats]] = {}  # whole emissions would take hundreds of megabytes
    for emission in chain([best.emission], emissions):
        rows = np.flatnonzero((emission != best.emission).any(axis=0))
        changes.setdefault(emission.argmax(axis=0).tobytes(), (rows, emission[:, rows]))

    def applied(rows: Ints, columns: Floats) -> Floats:
        emission = best.emission.copy()
        emission[:, rows] = columns
        return emission

    problem, listed, scores = best.problem, list(changes.values()), []
    for first in range(0, len(listed), LANES):
        guesses = [Guess(applied(*change), problem.chain.choices.prior) for change in listed[first : first + LANES]]
        trellis = problem.trellis(*in_lanes(problem, guesses), len(problem.corpus.laws) / 3)
        scores += (problem.corpus.cases @ trellis.likelihood(problem.corpus)).tolist()
    losses = scores[0] - np.array(scores[1 : len(listed)])
    fills = np.clip(math.ceil((taken + np.count_nonzero(losses < 2 * GAIN)) / LANES), *FILLS)
    return [applied(*listed[1 + i]) for i in np.argsort(losses)[: fills * LANES - taken].tolist()]
