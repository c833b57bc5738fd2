"""An alignment's two logs and their links, whether it holds them in segments or has the logs as its inputs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from google.protobuf.any_pb2 import Any

from kinemap.core.links import Links
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.merged.rows import Side
from kinemap.store.links import HISTORY, LINKS, is_linked, links_from
from kinemap.store.products import LOG, SOURCE
from kinemap.store.run import StoredRun
from kinemap.v1.world_pb2 import ImportLogRequest

if TYPE_CHECKING:
    import pyarrow as pa

    from kinemap.merged.segments.whole import Whole

INPUTS = "states", "laws"
LEVELS = "state", "law"  # by side


class AlignedLogs:
    """`find` gives a run by its id. Each part is loaded when it is first needed."""

    def __init__(self, run: StoredRun, find: Callable[[str], StoredRun]) -> None:
        run.record.require_alignment()
        self.run, self._find = run, find

    @cached_property
    def states(self) -> Side:
        return self._whole.sides[0].side if self._whole else side_of(self._input(0))

    @cached_property
    def laws(self) -> Side:
        return self._whole.sides[1].side if self._whole else side_of(self._input(1))

    @cached_property
    def links(self) -> Links | None:
        """None if the logs share no case."""
        if not is_linked(self.run.record):
            return None
        if self._whole:
            return self._whole.links
        parts, logs = together(lambda: self.run.load(LINKS), lambda: (self.states.log, self.laws.log))
        return links_from(parts, *logs)

    def cells(self, side: int, names: Sequence[str]) -> "pa.Table":
        """Of the state log for side 0, and of the law log for 1."""
        return self._whole.cells(side, names) if self._whole else cells_of(self._input(side), names)

    def _input(self, side: int) -> StoredRun:
        """It is read by its id, outlives a name that moves, and cannot be deleted without the alignment."""
        return self._find(self.run.record.inputs[INPUTS[side]])

    @cached_property
    def _whole(self) -> "Whole | None":
        if not self.run.record.has(HISTORY):
            return None
        from kinemap.merged.segments.whole import Whole

        return Whole(self.run)


def side_of(run: StoredRun, log: Log | None = None) -> Side:
    """`log` is the run's, if that is loaded already."""
    log, name = log or run.load(LOG), run.record.name or "actions"
    if Any.FromString(run.record.request).Unpack(request := ImportLogRequest()):
        name = request.origin.name or request.file.name
    return Side(log, run.load(SOURCE), name) if run.record.has(SOURCE) else Side.without_table(log, name)


def cells_of(run: StoredRun, names: Sequence[str]) -> "pa.Table":
    import pyarrow as pa

    from kinemap.formats.table.kept import CELLS_FILE, read_cells

    if not names:
        return pa.table({})
    with run.open(CELLS_FILE) as path:
        return read_cells(path, names)
