"""Laws that open a case: they come before its first state, so they take no transition of the state log."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.counts import Counts
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

# Tuned on benchmarks.recovery and benchmarks.verdicts.
MOSTLY = 0.8  # not 1, as noise puts a few openers in mid-case and a few other laws first
MOST_NOISE = 0.1  # the largest share of an opener's successors that noise explains


@dataclass(frozen=True, eq=False)
class Openings:
    """Row i says that `law[i]` opens `count[i]` cases in `state[i]`."""

    law: Ints
    state: Ints
    count: Floats
    confidence: Floats


def likely_openers(counts: Counts) -> Ints:
    """The laws that only ever come first, if nearly every case starts with one."""
    openers = np.flatnonzero((counts.first > 0) & (counts.first >= MOSTLY * counts.events))
    return openers if counts.first[openers].sum() >= MOSTLY * counts.first.sum() else openers[:0]


def without_first(log: Log) -> Log:
    """Drops each sequence's first event, and the sequences that this empties."""
    later = np.ones(len(log.tokens), bool)
    later[log.offsets[:-1]] = False
    return replace(log, cases=None, times=None).only(later)


def openings(counts: Counts, openers: Ints, source: Ints, sure: Floats, states: Log) -> Openings:
    """An opener leads to the state that its successors leave. `source` and `sure` are by law, as matched."""
    size = len(states.vocabulary)
    first = states.tokens[states.offsets[:-1]]
    starts = np.bincount(first, minlength=size) * counts.first.sum() / len(states)
    going_on = np.bincount(first[states.lengths > 1], minlength=size) * counts.first.sum() / len(states)

    matched = np.flatnonzero(source >= 0)
    shape = len(counts), size
    successors = counts.bigrams[openers]
    votes = (successors @ sparse.csr_array((np.ones(len(matched)), (matched, source[matched])), shape=shape)).tocoo()
    backing = successors @ sparse.csr_array((sure[matched] + 1e-9, (matched, source[matched])), shape=shape)
    share = votes.data / np.maximum(going_on[votes.col], 1e-9)
    kept = (going_on[votes.col] > 0) & (share > MOST_NOISE)
    row, state, followed = votes.row[kept], votes.col[kept], votes.data[kept]
    count = followed * starts[state] / going_on[state]
    confidence = (np.asarray(backing[row, state]) if len(row) else followed) / (followed + 0.2)

    # Cases that start in a dead end show no successor: share them by the openers' residual counts.
    spare = counts.first[openers] - np.bincount(row, count, len(openers))
    dead = np.flatnonzero((starts > 0) & (going_on == 0))
    takers = np.argsort(-spare, kind="stable")[:3]
    takers = takers[spare[takers] > 0]
    part = np.repeat(spare[takers] / spare[spare > 0].sum(), len(dead))
    row = np.concatenate([row, np.repeat(takers, len(dead))])
    state = np.concatenate([state, np.tile(dead, len(takers))])
    count = np.concatenate([count, part * np.tile(starts[dead], len(takers))])
    count *= counts.events[openers[row]] / np.bincount(row, count)[row]
    return Openings(openers[row], state, count, np.concatenate([confidence, 0.9 * part]))
