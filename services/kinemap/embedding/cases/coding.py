"""Numbers a source column's values, rounding numbers where they are too many."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.core.groups import in_use
from kinemap.formats.table.write import TEXT
from kinemap.merged.coding import coded
from kinemap.merged.rows import picked
from kinemap.moments.histories import NONE

MOST_VALUES = np.iinfo(np.int16).max
DIGITS = 3  # kept of the numbers in a column that has more values than that


class Attribute(NamedTuple):
    values: list[str]
    codes: Ints
    is_rounded: bool


def attribute(cells: pa.ChunkedArray, rows: Ints) -> Attribute | None:
    """The cells at these rows of their file. A column of blanks, ids or free text has no values."""
    texts, codes = coded(cells[: 2 * MOST_VALUES])  # which may show that already
    if len(cells) > len(codes) and len(texts) <= MOST_VALUES:
        texts, codes = coded(cells)
    if is_rounded := len(texts) > MOST_VALUES:
        try:
            texts, codes = coded(_rounded(cells))
        except pa.ArrowInvalid:
            return None
    if len(texts) > MOST_VALUES:
        return None
    values, codes = in_use(texts.to_pylist(), picked(codes.astype(np.int16), rows, NONE))
    return Attribute(values, codes, is_rounded) if values else None


def _rounded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.utf8_trim_whitespace(cells.cast(TEXT))
    numbers = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64()).to_numpy()
    with np.errstate(all="ignore"):
        scale = 10 ** (DIGITS - 1 - np.floor(np.log10(np.where(numbers == 0, 1, np.abs(numbers)))))
        rounded = (numbers * scale).round() / scale
    return pa.chunked_array([pa.array(rounded, pa.float32(), mask=~np.isfinite(rounded))])
