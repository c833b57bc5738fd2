"""What a simulation planted, for tests and benchmarks to demand back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import latest
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.world.system import System


@dataclass(frozen=True, eq=False)
class History:
    """All that happened. An event is a position in `walks.tokens`, which holds steps of the system."""

    system: System
    walks: Log  # its times are the true ones of the changes
    action_times: Floats | None  # by event: the true time at which its action is logged

    def walk_of(self, events: Ints) -> Ints:
        return np.searchsorted(self.walks.offsets, events, "right") - 1


@dataclass(frozen=True, eq=False)
class Planted:
    """Cases are positions in their log, and events are positions in its `tokens`, as in `Links`. Noise is ignored."""

    history: History
    state_rows: Log  # as the state log, with each row's event of the history for its token
    law_rows: Log
    watched: Ints  # the events in the law log's cases and period, whether it has a row for them or not

    @cached_property
    def partner(self) -> Ints:
        """By state case: the law case that is the same, or UNLINKED."""
        states, laws = (self.history.walk_of(log.tokens[log.offsets[:-1]]) for log in (self.state_rows, self.law_rows))
        return _positions(laws, len(self.history.walks))[states]

    @cached_property
    def cause(self) -> Ints:
        """By event of the state log: the action that caused it, or UNLINKED if there is none in the law log."""
        return self._law_row[self._action[self.state_rows.tokens]]

    @cached_property
    def automatic(self) -> Bools:
        """By event of the state log: no action caused it, not even one that the law log lacks."""
        automatic: Bools = self._law[self.state_rows.tokens] == NO_LAW
        return automatic

    @cached_property
    def dictionary(self) -> Dictionary:
        """Counts what the law log's actions did, and the automatic changes in its cases. Times are the true ones."""
        system, walks = self.history.system, self.history.walks
        logged = np.flatnonzero(self._law_row[self._action] != UNLINKED)
        watched = self.watched[np.isin(self.history.walk_of(self.watched), self.history.walk_of(logged))]
        events = np.concatenate([logged, watched[self._law[watched] == NO_LAW]])
        size = len(system.states) + 1
        transitions, transition = np.unique(
            (system.source.astype(np.int64) + 1) * size + system.target, return_inverse=True
        )
        transition = transition[walks.tokens[events]]
        keys, row = np.unique(
            (self._law[events].astype(np.int64) + 1) * len(transitions) + transition, return_inverse=True
        )
        law, row_transition = np.divmod(keys, len(transitions))
        source, target = np.divmod(transitions[row_transition], size)
        used = np.unique(law[law > 0])
        names = [system.laws[number - 1] for number in used.tolist()]
        law, source = np.where(law > 0, used.searchsorted(law), NO_LAW), source - 1
        columns = system.states, names, law, source, target, np.bincount(row).astype(float), np.ones(len(keys))
        if walks.times is None or self.history.action_times is None:
            return Dictionary(*columns)
        low, lag, high = _quartiles(row, walks.times[events] - self.history.action_times[self._action[events]])
        entered = latest((system.source != system.target)[walks.tokens])
        dwell = _quartiles(transition, walks.times[events] - walks.times[entered[events - 1]])[1][row_transition]
        lag[law == NO_LAW] = high[law == NO_LAW] = dwell[(source == NO_STATE) | (source == target)] = np.nan
        return Dictionary(*columns, lag, high - low, dwell)

    @cached_property
    def _action(self) -> Ints:
        """By event: itself, or the first of its burst."""
        return latest(~self.history.system.later[self.history.walks.tokens])

    @cached_property
    def _law(self) -> Ints:
        return self.history.system.law[self.history.walks.tokens[self._action]]

    @cached_property
    def _law_row(self) -> Ints:
        return _positions(self.law_rows.tokens, len(self.history.walks.tokens))


def _positions(members: Ints, size: int) -> Ints:
    """For each number below `size`, its position among the members, or UNLINKED."""
    positions = np.full(size, UNLINKED)
    positions[members] = np.arange(len(members))
    return positions


def _quartiles(group: Ints, values: Floats) -> Floats:
    """The three quartiles of each group's values, by nearest rank. Those of an empty group mean nothing."""
    sizes = np.bincount(group)
    ranks = np.rint(np.outer([0.25, 0.5, 0.75], (sizes - 1).clip(0))).astype(np.int64)
    quartiles: Floats = values[np.lexsort((values, group))][sizes.cumsum() - sizes + ranks]
    return quartiles
