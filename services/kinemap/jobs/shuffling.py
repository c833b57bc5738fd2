"""What a shuffle moves: batches of rows, each packed as one value beside the number of the part that it goes to.

Dask brings a part's batches together on a cluster, and Arrow's partitioned writer does on one machine.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.formats.table.arrays import to_arrow
from kinemap.formats.table.ipc import packed, read_table, unpacked, write_table
from kinemap.jobs.job import Item, Job

# From an item to a table, the positions of the rows to send, and the part of each. A row may be sent to several.
Route: TypeAlias = Callable[[Item, Job], tuple[pa.Table, Ints, Ints]]
BATCHES = pa.schema({"part": pa.int64(), "batch": pa.large_binary()})
FILE = "batches.arrow"


def batches_of(route: Route[Item], item: Item, job: Job, wanted: Sequence[int]) -> pa.Table:
    table, rows, part = route(item, job)
    order = np.argsort(part, kind="stable")
    starts, ends = (np.searchsorted(part, wanted, side, order) for side in ("left", "right"))
    filled = {own: rows[order[start:end]] for own, start, end in zip(wanted, starts, ends, strict=True) if end > start}
    table = table.combine_chunks()
    batches = [packed(table.take(to_arrow(some))).to_pybytes() for some in filled.values()]
    return pa.table([list(filled), batches], schema=BATCHES)


def save_batches(batches: pa.Table, job: Job) -> None:
    write_table(job.folder / FILE, batches.select(["batch"]), compressed=False)


def rows_in(path: Path) -> pa.Table | None:
    """In no particular order. A column is null in the rows of a table that lacked it."""
    tables = [unpacked(batch.as_buffer()) for batch in read_table(path)["batch"]]
    return pa.concat_tables(tables, promote_options="default") if tables else None


def in_turn(
    route: Route[Item], items: Sequence[Item], names: Mapping[int, str], job: Job
) -> Iterator[tuple[str, pa.Table]]:
    from pyarrow import dataset

    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        for number, item in enumerate(items):
            batches, files = batches_of(route, item, job, list(names)), f"{number}-{{i}}"
            most = {"max_partitions": len(names), "existing_data_behavior": "overwrite_or_ignore"}
            dataset.write_dataset(batches, folder, basename_template=files, format="ipc", partitioning=["part"], **most)
        for part, name in names.items():
            own = Path(folder, str(part))
            yield name, dataset.dataset(own, format="ipc").to_table() if own.exists() else BATCHES.empty_table()
            shutil.rmtree(own, ignore_errors=True)
