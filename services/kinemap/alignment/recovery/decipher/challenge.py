"""Looks for distant answers that tie with the best fit, since a search that has converged no longer meets them."""

import numpy as np

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess
from kinemap.alignment.recovery.decipher.island import CHANGE_BATCHES, PASSES, SAME, Island, difference
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.race import BUDGET, GAIN

ROUNDS = 4  # a further one follows only if a challenger wins


def challenge(island: Island) -> list[Fit]:
    """Tries the answers that EM needs several passes to reach: minor laws dropped, and changes moved."""
    found: list[Fit] = []
    for _ in range(ROUNDS):
        best, chain = island.best, island.problem.chain
        found += island.attempt(moves.prunings(best), batches=0, passes=PASSES + 1)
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
