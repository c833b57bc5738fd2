"""Soft and hard one-to-one pairings over a sparse list of candidates, which is sorted by row."""

import numpy as np
from scipy import sparse

from kinemap.core.arrays import Floats, Ints
from kinemap.core.assignment import greedy_matching

SINKHORN_ROUNDS = 12
FREE = -1  # the column of a candidate that competes with no other row


def sinkhorn(row: Ints, column: Ints, score: Floats, row_slack: Floats, column_slack: Floats) -> Floats:
    """Sinkhorn scaling of exp(score), so that no row or column sums to more than 1.

    The slacks are the scores of leaving each row, and each column, without a partner.
    """
    top = np.maximum(row_maxima(row, score, len(row_slack)), row_slack)
    weight, alone, unused = np.exp(score - top[row]), np.exp(row_slack - top), np.exp(column_slack)
    slots = np.where(column == FREE, len(unused), column)
    starts = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=len(alone)))])
    matrix = sparse.csr_array((weight, slots, starts), shape=(len(alone), len(unused) + 1))
    transposed = matrix.T
    column_scale = np.ones(len(unused) + 1)
    row_scale = 1 / (matrix @ column_scale + alone)
    for _ in range(SINKHORN_ROUNDS):
        column_scale[:-1] = 1 / ((transposed @ row_scale)[:-1] + unused)
        row_scale = 1 / (matrix @ column_scale + alone)
    shares: Floats = weight * row_scale[row] * column_scale[slots]
    return shares


def assign(row: Ints, column: Ints, score: Floats) -> Ints:
    """The positions of the candidates in the greedy matching by score."""
    order = np.argsort(-score, kind="stable")
    return np.sort(order[greedy_matching(row[order], np.unique(column, return_inverse=True)[1][order])])


def row_maxima(row: Ints, value: Floats, rows: int) -> Floats:
    """The largest value in each row; minus infinity for an empty one."""
    maxima = np.full(rows, -np.inf)
    np.maximum.at(maxima, row, value)
    return maxima


def top_columns(matrix: sparse.csr_array, count: int) -> Ints:
    """The columns of each row's `count` largest positive entries: count × rows, with -1 where there is none."""
    rows = matrix.shape[0]
    row, value = np.repeat(np.arange(rows), np.diff(matrix.indptr)), matrix.data.copy()
    columns = np.full((count, rows), -1)
    for rank in range(count):
        best = np.flatnonzero((value == row_maxima(row, value, rows)[row]) & (value > 0))
        best = best[np.diff(row[best], prepend=-1) > 0]
        columns[rank, row[best]] = matrix.indices[best]
        value[best] = 0
    return columns


def entries(matrix: sparse.csr_array, row: Ints, column: Ints) -> Floats:
    """`matrix[row, column]` as a plain array, also when nothing is asked for."""
    return np.asarray(matrix[row, column]) if len(row) else np.zeros(0)
