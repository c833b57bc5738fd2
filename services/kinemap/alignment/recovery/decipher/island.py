"""One independent line of search: restarts, then rounds of changes to the best fit so far."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.chain import Form
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess, Problem, fit
from kinemap.alignment.recovery.decipher.lanes import LANES

KEPT = 2 * LANES
FRESH_BATCHES = 60, 120  # for the smallest chains and the largest; otherwise two for each transition
CHANGE_BATCHES = 32
SLOW_BATCHES = 220
BLENDS = 2
BLENDED = 10  # the likeliest fits of one round, which the next round averages
PASSES = 4
SAME = 0.015  # two fits are one answer if they label no more than this share of events differently


class Island:
    """`fits` holds the best first, and `work` adds up `Problem.work`."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.fits: list[Fit] = []
        self.annealed: list[Fit] = []  # the last slow search's fits, before sharpening
        self.work = 0.0

    @property
    def best(self) -> Fit:
        return self.fits[0]

    @property
    def score(self) -> float:
        return self.best.score

    @property
    def form(self) -> Form:
        return self.problem.chain.form

    def restart(self) -> None:
        batches = int(np.clip(2 * len(self.problem.chain.transitions.count), *FRESH_BATCHES))
        self.attempt([moves.fresh(self.problem, self.rng) for _ in range(LANES)], batches)

    def improve(self, donors: Sequence[Fit] = ()) -> None:
        """The first lane only goes on converging; the others try a change, with parts from the donors."""
        guesses = [moves.changed(self.best, [*self.fits, *donors], self.rng) for _ in range(LANES - 1)]
        self.attempt([self.best.as_guess()._replace(sharpen=self.rng.random() < 0.5), *guesses], CHANGE_BATCHES)

    def anneal(self, parents: Sequence[Fit] = ()) -> None:
        """A slow search for chains with many near-equal states, where sharpening early fixes mistakes for good.

        It starts from averages of the parents, or from nothing.
        """
        blends = [(CHANGE_BATCHES, 2 * PASSES)] * BLENDS
        for batches, passes in blends if parents else [(SLOW_BATCHES, 1), *blends]:
            guesses = [moves.blended(self.problem, parents, self.rng) for _ in range(LANES)]
            found = self.attempt(guesses, batches, passes)
            found.sort(key=lambda one: -(self.problem.corpus.cases @ one.likelihood.astype(np.float64)))
            parents = self.annealed = found[:BLENDED]
        self.attempt([one.as_guess()._replace(sharpen=True) for one in parents], CHANGE_BATCHES)

    def carry(self, found: Fit) -> None:
        """Starts from a fit of another form."""
        guesses = [moves.carried(found, self.problem, self.rng) for _ in range(LANES)]
        if self.form.silent:
            guesses[2:] = moves.silencings(self.problem, guesses[2:])
        self.attempt(guesses, CHANGE_BATCHES)

    def move_to(self, problem: Problem, passes: int = 2 * PASSES) -> None:
        """Goes on with the same chain under another corpus or drift, whose scores are not comparable."""
        guesses = [found.as_guess() for found in distinct(self.fits, LANES)]
        self.problem, self.fits = problem, []
        self.attempt(guesses, batches=0, passes=passes)

    def attempt(self, guesses: Sequence[Guess], batches: int, passes: int = PASSES) -> list[Fit]:
        problem = self.problem
        found = fit(problem, guesses, batches, passes, self.rng)
        self.fits = sorted([*self.fits, *found], key=lambda one: -one.score)[:KEPT]
        events = len(problem.corpus.laws)
        self.work += batches * problem.work(min(problem.batch_events, events)) + (passes + 1) * problem.work(events)
        return found


def best_of(islands: Sequence[Island]) -> Island:
    return max(islands, key=lambda island: island.score)


def difference(first: Fit, second: Fit) -> float:
    """The share of events that two fits of one chain put on different rows."""
    return float(np.abs(first.counts - second.counts).sum() / (2 * first.problem.corpus.events))


def distinct(fits: Sequence[Fit], most: int) -> list[Fit]:
    """The best fits, passing over those that only repeat a better one while there are others to take."""
    chosen: list[Fit] = []
    repeats: list[Fit] = []
    for found in sorted(fits, key=lambda one: -one.score):
        (repeats if any(difference(found, other) < SAME / 10 for other in chosen) else chosen).append(found)
    return [*chosen, *repeats][:most]
