"""The one way to read a stored alignment's merged log."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import NotFound, WrongState
from kinemap.core.log import Log
from kinemap.merged import tables
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.rows import at_least, decoded_rows, linked_rows

# From the state log and the law log to each action's source, target and confidence.
Decode = Callable[[Log, Log], tuple[Ints, Ints, Floats]]


class MergedLog:
    """The rows of `export events`. Logs that share no case can be read only with `decode`.

    Links with a confidence below `least` are undone.
    """

    def __init__(self, logs: AlignedLogs, decode: Decode | None = None, least: float = 0) -> None:
        self._logs, self._states, self._laws = logs, logs.states, logs.laws
        self._links = logs.links and at_least(least, logs.links, self._states.log)
        if self._links is None:
            if decode is None:
                label = logs.run.record.label
                raise WrongState(f"the logs of {label} share no case, so their events are not merged")
            self._decoded = decode(self._states.log, self._laws.log)
        self.schema = tables.events_schema(self._states, self._laws)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A case's rows come together and in order, and may run on into the next batch."""
        wanted = self.schema.names if columns is None else list(columns)
        return (rows.cast(pa.schema(map(self.schema.field, wanted))) for rows in self.coded_batches(wanted))

    def coded_batches(self, wanted: Sequence[str]) -> Iterator[pa.Table]:
        """`batches` with text that may be dictionary-encoded, by any dictionary in each batch: see `merged.coding`."""
        if unknown := [name for name in wanted if name not in self.schema.names]:
            raise NotFound(f"the merged log has no column {unknown[0]!r}")
        cells = {}
        for side, level in list(enumerate(("state", "law")))[self._links is None :]:
            if names := [name.removeprefix(f"{level}:") for name in wanted if name.startswith(f"{level}:")]:
                cells[level] = self._logs.cells(side, names)
        states, laws, links = self._states, self._laws, self._links
        events = linked_rows(states, laws, links) if links else decoded_rows(laws, *self._decoded)
        return tables.event_batches(states, laws, links, events, cells, wanted)
