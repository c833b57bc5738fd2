"""Scores all the units of an action log under a model. It learns nothing."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.counts import best_of, totals
from kinemap.alignment.linking.model import LinkModel
from kinemap.alignment.linking.scoring import Pairs, Scorer, Sides
from kinemap.core.arrays import Floats, Ints
from kinemap.core.blocks import over_groups
from kinemap.core.progress import Progress, silent

BLOCK = 1 << 16  # actions for one thread at a time
MOST_BEHIND = 20.0  # nats below a unit's best pair, for another to be kept. The runner-up always is


class Edges(NamedTuple):
    """Pairs of a unit and a case of the state log, in order of unit. Both are positions in their Events."""

    unit: Ints
    case: Ints
    confidence: Floats
    weights: Floats  # as in Pairs
    partner: Ints  # a position in `Sides.cases`: the case, or the change of it that fits a single action best


def apply(model: LinkModel, sides: Sides, progress: Progress = silent) -> Edges:
    scorer, offsets = Scorer(sides, model), sides.units.offsets

    def scored(first: int, beyond: int) -> Pairs:
        progress(first / len(sides.units), "comparing cases")
        pairs = scorer.cascaded(np.arange(first, beyond))
        is_leading, behind = pairs.leading(sides.owner)
        pairs = pairs.take(
            is_leading | (behind < MOST_BEHIND) | (pairs.weight > 0) & model.relation.further_cases.any()
        )
        return pairs._replace(unit=pairs.unit + first)

    parts = over_groups(scored, offsets, BLOCK // 4 if sides.single else BLOCK)
    pairs = Pairs.joined(parts)
    prior, weight = sides.prior(model.relation, np.arange(len(sides.units))), pairs.weight
    look_alike = look_alikes(model, sides, pairs, weight + prior.log_chance(pairs.unit, pairs.case))
    confidence = prior.posterior(pairs.unit, pairs.case, weight).probability * (1 - look_alike)
    unit, case, partner, weights = pairs.unit, sides.owner[pairs.case], pairs.case, pairs.weights
    if sides.single:
        keys, edge = np.unique(unit * len(sides.changes) + case, return_inverse=True)
        best, confidence = best_of(edge, confidence + 1e-12 * weight, len(keys)), totals(edge, confidence).clip(max=1)
        unit, case, partner, weights = unit[best], case[best], partner[best], weights[best]
    return Edges(unit, case, np.where(weights[:, -1] > 0, 1.0, confidence), weights, partner)


def look_alikes(model: LinkModel, sides: Sides, pairs: Pairs, share: Floats) -> Floats:
    """The share of pairs like each that are no links. `share` is its weight and the log of its prior chance."""
    found = np.interp(share, model.weights, model.look_alikes)
    for place, match in enumerate(model.matches, 1):  # the controls say nothing of a pair that an id names
        found[(pairs.weights[:, place] > 0) & sides.names_cases(match)] = 0
    return found
