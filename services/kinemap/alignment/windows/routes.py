"""Which cases go to which window. A case's rows always go together."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.alignment.windows.periods import Clock, Periods
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import ranges
from kinemap.formats.table.ipc import read_table
from kinemap.jobs.job import Files, Job
from kinemap.merged.segments.buckets import OWNER, bucket_file, spans
from kinemap.merged.segments.tables import CELL, values, with_columns
from kinemap.store.products import Product

BUCKET_BITS = 32  # the low bits of a case's number, and of a row's place, count within its bucket
PLACE, HOME, FIRST_WINDOW = "place", "home", "first_window"


class Bucket(NamedTuple):
    run: str
    file: int
    log: int
    number: int  # among the buckets of all logs
    clock: Clock


def moves(bucket: int) -> Product[dict[str, Ints]]:
    """The `cases` of a bucket that are stored in another window than the one they begin in, and their `homes`."""
    return Product(f"moves-{bucket}", dict, dict)


def to_sample(item: tuple[Bucket, Periods, Collection[str]], job: Job) -> tuple[pa.Table, Ints, Ints]:
    """The cases that are open in the periods, without the columns that are ignored."""
    bucket, periods, ignored = item
    table, first, last = _read(bucket, job)
    rows = np.flatnonzero(_reached(periods, first, last)[1])
    return (
        table.select([name for name in table.column_names if name not in ignored]),
        rows,
        np.zeros(len(rows), np.int64),
    )


def to_windows(item: tuple[Bucket, Floats, float, Collection[str]], job: Job) -> tuple[pa.Table, Ints, Ints]:
    """Each case to every window that its span comes within a margin of, with only the columns that are compared."""
    bucket, bounds, margin, compared = item
    table, first, last = _read(bucket, job)
    low, count = _reached(Periods(np.r_[-np.inf, bounds - margin], np.r_[bounds + margin, np.inf]), first, last)
    table = table.select([name for name in table.column_names if not name.startswith(CELL) or name in compared])
    own = {HOME: np.searchsorted(bounds, first).astype(np.int32), FIRST_WINDOW: low.astype(np.int32)}
    return with_columns(table, **own), np.repeat(np.arange(len(table)), count), ranges(low, count)


def to_homes(item: tuple[Bucket, Floats, Files], job: Job) -> tuple[pa.Table, Ints, Ints]:
    """Each case to one window. Those with no time are dealt out among all."""
    bucket, bounds, settled = item
    table, first, _ = _read(bucket, job)
    case, moved = values(table, OWNER) % (1 << BUCKET_BITS), job.stored(settled).load(moves(bucket.number))
    home = np.zeros(case.max() + 1, np.int64)
    home[case] = np.where(np.isnan(first), case % (len(bounds) + 1), np.searchsorted(bounds, first))
    home[moved["cases"]] = moved["homes"]
    return table, np.arange(len(table)), home[case]


def _read(bucket: Bucket, job: Job) -> tuple[pa.Table, Floats, Floats]:
    """With the first and the last time of each row's case, on the state log's clock."""
    with job.input(bucket.run).open(bucket_file(bucket.file)) as path:
        table = read_table(path)
    first, last = map(bucket.clock.on_state_clock, spans(table))
    start = bucket.number << BUCKET_BITS
    own = {OWNER: start + values(table, OWNER), PLACE: start + np.arange(len(table))}
    return with_columns(table, log=np.full(len(table), bucket.log, np.int8), **own), first, np.fmax(first, last)


def _reached(periods: Periods, first: Floats, last: Floats) -> tuple[Ints, Ints]:
    """The first period that each span overlaps, and how many it does."""
    low = np.searchsorted(periods.ends, first)
    return low, (np.searchsorted(periods.starts, last, "right") - low).clip(0)
