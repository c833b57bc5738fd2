"""From histories to a searchable space of their moments."""

from dataclasses import replace

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel
from kinemap.embedding.cases import endings, regression, sampling
from kinemap.embedding.cases.describing import describe
from kinemap.index.cells import partition
from kinemap.moments.features import Encoder
from kinemap.moments.histories import Histories, Moments
from kinemap.moments.space import MomentSpace, Precedents

MOST_MOMENTS = 2_000_000


def train(log: Histories, rng: np.random.Generator, most: int = MOST_MOMENTS) -> tuple[MomentSpace, Floats]:
    """The space, and the horizons at which it was fitted."""
    patience = endings.patience(log)
    if log.by_steps:  # a case that is over stays as it is, and any other is censored at its last row
        log = replace(log, seen_until=np.where(patience[log.state[log.last]] == 0, np.inf, log.time[log.last]))
    wait = sampling.typical_wait(log)
    horizons = sampling.horizons(log, wait)
    moments, exposure = sampling.sample(log, patience, wait, most, rng)
    encoder = regression.fit(log, describe(log, wait), moments, horizons, rng)
    return MomentSpace(log, patience, encoder, _indexed(log, encoder, moments, exposure, rng)), horizons


def _indexed(
    log: Histories, encoder: Encoder, moments: Moments, exposure: Floats, rng: np.random.Generator
) -> Precedents:
    state = log.state[moments.row]
    order = stable_order(state)
    vectors = encoder.vectors(log, moments.take(order))
    first, rngs = offsets_of(np.bincount(state, minlength=len(log.states))), rng.spawn(len(log.states))

    def sort_by_cell(each: int) -> tuple[Floats, Ints]:
        span, own = slice(first[each], first[each + 1]), rngs[each]
        centres, cell = partition(vectors[span], own)
        shuffled = own.permutation(len(cell))  # or the order of the log would break ties between equal vectors
        by_cell = shuffled[stable_order(cell[shuffled])]
        order[span], vectors[span] = order[span][by_cell], vectors[span].take(by_cell, 0)
        return centres.copy(), np.bincount(cell, minlength=len(centres))

    centres, sizes = zip(*in_parallel(sort_by_cell, range(len(log.states))), strict=True)
    first_cell = offsets_of(np.array([len(each) for each in sizes]))
    return Precedents(
        *moments.take(order), exposure[order], vectors, np.concatenate(centres), np.concatenate(sizes), first_cell
    )
