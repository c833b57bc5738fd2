"""Belief propagation over which state each node of one graph stands for, given candidates for its links.

Nodes do not compete for states. Competition would add loops that make it overconfident between equal answers;
without it, it errs towards doubt.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.pairing import row_maxima
from kinemap.core.arrays import Floats, Ints
from kinemap.core.blocks import over_groups
from kinemap.core.parallel import in_parallel

ROUNDS = 12
STRONGEST = 20.0  # the most that one link can say, in nats; more would be lost to rounding in the subtractions below
UNLISTED = -3.0  # the log-likelihood of each state that no guess names


@dataclass(frozen=True, eq=False)
class Guesses:
    """Guess i is that `node[i]` is some state, with log-likelihood `score[i]` from the node's own counts.

    They are in order of node.
    """

    node: Ints
    score: Floats
    states: int


@dataclass(frozen=True, eq=False)
class _Part:
    """Some nodes, numbered from 0 with their guesses and their links' ends, so that their arrays stay in the cache.

    A slot holds the message from one end of one link about one guess.
    """

    guesses: Guesses
    nodes: int
    slots: slice  # among those of all parts
    guess: Ints  # by slot
    end: Ints

    def beliefs(self, message: Floats) -> tuple[Floats, Floats]:
        """The probability of each guess; and by slot, that of its guess without the messages of its own end."""
        guesses, guess, end = self.guesses, self.guess, self.end
        score = guesses.score + np.bincount(guess, message, len(guesses.node))
        top = np.maximum(row_maxima(guesses.node, score, self.nodes), UNLISTED)
        weight = np.exp(score - top[guesses.node])
        whole = (np.bincount(guesses.node, weight, self.nodes) + guesses.states * np.exp(UNLISTED - top))[guesses.node]
        listed = weight[guess]
        elsewhere = np.maximum(whole[guess] - np.bincount(end, listed)[end], 0)
        cavity = listed * np.exp(-message)
        return weight / whole, cavity / (np.bincount(end, cavity)[end] + elsewhere + 1e-300)


def propagate(guesses: Guesses, link: Ints, ends: Ints, log_odds: Floats) -> tuple[Floats, Floats]:
    """The probability of each guess, and of each candidate.

    Candidate i is that `link[i]` joins the guesses `ends[0, i]` and `ends[1, i]`. Its odds are against the link
    joining two states that have no transition.
    """
    if not len(guesses.node):
        return np.zeros(0), np.zeros(0)
    nodes, links = int(guesses.node.max()) + 1, int(link.max(initial=0)) + 1
    excess = np.maximum(row_maxima(link, log_odds, links) - STRONGEST - np.log(guesses.states), 0)
    odds = np.exp(log_odds - excess[link])
    parts, slot = _parts(guesses, nodes, np.concatenate([link, link + links]), ends.ravel())
    slots = sum(len(part.guess) for part in parts)
    coupling = sparse.csr_array((np.tile(odds, 2), (slot, np.roll(slot, len(link)))), (slots, slots))
    couplings = [coupling[part.slots] for part in parts]

    def update(number: int) -> Floats:
        belief, following[parts[number].slots] = parts[number].beliefs(np.log1p(couplings[number] @ cavity))
        return belief

    cavity, following = np.zeros(slots), np.zeros(slots)
    for _ in range(ROUNDS):
        beliefs = in_parallel(update, range(len(parts))) if len(parts) > 1 else [update(0)]
        cavity, following = following, cavity
    joint = odds * cavity[slot[: len(link)]] * cavity[slot[len(link) :]]
    return np.concatenate(beliefs), joint / (1 + np.bincount(link, joint)[link])


def _parts(guesses: Guesses, nodes: int, end: Ints, guess: Ints) -> tuple[list[_Part], Ints]:
    """Runs of whole nodes, and the slot of each (end, guess)."""
    ends = int(end.max(initial=0)) + 1
    keys, slot = np.unique(guess * ends + end, return_inverse=True)
    guess, end = np.divmod(keys, ends)
    first_guess = np.searchsorted(guesses.node, np.arange(nodes + 1))
    first_slot = np.searchsorted(guess, first_guess)

    def part(first: int, beyond: int) -> _Part:
        own, slots = slice(first_guess[first], first_guess[beyond]), slice(first_slot[first], first_slot[beyond])
        local = Guesses(guesses.node[own] - first, guesses.score[own], guesses.states)
        return _Part(
            local, beyond - first, slots, guess[slots] - own.start, np.unique(end[slots], return_inverse=True)[1]
        )

    return over_groups(part, first_slot), slot
