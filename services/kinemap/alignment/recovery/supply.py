"""Whether there are enough laws for each transition to have its own."""

import numpy as np

from kinemap.alignment.recovery.transitions import count_transitions
from kinemap.core.arrays import Ints
from kinemap.core.log import Log

# Tuned on benchmarks.verdicts.
COVERAGE = 0.8  # of events, by the tokens that are counted
FEWEST_LAWS = 0.6  # for each transition; with fewer, laws must be shared
ENOUGH_LAWS = 0.9  # with more, they need not be


def laws_per_transition(states: Log, laws: Log) -> float:
    """Counts only those that cover most events, so that noise and the sizes of the logs hardly matter."""
    return _common(laws.counts()) / _common(count_transitions(states).count)


def _common(counts: Ints) -> int:
    """How many of the commonest tokens it takes to cover most events, plus one to steady a ratio of small numbers."""
    return int(np.searchsorted(np.sort(counts)[::-1].cumsum(), COVERAGE * counts.sum())) + 2
