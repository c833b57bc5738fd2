"""How likely each row is, and how many events it has: a weighted mixture of Gibbs chains from several modes.

A chain explores one mode, and cannot cross to one in which two states have traded places. So chains start from every
plausible mode (a *rival*), and on each row the rivals' answers share the weight by their odds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.decipher import gibbs
from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.local_search import SAME_FIT, difference
from kinemap.alignment.recovery.decipher.odds import by_key, odds, temperature_of
from kinemap.alignment.recovery.decipher.paths import Paths
from kinemap.alignment.recovery.decipher.search import Outcome
from kinemap.alignment.recovery.decipher.search_pair import unconverged
from kinemap.core.alignment import NO_LAW
from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import in_parallel

NEGLIGIBLE = 0.01  # odds
MODE_LANES = 3 * LANES // 4  # the lanes that start from an unchanged mode
UNUSED = -2  # the answer on a row that has no events


@dataclass(frozen=True, eq=False)
class Posterior:
    """By cell: a law on a source and a target. Counts are of the events that were read."""

    law: Ints
    key: Ints  # see `Chain.keys`
    share: Floats  # of the draws that have it
    cases: Floats  # that have it in those draws
    count: Floats
    events: Ints  # by law
    temperature: float  # see `temperature_of`

    @property
    def confidence(self) -> Floats:
        """The share of draws, times the tempered probability that the row is real at one nat for each case."""
        confidence: Floats = self.share / (1 + np.exp(-self.cases / self.temperature))
        return confidence


class Rival(NamedTuple):
    fit: Fit
    odds: float  # against the best
    answer: Ints  # by key: the commonest law


def posterior(outcome: Outcome, paths: Paths, misfit: float, rng: np.random.Generator, *, quick: bool) -> Posterior:
    """`paths` are drawn from the best fit, which is wrong by `misfit` nats an event.

    `quick` is for when no row will be believed anyway.
    """
    best, keys = outcome.best, np.unique(np.concatenate([one.model.chain.keys for one in outcome.rivals]))
    rivals = _rivals(replace(outcome, rivals=[best], variants=[]) if quick else outcome, keys, misfit)
    structures = list(dict.fromkeys(rival.fit.model.chain.structure for rival in rivals))
    groups = [[rival for rival in rivals if rival.fit.model.chain.structure == structure] for structure in structures]
    starts = [_starts(group, keys) for group in groups]
    jobs = zip(groups, starts, rng.spawn(len(groups)), strict=True)
    draws = in_parallel(lambda job: gibbs.sample(job[0][0].fit.model, job[1][0], job[2], quick=quick), jobs)

    places = []
    for group, drawn in zip(groups, draws, strict=True):
        law, row = np.divmod(drawn.cell, len(group[0].fit.model.chain.keys))
        places.append(law * len(keys) + np.searchsorted(keys, group[0].fit.model.chain.keys[row]))
    cells = np.unique(np.concatenate(places))
    counts = np.zeros((len(groups), len(cells), gibbs.KEPT, LANES), np.float32)
    for table, place, drawn in zip(counts, places, draws, strict=True):
        np.add.at(table, np.searchsorted(cells, place), drawn.counts)
    law, key = np.divmod(cells, len(keys))
    weight = _weights(rivals, np.concatenate([answers for _, answers in starts]), len(best.counts))
    weight = np.tile(weight.T[key], gibbs.KEPT) / gibbs.KEPT
    count = counts.transpose(1, 2, 0, 3).reshape(len(cells), weight.shape[1])
    mean = (weight * count).sum(axis=1) / weight.sum(axis=1)
    share, law = (weight * (count > 0)).sum(axis=1), np.where(law == len(best.counts) - 1, NO_LAW, law)
    cases, events = paths.cases_an_event(law, keys[key]) * mean / np.maximum(share, 1e-9), draws[0].events
    temperature = temperature_of(best, misfit * float(events.sum()))
    return Posterior(law, keys[key], share, cases, mean, events, temperature)


def _rivals(outcome: Outcome, keys: Ints, misfit: float) -> list[Rival]:
    """The best fit and those that could be right instead, the likeliest first."""
    best, rivals = outcome.best, []
    for fit in sorted(outcome.rivals + outcome.variants, key=lambda one: -one.score):
        if (chance := odds(best, fit, misfit, 0 if fit in outcome.variants else unconverged(best))) >= NEGLIGIBLE:
            counts = by_key(fit, keys)
            rivals.append(Rival(fit, chance, np.where(counts.sum(axis=1) < 0.5, UNUSED, counts.argmax(axis=1))))
    return sorted(rivals, key=lambda rival: -rival.odds)


def _starts(rivals: list[Rival], keys: Ints) -> tuple[list[tuple[Floats, Floats]], Ints]:
    """For rivals of one structure: each lane's counts and chances, and lanes × keys of their answers.

    Most lanes go to distant modes by systematic resampling on their odds. The rest copy the best fit, and take over
    the disputed rows of rivals that no lane represents.
    """
    first, modes = rivals[0], _far_apart(rivals)
    bounds = np.cumsum([mode.odds for mode in modes])
    chosen = np.searchsorted(bounds, (np.arange(MODE_LANES) + 0.5) * bounds[-1] / MODE_LANES)
    lanes = [modes[number] for number in chosen.tolist()] + [first] * (LANES - MODE_LANES)
    counts, answers = [lane.fit.counts.copy() for lane in lanes], np.array([lane.answer for lane in lanes])
    place = np.searchsorted(keys, first.fit.model.chain.keys)
    for rival in rivals:
        disputed = rival.answer != first.answer
        is_common = (answers == first.answer)[:, disputed].all(axis=1)
        free = np.flatnonzero(is_common)[1:]  # one lane keeps the first answer
        if len(free) and not (answers == rival.answer).any(axis=0).all():
            lane = min(free, key=lambda one: np.count_nonzero(answers[one] != first.answer))
            answers[lane, disputed] = rival.answer[disputed]
            counts[lane][:, disputed[place]] = rival.fit.counts[:, disputed[place]]
    return [(count, lane.fit.chances) for count, lane in zip(counts, lanes, strict=True)], answers


def _far_apart(rivals: list[Rival]) -> list[Rival]:
    """Up to MODE_LANES of them, by farthest-point sampling weighted by their odds."""
    chosen, distance = [rivals[0]], np.full(len(rivals), np.inf)
    while len(chosen) < MODE_LANES:
        distance = np.minimum(distance, [difference(rival.fit, chosen[-1].fit) for rival in rivals])
        if distance.max() < SAME_FIT / 10:
            break
        chosen.append(rivals[int(np.argmax(distance * [rival.odds for rival in rivals]))])
    return chosen


def _weights(rivals: list[Rival], answers: Ints, laws: int) -> Floats:
    """Lanes × keys of importance weights: an answer's profile odds, split equally among the lanes that have it."""
    every = np.arange(answers.shape[1])
    best, lanes = np.zeros((2, laws + 2, len(every)))
    for rival in reversed(rivals):
        best[rival.answer, every] = rival.odds
    np.add.at(lanes, (answers, every), 1)
    weights: Floats = best[answers, every] / lanes[answers, every] / best.sum(axis=0)
    return weights
