"""The posterior over assignments of rows to columns, given the odds of a sparse list of pairs.

An assignment weighs the product of its pairs' odds, times `further` for each partner of a row or column after its
first. With `further` 0 it is one to one, and with 1 the pairs are independent.
"""

from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import numbered
from kinemap.core.parallel import kernel

MOST_ROUNDS = 40
SETTLED = 1e-3  # the largest change of a probability in the last round
MOST_NATS = 250.0  # the square of such odds is still a float
NONE = np.zeros(1)


class Side(NamedTuple):
    """The rows, or the columns."""

    of: Ints  # by pair
    further: Floats = NONE  # by pair, or one for all


class Posterior(NamedTuple):
    """By pair."""

    probability: Floats
    on_row: Floats  # the message to its row: its odds, given the other pairs of its column
    on_column: Floats


def posterior_of(rows: Side, columns: Side, log_odds: Floats) -> Posterior:
    """By belief propagation (Williams and Lau, 2014), corrected for the shortest loops: swaps of two partners."""
    if log_odds.max(initial=0) > MOST_NATS / 2:  # lowers whole rows, which keeps their order and that within each
        top = np.full(rows.of.max() + 1, MOST_NATS / 2)
        np.maximum.at(top, rows.of, log_odds)
        log_odds = log_odds - (top - MOST_NATS * (1 - MOST_NATS / 4 / top))[rows.of]
    odds = np.exp(log_odds.clip(-MOST_NATS), dtype=np.float64)
    found = Posterior(odds / (1 + odds), odds.copy(), odds.copy())
    shared = np.flatnonzero((np.bincount(rows.of)[rows.of] > 1) | (np.bincount(columns.of)[columns.of] > 1))
    if len(shared):
        rows, columns = (
            Side(numbered(side.of[shared])[1], np.broadcast_to(side.further, len(odds))[shared])
            for side in (rows, columns)
        )
        belief, found.on_row[shared], found.on_column[shared] = _propagated(rows, columns, odds[shared])
        belief = _with_swaps(rows, columns, odds[shared], belief)
        # Near twins converge slowly, and the last pass was over the rows, so a column may still have too much.
        found.probability[shared] = (
            belief / np.bincount(columns.of, belief * (columns.further == 0)).clip(1)[columns.of]
        )
    return found


def occupied(side: Side, messages: Floats) -> Floats:
    """By row or column: the probability that it has any partner."""
    further = np.maximum(side.further, 1e-150)
    of_group = np.ones(side.of.max(initial=-1) + 1)
    of_group[side.of] = further
    odds = np.expm1(np.bincount(side.of, np.log1p(further * messages)).clip(max=MOST_NATS)) / of_group
    probability: Floats = odds / (1 + odds)
    return probability


def _propagated(rows: Side, columns: Side, odds: Floats) -> Posterior:
    by_row, by_column, belief = np.ones(len(odds)), np.ones(len(odds)), np.zeros(len(odds))
    sums = np.empty((2, max(rows.of.max(), columns.of.max()) + 1))
    for _ in range(MOST_ROUNDS):
        _pass(*rows, odds, by_column, by_row, belief, sums)
        if _pass(*columns, odds, by_row, by_column, belief, sums) < SETTLED:
            break
    _pass(*rows, odds, by_column, by_row, belief, sums)  # so that no row's beliefs exceed what it may have
    return Posterior(belief, odds * by_column, odds * by_row)


@kernel
def _pass(
    group: Ints, further: Floats, odds: Floats, incoming: Floats, outgoing: Floats, belief: Floats, sums: Floats
) -> float:
    """One sum-product pass over the rows or the columns. Gives the largest change of a belief.

    With messages x from its group's other pairs, a pair's odds are divided by 1 + Σx if the group takes one partner,
    and by 1/ρ + (1 − 1/ρ) / Π(1 + ρx) if it takes further ones at ρ.
    """
    for at in range(sums.shape[1]):
        sums[0, at] = sums[1, at] = 0.0  # the largest term is kept apart, so that leaving it out loses no precision
    for pair in range(len(odds)):
        term = odds[pair] * incoming[pair]
        outgoing[pair] = term = np.log1p(further[pair] * term) if further[pair] else term
        sums[1, group[pair]] += min(sums[0, group[pair]], term)
        sums[0, group[pair]] = max(sums[0, group[pair]], term)
    moved = 0.0
    for pair in range(len(odds)):
        others = sums[1, group[pair]] + (sums[0, group[pair]] - outgoing[pair])
        outgoing[pair] = 1 / (np.exp(-others) - np.expm1(-others) / further[pair] if further[pair] else 1 + others)
        both = odds[pair] * incoming[pair] * outgoing[pair]
        moved, belief[pair] = max(moved, abs(both / (1 + both) - belief[pair])), both / (1 + both)
    return moved


def _with_swaps(rows: Side, columns: Side, odds: Floats, belief: Floats) -> Floats:
    """A loop correction: on a cycle of two rows and two columns, belief propagation double-counts and grows certain."""
    held = np.flatnonzero((belief > 0.5) & (rows.further == 0))
    of_row, of_column = np.full(rows.of.max() + 1, -1), np.full(columns.of.max() + 1, -1)
    of_row[rows.of[held]] = of_column[columns.of[held]] = held
    own, theirs = of_row[rows.of], of_column[columns.of]
    pair = np.flatnonzero((own >= 0) & (theirs >= 0) & (columns.of[own] != columns.of))
    if not len(pair):
        return belief
    own, theirs, keys = own[pair], theirs[pair], rows.of[pair] * len(of_column) + columns.of[pair]
    order, wanted = np.argsort(keys, kind="stable"), rows.of[theirs] * len(of_column) + columns.of[own]
    back = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    swapped = (keys[back] == wanted) * (odds[pair] / odds[own]) * (odds[pair[back]] / odds[theirs])
    added = np.zeros(len(belief))
    added[pair] = np.maximum(belief[own] * belief[theirs] * swapped - belief[pair], 0)
    corrected: Floats = (belief + added) / (1 + np.bincount(rows.of, added)[rows.of])
    return corrected
