"""The segments that make up an alignment, and their files. As in a log-structured store, none is ever rewritten."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel
from kinemap.core.survival import extent
from kinemap.formats.table.arrays import to_arrow
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.pieces import SEGMENT_ROWS, bounds_of, pieces_of, read_segment, write_segment
from kinemap.merged.segments.tables import STATE_LOG, Rows, Segment, Stretches, decoded, is_among
from kinemap.store.links import HISTORY
from kinemap.store.products import Product

TIER = 8  # so a row is written once more for each such factor between an update's size and a segment's
IDS_AT_ONCE = 1 << 19  # on one thread
IDS = pa.schema({"id": pa.string()})  # a batch for each segment


class Files(Protocol):
    """A run's."""

    def open(self, artifact: str) -> AbstractContextManager[Path]: ...

    def has(self, artifact: str) -> bool: ...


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
    def of(cls, run: Files, product: Product[dict[str, Any]] = HISTORY) -> Self:
        with run.open(product.file) as path:
            parts = product.read(path)
        segments = [Entry(*entry) for entry in parts["segments"]]
        is_live = np.unpackbits(parts["is_live"], count=sum(entry.groups for entry in segments)).astype(bool)
        return cls(Layout.from_json(**parts["layout"]), segments, is_live, parts["rows"], parts["ends"])

    def write(self, folder: Path, product: Product[dict[str, Any]] = HISTORY) -> None:
        parts = {"layout": asdict(self.layout), "segments": self.segments, "rows": self.rows, "ends": self.ends}
        product.write(folder / product.file, parts | {"is_live": np.packbits(self.is_live)})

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

    def uncut(self, run: Files) -> list[int]:
        """The segments that have no file yet."""
        return [number for number, entry in enumerate(self.segments) if not run.has(entry.files[0])]

    def stored(self, run: Files, number: int, wanted: Callable[[str], bool] = lambda column: True) -> Segment:
        """One segment as its file has it, with the wanted columns."""
        with run.open(self.segments[number].files[0]) as path:
            return read_segment(path, wanted)

    def live(self, number: int, segment: Segment, is_wanted: Bools | None = None) -> Segment:
        """Its live groups, under the history's numbers. `is_wanted` marks those to take, if not all."""
        first = self.first_group[number]
        is_kept = (self.is_live if is_wanted is None else is_wanted)[first:]
        return segment.only(is_kept.take).regrouped(lambda group: group + first).each(decoded)

    def holding(self, run: Files, ids: pa.Array) -> Ints:
        """The segments that may have a case with one of these ids, in any log."""

        def found_in(file: str) -> Bools:
            with run.open(file) as path, pa.memory_map(str(path)) as mapped:
                listed = pa.ipc.open_file(mapped).read_all()["id"]
                blocks = [listed[at : at + IDS_AT_ONCE] for at in range(0, len(listed), IDS_AT_ONCE)]
                hits = np.flatnonzero(np.concatenate(in_parallel(lambda block: is_among(block, wanted), blocks)))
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
        is_stored = np.logical_and.accumulate([run.has(entry.files[0]) for entry in reversed(self.segments)])
        due = np.flatnonzero((np.cumsum(sizes) >= TIER * largest) & (4 * largest < SEGMENT_ROWS) & is_stored)
        if not len(due):
            return self
        first = len(sizes) - 1 - due[-1]
        tail = Segment.joined(in_parallel(lambda at: self.live(at, self.stored(run, at)), range(first, len(sizes))))
        older = self.without(np.arange(self.first_group[first], len(self.is_live)))
        return older.adding(tail.renumbered(), folder, name)

    def adding(self, rows: Rows, folder: Path, name: str) -> Self:
        """As `listing`, and writes the segments."""
        history, known = self.listing(rows, folder, name), len(self.segments)
        entries, bounds = history.segments[known:], history.first_group[known:] - len(self.is_live)
        pieces = pieces_of(rows, bounds, range(len(entries)))
        in_parallel(lambda at: write_segment(folder / entries[at].files[0], pieces[at].segment()), range(len(pieces)))
        return history

    def listing(self, rows: Rows, folder: Path, name: str) -> Self:
        """With their groups as segments of a bounded size, under a name that no others have. Writes only their ids."""
        sides, logs = rows.stretches, len(self.rows)

        def column(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(side, name) for side in sides])

        group, log = column("group"), column("log")
        if not len(group):
            return self
        groups = np.diff(bounds_of(np.bincount(group, column("rows")).astype(np.int64)))
        piece_of = np.arange(len(groups), dtype=np.min_scalar_type(len(groups))).repeat(groups)
        cell = piece_of[group].astype(np.int64) * logs + log

        def by_piece_and_log(reduction: np.ufunc, name: str, start: float) -> NDArray[Any]:
            values = column(name)
            reduction.at(reduced := np.full(len(groups) * logs, start, values.dtype), cell, values)
            return reduced.reshape(-1, logs)

        first, last = by_piece_and_log(np.fmin, "first", np.nan), by_piece_and_log(np.fmax, "last", np.nan)
        spans = (map(_known, own.tolist()) for own in (np.fmin.reduce(first, 1), np.fmax.reduce(last, 1)))
        described = zip(groups.tolist(), by_piece_and_log(np.add, "events", 0).tolist(), *spans, strict=True)
        entries = [Entry(name, number, *own) for number, own in enumerate(described)]
        _write_ids(folder / entries[0].files[1], sides, piece_of)
        beyond = np.maximum(self.rows, by_piece_and_log(np.maximum, "last_row", -1).max(axis=0) + 1)
        return replace(
            self,
            segments=[*self.segments, *entries],
            is_live=np.r_[self.is_live, np.ones(len(piece_of), bool)],
            rows=[int(beyond.max())] * logs if self.layout.is_one_table else beyond.tolist(),
            ends=list(map(_known, np.fmax.reduce([np.array(self.ends, float), *last]).tolist())),
        )


def _write_ids(path: Path, sides: Sequence[Stretches], piece_of: Ints) -> None:
    def by_piece(side: Stretches) -> Iterator[pa.Array]:
        piece = piece_of[side.group]
        for own in np.split(stable_order(piece), np.bincount(piece, minlength=piece_of[-1] + 1).cumsum()[:-1]):
            yield side.case.take(to_arrow(own)).unique().cast(pa.string())

    with pa.ipc.new_file(str(path), IDS) as writer:
        for ids in zip(*map(by_piece, sides), strict=True):
            writer.write(pa.RecordBatch.from_arrays([pa.concat_arrays(ids)], schema=IDS))


def _known(time: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(time) else time
