"""A log that was imported in buckets. Each holds whole cases, chosen by a hash of their ids, as a segment's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Floats
from kinemap.core.source import Part
from kinemap.merged.segments.tables import values
from kinemap.store.products import flat_product

WHOLE = "give --window-events 0 to read the logs whole"
ROW_BYTES = 200  # in the size of a chunk, a bucket or a window, a wider row counts as several
OWNER = "owner"  # the column that numbers a bucket's cases from 0. A row with no case has a number of its own


@dataclass(frozen=True, eq=False)
class Buckets:
    file: Part
    vocabulary: Sequence[str]
    rows: Sequence[int]  # by bucket
    span: tuple[float, float]  # of its times
    # A sample of the rows: the first and last time of each one's case, and the load that it stands for.
    first: Floats
    last: Floats
    weight: Floats


_FLAT = flat_product("buckets", Buckets)
BUCKETS = replace(_FLAT, rebuild=lambda parts: _FLAT.rebuild(parts | {"file": Part(*parts["file"])}))


def load_of(rows: pa.Table) -> float:
    return float(max(len(rows), rows.nbytes / ROW_BYTES))


def bucket_file(number: int) -> str:
    return f"bucket-{number}.arrow"


def spans(rows: pa.Table) -> tuple[Floats, Floats]:
    """By row: the first and the last time of its case, or NaN."""
    owner, time = values(rows, OWNER), values(rows, "time", float)
    first, last = np.full((2, owner.max(initial=0) + 1), np.nan)
    np.fmin.at(first, owner, time)
    np.fmax.at(last, owner, time)
    return first[owner], last[owner]
