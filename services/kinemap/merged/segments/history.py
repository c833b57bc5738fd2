"""The segments that make up an alignment, and their files. As in a log-structured store, none is ever rewritten."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.parallel import in_parallel
from kinemap.core.survival import extent
from kinemap.formats.table.arrays import to_numpy
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.tables import STATE_LOG, Segment, decoded, groups_of, has_event, in_one, values
from kinemap.store.links import HISTORY
from kinemap.store.products import Product

SEGMENT_ROWS = 1 << 16  # an update reads a whole segment for one case in it
TIER = 8  # so a row is written once more for each such factor between an update's size and a segment's
IDS = pa.schema({"id": pa.string()})  # a batch for each segment
TABLES: Product[dict[str, Any]] = Product("segment", dict, dict)  # Arrow IPC files, by name


class Files(Protocol):
    """A run's."""

    def open(self, artifact: str) -> AbstractContextManager[Path]: ...


class Rows(Protocol):
    """A Segment, or what can make any part of one."""

    @property
    def groups(self) -> Sequence[Ints]: ...

    def take(self, rows: Sequence[Ints]) -> Segment: ...


class Entry(NamedTuple):
    """A stored segment. Its groups are numbered from 0."""

    name: str  # of the segments that were written together
    number: int  # among those
    groups: int
    events: Sequence[int]  # by log
    first: float | None  # of its times, on the state log's clock
    last: float | None

    @property
    def files(self) -> tuple[str, str]:
        """Its own, and that with the ids of all that were written with it."""
        return f"segment-{self.name}-{self.number}.npz", f"ids-{self.name}.arrow"


@dataclass(frozen=True, eq=False)
class History:
    """Groups are numbered through the segments, in order."""

    layout: Layout
    segments: Sequence[Entry]
    is_live: Bools  # by group: no later segment replaces it
    rows: Sequence[int]  # by log: the number of its next row
    ends: Sequence[float | None]  # by log: its last time, on the state log's clock

    @classmethod
    def empty(cls, layout: Layout) -> Self:
        return cls(layout, [], np.zeros(0, bool), [0] * len(layout.files), [None] * len(layout.files))

    @classmethod
    def of(cls, run: Files) -> Self:
        with run.open(HISTORY.file) as path:
            parts = HISTORY.read(path)
        segments = [Entry(*entry) for entry in parts["segments"]]
        is_live = np.unpackbits(parts["is_live"], count=sum(entry.groups for entry in segments)).astype(bool)
        return cls(Layout.from_json(**parts["layout"]), segments, is_live, parts["rows"], parts["ends"])

    def write(self, folder: Path) -> None:
        parts = {"layout": asdict(self.layout), "segments": self.segments, "rows": self.rows, "ends": self.ends}
        HISTORY.write(folder / HISTORY.file, parts | {"is_live": np.packbits(self.is_live)})

    @property
    def span(self) -> tuple[float, float]:
        """From the first row to the state log's last."""
        first = extent(np.array([entry.first for entry in self.segments], float))[0]
        return first, float(np.array(self.ends, float)[STATE_LOG])

    @property
    def shared_ends(self) -> Floats:
        """By action log: the time up to which both it and the state log go."""
        ends = np.array(self.ends, float)
        return np.asarray(np.fmin(ends[STATE_LOG], ends[STATE_LOG + 1 :]))

    @property
    def files(self) -> set[str]:
        return {file for entry in self.segments for file in entry.files}

    @cached_property
    def first_group(self) -> Ints:
        return offsets_of(np.array([entry.groups for entry in self.segments], np.int64))

    def load(self, run: Files, number: int, wanted: Callable[[str], bool] = lambda column: True) -> Segment:
        """One segment's live groups, with the wanted columns."""
        with run.open(self.segments[number].files[0]) as path:
            files = TABLES.read(path)
        segment = Segment._make(
            _table(files[name], lambda own: own == "group" or wanted(own)) for name in Segment._fields
        )
        return segment.regrouped(lambda group: group + self.first_group[number]).only(self.is_live.take).each(decoded)

    def whole(self, run: Files, wanted: Callable[[str], bool]) -> Segment:
        return Segment.joined(in_parallel(lambda number: self.load(run, number, wanted), range(len(self.segments))))

    def holding(self, run: Files, ids: pa.Array) -> Ints:
        """The segments that may have a case with one of these ids, in any log."""

        def found_in(file: str) -> Bools:
            with run.open(file) as path, pa.memory_map(str(path)) as mapped:
                listed = pa.ipc.open_file(mapped).read_all()["id"]
                hits = np.flatnonzero(to_numpy(pc.is_in(listed, wanted).combine_chunks(), bool))
                return np.diff(np.searchsorted(hits, offsets_of(np.array(list(map(len, listed.chunks)))))) > 0

        wanted, files = ids.cast(pa.string()), list(dict.fromkeys(entry.files[1] for entry in self.segments))
        found = dict(zip(files, in_parallel(found_in, files), strict=True))
        return np.flatnonzero([found[entry.files[1]][entry.number] for entry in self.segments])

    def during(self, times: Floats, reach: float) -> Ints:
        """The segments whose span comes within reach of one of these sorted times."""
        first, last = np.array([(entry.first, entry.last) for entry in self.segments], float).T
        return np.flatnonzero(np.searchsorted(times, first - reach) < np.searchsorted(times, last + reach, "right"))

    def without(self, groups: Ints) -> Self:
        is_live = self.is_live.copy()
        is_live[groups] = False
        is_used = np.logical_or.reduceat(is_live, self.first_group[:-1]) if self.segments else is_live
        kept = [entry for entry, used in zip(self.segments, is_used, strict=True) if used]
        return replace(self, segments=kept, is_live=is_live[is_used.repeat(np.diff(self.first_group))])

    def compacted(self, run: Files, folder: Path, name: str) -> Self:
        """Size-tiered compaction: the last segments become one, once that is far larger than any of them."""
        sizes = np.array([sum(entry.events) + 1 for entry in reversed(self.segments)], np.int64)
        largest = np.maximum.accumulate(sizes)
        due = np.flatnonzero((np.cumsum(sizes) >= TIER * largest) & (4 * largest < SEGMENT_ROWS))
        if not len(due):
            return self
        first = len(sizes) - 1 - due[-1]
        tail = Segment.joined(in_parallel(partial(self.load, run), range(first, len(sizes))))
        return self.without(np.arange(self.first_group[first], len(self.is_live))).adding(tail, folder, name)

    def adding(self, rows: Rows, folder: Path, name: str) -> Self:
        """Writes their groups as segments of a bounded size, under a name that no others have."""
        logs, pieces = len(self.rows), list(enumerate(_pieces(rows)))
        written = in_parallel(lambda piece: _written(piece[1](), folder, name, piece[0], logs), pieces)
        if entries := [one.entry for one in written]:
            with pa.ipc.new_file(str(folder / entries[0].files[1]), IDS) as writer:
                for one in written:
                    writer.write(pa.RecordBatch.from_arrays([one.ids], schema=IDS))
        beyond = np.max([np.array(self.rows), *(one.rows for one in written)], axis=0)
        ends = np.fmax.reduce([np.array(self.ends, float), *(one.ends for one in written)])
        return replace(
            self,
            segments=[*self.segments, *entries],
            is_live=np.r_[self.is_live, np.ones(sum(entry.groups for entry in entries), bool)],
            rows=[int(beyond.max())] * logs if self.layout.is_one_table else beyond.tolist(),
            ends=list(map(_known, ends.tolist())),
        )


