"""Forecasts the later part of a log from the earlier, to tune the forecasts and to say how good they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import in_parallel
from kinemap.embedding.cases.training import train
from kinemap.moments.forecasting import Sample, Tuning, neighbours, next_actions, pivot, systematic
from kinemap.moments.histories import NONE, Histories, Moments
from kinemap.moments.space import MomentSpace, are_over
from kinemap.moments.survival import aalen_johansen, paths, states_at

HELD_OUT = 0.25  # of the events, or without times of the cases
QUESTIONS = 1500
LEAST_CASES = 20  # for a score to be worth reporting
MOST_MOMENTS = 50_000
# The neighbours and their decay. The first is the default, tuned on Hospital Billing, BPI 2012 and ServiceNow.
SETTINGS = (250, 1), (250, 2), (80, 1), (25, 1)
PIVOT_DECAYS = 0, 1, 3
KERNEL = 0.5  # the weight of a neighbouring horizon
BANDS = 5  # of probability, for calibration


@dataclass(frozen=True)
class Score:
    """How the blend did on held-out cases. All is zero if there were too few."""

    cases: int = 0
    trust: float = 0.0
    gain: float = 0.0  # the share of the pivot table's squared error that was saved
    gain_error: float = 0.0  # its standard error
    calibration_error: float = 0.0


class Rehearsal(NamedTuple):
    """A space that has not seen the moments of the held-out cases after the cut."""

    space: MomentSpace
    is_held_out: Bools  # by case of the whole log
    cut: float


class Questions(NamedTuple):
    """Held-out moments, sorted by state, with their nearest precedents in the earlier space."""

    moments: Moments
    case: Ints
    fold: Bools
    found: dict[int, Ints]  # by state


class Trial(NamedTuple):
    """Two forecasts of each question, and its answer or NONE."""

    near: Floats
    usual: Floats
    truth: Ints


def rehearse(log: Histories, rng: np.random.Generator) -> Rehearsal | None:
    """Trains on the earlier part of the log, unless that is too small."""
    if log.by_steps:
        is_held_out, cut = rng.random(len(log.cases)) < HELD_OUT, -np.inf
        past = log.only(~is_held_out[log.case])
    else:
        is_held_out, cut = np.ones(len(log.cases), bool), float(np.quantile(log.time, 1 - HELD_OUT))
        past = log.until(cut)
    return Rehearsal(train(past, rng, MOST_MOMENTS)[0], is_held_out, cut) if len(past.cases) >= LEAST_CASES else None


def back_test(
    space: MomentSpace, rehearsal: Rehearsal | None, horizons: Floats, rng: np.random.Generator
) -> tuple[Tuning, list[Score], Score]:
    """The tuning, the score at each horizon, and that of the next action. Untested, it answers by the pivot table."""
    log = space.log
    if rehearsal is None or (asked := _questions(space, rehearsal, rng)) is None:
        untested = Tuning(*SETTINGS[0], PIVOT_DECAYS[0], horizons.tolist(), [0.0] * len(horizons), 0.0)
        return untested, [Score()] * len(horizons), Score()
    earlier = rehearsal.space
    samples = [list(_samples(earlier, asked, *setting)) for setting in SETTINGS]
    tables = [[pivot(earlier, state, decay) for state in asked.found] for decay in PIVOT_DECAYS]
    sizes = [len(found) for found in asked.found.values()]

    def forecasts(horizon: float) -> tuple[list[Floats], list[Floats]]:
        """By the precedents in each setting, and by each pivot table."""
        path = paths(earlier.log, earlier.precedents.moments, horizon)  # once, as the questions share precedents
        near, by_state = ([_stacked(path, each, len(log.states)) for each in kind] for kind in (samples, tables))
        return near, [shares.repeat(sizes, 0) for shares in by_state]

    truths = states_at(log, asked.moments, horizons).T
    near, usual = zip(*in_parallel(forecasts, horizons), strict=True)
    near_errors, usual_errors = (
        np.sum([[_errors(shares, truth) for shares in each] for each, truth in zip(kind, truths, strict=True)], 0)
        for kind in (near, usual)
    )
    best, best_table = _choice(near_errors, asked.case), _choice(usual_errors, asked.case)
    # Each half of the cases is scored with the settings that the other half chose.
    chosen = np.where(asked.fold, *(_choice(near_errors * half, asked.case) for half in (~asked.fold, asked.fold)))
    rows, now = np.arange(len(chosen)), log.state[asked.moments.row]
    trials = [
        Trial(np.array(shares)[chosen, rows], table[best_table], truth)
        for shares, table, truth in zip(near, usual, truths, strict=True)
    ]
    scores = list(map(partial(_score, asked=asked, watched=now), trials, _weights(trials, asked.fold)))
    action = _action_score(space, earlier, asked, samples[best], tables[best_table])
    trust = _trusts(scores)
    return Tuning(*SETTINGS[best], PIVOT_DECAYS[best_table], horizons.tolist(), trust, action.trust), scores, action


def _questions(space: MomentSpace, rehearsal: Rehearsal, rng: np.random.Generator) -> Questions | None:
    log, moments, earlier = space.log, space.precedents.moments, rehearsal.space
    is_later = rehearsal.is_held_out[space.case] & (moments.time > rehearsal.cut)
    has_precedents = np.diff(earlier.precedents.first)[log.state[moments.row]] > 0
    later = np.flatnonzero(is_later & has_precedents & ~are_over(log, space.patience, moments))
    if not len(later):
        return None
    # In proportion to their exposure, they are the cases that are open at a random time.
    asked = moments.take(np.unique(later[systematic(space.precedents.exposure[later], QUESTIONS)]))
    state, vectors = log.state[asked.row], earlier.encoder.vectors(log, asked)
    found = {
        each: earlier.precedents.nearest(each, vectors[state == each], SETTINGS[0][0])[1]
        for each in np.unique(state).tolist()
    }
    case = log.case[asked.row]
    return Questions(asked, case, (rng.random(len(log.cases)) < 0.5)[case], found)


def _samples(earlier: MomentSpace, asked: Questions, k: int, decay: int) -> Iterator[Sample]:
    for found in asked.found.values():
        yield neighbours(earlier, found[:, :k], np.full(len(found), NONE), decay)


def _stacked(path: Ints, samples: Sequence[Sample], states: int) -> Floats:
    return np.vstack([aalen_johansen(path, *sample, states) for sample in samples]).astype(np.float32)


def _choice(errors: Floats, case: Ints) -> int:
    """The best of settings × questions, with a standard error counted against each but the first."""
    saved = np.array([np.bincount(case, errors[0] - each) for each in errors])
    return int((saved.sum(1) - np.sqrt((saved**2).sum(1))).argmax())


def _action_score(
    space: MomentSpace, earlier: MomentSpace, asked: Questions, samples: Sequence[Sample], tables: Sequence[Sample]
) -> Score:
    near = np.vstack([next_actions(earlier, sample) for sample in samples])
    usual = np.vstack([next_actions(earlier, table) for table in tables]).repeat([len(s.weight) for s in samples], 0)
    row = space.log.next_action[asked.moments.row]
    is_done = (space.is_over & (space.log.time[space.log.last] <= space.log.actions_end))[asked.case]
    truth = np.where(row != NONE, space.log.law[row], np.where(is_done, near.shape[1], NONE))
    near, usual = (np.column_stack([shares, 1 - shares.sum(1)]) for shares in (near, usual))
    trial = Trial(near, usual, truth)
    return _score(trial, _weights([trial], asked.fold)[0], asked, near.argmax(1))


def _errors(shares: Floats, truth: Ints) -> Floats:
    """Brier scores, and 0 where the truth is censored."""
    return np.where(truth == NONE, 0, (shares**2).sum(1) - 2 * shares[np.arange(len(truth)), truth] + 1)


def _weights(trials: Sequence[Trial], fold: Bools) -> Floats:
    """Horizons × (one fold, the other, both): the least-squares weight of the precedents in the blend.

    One horizon's weight is noisy, so each is fitted on its neighbours too.
    """
    sums = []
    for near, usual, truth in trials:
        step, known = near - usual, np.array([fold, ~fold, fold | ~fold]) & (truth != NONE)
        toward, size = step[np.arange(len(truth)), truth] - (step * usual).sum(1), (step**2).sum(1)
        sums.append([known @ toward, known @ size])
    places = np.arange(len(trials))
    toward, size = np.tensordot(KERNEL ** np.abs(places[:, None] - places), sums, 1).swapaxes(0, 1)
    return np.asarray(np.clip(toward / np.maximum(size, 1e-9), 0, 1))


def _score(trial: Trial, weights: Floats, asked: Questions, watched: Ints) -> Score:
    """Calibration is that of the probability of each question's `watched` answer."""
    known = trial.truth != NONE
    near, usual, truth, watched, case, fold = (x[known] for x in (*trial, watched, asked.case, asked.fold))
    cases, case = np.unique(case, return_inverse=True)
    if len(cases) < LEAST_CASES:
        return Score()
    rows, blend = np.arange(len(truth)), usual + np.where(fold, weights[1], weights[0])[:, None] * (near - usual)
    usual_errors = _errors(usual, truth)
    saved = np.bincount(case, usual_errors - _errors(blend, truth)) / max(usual_errors.sum(), 1e-9)
    trust, gain = (float(weights[2]), saved.sum()) if saved.sum() > 0 else (0.0, 0.0)
    said = (blend if trust else usual)[rows, watched]
    band = np.clip(said * BANDS, 0, BANDS - 1).astype(int)
    calibration_error = np.abs(np.bincount(band, said - (truth == watched))).sum() / len(truth)
    error = saved.std() * np.sqrt(len(saved)) if trust else 0.0
    return Score(len(cases), trust, float(gain), float(error), float(calibration_error))


def _trusts(scores: Sequence[Score]) -> list[float]:
    """A horizon that is too long to be tested takes the trust of the longest that was."""
    trusts = [0.0]
    for score in scores:
        trusts.append(score.trust if score.cases else trusts[-1])
    return trusts[1:]
