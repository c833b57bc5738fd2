"""The process that a dictionary and a state log imply together."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.transitions import count_transitions
from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary, Machine
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

OPENING = NO_STATE + 1  # shifted by one, so that NO_STATE can index arrays


class Walks(NamedTuple):
    """How often a state log takes each of its transitions, which are in order; and starts and stops in each state."""

    source: Ints
    target: Ints
    events: Floats
    start: Floats
    stop: Floats

    @classmethod
    def of(cls, states: Log) -> "Walks":
        counted, ends = count_transitions(states), (states.offsets[:-1], states.offsets[1:] - 1)
        start, stop = (np.bincount(states.tokens[end], minlength=len(states.vocabulary)).astype(float) for end in ends)
        return cls(counted.source, counted.target, counted.count.astype(float), start, stop)


def machine_of(dictionary: Dictionary, states: Log, later: Floats | None = None) -> Machine:
    """The state log must number states as the dictionary does."""
    return machine_from(dictionary, Walks.of(states), later)


def machine_from(dictionary: Dictionary, walks: Walks, later: Floats | None) -> Machine:
    """Starts, stops and transitions come from the state log.

    A transition that only the law log shows is added at its rate there, discounted by its confidence.
    `later` has, by row, how much of its count follows another change of the same action. Those emit no law, since
    the law log shows a burst's action once.
    """
    size = len(dictionary.states)
    rows = np.flatnonzero((dictionary.target != NO_STATE) & (dictionary.count > 0))
    row_keys = (dictionary.source[rows].astype(np.int64) + 1) * size + dictionary.target[rows]
    seen, events = (walks.source + 1) * size + walks.target, walks.events
    keys = np.union1d(seen, row_keys)
    source, target = np.divmod(keys, size)
    emitter = np.searchsorted(keys, row_keys)

    believed = dictionary.count[rows] * np.maximum(dictionary.confidence[rows], 1e-6)
    shown = dictionary.count[rows][np.isin(row_keys, seen)].sum()
    weight = np.bincount(emitter, believed * events.sum() / (shown or max(dictionary.count.sum(), 1)), len(keys))
    weight = weight.astype(float)
    weight[np.searchsorted(keys, seen)] = events
    start, stop = walks.start.copy(), walks.stop
    opened = np.flatnonzero(source == OPENING)
    weight[opened] = np.maximum(start[target[opened]], 0.5)
    start[target[opened]] = 0

    totals = np.bincount(source, weight, size + 1) + np.concatenate([[start.sum()], stop])
    law, count = dictionary.law[rows], dictionary.count[rows]
    if later is not None:
        unlogged = np.where(law == NO_LAW, count, np.minimum(later[rows], count))
        silent = np.bincount(emitter, unlogged, len(keys))
        emitter = np.concatenate([emitter, np.arange(len(keys))])
        law, count = np.concatenate([law, np.full(len(keys), NO_LAW)]), np.concatenate([count - unlogged, silent])
        emitter, law, count = emitter[count > 0], law[count > 0], count[count > 0]
    emitted = np.bincount(emitter, count, len(keys))
    return Machine(
        start=start / totals[OPENING],
        stop=np.divide(stop, totals[1:], out=np.ones(size), where=totals[1:] > 0),
        source=source - 1,
        target=target,
        probability=weight / totals[source],
        emitter=emitter,
        law=law,
        emission=count / emitted[emitter],
    )
