"""Whole tables in Arrow's IPC format."""

from pathlib import Path

import pyarrow as pa


def write_table(path: Path, table: pa.Table, *, compressed: bool = True) -> None:
    with pa.OSFile(str(path), "wb") as sink:
        _write(sink, table, compressed)


def read_table(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return unpacked(file)


def packed(table: pa.Table) -> pa.Buffer:
    _write(sink := pa.BufferOutputStream(), table, True)
    return sink.getvalue()


def unpacked(source: pa.Buffer | pa.NativeFile) -> pa.Table:
    return pa.ipc.open_file(source).read_all()


def _write(sink: pa.NativeFile, table: pa.Table, compressed: bool) -> None:
    # Zstandard, as these files cross the network, and a log's texts recur beyond the reach of LZ4.
    options = pa.ipc.IpcWriteOptions(compression="zstd" if compressed else None)
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
