"""The fast way through a large CSV file: a block of bytes at a time, as arrays, looking only at the chosen columns.

It takes only files that are regular throughout, and gives for them exactly what the row reader in `table` gives.
Anything else is left to that reader, which also words the refusals.
"""

import re
from array import array
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import in_parallel
from kinemap.formats.logs import times
from kinemap.formats.logs.columns import Choice
from kinemap.formats.logs.events import Column, Events, Findings, rows_by_value
from kinemap.formats.logs.interning import CELL_BYTES, Crowded, Interner, cells_at
from kinemap.formats.logs.layouts import NUMBER_SHAPE, ZEROS, Layout, layout_of
from kinemap.formats.logs.options import DATE_ORDERS, TIME_UNITS, LogOptions
from kinemap.formats.logs.table import Head, text_head
from kinemap.formats.text import BLOCK_BYTES, first_bytes

Bytes: TypeAlias = NDArray[np.uint8]
Cells: TypeAlias = NDArray[np.bytes_]

NEWLINE, QUOTE = b'\n"'
BATCH_BLOCKS = 4
BATCH_NAMES = 4096
CELL_LINES = 10_000  # a quote that is open for longer was never meant to be


class _Irregular(Exception):
    """The file needs the row reader."""


def regular_csv_events(path: Path, name: str, options: LogOptions, findings: Findings) -> Events | None:
    """None unless the file is UTF-8, with well-formed quotes, rows of one width and times that all read."""
    start = first_bytes(path, BLOCK_BYTES).replace(b"\r\n", b"\n").rpartition(b"\n")[0].decode("utf-8-sig", "replace")
    head, separator = text_head(start, options)
    plain = separator.isascii() and separator != " " and not re.search("[\0\r\ufffd]", start)
    if not (plain and head.line and head.sample) or "%" in options.time_format:
        return None
    own = Findings()
    choice = head.choose(name, options, own)
    try:
        events = _scan(path, name, head, ord(separator), choice, options, own)
    except (_Irregular, Crowded, UnicodeDecodeError):
        return None
    findings.add(own)
    return events


def _scan(
    path: Path, name: str, head: Head, separator: int, choice: Choice, options: LogOptions, findings: Findings
) -> Events:
    timed = next((role for role in ("time", "order") if role in choice), "")
    clock = _Clock(options.time_format, " ".join(head.header[column] for column in choice.get(timed, ())))
    names = {role: Interner() for role in choice if role != timed}
    blank_lines = 0
    blocks = _blocks(path, head.line + "".join(head.header).count("\n"))
    while batch := list(islice(blocks, BATCH_BLOCKS)):
        parsed = in_parallel(lambda block: _chosen_cells(block, separator, len(head.header), choice), batch)
        blank_lines += sum(blanks for _, blanks in parsed)
        work = [(names.get(role, clock), [cells[role] for cells, _ in parsed if cells]) for role in choice]
        in_parallel(lambda task: list(map(task[0].add, task[1])), work)
        limits.at_most(f"the number of events in {name}", len(names["event"]), limits.EVENTS)
    findings.skip("blank rows", blank_lines)
    found = {role: _column(names.pop(role)) for role in list(names)}
    seconds = clock.finish(findings if "time" in choice else Findings()) if timed else None
    return Events(found["event"], found.get("case"), found.get("lifecycle"), seconds)


def _blocks(path: Path, skipped_lines: int) -> Iterator[bytes]:
    """Whole rows, each ending in a bare line feed."""
    with path.open("rb") as stream:
        for _ in range(skipped_lines):
            stream.readline()
        while block := stream.read(BLOCK_BYTES):
            lines = [block, stream.readline(BLOCK_BYTES)]
            quotes = sum(part.count(b'"') for part in lines if b'"' in part)
            while quotes % 2 and lines[-1] and len(lines) < CELL_LINES:  # inside a cell that holds line breaks
                lines.append(stream.readline(BLOCK_BYTES))
                quotes += lines[-1].count(b'"')
            block = b"".join(lines)
            block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
            if quotes % 2 or len(lines[-1]) == BLOCK_BYTES or b"\r" in block or b"\0" in block:
                raise _Irregular
            yield block if block.endswith(b"\n") else block + b"\n"


def _chosen_cells(block: bytes, separator: int, width: int, choice: Choice) -> tuple[dict[str, Cells], int]:
    """By role, and the number of empty lines."""
    data = np.frombuffer(block + bytes(CELL_BYTES), np.uint8)
    starts, ends, blanks = _split(data, separator, width, b'"' in block)
    return {role: _joined(data, starts, ends, columns) for role, columns in choice.items() if len(starts)}, blanks


