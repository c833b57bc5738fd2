"""Cutting rows into segments of a bounded size, and a segment's file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.core.groups import offsets_of
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel
from kinemap.merged.segments.tables import Rows, Segment, in_one
from kinemap.store.products import Product

SEGMENT_ROWS = 1 << 16  # an update reads a whole segment for one case in it
TABLES: Product[dict[str, Any]] = Product("segment", dict, dict)  # Arrow IPC files, by name


class Piece(NamedTuple):
    """A segment that is made only when it is wanted, so that few are in memory at once."""

    rows: Rows
    positions: Sequence[Ints]  # in each table
    first_group: int

    def segment(self) -> Segment:
        return self.rows.take(self.positions).regrouped(lambda group: group - self.first_group)


def bounds_of(sizes: Ints) -> Ints:
    """The first group of each piece, and then the number of groups. `sizes` are the groups' rows."""
    return np.append(np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // SEGMENT_ROWS, prepend=-1)), len(sizes))


def pieces_of(rows: Rows, bounds: Ints, numbers: Sequence[int]) -> list[Piece]:
    """Those with these numbers."""
    place = np.zeros(len(bounds) - 1, np.min_scalar_type(len(numbers)))  # from 1
    place[list(numbers)] = np.arange(1, len(numbers) + 1)
    place = place.repeat(np.diff(bounds))

    def split(group: Ints) -> list[Ints]:
        own = place.take(group)
        wanted = np.flatnonzero(own > 0)
        return np.split(wanted[stable_order(own := own[wanted])], np.bincount(own, minlength=len(numbers) + 1).cumsum())

    tables = in_parallel(split, rows.groups)
    return [Piece(rows, [own[at] for own in tables], bounds[number]) for at, number in enumerate(numbers, 1)]


def write_segment(path: Path, segment: Segment) -> None:
    TABLES.write(path, {name: _file(_narrow(table)) for name, table in segment._asdict().items()})


def read_segment(path: Path, wanted: Callable[[str], bool]) -> Segment:
    """With the wanted columns, and the groups."""
    files = TABLES.read(path)
    return Segment._make(_table(files[name], lambda own: own == "group" or wanted(own)) for name in Segment._fields)


def _narrow(table: pa.Table) -> pa.Table:
    """Each dictionary with only the texts that are used, as it may be a whole log's."""

    def narrow(column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return column
        used = column.indices.dictionary_encode()
        return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)

    return pa.Table.from_arrays([narrow(in_one(one)) for one in table.columns], names=table.column_names)


def _file(table: pa.Table) -> Ints:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    ) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _table(file: Ints, wanted: Callable[[str], bool]) -> pa.Table:
    names = pa.ipc.open_file(pa.py_buffer(file)).schema.names
    options = pa.ipc.IpcReadOptions(included_fields=[at for at, name in enumerate(names) if wanted(name)])
    return pa.ipc.open_file(pa.py_buffer(file), options=options).read_all()