def on_state_clock(rows: pa.Table) -> Floats:
    time: Floats = values(rows, "time", float)
    return time - values(rows, "ahead", float) if "ahead" in rows.column_names else time


def _pieces(rows: Rows) -> Iterator[Callable[[], Segment]]:
    """Each is made when it is called, so that few are in memory at once."""
    groups = rows.groups
    sizes = np.zeros(max(own.max(initial=-1) for own in groups) + 1, np.int64)
    for own in groups[:2]:
        np.add.at(sizes, own, 1)
    filled = np.flatnonzero(sizes)
    number, piece = np.cumsum(sizes > 0) - 1, offsets_of(sizes)[:-1] // SEGMENT_ROWS
    firsts = filled[np.diff(piece[filled], prepend=-1) > 0]
    piece = piece.astype(np.min_scalar_type(piece.max(initial=0)))  # which NumPy then sorts by radix

    def split(group: Ints) -> list[Ints]:
        order = np.argsort(own := piece[group], kind="stable")
        return np.split(order, np.searchsorted(own, piece[firsts[1:]], sorter=order))

    def made(first: int, positions: Sequence[Ints]) -> Segment:
        return rows.take(positions).regrouped(lambda group: number[group] - number[first]).each(_narrow)

    for first, *positions in zip(firsts, *in_parallel(split, groups), strict=False):
        yield partial(made, first, positions)


def _narrow(table: pa.Table) -> pa.Table:
    """Each dictionary with only the texts that are used, as it may be a whole log's."""

    def narrow(column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return column
        used = column.indices.dictionary_encode()
        return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)

    return pa.Table.from_arrays([narrow(in_one(one)) for one in table.columns], names=table.column_names)


class _Written(NamedTuple):
    entry: Entry
    ids: pa.Array
    rows: Ints  # as in History, and so is the next
    ends: Floats


def _written(segment: Segment, folder: Path, name: str, number: int, logs: int) -> _Written:
    def column(read: Callable[[pa.Table], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(list(map(read, segment.rows)))

    log, time = column(partial(values, name="log")), column(on_state_clock)
    events, rows, ends = np.bincount(log[column(has_event)], minlength=logs), np.zeros(logs, int), np.full(logs, np.nan)
    np.maximum.at(rows, log, column(partial(values, name="row")) + 1)
    np.fmax.at(ends, log, time)
    entry = Entry(name, number, int(column(groups_of).max()) + 1, events.tolist(), *map(_known, extent(time)))
    TABLES.write(folder / entry.files[0], {name: _file(table) for name, table in segment._asdict().items()})
    ids = [pc.unique(table["case"]).cast(pa.string()) for table in segment.rows]
    return _Written(entry, pa.concat_arrays(ids), rows, ends)


def _file(table: pa.Table) -> Ints:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    ) as writer:
        writer.write_table(table.combine_chunks())
    return np.frombuffer(sink.getvalue(), np.uint8)


def _table(file: Ints, wanted: Callable[[str], bool]) -> pa.Table:
    names = pa.ipc.open_file(pa.py_buffer(file)).schema.names
    options = pa.ipc.IpcReadOptions(included_fields=[at for at, name in enumerate(names) if wanted(name)])
    return pa.ipc.open_file(pa.py_buffer(file), options=options).read_all()


def _known(time: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(time) else time
