"""Gives cases, states, laws and column values their vectors in the space of moments."""

from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import kernel
from kinemap.core.space import Partition, Space
from kinemap.embedding.cases.describing import LEAST_CASES
from kinemap.moments.histories import NONE
from kinemap.moments.outline import Outline
from kinemap.moments.space import MomentSpace, are_over, present

MOST_VALUES = 1000  # of a column
OUTLINED = 1500


def landmarks(space: MomentSpace, with_laws: bool) -> Space:
    """An open case is where it stands, and one that is over is the mean of its moments. The rest are means too."""
    log, row, vectors = space.log, space.precedents.row, space.precedents.vectors
    cases, counts = _means(vectors, space.case, len(log.cases))
    standing = np.flatnonzero(~space.is_over | (counts == 0))
    cases[standing] = space.encoder.vectors(log, present(log, space.patience, standing)[0])
    found = {"case": Partition(log.cases, cases), "state": _partition(log.states, vectors, log.state[row])}
    if with_laws:
        found["law"] = _partition(log.laws, vectors, log.law[log.acted[row]])
    values: dict[str, Floats] = {}
    for at, (column, texts) in enumerate(zip(log.columns, log.values, strict=True)):
        means, counts = _means(cases, log.value[log.last, at], len(texts))
        frequent = (-counts).argsort(kind="stable")[: min(MOST_VALUES, (counts >= LEAST_CASES).sum())]
        values |= {f"{column}={texts[value]}": means[value] for value in frequent}
    found["value"] = Partition(list(values), np.array(list(values.values())))
    return {kind: partition for kind, partition in found.items() if partition.tokens}


def outline(space: MomentSpace, rng: np.random.Generator) -> Outline:
    """A sample of the cases, each at a random time while it was open."""
    log, precedents = space.log, space.precedents
    is_open = ~are_over(log, space.patience, precedents.moments)
    has_moment = np.bincount(space.case[is_open], minlength=len(log.cases)) > 0
    is_drawn = np.zeros(len(log.cases), bool)
    is_drawn[rng.permutation(np.flatnonzero(has_moment))[:OUTLINED]] = True
    position = np.flatnonzero(is_open & is_drawn[space.case])
    position = position[(rng.exponential(size=len(position)) / precedents.exposure[position]).argsort()]
    case, first = np.unique(space.case[position], return_index=True)
    order = rng.permutation(len(case))
    case, position = case[order], position[first[order]]
    return Outline(
        cases=[log.cases[each] for each in case],
        states=log.states,
        state=log.state[precedents.row[position]],
        outcome=np.where(space.is_over[case], log.state[log.last[case]], NONE),
        vectors=precedents.vectors[position],
    )


def _means(vectors: Floats, group: Ints, groups: int) -> tuple[Floats, Ints]:
    """By group, leaving NONE out: the mean vector and the count."""
    means, counts = np.zeros((groups, vectors.shape[1]), np.float32), np.zeros(groups, np.int64)
    _average(vectors, group.astype(np.int32), means, counts)
    return means, counts


@kernel
def _average(vectors: Floats, group: Ints, means: Floats, counts: Ints) -> None:
    for i, own in enumerate(group):
        if own != NONE:
            counts[own] += 1
            share = 1 / counts[own]
            for axis in range(vectors.shape[1]):
                means[own, axis] += share * (vectors[i, axis] - means[own, axis])


def _partition(names: Sequence[str], vectors: Floats, group: Ints) -> Partition:
    means, counts = _means(vectors, group, len(names))
    seen = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
    return Partition([names[each] for each in seen], means[seen])
