"""Looks for answers that tie with the best fit, since a search that has converged no longer meets them."""

import numpy as np

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess, in_lanes
from kinemap.alignment.recovery.decipher.island import CHANGE_BATCHES, PASSES, SAME, Island, difference
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.race import BUDGET, GAIN
from kinemap.alignment.recovery.decipher.symmetry import exchanged, look_alikes

ROUNDS = 4  # a further one follows only if a challenger wins
MOST_EXCHANGES = 6 * LANES


def challenge(island: Island) -> list[Fit]:
    """Tries the answers most likely to tie with the best: look-alikes exchanged, minor laws dropped, changes moved."""
    found: list[Fit] = []
    for _ in range(ROUNDS):
        best, chain = island.best, island.problem.chain
        most = min(MOST_EXCHANGES, LANES * (1 + len(chain.source) // 50))
        exchanges = [Guess(exchanged(best.emission, pairs), chain.choices.prior) for pairs in look_alikes(best, most)]
        guesses = [*_screened(best, exchanges), *moves.prunings(best)]
        for first in range(0, len(guesses), LANES):
            found += island.attempt(guesses[first : first + LANES], batches=0, passes=PASSES + 1)
        if chain.form.idle:
            busiest = np.argsort(-chain.transitions.exits, kind="stable")[: LANES // 2].tolist()
            shifts = [moves.shifted(best, state, earlier=way) for state in busiest for way in (False, True)]
            found += island.attempt([Guess(shift, chain.choices.prior) for shift in shifts], CHANGE_BATCHES)
        if chain.form.silent and (moved := moves.silence_moved(best)):
            found += island.attempt(moved, CHANGE_BATCHES, 2 * PASSES)
        is_beaten = island.score >= best.score + GAIN and difference(island.best, best) >= SAME / 5
        if not is_beaten or island.work > BUDGET / 2:
            break
    return found


def _screened(best: Fit, guesses: list[Guess]) -> list[Guess]:
    """Of many guesses, those that fit best as they stand: all that nearly tie, and enough to fill the lanes."""
    if len(guesses) <= LANES:
        return guesses
    problem, scores = best.problem, []
    listed = [Guess(best.emission, problem.chain.choices.prior), *guesses]
    for first in range(0, len(listed), LANES):
        trellis = problem.trellis(*in_lanes(problem, listed[first : first + LANES]), len(problem.corpus.laws) / 3)
        scores += (problem.corpus.cases @ trellis.likelihood(problem.corpus)).tolist()
    losses = scores[0] - np.array(scores[1 : len(listed)])
    return [guesses[i] for i in np.argsort(losses)[: max(LANES, np.count_nonzero(losses < 2 * GAIN))].tolist()]
