"""Which of an alignment's groups an update reads, and which of them it replaces."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.updating.relearning import full_sample
from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.graphs import components
from kinemap.core.groups import distinct
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import in_parallel
from kinemap.formats.table.arrays import to_arrow, to_numpy
from kinemap.merged.segments.history import Files, History, on_state_clock
from kinemap.merged.segments.tables import (
    Segment,
    filtered,
    groups_of,
    has_event,
    is_filled,
    keys_of,
    positions,
    values,
)

LIKELY = 1 - CONFIDENT  # a rival with less cannot bring a link into doubt


class Reader:
    """Loads each segment once."""

    def __init__(self, history: History, files: Files) -> None:
        self.history, self._files, self._loaded = history, files, dict[int, Segment]()

    def load(self, numbers: Ints | Sequence[int]) -> None:
        missing = sorted({int(number) for number in numbers} - self._loaded.keys())
        self._loaded |= zip(missing, in_parallel(lambda at: self.history.load(self._files, at), missing), strict=True)

    def holding(self, ids: pa.Array) -> Ints:
        return self.history.holding(self._files, ids)

    def latest(self) -> Ints:
        """Loads the last segments, until they hold enough events and some of each log. Gives their groups."""
        events, groups = np.zeros(len(self.history.rows), np.int64), []
        # Causes and rates are learned from these, so they are of both logs as many as a model is fitted to.
        enough = 2 * max(map(full_sample, self.history.layout.logs))
        for number, entry in reversed(list(enumerate(self.history.segments))):
            if events.sum() < enough or np.any((events == 0) & (np.array(entry.events) > 0)):
                self.load([number])
                for table in self._loaded[number].rows:
                    events += np.bincount(values(table, "log")[has_event(table)], minlength=len(events))
                    groups.append(groups_of(table))
        return distinct(*groups)

    @property
    def loaded(self) -> Segment:
        return Segment.joined([self._loaded[number] for number in sorted(self._loaded)])


def ids_in(tables: Sequence[pa.Table]) -> pa.Array:
    ids = pa.chunked_array([part for table in tables for part in table["case"].chunks], pa.large_string())
    return (ids := ids.unique()).filter(to_arrow(is_filled(ids)))


def is_near(times: Floats, others: Floats, reach: float) -> Bools:
    """`others` are sorted."""
    return np.searchsorted(others, times - reach) < np.searchsorted(others, times + reach, "right")


def around(loaded: Segment, ids: pa.Array, times: Floats, reach: float) -> Ints:
    """The groups that have one of these ids or an event near these times, and their likely rivals."""
    found = []
    for table in loaded.rows:
        has_id = to_numpy(pc.is_in(table["case"], ids).combine_chunks(), bool)
        found.append(groups_of(table)[has_id | is_near(on_state_clock(table), times, reach)])
    groups, (unit, case) = distinct(*found), _rivalries(loaded)
    return distinct(groups, unit[np.isin(case, groups)], case[np.isin(unit, groups)])


def replaced(old: Segment, new: Segment, times: Floats, reach: float, is_refitted: bool) -> tuple[Ints, Ints]:
    """The groups of `old`, and those of `new` that take their place, when that relinks it with rows at these times.

    New evidence reaches the groups with a new row, those that were waiting for the other log to get this far, and all
    that share a row or a likely rival with one that it reaches. A new model also reaches those with no confident link.
    """
    size = max(groups_of(table).max(initial=0) for table in new.rows) + 1
    earlier = distinct(*map(groups_of, old.rows))

    def node(groups: Ints) -> Ints:
        return np.searchsorted(earlier, groups) + int(size)

    pairs, seeds = [_rivalries(new), tuple(map(node, _rivalries(old)))], []
    is_linked = np.isin(earlier, groups_of(old.edges)[values(old.edges, "merged", bool)])
    for before, after in zip(old.rows, new.rows, strict=True):
        (was,) = positions(keys_of(before), keys_of(after))
        pairs.append((groups_of(after)[was != UNLINKED], node(groups_of(before)[was[was != UNLINKED]])))
        is_waiting = np.isnan(values(before, "confidence", np.float32)) & has_event(before)
        waiting = node(groups_of(before)[is_waiting & is_near(on_state_clock(before), times, reach)])
        seeds += [groups_of(after)[was == UNLINKED], waiting[is_linked[waiting - size]]]
    if is_refitted:
        is_sure = values(old.edges, "confidence", np.float32) >= CONFIDENT
        seeds.append(node(np.setdiff1d(earlier, groups_of(old.edges)[is_sure])))
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    component = components(first, second, size + len(earlier))
    is_reached = np.isin(component, component[np.concatenate(seeds)])
    return earlier[is_reached[size:]], np.flatnonzero(is_reached[:size])


def _rivalries(segment: Segment) -> tuple[Ints, Ints]:
    """The groups of the unit and of the case of each likely edge."""
    edges = filtered(segment.edges, values(segment.edges, "confidence", np.float32) >= LIKELY)
    (row,) = positions(keys_of(segment.states), values(edges, "case"))
    return groups_of(edges)[row != UNLINKED], groups_of(segment.states)[row[row != UNLINKED]]
