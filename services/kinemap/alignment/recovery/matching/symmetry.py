"""Approximate orbits: the transitions that a symmetry of the system, or of a part of it, makes indistinguishable.

Belief propagation is right about isolated twins. Where symmetric states connect to each other, it lacks most rivals and
double-counts messages round loops. Those are found here, by colour refinement (Weisfeiler–Leman) with noisy counts.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.alignment.recovery.matching.counts import Transitions
from kinemap.alignment.recovery.matching.pairing import row_maxima
from kinemap.core.arrays import Floats, Ints

# Tuned on benchmarks.recovery and benchmarks.verdicts.
GAP = 5.0  # between counts scaled to unit variance: 3.5 standard deviations of their difference
MINOR = 0.05  # a transition this much rarer than another from its state may be noise, and tells nothing apart
ROUNDS = 100


def orbits(transitions: Transitions, known: Ints, drift: float) -> tuple[Ints, Ints]:
    """By transition, its orbit if it touches connected symmetric states, or -1; and by state, the size of its orbit.

    `known` are states that something else tells apart.
    """
    counts, states = transitions.counts, transitions.states
    busiest = row_maxima(transitions.source, counts.events, states)[transitions.source]
    major = np.flatnonzero(counts.events >= np.maximum(2, MINOR * busiest))
    source, target = transitions.source[major], transitions.target[major]
    events = _stabilised(counts.events[major], drift)
    starts = _stabilised(np.bincount(transitions.source, counts.first, states), drift)
    stops = _stabilised(np.bincount(transitions.target, counts.last, states), drift)

    colour: Ints = np.zeros(states, np.int64)
    colour[np.unique(known)] = 1 + np.arange(len(np.unique(known)))
    colour -= colour.min()
    for _ in range(ROUNDS):
        kind = _split(colour[source] * states + colour[target], events)
        refined = _split(_split(_with_neighbours(colour, source, target, kind), starts), stops)
        settled = refined.max() == colour.max()
        colour = refined
        if settled:
            break

    alike = np.bincount(colour)[colour] > 1
    inner = alike[source] & alike[target] & (source != target)
    graph = sparse.csr_array((np.ones(inner.sum()), (source[inner], target[inner])), shape=(states, states))
    parts, part = connected_components(graph, directed=False)
    is_linked = np.bincount(part[source[inner]], minlength=parts)[part] > 1
    classes = np.full(len(transitions), -1)
    classes[major] = np.where(is_linked[source] | is_linked[target], kind, -1)
    return classes, np.where(is_linked, np.bincount(colour)[colour], 1)


def _stabilised(counts: Floats | Ints, drift: float) -> Floats:
    """The variance-stabilising transform for negative binomial counts, of variance n + (drift × n)²."""
    scaled: Floats = 2 * np.arcsinh(drift * np.sqrt(counts)) / drift
    return scaled


def _split(colour: Ints, value: Floats) -> Ints:
    """Splits each colour wherever its sorted values leave a gap, and numbers the parts from 0."""
    order = np.lexsort((value, colour))
    parts = np.zeros(len(order), np.int64)
    parts[order[1:]] = np.cumsum((np.diff(colour[order]) != 0) | (np.diff(value[order]) > GAP))
    return parts


def _with_neighbours(colour: Ints, source: Ints, target: Ints, kind: Ints) -> Ints:
    """A hash of each state's colour and of the kinds of transition that leave and enter it."""
    codes = np.random.default_rng(0).integers(1 << 40, size=(3, max(len(kind), len(colour))))
    hashed: Ints = codes[0, colour]
    np.add.at(hashed, source, codes[1, kind])
    np.add.at(hashed, target, codes[2, kind])
    return hashed
