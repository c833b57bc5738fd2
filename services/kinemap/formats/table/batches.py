"""A table as every reader gives it: a header, and batches of columns of text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.formats.cells import Row
from kinemap.formats.table.arrays import spaced, stripped, text_array, to_arrow, to_numpy

SAMPLE_ROWS = 1000
BATCH_ROWS = 10_000
KEYS = 2000  # more than this are ids used as keys, and not columns

Record: TypeAlias = tuple[int, dict[str, str]]  # a line number, and cells by column


class Batch(NamedTuple):
    lines: Ints
    columns: list[pa.Array]  # a blank cell is the empty text, never null
    misfits: Sequence[Row] = ()  # the rows with fewer or more cells than the header, as they were written
    export: int = 0  # a position in `Table.exports`
    places: Ints | None = None  # each row's number in its export, if the table has only some of its rows
    coded: Mapping[int, pa.DictionaryArray] = {}  # the columns that came with a dictionary, as `encoded` gives them

    def encoded(self, columns: Sequence[int]) -> pa.DictionaryArray:
        """These columns' cells as one, with the distinct texts in order of first appearance."""
        if len(columns) == 1 and columns[0] in self.coded:
            return self.coded[columns[0]]
        return spaced([self.columns[column] for column in columns]).dictionary_encode()


class Export(NamedTuple):
    """One of the files of a stacked table."""

    name: str
    unit: str
    columns: Mapping[int, int]  # the table's columns that it has, and their positions in the file


class Table(NamedTuple):
    header: list[str]  # column numbers if the table has no header
    sample: list[list[str]]  # the first rows
    batches: Iterable[Batch]
    unit: str = "line"  # what messages call the number of a row
    labels: list[str] | None = None  # the names to recognise columns by, if they are not the header's
    depths: list[int] | None = None  # by column of nested JSON: how many arrays it lies in
    omitted: Sequence[str] = ()  # the columns past the limit
    is_ordered: bool = False  # the format gives the order of each case's events
    exports: Sequence[Export] = ()  # if it is stacked from several files

    def data(self, skip: Callable[[str, int], None]) -> Iterator[Batch]:
        """The batches without blank rows and repeated headers, whose numbers are told to `skip`."""
        titles = [title.strip() for title in self.header]
        not_data = {"blank rows": [""] * len(titles)} | ({} if titles[0].isdecimal() else {"repeated headers": titles})
        for batch in self.batches:
            lines, columns, misfits, export, places, _ = batch
            suspects = np.flatnonzero(to_numpy(pc.is_in(stripped(columns[0]), text_array(["", titles[0]])), bool))
            keep = np.ones(len(lines), bool)
            for reason, cells in not_data.items():
                rows = suspects
                for cell, column in zip(cells, columns, strict=True) if len(rows) else ():
                    same = pc.is_in(pc.utf8_trim_whitespace(column.take(to_arrow(rows))), text_array([cell]))
                    rows = rows[to_numpy(same, bool)]
                keep[rows] = False
                skip(reason, len(rows))
            if keep.all():
                yield batch
            else:
                columns = [column.filter(to_arrow(keep)) for column in columns]
                yield Batch(lines[keep], columns, misfits, export, None if places is None else places[keep])


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row.cells))


def batch_of(rows: Sequence[Row], width: int, separator: str = "") -> Batch:
    """Pads short rows. The surplus of a long row stays in its last cell."""
    fitted = [
        cells + [""] * (width - len(cells))
        if len(cells) <= width
        else [*cells[: width - 1], separator.join(cells[width - 1 :]).rstrip(separator)]
        for _, cells in rows
    ]
    columns = list(map(text_array, zip(*fitted, strict=True))) or [text_array([])] * width
    return Batch(np.array([row.line for row in rows], np.uint32), columns, [r for r in rows if len(r.cells) != width])


def sample_of(batch: Batch) -> list[list[str]]:
    return list(map(list, zip(*(column[:SAMPLE_ROWS].to_pylist() for column in batch.columns), strict=True)))


def record_table(records: Iterator[Record], unit: str = "line", rank: Callable[[str], Any] = len) -> Table:
    """Any record can add a column, so all are read before the first batch is given. Of too many, `rank` chooses."""
    header: dict[str, None] = {}
    omitted: dict[str, None] = {}
    parts = []
    while part := list(islice(records, BATCH_ROWS)):
        keys = dict.fromkeys(chain.from_iterable(values for _, values in part))
        header |= {key: None for key in keys if key not in omitted}
        if len(header) > KEYS:
            omitted |= dict.fromkeys(sorted(header, key=rank)[KEYS:])
            header = {key: None for key in header if key not in omitted}
        cells = {key: text_array([values.get(key, "") for _, values in part]) for key in header if key in keys}
        parts.append((np.array([line for line, _ in part], np.uint32), cells))
    blank = text_array([""] * BATCH_ROWS)
    batches = [Batch(lines, [cells.get(key, blank[: len(lines)]) for key in header]) for lines, cells in parts]
    return Table(list(header), sample_of(batches[0]) if batches else [], batches, unit, omitted=[*omitted])
