"""Where a rule's events are in the merged log, and where the log could not have shown them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.survival import extent
from kinemap.formats.cells import respelled
from kinemap.reasoning.audit.rules import Event, written
from kinemap.traces import cuts
from kinemap.traces.traces import NONE, Traces


@dataclass(frozen=True, eq=False)
class Occurrences:
    rows: Ints
    is_action: bool
    needs_link: bool  # it is an action, or a transition from a state to itself, which only an action makes

    @property
    def places(self) -> Ints:
        """An action comes before the change on its row."""
        return 2 * self.rows + (not self.is_action)


class Evidence:
    """What the rules of one audit share."""

    def __init__(self, traces: Traces) -> None:
        self.traces = traces
        self._found: dict[Event, Occurrences] = {}

    def find(self, event: Event) -> Occurrences:
        if event not in self._found:
            self._found[event] = self._search(event)
        return self._found[event]

    def _search(self, event: Event) -> Occurrences:
        traces = self.traces
        if event.source is not None:
            source, target = (position("state", name, traces.states) for name in (event.source, event.name))
            rows = np.flatnonzero((traces.source == source) & (traces.target == target))
            return Occurrences(rows, False, source == target)
        names = {"state": traces.states, "law": traces.laws}
        levels = [event.level] if event.level else [level for level in names if _spellings(event.name, names[level])]
        if not levels:
            raise unknown("state or action", event.name, [*traces.states, *traces.laws])
        if len(levels) > 1:
            name = written(event.name)
            raise InvalidInput(f"{event.name!r} is both a state and an action; write state:{name} or law:{name}")
        number = position(levels[0], event.name, names[levels[0]])
        if levels == ["law"]:
            return Occurrences(np.flatnonzero(traces.is_action & (traces.law == number)), True, True)
        return Occurrences(np.flatnonzero(traces.is_change & (traces.target == number)), False, False)

    def times(self, event: Occurrences, rows: Ints) -> Floats:
        return (self.traces.acted if event.is_action else self.traces.time)[rows]

    def presence(self, event: Occurrences, rows: Ints) -> Floats:
        """The probability that the events on these rows are their case's."""
        return np.nan_to_num(self.traces.link_confidence[rows], nan=1) if event.needs_link else np.ones(len(rows))

    def absence(self, event: Occurrences, first: Ints, last: Ints) -> Floats:
        """The probability that no such event is missing between these rows of a case; NaN if the log cannot tell."""
        traces, case = self.traces, self.traces.case[first]
        blind = self.without_actions if event.needs_link else self._without_states
        is_seen = traces.has_states[case] & (np.searchsorted(blind, first) == np.searchsorted(blind, last, "right"))
        return np.where(is_seen, self._all_linked(event, case) if event.needs_link else 1, np.nan)

    def end(self, event: Occurrences) -> float:
        """Of the log that holds this event."""
        return extent(self.traces.acted[self._in_logs_of(event)])[1] if event.is_action else self.traces.period[1]

    def has_ended(self, awaited: Occurrences) -> Bools:
        """By case: this event is not likely to come any more."""
        if awaited.needs_link:
            return cuts.has_ended(self.traces, self.end(awaited), awaited.rows)
        return self.has_last_state

    @cached_property
    def has_last_state(self) -> Bools:
        return cuts.has_ended(self.traces, self.traces.period[1], np.arange(0))

    @cached_property
    def began_earlier(self) -> Floats:
        return cuts.began_earlier(self.traces)

    @cached_property
    def without_actions(self) -> Ints:
        """The changes of unlinked cases, and those beyond an end of the action log."""
        traces, changes = self.traces, self.traces.changes
        is_implied = np.isnan(traces.time[changes]) & traces.opens & ~np.roll(traces.opens, -1)
        return np.asarray(changes[np.isnan(traces.confidence[changes]) & ~is_implied])

    @cached_property
    def _without_states(self) -> Ints:
        """The changes that follow a gap in the state log."""
        changes = self.traces.changes
        return np.asarray(changes[~self.traces.opens & (self.traces.source[changes] == NONE)])

    def _logs_of(self, event: Occurrences) -> Bools:
        """With a last place for NONE."""
        logs = self.traces.log[event.rows]
        return np.bincount(logs[logs != NONE], minlength=len(self.traces.caseless) + 1) > 0

    def _in_logs_of(self, event: Occurrences) -> Ints:
        return np.flatnonzero(self._logs_of(event)[self.traces.log] & (self.traces.law != NONE))

    def _all_linked(self, event: Occurrences, cases: Ints) -> Floats:
        """The least confidence of a case's links to the event's logs, and of the changes that it could explain."""
        traces, actions = self.traces, self._in_logs_of(event)
        is_asked, least = np.zeros(len(traces), bool), np.ones(len(traces))
        is_asked[cases] = True
        own = actions[is_asked[traces.case[actions]]]
        np.fmin.at(least, traces.case[own], traces.link_confidence[own])
        caused = traces.target[event.rows[traces.is_change[event.rows]]]
        automatic = traces.changes[(traces.law[traces.changes] == NONE) & is_asked[traces.case[traces.changes]]]
        automatic = automatic[np.isin(traces.target[automatic], caused)]
        np.fmin.at(least, traces.case[automatic], traces.confidence[automatic])
        # Whatever of those logs is linked to no case may belong to a case that has nothing from them.
        has = traces.marked(actions)
        strays = np.count_nonzero(has & ~traces.has_states) + traces.caseless @ self._logs_of(event)[:-1]
        lacking = is_asked & ~has & traces.has_states
        least[lacking] *= max(1 - float(strays) / max(int(lacking.sum()), 1), 0)
        return least[cases]


def position(what: str, name: str, names: Sequence[str]) -> int:
    if found := _spellings(name, names):
        return found[0]
    raise unknown(what, name, names)


def _spellings(name: str, names: Sequence[str]) -> list[int]:
    """A rule is read with plain spaces and composed accents, which a log's names may lack."""
    return [names.index(name)] if name in names else [i for i, own in enumerate(names) if respelled(own) == name]
