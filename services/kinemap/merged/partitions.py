"""The merged log and the links between cases of an alignment in windows, which it stores as a Parquet file a window."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the client needs only the names
    import pyarrow as pa

    from kinemap.store.run import StoredRun

EVENTS, CASES = "events", "cases"


def partition(table: str, window: int) -> str:
    return f"{table}-{window:05}.parquet"


def is_partition(artifact: str, table: str = f"{EVENTS}|{CASES}") -> bool:
    return bool(re.fullmatch(rf"(?:{table})-\d+\.parquet", artifact))


def partitions(artifacts: Iterable[str], table: str) -> list[str]:
    return sorted(name for name in artifacts if is_partition(name, table))


def stored_rows(run: "StoredRun", table: str) -> "tuple[pa.Schema, Iterator[pa.Table]] | None":
    """One window is read at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def batches() -> Iterator[pa.Table]:
        for name in names:
            with run.open(name) as path, pq.ParquetFile(path) as file:
                yield from map(pa.table, file.iter_batches())

    if not (names := partitions(run.record.artifacts, table)):
        return None
    with run.open(names[0]) as first:
        return pq.read_schema(first), batches()