def _split(data: Bytes, separator: int, width: int, quoted: bool) -> tuple[Ints, Ints, int]:
    """Where each cell starts and ends, as rows by columns, and the number of empty lines."""
    ends = np.flatnonzero((data == separator) | (data == NEWLINE))
    if quoted:
        quotes = np.flatnonzero(data == QUOTE)
        neighbours = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        if not np.isin(neighbours, [separator, NEWLINE, QUOTE, 0]).all():
            raise _Irregular
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    starts = np.concatenate([[0], ends[:-1] + 1])
    last = data[ends] == NEWLINE
    empty = last & (starts == ends) & np.concatenate([[True], last[:-1]])
    if empty.any():
        starts, ends, last = starts[~empty], ends[~empty], last[~empty]
    if np.count_nonzero(last) * width != len(ends) or not last[width - 1 :: width].all():
        raise _Irregular
    return starts.reshape(-1, width), ends.reshape(-1, width), int(np.count_nonzero(empty))


def _joined(data: Bytes, starts: Ints, ends: Ints, columns: list[int]) -> Cells:
    cells = [_cells(data, starts[:, column], ends[:, column]) for column in columns]
    joined = cells[0] if len(cells) == 1 else np.strings.strip(cells[0])
    for more in cells[1:]:
        joined = np.strings.add(np.strings.add(joined, b" "), np.strings.strip(more))
    return joined


def _cells(data: Bytes, starts: Ints, ends: Ints) -> Cells:
    """The cells' bytes, without the quotes around them."""
    starts = np.ascontiguousarray(starts)
    quoted = data.take(starts) == QUOTE
    starts, lengths = (starts + quoted, ends - starts - 2 * quoted) if quoted.any() else (starts, ends - starts)
    if lengths.max() > CELL_BYTES:
        raise _Irregular
    return cells_at(data, starts, lengths)


def _column(names: Interner) -> Column:
    codes, cells = names.finish()
    batches = (cells[start : start + BATCH_NAMES].tolist() for start in range(0, len(cells), BATCH_NAMES))
    return Column(
        codes, [name for batch in batches for name in b"\0".join(batch).decode().replace('""', '"').split("\0")]
    )


class _Clock:
    """A column of times, read as its blocks arrive, under each order of day and month that still fits."""

    def __init__(self, time_format: str, title: str) -> None:
        self._time_format = time_format
        self._title = title.encode()
        self._layouts: dict[str, Layout] = {}
        self._numbers = False
        self._orders: list[str] = []
        self._readings: dict[str, array[float]] = {}

    def add(self, cells: Cells) -> None:
        groups = list(self._by_shape(cells))
        for shape, rows in groups:
            self._learn(shape, cells[rows])
        orders = [self._time_format] if self._time_format in DATE_ORDERS else times.possible_orders(self._layouts)
        if not self._orders:
            self._orders, self._readings = orders, {order: array("d") for order in orders}
        for order in list(self._readings):
            seconds = np.full(len(cells), np.nan)
            for shape, rows in groups:
                seconds[rows] = self._read(cells[rows], shape, order)
            self._readings[order].frombytes(seconds.tobytes())
            if np.isinf(seconds).any():
                del self._readings[order]
        if orders != self._orders or not self._readings:
            raise _Irregular

    def finish(self, findings: Findings) -> Floats:
        readings = {order: np.frombuffer(seconds) for order, seconds in self._readings.items()}
        orders = times.distinct_orders(readings, self._layouts)
        if len(orders) != 1 or (self._numbers and self._layouts):
            raise _Irregular
        seconds: Floats = readings[orders[0]]
        if self._numbers:
            seconds = times.in_seconds(seconds, self._time_format, findings)
            if (np.abs(seconds) > times.LATEST).any():
                raise _Irregular
        times.note_dates(orders[0], self._layouts, findings)
        return seconds

    def _by_shape(self, cells: Cells) -> Iterator[tuple[str, Ints | slice]]:
        """Leaves out the cells that hold no time, or the header again."""
        shapes = cells.tobytes().translate(ZEROS)
        groups: Mapping[bytes, Ints | slice] = {shapes[: cells.itemsize].rstrip(b"\0"): slice(None)}
        if shapes != shapes[: cells.itemsize] * len(cells):
            groups = rows_by_value(np.frombuffer(shapes, cells.dtype).tolist())
        for shape, rows in groups.items():
            text = shape.decode("ascii").lower()
            if text.strip() not in times.NO_TIME and not (text[0].isalpha() and (cells[rows] == self._title).all()):
                yield text, rows

    def _learn(self, shape: str, cells: Cells) -> None:
        if NUMBER_SHAPE.fullmatch(shape):
            if "," in shape or (not self._numbers and times.COMPACT_DATE.fullmatch(cells[0].decode())):
                raise _Irregular
            self._numbers = True
        elif (layout := layout_of(shape)) and layout.has_date and self._time_format not in TIME_UNITS:
            self._layouts[shape] = layout
        else:
            raise _Irregular

    def _read(self, cells: Cells, shape: str, order: str) -> Floats:
        if shape not in self._layouts:
            return cells.astype(np.float64)
        characters = np.frombuffer(cells.tobytes(), np.uint8).reshape(len(cells), -1)
        return times.moments(characters, self._layouts[shape], order)
