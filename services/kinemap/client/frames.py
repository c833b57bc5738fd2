"""Data frames as Arrow's IPC stream, which keeps their types."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa

from kinemap.client.sources import Frame, is_table
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import read_ahead
from kinemap.formats.table.typed import ARROW_ROWS, PANDAS_INDEX

LONG_TEXTS = pa.large_string(), pa.string_view()  # of pandas and of Polars


def frame_batches(frame: Frame) -> Iterator[pa.RecordBatch]:
    """Each of a table's is made while the one before it is sent."""
    return read_ahead(_batches(frame)) if is_table(frame) else _batches(frame)


def _batches(frame: Frame) -> Iterator[pa.RecordBatch]:
    try:
        reader, repeats = pa.RecordBatchReader.from_stream(frame), None
        columns = [at for at, name in enumerate(reader.schema.names) if not name.startswith(PANDAS_INDEX)]
        for batch in reader:
            for at in range(0, len(batch), ARROW_ROWS):
                part = batch.select(columns).slice(at, ARROW_ROWS)
                repeats = repeats or list(map(_repeats, part.columns))  # a stream has one schema
                yield pa.RecordBatch.from_arrays(list(map(_narrow, part.columns, repeats)), names=part.schema.names)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        fix = "give a table whose columns each have one type and their own name, as after astype('string')"
        raise InvalidInput(f"Arrow cannot take this frame ({cause}); {fix}") from None


def _repeats(column: pa.Array) -> bool:
    return column.type in LONG_TEXTS and 2 * len(_narrow(column, False).unique()) < len(column)


def _narrow(column: pa.Array, repeats: bool) -> pa.Array:
    """Text with 32-bit offsets, and without the rest of the buffers that a slice shares.

    Text that repeats gets a dictionary, which is quicker to make than the text is to compress, and halves the upload.
    """
    if column.type not in LONG_TEXTS:
        return column
    if repeats:
        return column.dictionary_encode().cast(pa.dictionary(pa.uint16(), pa.string()))
    return pa.concat_arrays([column]).cast(pa.string())


def ipc_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """The stream in pieces. With no batches, it is that of a table with no columns."""
    piece, writer = io.BytesIO(), None
    for batch in batches:
        writer = writer or pa.ipc.new_stream(piece, batch.schema, options=_options(batch.schema))
        writer.write(batch)
        yield piece.getvalue()
        piece.seek(0)
        piece.truncate()
    (writer or pa.ipc.new_stream(piece, pa.schema([]))).close()
    yield piece.getvalue()


def _options(schema: pa.Schema) -> pa.ipc.IpcWriteOptions:
    """Times, numbers and a dictionary's indices shrink too little to be worth compressing."""
    is_dense = all(pa.types.is_primitive(own) or pa.types.is_dictionary(own) for own in schema.types)
    return pa.ipc.IpcWriteOptions(compression=None if is_dense else "lz4")
