"""All the segments of an alignment, read as two logs and their links."""

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from kinemap.core import limits
from kinemap.core.links import Links
from kinemap.merged.segments.history import Files, History
from kinemap.merged.segments.resolving import links_of, sides_of
from kinemap.merged.segments.tables import CELL


class Whole:
    def __init__(self, run: Files) -> None:
        self._run, self._history = run, History.of(run)
        events = sum(sum(entry.events) for entry in self._history.segments)
        limits.at_most("the number of events, which this needs all in memory at once,", events, 2 * limits.EVENTS)
        self._segment = self._history.whole(run, lambda column: not column.startswith(CELL))
        self.sides = sides_of(self._segment.rows, self._history.layout)

    @cached_property
    def links(self) -> Links:
        links = links_of(self._segment, *self.sides, self._history.layout)
        del self._segment
        return links

    def cells(self, side: int, names: Sequence[str]) -> pa.Table:
        wanted = {CELL + name for name in names}
        return self.sides[side].cells(self._history.whole(self._run, wanted.__contains__)[side], names)
