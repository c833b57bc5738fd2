"""Paired comparisons of the best fit with neighbours that differ from it in a few rows.

Unconverged EM leaves residues on every row, so fits that were searched for different lengths differ by many nats even
if they tie. Variants share the best fit's residues and get the same passes, so that this error cancels.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Start, fit, in_lanes
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.search_pair import BUDGET, LEAST_GAIN
from kinemap.alignment.recovery.decipher.symmetry import exchanged, near_symmetries
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats, Ints

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
ROUNDS = 3
LEAST_WIN = 2.0  # nats by which a variant must beat the best fit to earn a further round
REFITS = 2  # passes of EM
MOST_EXCHANGES = 6 * LANES
FILLS = 2, 3  # the fewest and the most batches of LANES variants in a round


def variants_of(best: Fit, rivals: list[Fit], rng: np.random.Generator) -> list[Fit]:
    """The best fit with regions taken from rivals of its structure, symmetric states exchanged, or minor laws dropped.

    A round starts from the last one's winner. Scores are moved so that its unchanged copy keeps its score.
    """
    model = best.model
    most = min(MOST_EXCHANGES, LANES * (1 + len(model.chain.source) // 50))
    exchanges: Iterable[Floats] = (exchanged(best.emission, pairs) for pairs in near_symmetries(best, most))
    rivals = [rival for rival in rivals if rival.model.chain.structure == model.chain.structure]
    round_work = FILLS[1] * (REFITS + 1) * model.work(len(model.corpus.laws))
    for _ in range(int(np.clip(math.ceil(BUDGET / 10 / round_work), 1, ROUNDS))):
        starts = moves.prunings(best)
        changed = chain(exchanges, *(_grafts(best, rival) for rival in rivals))
        starts += [Start(emission, best.chances) for emission in _screened(best, changed, len(starts))]
        batches = (starts[first : first + LANES] for first in range(0, len(starts), LANES))
        found = [one for batch in batches for one in fit(model, batch, 0, REFITS, rng)]
        rivals = [replace(one, score=one.score - found[0].score + best.score) for one in found]
        best, exchanges = max(rivals, key=lambda one: one.score), []
        if best.score < rivals[0].score + LEAST_WIN:
            break
    return rivals


def _grafts(best: Fit, rival: Fit) -> Iterator[Floats]:
    """Crossover: the rival's commonest laws on each connected component of differing rows, and on all of them."""
    rows = best.model.chain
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
    """Screening by likelihood before any refit, with one for each labelling. `taken` lanes are already in use."""
    changes: dict[bytes, tuple[Ints, Floats]] = {}  # whole emissions would take hundreds of megabytes
    for emission in chain([best.emission], emissions):
        rows = np.flatnonzero((emission != best.emission).any(axis=0))
        changes.setdefault(emission.argmax(axis=0).tobytes(), (rows, emission[:, rows]))

    def applied(rows: Ints, columns: Floats) -> Floats:
        emission = best.emission.copy()
        emission[:, rows] = columns
        return emission

    model, listed, scores = best.model, list(changes.values()), []
    for first in range(0, len(listed), LANES):
        starts = [Start(applied(*change), model.chain.choices.prior) for change in listed[first : first + LANES]]
        trellis = model.trellis(*in_lanes(model, starts), len(model.corpus.laws) / 3)
        scores += (model.corpus.cases @ trellis.likelihood(model.corpus)).tolist()
    losses = scores[0] - np.array(scores[1 : len(listed)])
    fills = np.clip(math.ceil((taken + np.count_nonzero(losses < 2 * LEAST_GAIN)) / LANES), *FILLS)
    return [applied(*listed[1 + i]) for i in np.argsort(losses, kind="stable")[: fills * LANES - taken].tolist()]
