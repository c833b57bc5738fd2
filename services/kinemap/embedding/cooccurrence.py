"""Vectors from counts: logs have many events and few tokens, so count once and factorise a small matrix."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from kinemap.core.arrays import Floats
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress
from kinemap.embedding.settings import TrainSettings

CONTEXT_POWER = 0.75  # as in word2vec's negative sampling: rare contexts surprise less
CHUNK_PAIRS = 1 << 20
CHUNKS_AT_ONCE = 16  # bounds the partial counts held in memory
OVERSAMPLING = 16
POWER_ITERATIONS = 2
SCALE = 0.5
SELF = 0.0


def cooccurrence_vectors(log: Log, settings: TrainSettings, seed: int, progress: Progress) -> Floats:
    """U √Σ from the SVD of log(1 + count ÷ expected count), one row for each token of the vocabulary.

    With fewer tokens than dimensions, the last columns are zero.
    """
    progress(0, "counting neighbours")
    association = _association(window_counts(log, settings.window))
    progress(0.5, "factorising")
    left, strengths = _leading_directions(association, settings.dimensions, np.random.default_rng(seed))
    return np.pad(left * strengths**SCALE, ((0, 0), (0, settings.dimensions - len(strengths))))


def window_counts(log: Log, window: int) -> sparse.csr_array:
    """How often each two tokens occur within a window. As in word2vec, the weight falls evenly with distance."""
    size, events = len(log.vocabulary), len(log.tokens)
    ahead = sliding_window_view(np.pad(log.tokens, (0, window))[1:], window)
    taper = np.arange(window, 0, -1, dtype=np.float32) / window
    weights = np.tril(np.tile(taper, (window + 1, 1)), -1)  # row r: for an event with r more in its sequence
    remaining = np.full(events, window, np.uint8)
    for distance in reversed(range(window)):
        remaining[(log.offsets[1:] - 1 - distance).clip(log.offsets[:-1])] = distance
    chunk = CHUNK_PAIRS // window

    def count(start: int) -> sparse.csr_array:
        # (tokens × events) @ (events × tokens ahead) adds up repeated pairs in linear time, without sorting them.
        part = slice(start, start + chunk)
        tokens = log.tokens[part]
        rows = np.arange(len(tokens) + 1, dtype=np.int32)
        shape = len(tokens), size
        here = sparse.csr_array((np.ones(len(tokens), np.float32), tokens, rows), shape)
        near = sparse.csr_array((weights.take(remaining[part], 0).ravel(), ahead[part].flatten(), rows * window), shape)
        return (here.T.tocsr() @ near).astype(np.float64)

    starts = range(0, events, chunk)
    forward = sparse.csr_array((size, size))
    for group in range(0, len(starts), CHUNKS_AT_ONCE):
        forward += sum(in_parallel(count, starts[group : group + CHUNKS_AT_ONCE]))
    return (forward + forward.T).tocsr()


def _association(counts: sparse.csr_array) -> sparse.csr_array:
    """log(1 + count ÷ expected count). A token that was only ever alone is its own context."""
    counts = (counts + sparse.diags_array((counts.sum(1) == 0).astype(float) + SELF * counts.sum(1))).tocsr()
    totals = counts.sum(1)
    context = totals**CONTEXT_POWER
    expected = np.repeat(totals, np.diff(counts.indptr)) * (context / context.sum())[counts.indices]
    counts.data = np.log1p(counts.data / expected).astype(np.float32)
    return counts


def _leading_directions(matrix: sparse.csr_array, rank: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Left singular vectors and singular values, by randomised subspace iteration (Halko et al., 2011)."""
    size = matrix.shape[0]
    transposed = matrix.T.tocsr()
    basis = _product(matrix, rng.standard_normal((size, min(rank + OVERSAMPLING, size)), np.float32))
    for _ in range(POWER_ITERATIONS):
        basis = _product(matrix, _product(transposed, _orthonormal(basis)))
    basis = _orthonormal(basis)
    projected = _product(transposed, basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    strengths = np.sqrt(squares[::-1][:rank].clip(0))
    return basis @ rotation[:, ::-1][:, :rank].astype(np.float32), strengths.astype(np.float32)


def _product(matrix: sparse.csr_array, columns: Floats) -> Floats:
    return np.asarray(matrix @ columns)


def _orthonormal(columns: Floats) -> Floats:
    basis: Floats = linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0]
    return basis
