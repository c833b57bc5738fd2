"""One file as chunks of its rows, still as text. Nothing is decided yet of what its columns mean."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import Row
from kinemap.formats.logs.options import LogOptions, Reading
from kinemap.formats.logs.read import content_of, is_empty
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy
from kinemap.formats.table.batches import Batch, Table
from kinemap.formats.table.ipc import write_table
from kinemap.formats.text import unpacked
from kinemap.jobs.job import Job
from kinemap.merged.segments.buckets import WHOLE, load_of
from kinemap.store.products import Product
from kinemap.v1.common_pb2 import File


class Chunked(NamedTuple):
    table: Table  # with no rows
    reading: Reading
    rows: list[int]  # by chunk
    load: float


def _flatten(chunked: Chunked) -> dict[str, Any]:
    reading = {**vars(chunked.reading), "options": asdict(chunked.reading.options)}
    return {"table": chunked.table, "reading": reading, "rows": chunked.rows, "load": chunked.load}


def _rebuild(parts: dict[str, Any]) -> Chunked:
    own = parts["reading"]
    reading = Reading(**own | {"options": LogOptions(**own["options"]), "skipped": Counter(own["skipped"])})
    return Chunked(Table(*parts["table"]), reading, parts["rows"], parts["load"])


CHUNKED: Product[Chunked] = Product("chunked", _flatten, _rebuild)


def chunk_file(number: int) -> str:
    return f"chunk-{number}.arrow"


def cut(item: tuple[bytes, Reading, int], job: Job) -> None:
    """Of a File message, how to read it, and the rows of a chunk."""
    file, (_, reading, most) = File.FromString(item[0]), item
    with job.open(file) as path, unpacked(path, file.name, limits.UPLOAD_BYTES) as plain:
        table = Table([], [], []) if is_empty(plain) else content_of(plain, reading)
        if not isinstance(table, Table):
            raise InvalidInput(f"{file.name} holds sequences without times, which windows need; {WHOLE}")
        rows, load = list[int](), 0.0
        for chunk in _chunks(map(_as_table, table.data(reading.skip) if table.header else ()), most):
            write_table(job.folder / chunk_file(len(rows)), chunk)
            rows.append(len(chunk))
            load += load_of(chunk)
    job.save(CHUNKED, Chunked(table._replace(sample=[], batches=[]), reading, rows, load))


def batch_from(rows: pa.Table, width: int, export: int = 0) -> Batch:
    """Undoes `_as_table`. A column that these rows lack is blank."""
    blank = text_array([""])[0]
    columns = [
        rows[name].combine_chunks().fill_null(blank) if name in rows.column_names else pa.repeat(blank, len(rows))
        for name in map(str, range(width))
    ]
    lines, cells = to_numpy(rows["line"].combine_chunks(), np.int64), rows["misfit"].combine_chunks()
    odd = np.flatnonzero(to_numpy(cells.is_valid(), bool))
    return Batch(lines, columns, [Row(int(lines[at]), json.loads(cells[at].as_py())) for at in odd], export)


def _as_table(batch: Batch) -> pa.Table:
    misfits = pa.nulls(len(batch.lines), pa.string())
    if cells := {line: json.dumps(row) for line, row in batch.misfits}:
        misfits = pa.array(map(cells.get, batch.lines.tolist()), pa.string())
    names = [*map(str, range(len(batch.columns))), "line", "misfit"]
    return pa.Table.from_arrays([*batch.columns, to_arrow(batch.lines.astype(np.int64)), misfits], names=names)


def _chunks(tables: Iterable[pa.Table], most: int) -> Iterator[pa.Table]:
    held, load = list[pa.Table](), 0.0
    for table in filter(len, tables):
        held.append(table)
        if (load := load + load_of(table)) >= most:
            yield pa.concat_tables(held)
            held, load = [], 0
    if held:
        yield pa.concat_tables(held)
