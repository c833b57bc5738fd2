"""Where EM starts: from the columns that share values, and from each likely offset of the clock."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.tokens import RARITY
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.keys import is_key
from kinemap.alignment.linking.learning import Learner
from kinemap.alignment.linking.offsets import Peak, peak_among, peaks
from kinemap.core.groups import ranges
from kinemap.core.parallel import together

EVENTS_A_SIDE = 32  # of a linked pair, whose differences suggest the clock


def trials(learner: Learner) -> Iterator[Estimate]:
    sides, (columns_rng, peaks_rng) = learner.sides, learner.rng.spawn(2)

    def guesses() -> tuple[list[Match], list[Peak]]:
        start = _first_columns(learner, sides.columns.overlapping(learner.given.matched, columns_rng))
        return start, _offsets(learner, peaks_rng) if sides.has_times else []

    found, _ = together(guesses, lambda: sides.times() if sides.has_times else None)
    start, offsets = found
    if start or len(sides.answers.unit):
        by_columns = learner.tried(None, start)
        if by_columns.model.matches:
            yield by_columns
        if sides.has_times and (peak := _offset_of_links(by_columns)):
            yield (trial := learner.tried(peak if learner.given.clock_offset is None else offsets[0], by_columns.model))
            if trial.is_decisive:
                return
    for peak in offsets:
        yield (trial := learner.tried(peak))
        if trial.is_decisive:
            return


def _first_columns(learner: Learner, overlapping: list[Match]) -> list[Match]:
    """The keys or, if there are none, two or more other columns. Mere counters are never compared."""
    sides, keys, others = learner.sides, [], []
    for match in overlapping:
        verdict = True if match.key[1:] in learner.given.matched else is_key(sides, match)
        if verdict:
            keys.append(replace(match, is_key=True))
        elif verdict is None:
            others.append(match)
    learner.overlapping = [*keys, *others]
    start: list[Match] = []
    for match in keys or others:
        if not any(match.uses & other.uses for other in start):
            start.append(replace(match, weights=RARITY))
    return start if keys or len(start) > 1 else []


def _offsets(learner: Learner, rng: np.random.Generator) -> list[Peak]:
    """The clearest peak, equal clocks, and then the other peaks."""
    changes, actions = learner.sides.cases.timed(), learner.sides.units.timed()
    tick = max(changes.resolution, actions.resolution)
    if learner.given.clock_offset is not None:
        return [Peak(learner.given.clock_offset, tick)]
    found = peaks(changes.time, actions.time, tick, rng)
    return found if Peak(0, tick) in found else [*found[:1], Peak(0, tick), *found[1:]]


def _offset_of_links(trial: Estimate) -> Peak | None:
    times, sure = trial.sides.times(), trial.pairs.take(trial.posterior.probability > 0.5)
    unit = trial.units[sure.unit]
    changes = times.changes.lengths[sure.case].clip(max=EVENTS_A_SIDE)
    change, pair = ranges(times.changes.offsets[sure.case], changes), np.repeat(np.arange(len(unit)), changes)
    actions = times.actions.lengths[unit[pair]].clip(max=EVENTS_A_SIDE)
    acted = times.actions.time[ranges(times.actions.offsets[unit[pair]], actions)]
    return peak_among(acted - times.changes.time[change].repeat(actions), times.tick) if len(acted) else None
