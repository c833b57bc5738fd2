"""Between Arrow, NumPy and Python. Arrow's own conversions import pandas, which takes longer than most imports."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kinemap.core import limits
from kinemap.core.arrays import Bools, Ints


def text_array(cells: Sequence[str]) -> pa.Array:
    whole = "".join(cells)
    parts = None if whole.isascii() else [cell.encode(errors="backslashreplace") for cell in cells]
    data = b"".join(parts) if parts else whole.encode()
    limits.at_most("the bytes in one column of some thousand rows", len(data), 2**31 - 1)
    offsets = np.fromiter(accumulate(map(len, parts or cells), initial=0), np.int32)
    return pa.Array.from_buffers(pa.string(), len(cells), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def to_arrow(values: NDArray[Any]) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def to_numpy(values: pa.Array, dtype: type) -> NDArray[Any]:
    """Casts an array that has no nulls. The result may be read-only."""
    values = values.cast(pa.from_numpy_dtype(np.uint8 if dtype is bool else dtype))
    return np.frombuffer(values.buffers()[1] or b"", dtype, values.offset + len(values))[values.offset :]


def taken(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """`values[rows]`. NumPy takes three times as long, because it widens int32 positions first."""
    return to_numpy(to_arrow(values).take(to_arrow(rows)), values.dtype.type)


def text_bytes(texts: pa.Array) -> tuple[Ints, Ints]:
    """The UTF-8 of all cells, and the offsets of each cell in it."""
    _, offsets, data = texts.buffers()
    width = np.int64 if texts.type in (pa.large_string(), pa.large_binary()) else np.int32
    ends = np.frombuffer(offsets, width, len(texts) + 1, texts.offset * np.dtype(width).itemsize)
    return np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], ends - ends[0]


def _marks(wanted: bytes) -> Bools:
    return np.bincount(np.frombuffer(wanted, np.uint8), minlength=256) > 0


def holding(texts: pa.Array, wanted: bytes) -> Bools:
    """The cells that have one of these bytes."""
    data, offsets = text_bytes(texts)
    hits = np.frombuffer(data.tobytes().translate(_marks(wanted).tobytes()), bool)
    found = np.zeros(len(texts), bool)
    found[np.searchsorted(offsets, np.flatnonzero(hits), "right") - 1] = True
    return found


def starting(texts: pa.Array, wanted: bytes) -> Bools:
    """The cells that start with one of these bytes."""
    data, offsets = text_bytes(texts)
    filled: Bools = offsets[1:] > offsets[:-1]
    return filled & _marks(wanted)[data.take(offsets[:-1], mode="clip")] if len(data) else filled


def stripped(texts: pa.Array) -> pa.Array:
    """Without spaces around the cells. Looking at their ends is several times quicker than copying them."""
    data, offsets = text_bytes(texts)
    padded = len(data) and min(data.take(ends, mode="clip").min() for ends in (offsets, offsets - 1)) <= ord(" ")
    return pc.ascii_trim_whitespace(texts) if padded else texts


def spaced(columns: list[pa.Array]) -> pa.Array:
    """The cells of each row as one, with a space between them."""
    trimmed = map(pc.utf8_trim_whitespace, columns)
    return pc.binary_join_element_wise(*trimmed, text_array([" "])[0]) if len(columns) > 1 else columns[0]


def changed(texts: pa.Array, where: Bools, change: Callable[[str], str]) -> pa.Array:
    """Calls `change` once for each distinct text among the marked cells."""
    if not where.any():
        return texts
    marked = texts.filter(to_arrow(where)).dictionary_encode()
    results = text_array(list(map(change, marked.dictionary.to_pylist()))).cast(texts.type)
    return pc.replace_with_mask(texts, to_arrow(where), results.take(marked.indices))
