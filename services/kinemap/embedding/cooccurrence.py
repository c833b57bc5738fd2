"""Vectors from counts: logs have many events and few tokens, so count once and factorise a small matrix."""

from itertools import product

import numpy as np
from scipy import linalg, sparse

from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress
from kinemap.embedding.settings import TrainSettings

CONTEXT_POWER = 0.75  # as in word2vec's negative sampling: rare contexts surprise less
CHUNK_EVENTS = 1 << 22
TASKS_AT_ONCE = 10  # bounds the partial counts held in memory
OVERSAMPLING = 16
POWER_ITERATIONS = 4  # a random world's spectrum is flat; midpoint recovery stops rising here


def cooccurrence_vectors(log: Log, settings: TrainSettings, seed: int, progress: Progress) -> Floats:
    """U √Σ from the SVD of log(1 + count ÷ expected count), one row for each token of the vocabulary.

    With fewer tokens than dimensions, the last columns are zero.
    """
    progress(0, "counting neighbours")
    association = _association(window_counts(log, settings.window))
    progress(0.5, "factorising")
    left, strengths = _leading_directions(association, settings.dimensions, np.random.default_rng(seed))
    return np.pad(left * np.sqrt(strengths), ((0, 0), (0, settings.dimensions - len(strengths))))


def window_counts(log: Log, window: int) -> sparse.csr_array:
    """How often each two tokens occur within a window. As in word2vec, the weight falls evenly with distance."""
    size, events = len(log.vocabulary), len(log.tokens)
    key_type = np.uint32 if size < 1 << 16 else np.uint64  # narrow keys sort twice as fast
    tokens: Ints = log.tokens.astype(key_type)
    remaining = np.full(events, window, np.uint8)  # events after each one in its sequence, up to a window
    for distance in reversed(range(window)):
        remaining[(log.offsets[1:] - 1 - distance).clip(log.offsets[:-1])] = distance

    def count(task: tuple[int, int]) -> sparse.csr_array:
        start, distance = task
        later = tokens[start + distance : start + distance + CHUNK_EVENTS]
        here = slice(start, start + len(later))
        pairs = (tokens[here] * size + later)[remaining[here] >= distance]
        keys, counts = np.unique(pairs, return_counts=True)
        rows, columns = np.divmod(keys.astype(np.int64), size)
        first = rows.searchsorted(np.arange(size + 1))
        return sparse.csr_array((counts * (window + 1 - distance), columns, first), (size, size))

    tasks = list(product(range(0, events, CHUNK_EVENTS), range(1, window + 1)))
    forward = sparse.csr_array((size, size), dtype=np.int64)
    for group in range(0, len(tasks), TASKS_AT_ONCE):
        forward += sum(in_parallel(count, tasks[group : group + TASKS_AT_ONCE]))
    return (forward + forward.T).tocsr() / window


def _association(counts: sparse.csr_array) -> sparse.csr_array:
    """log(1 + count ÷ expected count). A token that was only ever alone is its own context."""
    counts = (counts + sparse.diags_array((counts.sum(1) == 0).astype(float))).tocsr()
    totals = counts.sum(1)
    context = totals**CONTEXT_POWER
    expected = np.repeat(totals, np.diff(counts.indptr)) * (context / context.sum())[counts.indices]
    counts.data = np.log1p(counts.data / expected).astype(np.float32)
    return counts


def _leading_directions(matrix: sparse.csr_array, rank: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Left singular vectors and singular values, by randomised subspace iteration (Halko et al., 2011)."""
    size = matrix.shape[0]
    transposed = matrix.T.tocsr()
    basis = matrix @ rng.standard_normal((size, min(rank + OVERSAMPLING, size)), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = matrix @ (transposed @ _orthonormal(basis))
    basis = _orthonormal(basis)
    projected = (transposed @ basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    strengths = np.sqrt(squares[::-1][:rank].clip(0))
    return basis @ rotation[:, ::-1][:, :rank].astype(np.float32), strengths.astype(np.float32)


def _orthonormal(columns: Floats) -> Floats:
    basis: Floats = linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0]
    return basis
