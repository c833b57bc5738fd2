"""Data frames as Arrow's IPC stream, which keeps their types."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa

from kinemap.client.sources import Frame
from kinemap.core.errors import InvalidInput
from kinemap.formats.table.typed import ARROW_ROWS


def frame_batches(frame: Frame) -> Iterator[pa.RecordBatch]:
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
        # How pandas sends an index with no name, which only numbers the rows.
        columns = [at for at, name in enumerate(reader.schema.names) if not name.startswith("__index_level_")]
        for batch in reader:
            for at in range(0, len(batch), ARROW_ROWS):
                part = batch.select(columns).slice(at, ARROW_ROWS)
                yield pa.RecordBatch.from_arrays(list(map(_narrow, part.columns)), names=part.schema.names)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        fix = "give a table whose columns each have one type and their own name, as after astype('string')"
        raise InvalidInput(f"Arrow cannot take this frame ({cause}); {fix}") from None


def _narrow(column: pa.Array) -> pa.Array:
    """Text with 32-bit offsets, and without the rest of the buffers that a slice shares."""
    if column.type in (pa.large_string(), pa.string_view()):
        return pa.concat_arrays([column]).cast(pa.string())
    return column


def ipc_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """The stream in pieces. With no batches, it is that of a table with no columns."""
    piece, options, writer = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="lz4"), None
    for batch in batches:
        writer = writer or pa.ipc.new_stream(piece, batch.schema, options=options)
        writer.write(batch)
        yield piece.getvalue()
        piece.seek(0)
        piece.truncate()
    (writer or pa.ipc.new_stream(piece, pa.schema([]))).close()
    yield piece.getvalue()
