"""The model of waits: binned histograms, in which the wait before a law is the dwell time of the state it leaves."""

from dataclasses import dataclass

import numpy as np

from kinemap.alignment.recovery.decipher.transitions import Transitions
from kinemap.alignment.recovery.transitions import gaps_of, tick_of
from kinemap.alignment.recovery.verdict import PERIOD_FACTOR
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

# Tuned on benchmarks.deciphering and the design systems of benchmarks.apart.
BINS = 14
BACKGROUND = 0.05  # the mixture weight of the pooled histogram, which bounds the cost of an outlier
NEIGHBOUR = 0.12  # the weight of each adjacent bin in the smoothing kernel
PRIOR_WAITS = 2.0  # pseudo-counts from the pooled histogram
# The wait before a change is a whole dwell time with this probability, and otherwise the residual of one.
DIRECT, INDIRECT = 0.8, 0.4  # with no idle action before the change, and with one


@dataclass(frozen=True, eq=False)
class Durations:
    """Bins of time shared by both logs."""

    edges: Floats
    waits: Floats  # laws × bins: how often the law log waits so long before the law

    @property
    def background(self) -> Floats:
        return _shares(self.waits.sum(axis=0, keepdims=True) + 1)

    def timings(self, laws: Log) -> Ints:
        """By event: a number for its law and the bin of the wait before it, or 0 if that is unknown."""
        gaps = gaps_of(laws)
        return np.where(np.isnan(gaps), 0, 1 + laws.tokens * self.waits.shape[1] + np.searchsorted(self.edges, gaps))

    def smoothed(self, counts: Floats) -> Floats:
        """P(bin), from rows of counts."""
        padded = np.pad(counts, ((0, 0), (1, 1)), mode="edge")
        smooth = (1 - 2 * NEIGHBOUR) * counts + NEIGHBOUR * (padded[:, :-2] + padded[:, 2:])
        return _shares(smooth + PRIOR_WAITS * self.background)


class WaitModel:
    """Likelihood ratios of a wait against the pooled histogram, as timings × arcs.

    An idle action has its law's own histogram, truncated by the dwell time of its state. So a fit gains nothing by
    placing a law with unusual waits in a state with unusual dwell times.
    """

    def __init__(self, durations: Durations | None, transitions: Transitions) -> None:
        self._laws, self._source = 0 if durations is None else len(durations.waits), transitions.source
        durations = durations or Durations(np.zeros(0), np.ones((1, 1)))
        bins, dwells = len(durations.edges) + 1, gaps_of(transitions.log)[transitions.log.followed() + 1]
        counts = _binned(transitions.taken, len(transitions.count), dwells, durations.edges)
        leaving, entering = np.zeros((2, transitions.states, bins))
        np.add.at(leaving, transitions.source, counts)
        np.add.at(entering, transitions.target, counts)
        self._background = durations.background
        self._own, self._whole = durations.smoothed(durations.waits), durations.smoothed(counts)
        self._stay, self._before = durations.smoothed(leaving), durations.smoothed(entering)
        self._part = _shares(self._background * _survival(self._whole))

    def change(self, may_idle: bool, *, after_silent: bool) -> Floats:
        """By transition, with no idle action since the last change. `after_silent` adds the previous dwell time."""
        chances = DIRECT * self._whole + (1 - DIRECT) * self._part if may_idle else self._whole
        return self._factors(_summed(self._before[self._source], chances) if after_silent else chances)

    def after_idling(self) -> Floats:
        return self._factors(INDIRECT * self._whole + (1 - INDIRECT) * self._part)

    def idle(self, *, bounded: bool, after_silent: bool = False) -> Floats:
        """By state. Beyond the median dwell time, a wait is discounted by the survival function."""
        longest = _summed(self._before, self._stay) if after_silent else self._stay
        room = np.minimum(2 * _survival(longest), 1) if bounded else np.ones_like(longest)
        if after_silent:
            room *= np.minimum(2 * self._before.cumsum(axis=1), 1)
        return self._factors(room[:, None] * self._own)

    def unknown(self) -> Floats:
        return self._factors(np.tile(self._background, (len(self._stay), 1)))

    def _factors(self, chances: Floats) -> Floats:
        """From P(bin), as arcs × bins or as arcs × laws × bins."""
        arcs, bins = len(chances), chances.shape[-1]
        ratio = BACKGROUND + (1 - BACKGROUND) * chances / self._background
        by_law = ratio[:, : self._laws] if ratio.ndim == 3 else ratio[:, None].repeat(self._laws, axis=1)
        return np.vstack([np.ones(arcs), by_law.reshape(arcs, self._laws * bins).T]).astype(np.float32)


def durations_of(states: Log, laws: Log) -> Durations | None:
    """Quantile bins, none finer than the coarser clock or √PERIOD_FACTOR. None unless both have times."""
    if (tick := tick_of(states, laws)) is None:
        return None
    edges: list[float] = []
    for edge in (np.maximum(np.nanquantile(gaps_of(states), np.arange(1, BINS) / BINS) // tick, 1) + 0.5) * tick:
        if not edges or edge >= np.sqrt(PERIOD_FACTOR) * edges[-1]:
            edges.append(edge)
    return Durations(np.array(edges), _binned(laws.tokens, len(laws.vocabulary), gaps_of(laws), np.array(edges)))


def _binned(token: Ints, tokens: int, seconds: Floats, edges: Floats) -> Floats:
    bins = len(edges) + 1
    cells = (token * bins + np.searchsorted(edges, seconds))[~np.isnan(seconds)]
    return np.bincount(cells, minlength=tokens * bins).reshape(tokens, bins).astype(np.float64)


def _survival(chances: Floats) -> Floats:
    return np.cumsum(chances[:, ::-1], axis=1)[:, ::-1]


def _summed(first: Floats, second: Floats) -> Floats:
    """P(bin) for two waits in a row. Bins grow about geometrically, so the maximum approximates the sum."""
    chances: Floats = np.diff(first.cumsum(axis=1) * second.cumsum(axis=1), axis=1, prepend=0)
    return chances


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares
