"""Where EM starts: from the columns that share values, and from each likely offset of the clock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.tokens import RARITY, SharedTokens
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.keys import is_key
from kinemap.alignment.linking.learning import Learner
from kinemap.alignment.linking.offsets import FAR_REACH, NEAR_REACH, REACH, Peak, lags_between, peak_among, peaks
from kinemap.alignment.linking.scoring import Sides
from kinemap.core.arrays import Ints
from kinemap.core.parallel import together

DRAWN = 50_000  # pairs that share a value, of which the fifth that agree most suggest the clock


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
        sure = by_columns.probable
        if sides.has_times and (peak := _offset_of(sides, by_columns.units[sure.unit], sure.case)):
            yield (trial := learner.tried(peak if learner.given.clock_offset is None else offsets[0], by_columns.model))
            if trial.is_decisive:
                return
    tried: list[Estimate] = []
    for is_further in False, True:
        for peak in _further_offsets(learner, tried, peaks_rng) if is_further else offsets:
            tried.append(learner.tried(peak))
            yield tried[-1]
            if tried[-1].is_decisive:
                return


def led_by_columns(learner: Learner) -> Estimate | None:
    """From times and columns together, where each alone says too little, as a customer and a week do."""
    recurring = [match for match in learner.overlapping if match.kind != "text" or not match.is_key]  # no titles
    learner.overlapping = [replace(match, is_key=False) for match in recurring]
    sides, start = learner.sides, first_weights(learner.sides, learner.overlapping)
    if not (start and sides.has_times):
        return None
    comparison = sides.columns.comparison(start[0])
    assert isinstance(comparison, SharedTokens)
    agreeing = comparison.agreeing(learner.trial, learner.rng, DRAWN)
    unit, case = np.unique([learner.trial[agreeing.unit], agreeing.case], axis=1)
    rarity = np.sum([RARITY[sides.columns.comparison(match).levels(match, unit, case)] for match in start], axis=0)
    is_one_log = sides.units.kind is sides.cases.kind  # as in the null of neighbours
    is_other = np.flatnonzero((unit != case) | (not is_one_log))
    best = is_other[np.lexsort([learner.rng.random(len(is_other)), -rarity[is_other]])[: DRAWN // 5]]
    peak = _offset_of(sides, unit[best], case[best])
    if peak and learner.given.clock_offset is not None:
        peak = peak._replace(ahead=learner.given.clock_offset)
    return peak and learner.tried(peak, start, is_led=True)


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
    start = first_weights(sides, keys or others)
    return start if keys or len(sides.overlaps.independent(start)) > 1 else []


def first_weights(sides: Sides, matches: Sequence[Match]) -> list[Match]:
    """The first comparison of each column, weighted by rarity."""
    start: list[Match] = []
    for match in matches:
        if not any(match.uses & other.uses for other in start):
            start.append(sides.overlaps.following(start, replace(match, weights=RARITY)))
    return start


def _offsets(learner: Learner, rng: np.random.Generator) -> list[Peak]:
    """The clearest peak, equal clocks, and then the other peaks."""
    changes, actions = learner.sides.cases.timed(), learner.sides.units.timed()
    tick = max(changes.resolution, actions.resolution)
    if learner.given.clock_offset is not None:
        return [Peak(learner.given.clock_offset, tick)]
    found = peaks(changes.time, actions.time, tick, rng)
    return found if Peak(0, tick) in found else [*found[:1], Peak(0, tick), *found[1:]]


def _further_offsets(learner: Learner, tried: Sequence[Estimate], rng: np.random.Generator) -> Iterator[Peak]:
    """Once the others are `tried`: finer searches around the two with most links, then one over days."""
    if not learner.sides.has_times or learner.given.clock_offset is not None:
        return
    changes, actions = learner.sides.cases.timed(), learner.sides.units.timed()
    tick = max(changes.resolution, actions.resolution)
    for trial in sorted(tried, key=lambda trial: -trial.links)[:2]:
        if tick < 1 and trial.model.timing:  # a busy system's lags of milliseconds hardly show in whole seconds
            ahead = trial.model.timing.clock.at_knots[0]
            near = peaks(changes.time, actions.time - ahead, tick, rng, NEAR_REACH)
            yield from [peak._replace(ahead=ahead + peak.ahead) for peak in near if peak.width < 1][:1]
    if all(trial.likelihood <= 0 for trial in tried):  # as when a payment settles
        far = peaks(changes.time, actions.time, tick, rng, FAR_REACH)
        yield from (peak for peak in far[:1] if abs(peak.ahead) > REACH)


def _offset_of(sides: Sides, unit: Ints, case: Ints) -> Peak | None:
    times = sides.times()
    _, lags = lags_between(times.changes, case, times.actions, unit)
    return peak_among(lags, times.tick) if len(lags) else None
