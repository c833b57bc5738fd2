"""The segments of a first history that have no file yet. Their rows are still in the files that `align` read and wrote.

As in database cracking, a segment is cut out of those when an update first needs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.core.parallel import in_parallel, together
from kinemap.formats.table.arrays import to_arrow
from kinemap.formats.table.kept import CELLS_FILE, read_cells
from kinemap.merged.rows import Side
from kinemap.merged.segments.flattening import Flattened, no_links
from kinemap.merged.segments.history import Entry, Files, History
from kinemap.merged.segments.pieces import Piece, pieces_of, write_segment
from kinemap.merged.segments.tables import CELL, Segment, table_of, with_columns
from kinemap.store.links import LINKS, links_from
from kinemap.store.objects import Blob
from kinemap.store.products import LOG, SOURCE, Product, Value, flat_product
from kinemap.store.run import RunRecord

ALIGNED = "aligned-"  # starts the names under which an update shares those files
SIDES = f"{ALIGNED}state-", f"{ALIGNED}law-"


@dataclass(frozen=True, eq=False)
class Plan:
    """Each log's groups by row, run-length encoded; and where the segments' groups start."""

    state_groups: Ints
    state_rows: Ints
    law_groups: Ints
    law_rows: Ints
    bounds: Ints


PLAN = flat_product(f"{ALIGNED}plan", Plan)


def aligned_files(states: RunRecord, laws: RunRecord, alignment: RunRecord | None = None) -> dict[str, Blob]:
    """Those of two imports and of their alignment, by the names that Uncut looks for."""
    of_logs = LOG.file, SOURCE.file, CELLS_FILE
    wanted = [(SIDES[0], states, of_logs), (SIDES[1], laws, of_logs), (ALIGNED, alignment, [LINKS.file])]
    return {
        start + name: run.artifacts[name]
        for start, run, names in wanted
        for name in names
        if run and name in run.artifacts
    }


def plan_of(rows: Flattened, history: History) -> Plan:
    """`history` lists these rows alone."""
    states, laws = ([own.astype(np.int32) for own in (side.group, side.rows)] for side in rows.stretches)
    return Plan(states[0], states[1], laws[0], laws[1], history.first_group)


class Uncut:
    def __init__(self, files: Files, rows: Flattened, bounds: Ints) -> None:
        self._files, self._rows, self._bounds = files, rows, bounds

    @classmethod
    def read(cls, files: Files) -> Self:
        def side(start: str) -> Side:
            log = _load(files, start, LOG)
            has_table = files.has(start + SOURCE.file)
            return Side(log, _load(files, start, SOURCE)) if has_table else Side.without_table(log)

        parts, sides = together(
            lambda: _load(files, ALIGNED, LINKS) if files.has(ALIGNED + LINKS.file) else None,
            lambda: [side(start) for start in SIDES],
        )
        states, laws = sides
        links = links_from(parts, states.log, laws.log) if parts else no_links(states, laws)
        plan = _load(files, "", PLAN)
        groups = plan.state_groups.repeat(plan.state_rows), plan.law_groups.repeat(plan.law_rows)
        return cls(files, Flattened(states, laws, links, groups=groups), plan.bounds)

    def pieces(self, entries: Sequence[Entry]) -> list[Piece]:
        """Their segments have no cells."""
        return pieces_of(self._rows, self._bounds, [entry.number for entry in entries])

    def source_rows(self, piece: Piece) -> list[Ints]:
        """By side: where its rows' cells are."""
        return [self._rows.source_rows(side, piece.positions[side]) for side in (0, 1)]

    def cut(self, entries: Sequence[Entry], folder: Path) -> None:
        """Writes their files."""
        pieces = self.pieces(entries)
        rows = list(map(self.source_rows, pieces))
        cells = in_parallel(lambda side: Cells(self._files, side, [own[side] for own in rows]), (0, 1))

        def write(at: int) -> None:
            states, laws, *links = pieces[at].segment()
            tables = (with_columns(own, **cells[side].of(rows[at][side])) for side, own in enumerate((states, laws)))
            write_segment(folder / entries[at].files[0], Segment(*tables, *links))

        in_parallel(write, range(len(pieces)))


class Cells:
    """Those of some of a log's rows, from one pass over its file."""

    def __init__(
        self, files: Files, side: int, rows: Sequence[Ints], wanted: Callable[[str], bool] = lambda column: True
    ) -> None:
        is_wanted = np.zeros(max((own.max(initial=0) for own in rows), default=0) + 1, bool)
        for own in rows:
            is_wanted[own] = True
        self._place, self._table = is_wanted.cumsum(dtype=np.int32) - 1, table_of()
        if rows and files.has(file := SIDES[side] + CELLS_FILE):
            with files.open(file) as path, pa.OSFile(str(path)) as opened:
                names = [name for name in pa.ipc.open_file(opened).schema.names if wanted(CELL + name)]
                self._table = read_cells(path, names, is_wanted)

    def of(self, rows: Ints) -> dict[str, pa.ChunkedArray]:
        """As a segment's columns."""
        places = to_arrow(self._place[rows])
        return {CELL + name: self._table[name].take(places) for name in self._table.column_names}


def _load(files: Files, start: str, product: Product[Value]) -> Value:
    with files.open(start + product.file) as path:
        return product.read(path)
