"""Which of an alignment's groups an update reads, and which of them it replaces."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from kinemap.alignment.updating.past import Past
from kinemap.alignment.updating.relearning import full_sample
from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.graphs import components
from kinemap.core.groups import distinct, ranges
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import in_parallel
from kinemap.formats.table.arrays import to_arrow, to_numpy
from kinemap.merged.segments.tables import (
    Segment,
    filtered,
    groups_of,
    has_event,
    in_one,
    is_among,
    is_filled,
    keys_of,
    on_state_clock,
    positions,
    values,
)

LIKELY = 1 - CONFIDENT  # a rival with less cannot bring a link into doubt
# By table of a segment: the columns that say which groups are near a time, and which are rivals.
OUTLINE = (
    ["group", "time", "log", "row", "is_old"],
    ["group", "time", "ahead"],
    ["group"],
    ["group", "case", "confidence"],
)


class Reader:
    """Loads each segment once, and decodes only the groups that are asked for."""

    def __init__(self, past: Past) -> None:
        self.history, self._past, self._loaded = past.history, past, dict[int, Segment]()

    def load(self, numbers: Ints | Sequence[int]) -> Ints:
        """Gives their live groups."""
        history, missing = self.history, sorted({int(number) for number in numbers} - self._loaded.keys())
        self._past.cut(missing)
        self._loaded |= zip(missing, in_parallel(lambda at: history.stored(self._past, at), missing), strict=True)
        wanted = np.asarray(numbers, np.int64)
        return self._live(ranges(history.first_group[wanted], np.diff(history.first_group)[wanted]))

    def load_all(self) -> Ints:
        return self.load(range(len(self.history.segments)))

    def load_holding(self, ids: pa.Array) -> None:
        self.load(self.history.holding(self._past, ids))

    def having(self, ids: pa.Array) -> Ints:
        """The loaded groups that have a case with one of these ids."""
        history, tables = self.history, [(at, rows) for at, own in self._loaded.items() for rows in own.rows]
        cases = [in_one(rows["case"]).dictionary_encode() for _, rows in tables]
        texts = [own.dictionary.cast(ids.type) for own in cases]  # in one search, which hashes the ids once
        are_named = np.split(is_among(pa.chunked_array(texts), ids), np.cumsum(list(map(len, texts))))
        found = (
            history.first_group[number] + groups_of(rows)[is_named.take(to_numpy(own.indices, np.int32))]
            for (number, rows), own, is_named in zip(tables, cases, are_named, strict=False)
        )
        return self._live(distinct(*found))

    @cached_property
    def latest(self) -> Ints:
        """The groups of the last segments, as many as hold enough events and some of each log."""
        history, events, groups = self.history, np.zeros(len(self.history.rows), np.int64), []
        # Causes and rates are learned from these, so they are of both logs as many as a model is fitted to.
        enough = 2 * max(map(full_sample, history.layout.logs))
        for number, entry in reversed(list(enumerate(history.segments))):
            if events.sum() < enough or np.any((events == 0) & (np.array(entry.events) > 0)):
                groups.append(self.load([number]))
                for table in self._loaded[number].rows:
                    is_counted = has_event(table) & history.is_live[history.first_group[number] + groups_of(table)]
                    events += np.bincount(values(table, "log")[is_counted], minlength=len(events))
        return distinct(*groups)

    def rows(self, groups: Ints) -> Segment:
        """Of groups that are live and loaded."""
        is_wanted = np.zeros(len(self.history.is_live), bool)
        is_wanted[groups] = True
        return self._joined(lambda number, segment: self.history.live(number, segment, is_wanted))

    def around(self, ids: pa.Array, times: Floats, reach: float) -> Ints:
        """The groups that have one of these ids or an event near these times, and their likely rivals."""

        def outline(number: int, segment: Segment) -> Segment:
            narrow = (table.select(names) for table, names in zip(segment, OUTLINE, strict=True))
            return self.history.live(number, Segment._make(narrow))

        self.load(self.history.during(times, reach))
        loaded = self._joined(outline)
        near = (groups_of(table)[is_near(on_state_clock(table), times, reach)] for table in loaded.rows)
        groups, (unit, case) = distinct(self.having(ids), *near), _rivalries(loaded)
        return distinct(groups, unit[np.isin(case, groups)], case[np.isin(unit, groups)])

    def _live(self, groups: Ints) -> Ints:
        return np.asarray(groups[self.history.is_live[groups]])

    def _joined(self, part: Callable[[int, Segment], Segment]) -> Segment:
        return Segment.joined(in_parallel(lambda number: part(number, self._loaded[number]), sorted(self._loaded)))


def ids_in(tables: Sequence[pa.Table]) -> pa.Array:
    ids = pa.chunked_array([part for table in tables for part in table["case"].chunks], pa.large_string())
    return (ids := ids.unique()).filter(to_arrow(is_filled(ids)))


def is_near(times: Floats, others: Floats, reach: float) -> Bools:
    """`others` are sorted."""
    return np.searchsorted(others, times - reach) < np.searchsorted(others, times + reach, "right")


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
