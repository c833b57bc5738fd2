"""Systematic local moves from the best fit, to find the near-ties that a converged random search no longer visits."""

import numpy as np

from kinemap.alignment.recovery.decipher import moves
from kinemap.alignment.recovery.decipher.fitting import Fit, Start
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.local_search import CHANGE_BATCHES, PASSES, SAME_FIT, LocalSearch, difference
from kinemap.alignment.recovery.decipher.search_pair import BUDGET, LEAST_GAIN

ROUNDS = 4  # a further one follows only if a move improves the best fit


def refine(search: LocalSearch) -> list[Fit]:
    """Tries the moves that EM needs several passes to judge: pruning minor laws, and shifting changes."""
    found: list[Fit] = []
    for _ in range(ROUNDS):
        best, chain = search.best, search.model.chain
        found += search.attempt(moves.prunings(best), batches=0, passes=PASSES + 1)
        if chain.structure.idle:
            busiest = np.argsort(-chain.transitions.exits, kind="stable")[: LANES // 2].tolist()
            shifts = [moves.shifted(best, state, earlier=way) for state in busiest for way in (False, True)]
            found += search.attempt([Start(shift, chain.choices.prior) for shift in shifts], CHANGE_BATCHES)
        if chain.structure.silent and (moved := moves.silence_moved(best)):
            found += search.attempt(moved, CHANGE_BATCHES, 2 * PASSES)
        is_beaten = search.score >= best.score + LEAST_GAIN and difference(search.best, best) >= SAME_FIT / 5
        if not is_beaten or search.work > BUDGET / 2:
            break
    return found
