"""Learns a model: EM from several starts, of which the likeliest goes on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.calibrate import MOST
from kinemap.alignment.linking.em import Estimate, with_seasons
from kinemap.alignment.linking.keys import CLEAR, FEWEST_TO_TEST, composite_key, likeness, names_state_cases, unusual
from kinemap.alignment.linking.learning import Given, Learner
from kinemap.alignment.linking.leftovers import with_leftovers
from kinemap.alignment.linking.neighbours import beats_neighbours, beats_recurrence, outnumbers_siblings
from kinemap.alignment.linking.partners import with_further_partners
from kinemap.alignment.linking.scoring import STRONG, Sides
from kinemap.alignment.linking.starts import first_weights, led_by_columns, trials
from kinemap.alignment.linking.weights import LEAST_GAIN
from kinemap.core.assignment import greedy_matching
from kinemap.core.durations import DAY, HOUR
from kinemap.core.progress import Progress, silent

LEAST_LIKELIHOOD = 20.0  # nats
SHORTEST_SEASON = 90 * DAY  # more frequent steps are not summer time, but a clock that follows a schedule
RATE_NEIGHBOURS = 5  # tuned on the ZooKeeper and PDE pairs
# Tuned on samples of five real logs, whose true links had a likeness of 7 or more with this many unusual cases.
FEWEST_UNUSUAL, UNLIKE = 64, 5.0


class Fitted(NamedTuple):
    estimate: Estimate  # not yet calibrated
    is_enough: bool  # False if different cases could be as alike
    is_contradicted: bool = False  # as in `Test`
    is_unconfirmed: bool = False


def fit(sides: Sides, given: Given, rng: np.random.Generator, progress: Progress = silent) -> Iterator[Fitted]:
    """Models to calibrate, until one passes. Each is clearly likelier than that no case is shared."""
    learner = Learner(sides, given, rng)
    if fitted := _likeliest(learner, progress):
        yield fitted
    if sides.has_cases and (key := composite_key(sides, learner.overlapping)):
        best = _finished(learner.tried(None, first_weights(sides, [key])), learner)
        if best and (fitted := _tested(best, given, rng)):
            yield fitted


def _likeliest(learner: Learner, progress: Progress) -> Fitted | None:
    given, rng, tried = learner.given, learner.rng, []
    for trial in trials(learner):
        tried.append(trial)
        progress(0.5 * len(tried) / (len(tried) + 1), "looking for shared cases")
    best = max(filter(_is_likely, tried), key=_worth, default=None)
    progress(0.5, "learning what points to a case")
    fitted = _tested(best, given, rng) if (best := _finished(best, learner)) else None
    if fitted and fitted.is_enough:
        return fitted
    best = _finished(led_by_columns(learner), learner)
    return Fitted(best, beats_neighbours(best, best.model.matches, rng)) if best and _is_timely(best) else fitted


def _price(units: int) -> float:
    """Of a clock and a few lags."""
    return min(LEAST_LIKELIHOOD, 2 * units)


def _is_likely(trial: Estimate) -> bool:
    return trial.likelihood >= _price(len(trial.units))


def _worth(trial: Estimate) -> float:
    """L, less the price of its times. Some offset fits a few links' times by chance, if the columns found them.

    Single actions pay none, as only a time tells which of a case's changes one goes with.
    """
    is_charged = bool(trial.model.timing) and trial.sides.has_cases
    return trial.likelihood - (_price(len(trial.units)) + LEAST_GAIN * trial.links) * is_charged


def _finished(best: Estimate | None, learner: Learner) -> Estimate | None:
    if not best or not _is_likely(best):
        return None
    sides, given = learner.sides, learner.given
    model = best.model
    if sides.single and model.timing:
        # The start has beaten a null in which close actions are coincidences. From here on they may share a case.
        model = replace(model, timing=replace(model.timing, lags=replace(model.timing.lags, fewest=RATE_NEIGHBOURS)))
    best = learner.converged(Estimate(sides, learner.sample, model))
    if (timing := best.model.timing) and given.clock_offset is None and not sides.is_coarse:
        clock = with_seasons(sides.times(), timing)
        seasons = np.count_nonzero(np.diff(clock.steps) > 2 * HOUR)  # it may step to and fro in the repeated hour
        if clock.levels.any() and seasons <= 1 + np.ptp(clock.knots) / SHORTEST_SEASON:
            other = learner.converged(replace(best, model=replace(best.model, timing=replace(timing, clock=clock))))
            best = max(best, other, key=lambda estimate: estimate.likelihood)
    best = with_leftovers(best, learner)
    if relation := with_further_partners(best):
        best = learner.converged(replace(best, model=replace(best.model, relation=relation)))
    return best


def _tested(best: Estimate, given: Given, rng: np.random.Generator) -> Fitted | None:
    sides, matches = best.sides, best.model.matches
    if any(sides.names_cases(match) or match.key[1:] in given.matched for match in matches):
        return Fitted(best, True)
    # Linked cases must be alike in their times or their steps, as two renewals by one customer are not.
    alike = _likeness(best) if matches else np.inf
    if alike <= CLEAR and not beats_recurrence(best):
        return None
    if len(sides.overlaps.independent(matches)) > 1:  # a person and a team may still not say which case
        is_unlike = sides.has_cases and alike < UNLIKE  # the columns may all describe one customer
        if is_unlike and _could_be_alike(best):
            return Fitted(best, False)
        has_text = any(match.kind == "text" for match in matches)
        is_enough = has_text or not best.model.timing or _is_enough(best, rng)
        return Fitted(best, is_enough, is_unconfirmed=is_unlike and not has_text)
    if sides.has_cases and alike <= CLEAR:
        return None if sides.has_times else Fitted(best, False, best.links >= FEWEST_TO_TEST)
    return Fitted(best, _is_enough(best, rng))


def _is_enough(best: Estimate, rng: np.random.Generator) -> bool:
    """A shared customer or script can explain the evidence as well as a link does."""
    sides, timing = best.sides, best.model.timing
    matches = sides.overlaps.independent(best.model.matches)
    # A unit with no probable case counts half, as a case that ran in a batch has several relatives.
    linked = np.mean(best.linked * np.where(np.isin(np.arange(len(best.units)), best.probable.unit), 1, 0.5))
    if linked * len(sides.units) > MOST * min(len(sides.units), len(sides.cases)):
        return True
    if not timing:  # a customer's number would recur within the state log too
        return any(match.is_key and names_state_cases(sides, match) for match in matches) and beats_recurrence(best)
    if matches and matches[0].kind == "text":
        return outnumbers_siblings(best, matches[0], rng)
    if keys := [match for match in matches if match.is_key]:
        # In a short action log a person can pass for a key, as few have two cases there.
        return any(names_state_cases(sides, key) for key in keys) or beats_neighbours(best, keys, rng)
    return sides.is_coarse or beats_neighbours(best, (), rng)


def _likeness(best: Estimate) -> float:
    """Of the linked cases' events, as a standard score."""
    if _is_timely(best):
        return np.inf
    return likeness(best.sides, best.units[best.probable.unit], best.probable.case) if best.sides.has_cases else 0.0


def _could_be_alike(best: Estimate) -> bool:
    """Whether enough linked cases in each log depart from its commonest steps to show a likeness."""
    sides, links = best.sides, best.probable
    links = links.take(greedy_matching(links.unit, links.case))  # as `likeness` does
    linked = (sides.cases, links.case), (sides.units, best.units[links.unit])
    return all(unusual(side.take(own)) >= FEWEST_UNUSUAL for side, own in linked)


def _is_timely(best: Estimate) -> bool:
    weights = best.probable.weights[:, 0]
    return bool(weights.sum() > STRONG * len(weights) + _price(len(weights)))
