"""Learns a model: EM from several starts, of which the likeliest goes on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.calibrate import MOST, ODDS
from kinemap.alignment.linking.em import Estimate, with_seasons
from kinemap.alignment.linking.events import HOUR
from kinemap.alignment.linking.keys import FEWEST_TO_TEST, go_together
from kinemap.alignment.linking.learning import Given, Learner
from kinemap.alignment.linking.leftovers import with_leftovers
from kinemap.alignment.linking.offsets import Peak, peaks
from kinemap.alignment.linking.partners import STRONG, with_further_partners
from kinemap.alignment.linking.scoring import Answers, Sides
from kinemap.alignment.linking.starts import trials
from kinemap.core.progress import Progress, silent

LEAST_LIKELIHOOD = 20.0  # nats, or 2 a unit if that is less: the price of a clock and a few lags
RATE_NEIGHBOURS = 5  # tuned on the ZooKeeper and PDE pairs


class Fitted(NamedTuple):
    estimate: Estimate  # not yet calibrated
    is_enough: bool  # False if different cases could be as alike
    is_contradicted: bool = False  # by the linked cases' events


def fit(sides: Sides, given: Given, rng: np.random.Generator, progress: Progress = silent) -> Fitted | None:
    """None if no start is clearly likelier than that no case is shared."""
    learner, tried = Learner(sides, given, rng), []
    for trial in trials(learner):
        tried.append(trial)
        progress(0.5 * len(tried) / (len(tried) + 1), "looking for shared cases")
    best = max(tried, key=lambda trial: trial.likelihood, default=None)
    if not best or best.likelihood < min(LEAST_LIKELIHOOD, 2 * len(best.units)):
        return None
    progress(0.5, "learning what points to a case")
    model = best.model
    if sides.single and model.timing:
        # The start has beaten a null in which close actions are coincidences. From here on they may share a case.
        model = replace(model, timing=replace(model.timing, lags=replace(model.timing.lags, fewest=RATE_NEIGHBOURS)))
    best = learner.converged(Estimate(sides, learner.sample, model))
    if (timing := best.model.timing) and given.clock_offset is None and not sides.is_coarse:
        clock = with_seasons(sides.times(), timing)
        if clock.levels.any():
            other = learner.converged(replace(best, model=replace(best.model, timing=replace(timing, clock=clock))))
            best = max(best, other, key=lambda estimate: estimate.likelihood)
    best = with_leftovers(best, learner)
    if relation := with_further_partners(best):
        best = learner.converged(replace(best, model=replace(best.model, relation=relation)))
    matches = best.model.matches
    if len(matches) > 1 or any(sides.names_cases(match) or match.key[1:] in given.matched for match in matches):
        return Fitted(best, True)
    if matches and sides.has_cases and not _events_agree(best):
        # True links would agree in time at some scale, and a good many of them in their steps.
        return None if sides.has_times else Fitted(best, False, best.links >= FEWEST_TO_TEST)
    return Fitted(best, _is_enough_alone(best, rng))


def _is_enough_alone(best: Estimate, rng: np.random.Generator) -> bool:
    """A single comparison needs a further test, as a shared customer or script explains it as well as a link does."""
    sides, timing = best.sides, best.model.timing
    scale, fewer = len(sides.units) / len(best.units), min(len(sides.units), len(sides.changes))
    if scale * best.links > MOST * fewer:
        return True
    if not timing:
        return False
    if sides.is_coarse or any(match.is_key for match in best.model.matches):
        return True
    neighbours = fewer * _likelihood_of_neighbours(sides, timing.clock.at_knots[0], rng)
    return scale * best.likelihood > ODDS * neighbours


def _events_agree(best: Estimate) -> bool:
    """Whether linked cases are alike in their times or their steps, as two renewals by one customer are not."""
    links = best.pairs.take(best.posterior.probability > 0.5)
    is_timely = links.weights[:, 0].sum() > STRONG * len(links.unit)
    return is_timely or go_together(best.sides, best.units[links.unit], links.case)


def _likelihood_of_neighbours(sides: Sides, ahead: float, rng: np.random.Generator) -> float:
    """The null: L per case of the state log linked with its own other cases.

    Different cases can share a timestamp, as when closing one opens the next.
    """
    changes, every = replace(sides.changes, columns={}), np.arange(len(sides.changes))
    itself = Sides(changes, changes, True)
    itself.answers = Answers(every, every, np.zeros(len(every), bool))
    times, ahead = changes.timed(), (ahead + HOUR / 2) % HOUR - HOUR / 2
    starts, half = [Peak(ahead, abs(ahead) / 2 + times.resolution)], (rng.integers(2, size=len(every)) > 0)[times.case]
    if half.any() and not half.all():
        starts += peaks(times.time[half], times.time[~half], times.resolution, rng)
    learner = Learner(itself, Given(), rng)
    best = learner.converged(max(map(learner.tried, starts), key=lambda trial: trial.likelihood + trial.links))
    return best.likelihood / len(best.units)
