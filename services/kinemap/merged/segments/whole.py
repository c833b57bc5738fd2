"""All the segments of an alignment, read as two logs and their links."""

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from kinemap.core import limits
from kinemap.core.arrays import Ints
from kinemap.core.links import Links
from kinemap.core.parallel import in_parallel
from kinemap.merged.segments.history import Files, History
from kinemap.merged.segments.resolving import links_of, sides_of
from kinemap.merged.segments.tables import CELL, Segment, stacked, table_of
from kinemap.merged.segments.uncut import Cells, Uncut


class Whole:
    def __init__(self, run: Files) -> None:
        self._run, self._history = run, History.of(run)
        events = sum(sum(entry.events) for entry in self._history.segments)
        limits.at_most("the number of events, which this needs all in memory at once,", events, 2 * limits.EVENTS)
        self._source_rows: dict[int, Sequence[Ints]] = {}  # by uncut segment and side: where its live rows' cells are
        self._segment = Segment.joined(self._without_cells())
        self.sides = sides_of(self._segment.rows, self._history.layout)

    @cached_property
    def links(self) -> Links:
        links = links_of(self._segment, *self.sides, self._history.layout)
        del self._segment
        return links

    def cells(self, side: int, names: Sequence[str]) -> pa.Table:
        wanted = {CELL + name for name in names}.__contains__
        uncut = {number: rows[side] for number, rows in self._source_rows.items()}
        cells = Cells(self._run, side, list(uncut.values()), wanted)

        def table(number: int) -> pa.Table:
            if number in uncut:
                return table_of(row=uncut[number], **cells.of(uncut[number]))
            return self._history.live(number, self._history.stored(self._run, number, wanted))[side]

        return self.sides[side].cells(stacked(in_parallel(table, range(len(self._history.segments)))), names)

    def _without_cells(self) -> list[Segment]:
        run, history, pieces = self._run, self._history, {}
        if numbers := history.uncut(run):
            uncut = Uncut.read(run)
            pieces = dict(zip(numbers, uncut.pieces([history.segments[at] for at in numbers]), strict=True))

        def segment(number: int) -> Segment:
            if number not in pieces:
                return history.live(number, history.stored(run, number, lambda column: not column.startswith(CELL)))
            whole, is_live = pieces[number].segment(), history.is_live[history.first_group[number] :]
            sides = zip(uncut.source_rows(pieces[number]), whole.groups, strict=False)
            self._source_rows[number] = [rows[is_live[groups]] for rows, groups in sides]
            return history.live(number, whole)

        return in_parallel(segment, range(len(history.segments)))
