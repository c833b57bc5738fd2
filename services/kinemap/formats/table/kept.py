"""The cells that an import keeps beside its log, as an Arrow IPC file of text columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from kinemap.core.arrays import Bools
from kinemap.formats.table.arrays import to_arrow
from kinemap.formats.table.batches import Batch

CELLS_FILE = "source.arrow"
SAMPLED_CELLS = 1 << 16


def keeping(batches: Iterable[Batch], columns: Mapping[str, int], path: Path) -> Iterator[Batch]:
    """Passes the batches on, and writes the columns at these positions under these names."""
    with cells_writer(path, list(columns)) as writer:
        for batch in batches:
            writer.write(
                pa.RecordBatch.from_arrays([batch.columns[at] for at in columns.values()], names=list(columns))
            )
            yield batch


def cells_writer(path: Path, columns: Sequence[str]) -> pa.ipc.RecordBatchFileWriter:
    schema = pa.schema([(column, pa.string()) for column in columns])
    return pa.ipc.new_file(str(path), schema, options=pa.ipc.IpcWriteOptions(compression="lz4"))


def read_cells(path: Path, columns: Sequence[str] | None = None, rows: Bools | None = None) -> pa.Table:
    """One chunk a column, so that `take` is cheap. A blank cell is the empty text. `rows` marks the wanted ones."""
    with pa.OSFile(str(path)) as file:
        names = pa.ipc.open_file(file).schema.names
        wanted = names if columns is None else columns
        return pa.table({name: _column(file, names.index(name), rows) for name in wanted})


def _column(file: pa.NativeFile, at: int, rows: Bools | None) -> pa.Array:
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[at]))
    chunks, first = [], 0
    for number in range(reader.num_record_batches):
        cells = reader.get_batch(number).column(0)
        if rows is not None:
            marks, first = rows[first : first + len(cells)], first + len(cells)
            cells = cells[: len(marks)].filter(to_arrow(marks))
        chunks.append(cells.cast(pa.large_string()))
    return compact(pa.chunked_array(chunks, pa.large_string()))


def compact(cells: pa.ChunkedArray) -> pa.Array:
    """Dictionary-encoded if its cells repeat, so that a wide table takes far less memory than its file."""
    sample = cells[:SAMPLED_CELLS]
    return (cells.dictionary_encode() if 2 * len(sample.unique()) < len(sample) else cells).combine_chunks()
