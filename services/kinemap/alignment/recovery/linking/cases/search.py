"""Finds the best fit: tries each guess at the clock briefly, and then learns on from the best."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.linking.cases.learning import Fit, Problem
from kinemap.alignment.recovery.linking.cases.sides import KINDS_OF_CHANGE
from kinemap.alignment.recovery.linking.clocks.clock import Clock
from kinemap.alignment.recovery.linking.clocks.offsets import Peak
from kinemap.alignment.recovery.linking.timelines import HOUR
from kinemap.core.arrays import Ints
from kinemap.core.progress import Progress

TRIAL_CASES, TRIAL_ROUNDS = 1024, 4
HOPEFUL_ROUNDS = 2
LEARNING_CASES, MOST_ROUNDS = 4096, 24
FEWEST_GROUPS = 32
SEASON_ROUNDS = 1, 3, 5
MOST, NEARLY_ALL = 0.75, 0.95  # shares of the cases
SETTLED = 0.01  # of the evidence and of the links, gained in a round


def sample_of(problem: Problem, size: int, rng: np.random.Generator, group: Ints | None = None) -> Ints:
    """State cases, of which about `size` have a partner if every law case has one. A group is taken whole."""
    cases = len(problem.changes)
    share = size / min(cases, len(problem.actions))
    if group is None or group[-1] * share < FEWEST_GROUPS:
        group = np.arange(cases)
    is_taken = rng.random(group[-1] + 1) < share
    if problem.by_event:  # a rare change has no others in its case to lean on, so its own lags must be learned
        kind = problem.changes.kind
        is_taken[group[rng.random(cases) * np.bincount(kind)[kind] < size / KINDS_OF_CHANGE]] = True
    return np.flatnonzero(is_taken[group])


def best_fit(
    sample: Problem, guesses: Sequence[Peak], retime: bool, rng: np.random.Generator, progress: Progress
) -> Fit:
    """Without `retime`, the clock stays as it was guessed."""
    trial, fits = sample.take(sample_of(sample, TRIAL_CASES, rng)), []
    for number, guess in enumerate(guesses):
        fit = trial.start(Clock.steady(guess.ahead, trial.span), guess.width)
        for round_ in range(TRIAL_ROUNDS):
            progress((number + round_ / TRIAL_ROUNDS) / len(guesses) / 2, "comparing the clocks")
            fit = trial.improved(fit, rng, retime, hopeful=round_ < HOPEFUL_ROUNDS)
        fits.append(fit)
        if fit.overlap.found > MOST:  # no other clock could link many more
            break

    best = int(np.argmax([fit.evidence for fit in fits]))
    fit = fits[best]
    # Hours and dates say so little of each case that their evidence can take many rounds to turn.
    if fit.evidence < -1 and (sample.tick < HOUR or fit.overlap.found < SETTLED):
        return fit
    if len(trial.changes) < len(sample.changes) and fit.overlap.found < NEARLY_ALL:
        # Lags that a few cases taught leave out those that only many can show, and EM does not bring them back.
        fit = sample.improved(sample.start(fit.clock, guesses[best].width), rng, retime, hopeful=True)
    for round_ in range(MOST_ROUNDS):
        progress((1 + round_ / MOST_ROUNDS) / 2, "learning the lags")
        before = fit
        tries_seasons = retime and round_ in SEASON_ROUNDS
        fit = sample.improved(sample.with_seasons(before) if tries_seasons else before, rng, retime)
        if tries_seasons and fit.evidence < min(before.evidence, before.evidence / 2):
            fit = sample.improved(before, rng, retime)  # what looked like a season was a real lag of an hour
        if round_ > SEASON_ROUNDS[0] and _is_settled(before, fit):
            break
    return fit


def _is_settled(before: Fit, after: Fit) -> bool:
    gains_little = after.evidence - before.evidence < SETTLED * max(after.evidence, 1 / SETTLED)
    return gains_little and after.overlap.found < (1 + SETTLED) * before.overlap.found + 1 / LEARNING_CASES
