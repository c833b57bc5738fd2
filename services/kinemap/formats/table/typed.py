"""A Parquet or Arrow file as a table of text."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.table.arrays import changed, holding, starting, text_array, to_numpy
from kinemap.formats.table.batches import Batch, Table, sample_of

ARROW_FILE = b"ARROW1\0\0"
ARROW_ROWS = 1 << 16  # as in a batch of Parquet
PANDAS_INDEX = "__index_level_"  # how pandas saves an index with no name, which only numbers the rows


def typed_table(path: Path, name: str, format: str) -> Table:
    """`format` is `parquet` or `arrow`. A field of a struct is the column `outer.inner`."""
    parts = _parts(path, name, format)
    if (first := next(parts, None)) is None:
        return Table([], [], [])
    return Table(first[0], sample_of(first[1]), (batch for _, batch in chain([first], parts)), "row")


def _parts(path: Path, name: str, format: str) -> Iterator[tuple[list[str], Batch]]:
    rows = 0
    try:
        for batch in _parquet_batches(path, name) if format == "parquet" else _arrow_batches(path):
            if len(batch):
                flat = pa.Table.from_batches([batch]).flatten()
                typed, lines = [column.chunk(0) for column in flat.columns], np.arange(len(batch)) + rows + 1
                coded = {at: _coded(column) for at, column in enumerate(typed) if _has_dictionary(column)}
                columns = [
                    coded[at].dictionary_decode() if at in coded else _filled(_texts(column))
                    for at, column in enumerate(typed)
                ]
                rows += len(batch)
                yield flat.column_names, Batch(lines, columns, coded=coded)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"{name} is not a readable {format.title()} file ({cause}); export it again") from None


def _parquet_batches(path: Path, name: str) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    # Spark's old type of time holds the year 9999, which overflows nanoseconds.
    with pq.ParquetFile(pa.OSFile(str(path)), coerce_int96_timestamp_unit="us") as file:
        limits.at_most(f"the number of events in {name}", file.metadata.num_rows, limits.EVENTS)
        rows = 0
        for batch in file.iter_batches():
            rows += len(batch)
            yield batch
        if rows != file.metadata.num_rows:
            raise OSError(f"it announces {file.metadata.num_rows:,} rows and holds {rows:,}")


def _arrow_batches(path: Path) -> Iterator[pa.RecordBatch]:
    """Of the IPC format's file, which is also Feather, or of its stream."""
    with pa.OSFile(str(path)) as file:
        if file.read_at(len(ARROW_FILE), 0) == ARROW_FILE:
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            batches = pa.ipc.open_stream(file)
        for batch in batches:
            batch.validate()
            for column in batch.columns:  # the reader trusts a file's offsets; `_texts` checks the UTF-8
                (column.view(pa.binary()) if column.type == pa.string() else column).validate(full=True)
            yield from (batch.slice(at, ARROW_ROWS) for at in range(0, len(batch), ARROW_ROWS))


def _has_dictionary(column: pa.Array) -> bool:
    """One that is worth converting whole. Arrow cannot take from views, which Polars sends."""
    if not pa.types.is_dictionary(column.type):
        return False
    return len(column.dictionary) < len(column) or bool(pa.types.is_string_view(column.type.value_type))


def _coded(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """A file's own dictionary may be in any order, and hold a text twice or one that no row has."""
    texts, indices = _texts(column.dictionary), column.indices
    if not _is_in_order(column):
        used = indices.dictionary_encode(null_encoding="encode")
        texts, indices = texts.take(used.dictionary), used.indices
    coded = _filled(texts).dictionary_encode()
    if len(coded.dictionary) < len(texts):
        return coded.take(indices)
    return pa.DictionaryArray.from_arrays(indices.cast(pa.int32()), coded.dictionary, safe=False)


def _is_in_order(column: pa.DictionaryArray) -> bool:
    """Whether rows use the whole dictionary in order, as a frame's do. A running maximum is quicker than hashing."""
    if column.indices.null_count:
        return False
    highest = np.maximum.accumulate(to_numpy(column.indices, np.int32))
    return bool(np.count_nonzero(highest[1:] != highest[:-1]) + 1 == len(column.dictionary))


def _filled(texts: pa.Array) -> pa.Array:
    return texts.fill_null(text_array([""])[0])


def _texts(column: pa.Array) -> pa.Array:
    """Each value as a CSV file would spell it. Bytes are text, as some writers do not mark their strings."""
    if pa.types.is_dictionary(column.type):
        return _texts(column.dictionary_decode())
    if pa.types.is_timestamp(column.type):
        texts = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        zoned = pc.binary_replace_slice(texts, 99, 99, "Z") if column.type.tz else texts
        return changed(zoned, starting(zoned, b"<"), lambda _: "")  # an infinite time is "<value out of range>"
    if pa.types.is_duration(column.type):  # as ISO 8601, since a bare count would lose its unit
        places = {"s": 0, "ms": 3, "us": 6, "ns": 9}[column.type.unit]
        counts = column.cast(pa.int64()).to_pylist()
        return text_array(["" if count is None else f"PT{Decimal(count).scaleb(-places):f}S" for count in counts])
    if pa.types.is_floating(column.type):
        texts = column.cast(pa.string())
        whole = holding(texts, b"0123456789") & ~holding(texts, b".")
        return changed(texts, whole | holding(texts, b"e"), lambda text: repr(float(text)))
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            (texts := column.cast(pa.string())).validate(full=True)
            return texts
        if pa.types.is_string(column.type):
            column = column.view(pa.binary())
    return text_array(list(map(text_of, column.to_pylist())))


def text_of(value: object) -> str:
    if isinstance(value, timedelta):
        return f"PT{Decimal(value // timedelta(microseconds=1)).scaleb(-6):f}S"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else "" if value is None else str(value)
