"""One-to-one assignment with "nobody" allowed, over a sparse list of pairs that is sorted by row."""

import numpy as np

from kinemap.alignment.recovery.linking.counts import totals
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import kernel

MOST_ROUNDS = 30
SETTLED = 1e-3  # the largest change of a probability in the last round
LEAST_WEIGHT = 1e-100  # relative to a row's largest, which keeps every ratio finite


def probabilities(row: Ints, column: Ints, log_odds: Floats) -> Floats:
    """The probability of each pair, where an assignment weighs the product of its pairs' odds.

    By belief propagation (Williams and Lau, 2014), with a correction for two rows that could swap their columns.
    """
    if not len(row):
        return np.empty(0)
    starts, weight, nobody = _scaled(row.astype(np.int64, copy=False), log_odds)
    column = column.astype(np.int64, copy=False)
    belief = _propagate(starts, column, weight, nobody, column.max() + 1)
    return _with_swaps(starts, column, weight, belief, column.max() + 1)


def assigned(row: Ints, column: Ints, probability: Floats, rows: int) -> Ints:
    """By row: the position of its pair, or UNLINKED. The likeliest pairs go first, and equals in the order given.

    A row gets a pair if it more likely has one than not, and only one that is at least half as likely as its best.
    """
    best = np.zeros(rows)
    np.maximum.at(best, row, probability)
    eligible = np.flatnonzero((totals(row, probability, rows)[row] > 0.5) & (probability >= best[row] / 2))
    order = eligible[np.argsort(-np.round(probability[eligible], 3), kind="stable")]
    pair = np.full(rows, UNLINKED)
    if len(order):
        taken = order[_first_come(row[order].astype(np.int64), column[order].astype(np.int64))]
        pair[row[taken]] = taken
    return pair


@kernel
def _scaled(row: Ints, log_odds: Floats) -> tuple[Ints, Floats, Floats]:
    """Where each row starts, and the weights of its pairs and of nobody, scaled so that the largest is 1."""
    starts, weight, nobody = np.zeros(len(row) + 1, np.int64), np.empty(len(row)), np.empty(len(row))
    rows, largest = 0, 0.0
    for end in range(1, len(row) + 1):
        largest = max(largest, log_odds[end - 1])
        if end == len(row) or row[end] != row[end - 1]:
            for pair in range(starts[rows], end):
                weight[pair] = 1.0 if log_odds[pair] == largest else np.exp(log_odds[pair] - largest)
            nobody[rows], starts[rows + 1] = max(np.exp(-largest), LEAST_WEIGHT), end
            rows, largest = rows + 1, 0.0
    return starts[: rows + 1], weight, nobody[:rows]


@kernel
def _first_come(row: Ints, column: Ints) -> Bools:
    row_taken, column_taken = np.zeros(row.max() + 1, np.bool_), np.zeros(column.max() + 1, np.bool_)
    taken = np.zeros(len(row), np.bool_)
    for pair in range(len(row)):
        if not row_taken[row[pair]] and not column_taken[column[pair]]:
            taken[pair] = row_taken[row[pair]] = column_taken[column[pair]] = True
    return taken


@kernel
def _propagate(starts: Ints, column: Ints, weight: Floats, nobody: Floats, columns: int) -> Floats:
    """Each sum keeps its largest term apart, so that leaving that term out loses no precision."""
    free, claim, belief = np.ones(len(weight)), np.empty(len(weight)), np.zeros(len(weight))
    strongest, weaker = np.empty(columns), np.empty(columns)
    for round_ in range(MOST_ROUNDS):
        strongest[:], weaker[:], moved = 0.0, 1.0, 0.0
        for row in range(len(nobody)):
            top, rest = 0.0, nobody[row]
            for pair in range(starts[row], starts[row + 1]):
                term = weight[pair] * free[pair]
                top, rest = max(top, term), rest + min(top, term)
            for pair in range(starts[row], starts[row + 1]):
                term, c = weight[pair] * free[pair], column[pair]
                claim[pair] = weight[pair] / (rest + (top - term))
                weaker[c] += min(strongest[c], claim[pair])
                strongest[c] = max(strongest[c], claim[pair])
                moved = max(moved, abs(term / (top + rest) - belief[pair]))
                belief[pair] = term / (top + rest)
        if round_ and moved < SETTLED:
            break
        for pair in range(len(weight)):
            free[pair] = 1 / (weaker[column[pair]] + (strongest[column[pair]] - claim[pair]))
    return belief


@kernel
def _with_swaps(starts: Ints, column: Ints, weight: Floats, belief: Floats, columns: int) -> Floats:
    """Propagation counts the odds of a swap again in every round, and so grows certain. This restores them."""
    holder, holding = np.full(columns, UNLINKED), np.full(columns, UNLINKED)
    for row in range(len(starts) - 1):
        for pair in range(starts[row], starts[row + 1]):
            if belief[pair] > 0.5:
                holder[column[pair]], holding[column[pair]] = row, pair
    corrected = belief.copy()
    for row in range(len(starts) - 1):
        for own in range(starts[row], starts[row + 1]):
            if holding[column[own]] != own:
                continue
            total = 1.0
            for pair in range(starts[row], starts[row + 1]):
                other, theirs = holder[column[pair]], holding[column[pair]]
                if other in (UNLINKED, row):
                    continue
                for back in range(starts[other], starts[other + 1]):
                    if column[back] == column[own]:
                        odds = weight[pair] / weight[own] * weight[back] / weight[theirs]
                        corrected[pair] = max(belief[pair], belief[own] * belief[theirs] * odds)
                        total += corrected[pair] - belief[pair]
            for pair in range(starts[row], starts[row + 1]):
                corrected[pair] /= total
    return corrected
