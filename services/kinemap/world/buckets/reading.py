"""Sends each case's rows to one bucket, and reads a bucket as any table is read."""

import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.core.errors import NoEvents
from kinemap.core.log import Log
from kinemap.core.source import NO_CASE
from kinemap.core.survival import extent
from kinemap.formats.logs.events import case_ids
from kinemap.formats.logs.options import Reading
from kinemap.formats.logs.read import checked_log
from kinemap.formats.table.arrays import spaced, to_arrow
from kinemap.formats.table.batches import Batch, Table
from kinemap.formats.table.column import Column
from kinemap.formats.table.ipc import read_table, write_table
from kinemap.formats.table.kept import read_cells
from kinemap.jobs.job import Files, Job
from kinemap.merged.rows import Side
from kinemap.merged.segments.buckets import BUCKETS, OWNER, Buckets, bucket_file, load_of, spans
from kinemap.merged.segments.flattening import rows_of
from kinemap.merged.segments.tables import decoded, values, with_columns
from kinemap.rpc.imports import reported
from kinemap.store.objects import Blob
from kinemap.store.products import SAMPLE, message_product
from kinemap.v1.world_pb2 import LogSummary, Skipped
from kinemap.world.buckets.chunks import batch_from

BATCH_ROWS = 1 << 16
SAMPLED_ROWS = 2048  # of a bucket, to place the windows by
SUMMARY = message_product("summary", LogSummary)


class Chunk(NamedTuple):
    blob: Blob
    export: int
    columns: Mapping[int, int]  # as in Export
    first_row: int  # in the log
    first_place: int  # in its file
    key: Sequence[int]  # the columns of the case; in a log without cases, of the time, so that copies of a row meet
    buckets: int


class Bucket(NamedTuple):
    number: int
    of: int
    batches: Files
    table: Table  # with no rows, and with one sample for all buckets, so that all choose the same columns
    reading: Reading


def by_case(chunk: Chunk, job: Job) -> tuple[pa.Table, Ints, Ints]:
    with job.stored({"chunk": chunk.blob}).open("chunk") as path:
        rows = read_table(path)
    every = np.arange(len(rows))
    own = {str(column): rows[str(at)] for column, at in chunk.columns.items()}
    ids = case_ids(Column.joined([spaced([own[str(at)].combine_chunks() for at in chunk.key]).dictionary_encode()]))
    hashed = np.fromiter((zlib.crc32(name.encode()) for name in ids.values), np.int64, len(ids.values))[ids.codes]
    row, export = chunk.first_row + every, np.full(len(rows), chunk.export, np.int32)
    table = with_columns(
        rows.select(["line", "misfit"]), **own, row=row, export=export, place=chunk.first_place + every
    )
    return table, every, np.where(ids.holds(""), row, hashed) % chunk.buckets


def read_bucket(bucket: Bucket, job: Job) -> None:
    """Stores nothing if it has no rows, and only a summary with the reason if it has no events."""
    if (rows := job.gathered(bucket.batches)) is None:
        return
    batches, numbers = _batches(rows.take(to_arrow(np.argsort(values(rows, "row")))), bucket)
    del rows
    reading = replace(bucket.reading, notes=[], skipped=type(bucket.reading.skipped)())
    with tempfile.TemporaryDirectory() as folder:
        try:
            log, _, source = checked_log(bucket.table._replace(batches=batches), reading, cells := Path(folder, "kept"))
        except NoEvents as nothing:
            job.save(SUMMARY, LogSummary(notes=[str(nothing)], skipped=[Skipped(count=len(numbers))]))
            return
        assert source and source.rows == len(numbers)
        side = Side(log, replace(source, numbers=numbers), reading.name)
        table = decoded(rows_of(side, read_cells(cells) if source.columns else None, 0))
    case = np.append(np.repeat(np.arange(len(log)), log.lengths), source.other_case)
    is_alone = (case == NO_CASE) | (log.cases is None)
    table = with_columns(table, **{OWNER: np.where(is_alone, case.max() + np.cumsum(is_alone), case)})
    write_table(job.folder / bucket_file(bucket.number), table)

    sampled = np.random.default_rng(bucket.number).choice(len(table), min(len(table), SAMPLED_ROWS), replace=False)
    first, last = (times[sampled] for times in spans(table))
    weight, span = np.full(len(sampled), load_of(table) / len(sampled)), extent(values(table, "time", float))
    job.save(BUCKETS, Buckets(side.parts[0], log.vocabulary, [len(table)], span, first, last, weight))
    job.save(SAMPLE, _sample(log, bucket.of))
    job.save(SUMMARY, reported(log, reading))


def _batches(rows: pa.Table, bucket: Bucket) -> tuple[Iterator[Batch], Ints]:
    """Also the number of each of their rows. A batch is let go once it has been read."""
    export = values(rows, "export")
    starts = np.union1d(np.flatnonzero(np.diff(export, prepend=-1)), np.arange(0, len(rows), BATCH_ROWS)).tolist()
    batches, numbers = [], []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        batch = batch_from(rows[start:end], len(bucket.table.header), int(export[start]))
        batch = batch._replace(places=values(rows[start:end], "place"))
        # A row that is another file's header would be dropped unseen, and the numbers of the rest would shift.
        (data,) = bucket.table._replace(batches=[batch._replace(lines=np.arange(end - start))]).data(lambda *_: None)
        batches.append(data._replace(lines=batch.lines[data.lines]))
        numbers.append(values(rows[start:end], "row")[data.lines])
    return (batches.pop(0) for _ in numbers), np.concatenate(numbers)


def _sample(log: Log, buckets: int) -> Log:
    """Its share of a sample that is as large as one bucket, and a case for each token."""
    if log.cases is None:
        log = replace(log, offsets=np.append(np.arange(0, len(log.tokens), SAMPLED_ROWS), len(log.tokens)))
    shown = np.searchsorted(log.offsets, np.unique(log.tokens, return_index=True)[1], "right") - 1
    return log.take(np.union1d(np.arange(0, len(log), buckets), shown))
