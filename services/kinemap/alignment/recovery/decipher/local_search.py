"""Iterated local search over EM: random restarts, then rounds of perturbing and refitting the best fit."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.chain import Structure
from kinemap.alignment.recovery.decipher.fitting import EmissionModel, Fit, Start, fit
from kinemap.alignment.recovery.decipher.lanes import LANES

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
KEPT = 2 * LANES
FRESH_BATCHES = 60, 120  # for the smallest chains and the largest; otherwise two for each transition
CHANGE_BATCHES = 32
SLOW_BATCHES = 220
BLENDS = 2  # rounds of averaging fits
BLENDED = 10  # the likeliest fits of one round, which the next round averages
PASSES = 4
SAME_FIT = 0.015  # two fits are one answer if they label no more than this share of events differently


class LocalSearch:
    """`fits` holds the best first, and `work` adds up `EmissionModel.work`."""

    def __init__(self, model: EmissionModel, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.fits: list[Fit] = []
        self.work = 0.0

    @property
    def best(self) -> Fit:
        return self.fits[0]

    @property
    def score(self) -> float:
        return self.best.score

    @property
    def structure(self) -> Structure:
        return self.model.chain.structure

    def restart(self) -> None:
        batches = int(np.clip(2 * len(self.model.chain.transitions.count), *FRESH_BATCHES))
        self.attempt([moves.random_start(self.model, self.rng) for _ in range(LANES)], batches)

    def improve(self) -> None:
        """The first lane continues EM; the others perturb the best fit."""
        starts = [moves.perturbed(self.best, self.fits, self.rng) for _ in range(LANES - 1)]
        self.attempt([self.best.as_start()._replace(sharpen=self.rng.random() < 0.5), *starts], CHANGE_BATCHES)

    def anneal(self) -> None:
        """A slow search for chains with many near-equal states, where sharpening early fixes mistakes for good.

        It starts flat, and each later round starts from averages of the likeliest fits of the round before.
        """
        parents: list[Fit] = []
        for batches, passes in [(SLOW_BATCHES, 1), *[(CHANGE_BATCHES, 2 * PASSES)] * BLENDS]:
            starts = [moves.blended(self.model, parents, self.rng) for _ in range(LANES)]
            found = self.attempt(starts, batches, passes)
            found.sort(key=lambda one: -(self.model.corpus.cases @ one.likelihood.astype(np.float64)))
            parents = found[:BLENDED]
        self.attempt([one.as_start()._replace(sharpen=True) for one in parents], CHANGE_BATCHES)

    def warm_start(self, found: Fit) -> None:
        """A warm start from a fit of another structure."""
        starts = [moves.warm_start(found, self.model, self.rng) for _ in range(LANES)]
        if self.structure.silent:
            starts[2:] = moves.silencings(self.model, starts[2:])
        self.attempt(starts, CHANGE_BATCHES)

    def move_to(self, model: EmissionModel, passes: int = 2 * PASSES) -> None:
        """Refits to another corpus or drift, and drops the old fits, whose scores are not comparable."""
        starts = [found.as_start() for found in distinct(self.fits, LANES)]
        self.model, self.fits = model, []
        self.attempt(starts, batches=0, passes=passes)

    def attempt(self, starts: Sequence[Start], batches: int, passes: int = PASSES) -> list[Fit]:
        model = self.model
        found = fit(model, starts, batches, passes, self.rng)
        self.fits = sorted([*self.fits, *found], key=lambda one: -one.score)[:KEPT]
        events = len(model.corpus.laws)
        self.work += batches * model.work(min(model.batch_events, events)) + (passes + 1) * model.work(events)
        return found


def best_of(searches: Sequence[LocalSearch]) -> LocalSearch:
    return max(searches, key=lambda search: search.score)


def difference(first: Fit, second: Fit) -> float:
    """The share of events that two fits of one chain put on different rows."""
    return float(np.abs(first.counts - second.counts).sum() / (2 * first.model.corpus.events))


def distinct(fits: Sequence[Fit], most: int) -> list[Fit]:
    """The best fits, with near-duplicates of a better one last."""
    chosen: list[Fit] = []
    repeats: list[Fit] = []
    for found in sorted(fits, key=lambda one: -one.score):
        (repeats if any(difference(found, other) < SAME_FIT / 10 for other in chosen) else chosen).append(found)
    return [*chosen, *repeats][:most]
