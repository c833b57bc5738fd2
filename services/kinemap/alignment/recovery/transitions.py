"""The transitions of a state log, counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.bigrams import Numbering
from kinemap.core.blocks import over_groups
from kinemap.core.log import Log
from kinemap.core.resolution import resolution_of

NONE_BESIDES = np.empty((0, 2), np.int64)
FEWEST_GAPS = 30  # positive waits in each log, for times to be used


@dataclass(frozen=True, eq=False)
class TransitionCounts:
    """Distinct transitions, in order of source and then target."""

    source: Ints
    target: Ints
    count: Ints
    log: Log

    @cached_property
    def taken(self) -> Ints:
        """The transition that leaves each event of `log.followed()`, as int32."""
        return _taken(self.source, self.target, self.log)


def without_repeats(log: Log) -> Log:
    """The log as one that records only changes would have it."""
    kept = np.ones(len(log.tokens), bool)
    before = log.followed()
    kept[before + 1] = log.tokens[before] != log.tokens[before + 1]
    return log.only(kept)


def gaps_of(log: Log) -> Floats:
    """For each event, the seconds since the one before it in its case; NaN where unknown."""
    if log.times is None:
        return np.full(len(log.tokens), np.nan)
    gaps: Floats = np.maximum(np.diff(log.times, prepend=np.nan), 0)
    gaps[log.unbroken[:-1]] = np.nan
    return gaps


def tick_of(states: Log, laws: Log) -> float | None:
    """The resolution of the coarser clock, and at least a second. None unless both logs' times vary."""
    if min(np.count_nonzero(gaps_of(log) > 0) for log in (states, laws)) < FEWEST_GAPS:
        return None
    return max(1.0, clock_resolution(states), clock_resolution(laws))


def clock_resolution(log: Log) -> float:
    assert log.times is not None
    return resolution_of(log.times, log.tokens, np.random.default_rng(0))


def count_transitions(log: Log, besides: Ints = NONE_BESIDES) -> TransitionCounts:
    """The (source, target) rows of `besides` are listed even if the log never shows them."""
    size, (keys, seen) = len(log.vocabulary), log.bigrams
    distinct = np.union1d(keys, besides[:, 0] * size + besides[:, 1]) if len(besides) else keys
    count = np.zeros(len(distinct), np.int64)
    count[np.searchsorted(distinct, keys)] = seen
    return TransitionCounts(distinct // size, distinct % size, count, log)


def _taken(source: Ints, target: Ints, log: Log) -> Ints:
    numbers = Numbering(source, target, len(log.vocabulary))
    offsets = log.unbroken
    taken = np.empty(len(log.tokens) + 1 - len(offsets), np.int32)

    def fill(first: int, beyond: int) -> None:
        tokens = log.tokens[offsets[first] : offsets[beyond]]
        followed = np.ones(len(tokens), bool)
        followed[offsets[first + 1 : beyond + 1] - offsets[first] - 1] = False
        here = slice(offsets[first] - first, offsets[beyond] - beyond)
        taken[here] = numbers.of(tokens[followed], tokens[1:][followed[:-1]])

    over_groups(fill, offsets)
    return taken
