"""Passes over a corpus, for LANES fits of one chain at once. The last axis of every array is the lane."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.decipher import recursions
from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.corpus import PIECE, Corpus
from kinemap.alignment.recovery.decipher.lanes import LANES, aligned
from kinemap.alignment.recovery.decipher.recursions import Pieces, Tables, Weights
from kinemap.core.alignment import NO_LAW
from kinemap.core.arrays import Floats, Ints

NO_STEPS = np.zeros((0, 3), np.int64)


class Usage(NamedTuple):
    counts: Floats  # (laws + 1) × rows
    choices: Floats


class Trellis:
    """A chain with its probabilities. Results are zero-truncated: a case with no law is never in the law log."""

    def __init__(self, chain: Chain, emission: Floats, chances: Floats) -> None:
        self._chain, emitting = chain, chain.emitting
        arcs, self._whole, stop = chain.probabilities(chances)
        weight = aligned(len(emission) - 1, emitting)
        np.take(emission[:NO_LAW], chain.row[:emitting], axis=1, out=weight, mode="clip")
        arcs *= chain.penalty[:, None]
        weight *= arcs[:emitting]
        silent = emission[NO_LAW, chain.row[emitting:]] * arcs[emitting:]
        start = self._whole + chances[chain.cut].astype(np.float32) * chain.occupancy[:, None]
        self._weights = Weights(weight, silent.astype(np.float32), start, stop)
        reached = aligned(PIECE + 1, chain.nodes)
        settled = aligned(PIECE + 1, chain.nodes) if len(silent) else reached
        flows = aligned(PIECE + 1, len(silent))
        self._tables = Tables(reached, settled, flows, aligned(PIECE + 2), aligned(2 * chain.nodes))

    def expect(self, corpus: Corpus) -> tuple[Usage, Floats]:
        """The E step, and the log-probability of each piece."""
        (pieces, survival), used = self._pieces(corpus), self._unused(len(self._weights.arcs))
        likelihood = np.empty((len(corpus), LANES))
        recursions.forward_backward(pieces, self._chain.graph, self._weights, self._tables, used, likelihood)
        unseen, seen = self._unseen(pieces)
        return self._tallied(pieces, used, unseen), likelihood + survival - np.outer(pieces.opens, np.log(seen))

    def likelihood(self, corpus: Corpus) -> Floats:
        """The log-probability of each piece, in a third of the time."""
        (pieces, survival), likelihood = self._pieces(corpus), np.empty((len(corpus), LANES))
        recursions.forward_only(pieces, self._chain.graph, self._weights, self._tables, likelihood)
        total: Floats = likelihood + survival - np.outer(pieces.opens, np.log(self._unseen(pieces)[1]))
        return total

    def draw(self, corpus: Corpus, rng: np.random.Generator) -> tuple[Usage, Floats]:
        """What one path for each case uses, drawn from its posterior; and by row, the silent changes drawn."""
        pieces, used = self._pieces(corpus)[0], self._unused(len(self._weights.arcs))
        seed = int(rng.integers(1 << 62))
        recursions.draw_paths(pieces, self._chain.graph, self._weights, self._tables, used, seed, NO_STEPS)
        silent = self._chain.arcs_of_rows[:, self._chain.emitting :] @ used.silent
        return self._tallied(pieces, used, self._unseen(pieces)[0]), silent

    def path(self, corpus: Corpus, rng: np.random.Generator) -> Ints:
        """The (piece, event, arc) rows of such paths in the first lane, in order; see `draw_paths`."""
        pieces, used = self._pieces(corpus)[0], self._unused(len(self._weights.arcs))
        steps = np.zeros((PIECE * (len(corpus.laws) + len(corpus)), 3), np.int64)
        seed = int(rng.integers(1 << 62))
        count = recursions.draw_paths(pieces, self._chain.graph, self._weights, self._tables, used, seed, steps)
        backwards = steps[:count][::-1]
        ordered: Ints = backwards[np.argsort(backwards[:, 0], kind="stable")]
        return ordered

    def _pieces(self, corpus: Corpus) -> tuple[Pieces, Floats]:
        hazard, survival = self._chain.endings(corpus)
        pieces = Pieces(
            corpus.laws, corpus.gaps, corpus.offsets, corpus.cases, corpus.position == 0, hazard, corpus.stray
        )
        return pieces, survival[:, None]

    def _unused(self, laws: int) -> Weights:
        return Weights(aligned(laws, self._chain.emitting), *(aligned(len(part)) for part in self._weights[1:]))

    def _unseen(self, like: Pieces) -> tuple[Weights, Floats]:
        """The expected counts of the unobserved cases, for each observed one; and the probability of being observed."""
        one = np.ones(1, np.float32)
        empty = like._replace(offsets=np.zeros(2, np.int64), cases=one, opens=one > 0, hazard=one * 1e-20)
        used, likelihood = self._unused(0), np.empty((1, LANES))
        recursions.forward_backward(empty, self._chain.graph, self._weights, self._tables, used, likelihood)
        chance = np.exp(likelihood[0])
        seen = np.maximum(1 - chance, 1e-3)
        return Weights(*(part * chance / seen for part in used)), seen

    def _tallied(self, pieces: Pieces, used: Weights, unseen: Weights) -> Usage:
        chain, start, cases = self._chain, self._weights.start, pieces.cases[pieces.opens].sum()
        silent, starts, stops = (seen + cases * more for seen, more in zip(used[1:], unseen[1:], strict=True))
        whole = starts * self._whole / np.maximum(start, 1e-30)
        choices = chain.factors.T @ np.vstack([used.arcs.sum(axis=0), silent, whole, stops])
        choices[chain.cut] = np.maximum(starts - whole, 0).sum(axis=0)
        counts = np.zeros((len(used.arcs) + 1, len(chain.source), LANES), np.float32)
        recursions.add_by_row(used.arcs, chain.row[: chain.emitting], counts)
        recursions.add_by_row(silent[None].astype(np.float32), chain.row[chain.emitting :], counts[NO_LAW:])
        return Usage(counts, choices)
