"""What one member believes before the rules have their say."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from kinemap.core.arrays import Floats
from kinemap.reasoning.learning.calibration import NEVER
from kinemap.reasoning.learning.examples import Examples
from kinemap.reasoning.learning.geometry import Geometry, Mapped
from kinemap.reasoning.models.probabilities import EVEN, LEVEL, MOST_MISSING, NONE, Probabilities, after_the_first

# The margin of a predicate that only rules speak of. It is false by default, and yields to any evidence.
UNSAID = np.float32(-0.01)
# Repair grants the firmest belief first, whatever it costs. So no guess is firmer than an absence at the level, or one
# wrong guess about a hub would overturn all that rules tie to it.
FIRMEST = float(logit(1 - LEVEL))


@dataclass(frozen=True, eq=False)
class Beliefs:
    margins: Floats  # (predicates, heads, tails): the log-odds beyond the threshold, so positive where believed
    probabilities: Probabilities  # NaN where the belief does not rest on one


def believe(
    geometry: Geometry, examples: Examples, stated: Set[str], probabilities: Probabilities, boldness: float
) -> Beliefs:
    """Also sets each δ to hold as many atoms as are believed. `boldness` runs from 0 to 1 over the members.

    Where a soft rule suggests an atom, the belief is the geometry's own margin.
    """
    margins = np.zeros((len(examples.names), examples.origin + 1, examples.origin + 1), np.float32)
    resting = {}
    for p, (name, arity) in enumerate(zip(examples.names, examples.arities, strict=True)):
        own = examples.take(examples.predicate == p)
        facts, suggested = own.keys, own.keys[own.weight < 1]
        keys, likely = probabilities.get(name, NONE)
        beliefs = np.full(examples.origin**arity, NEVER if name in stated else UNSAID, np.float32)
        beliefs[keys] = _margins(likely, float(own.weight.sum()), boldness)
        beliefs[facts] = -NEVER
        distances = geometry.reach[p] - Mapped(geometry, slice(p, p + 1)).margins()[0][examples.region(p)[1:]].ravel()
        if len(own) > len(suggested):
            geometry.reach[p] = _reach(np.delete(distances, suggested), int((beliefs > 0).sum()) - len(suggested))
        beliefs[suggested] = geometry.reach[p] - distances[suggested]
        margins[examples.region(p)].flat[:] = beliefs
        resting[name] = np.append(keys, suggested), np.append(likely, np.full(len(suggested), np.nan))
    return Beliefs(margins, resting)


def _margins(likely: Floats, facts: float, boldness: float) -> Floats:
    """The most cautious member believes what is likelier than not, and the boldest what reaches the level.

    Short of even odds, none believes more atoms than can be missing, so a rare predicate stays rare. Where nothing can
    be told (NaN), the bolder half believe.
    """
    first_too_many = after_the_first(int(MOST_MISSING * facts), likely)
    threshold = min(EVEN, max(EVEN * (LEVEL / EVEN) ** boldness, first_too_many))
    margins = np.clip(logit(likely.astype(np.float64)) - logit(np.float64(threshold)), NEVER, FIRMEST)
    return np.where(np.isnan(likely), boldness - EVEN, margins)


def _reach(distances: Floats, inside: int) -> float:
    """Halfway between the last squared distance to be inside and the first to be outside."""
    if inside >= len(distances):
        return float(distances.max()) + 1
    return max(0.0, float(np.partition(distances, [inside - 1, inside])[inside - 1 : inside + 1].mean()))
