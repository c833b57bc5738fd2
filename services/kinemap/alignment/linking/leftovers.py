"""A restart of EM on the units that it left over. They may have lags of their own, as after a system was changed."""

from copy import copy
from dataclasses import replace

from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.learning import Given, Learner

FEWEST_LEFT = 30  # units, to learn lags from


def with_leftovers(best: Estimate, learner: Learner) -> Estimate:
    """Goes on from a mixture of both sets of lags, if most of those units then have a case and that is likelier."""
    sides, model, timing = best.sides, best.model, best.model.timing
    left = best.units[best.linked < 0.5]
    if not timing or model.matches or sides.single or sides.is_coarse or len(left) < FEWEST_LEFT:
        return best
    restart = copy(learner)
    restart.given = Given(clock_offset=0)  # which holds the clock as it is
    restart.trial = left[:: len(left) // len(learner.trial) + 1]
    vague = replace(timing, lags=sides.times().first_guess(timing.lags.tick))
    other = restart.tried(None, replace(model, timing=vague, bias=0 * model.bias))
    if not (other.is_decisive and other.model.timing):
        return best
    share = len(left) / len(best.units)
    lags = replace(timing.lags, lag=(1 - share) * timing.lags.lag + share * other.model.timing.lags.lag)
    mixed = learner.converged(replace(best, model=replace(model, timing=replace(timing, lags=lags))))
    return max(best, mixed, key=lambda estimate: estimate.likelihood)
