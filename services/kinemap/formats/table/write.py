"""Writing a table: `.jsonl` and `.parquet` hold text exactly, and `.csv` escapes what a spreadsheet would run."""

import codecs
import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Floats
from kinemap.core.durations import YEARS
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import escaped
from kinemap.formats.output import TABLE_SUFFIXES, replacing
from kinemap.formats.table.arrays import changed, holding, starting, text_bytes
from kinemap.formats.text import extension

Cell: TypeAlias = str | int | float | bool | None
Batch: TypeAlias = pa.RecordBatch | pa.Table

TIME = pa.timestamp("us", "UTC")
TEXT = pa.large_string()
BATCH_CELLS = 1 << 20
DICTIONARY_BYTES = 1 << 16  # Parquet stops hashing a column past this, which saves time and space on ids and times
# The first bytes, in UTF-8, of the characters that can open a formula or the spaces before one.
FORMULA_STARTS = b"'=+-@\xc2\xe1\xe2\xe3\xef" + bytes(range(33))
# What JSON must escape, and the last bytes of U+0085, U+2028 and U+2029, which end a line for some readers.
JSON_ESCAPES = b'"\\\x85\xa8\xa9' + bytes(range(32))
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[Batch], suffix: str = "") -> None:
    """Streams batches of this schema to a file in the format of `suffix`, or else of its name."""
    suffix = suffix or extension(path.name)
    if suffix not in TABLE_SUFFIXES:
        raise InvalidInput(f"cannot tell the format from the name {path.name!r}; end it in .parquet, .csv or .jsonl")
    with replacing(path) as stream:
        stream.writelines(table_bytes(schema, batches, suffix))


def table_bytes(schema: pa.Schema, batches: Iterable[Batch], suffix: str) -> Iterator[bytes | memoryview]:
    """The file in pieces, each made when it is asked for. `suffix` is one of TABLE_SUFFIXES.

    A column holds text (plain or dictionary-encoded), numbers, booleans or UTC timestamps, and any cell may be null.
    """
    if suffix == ".parquet":
        yield from _parquet_bytes(schema, batches)
        return
    if suffix == ".csv":  # without the mark, Excel takes UTF-8 for the machine's own code page
        header = _csv_cells(pa.array(schema.names, TEXT)).to_pylist()
        yield codecs.BOM_UTF8 + ",".join(header).encode() + b"\r\n"
    for batch in batches:
        for part in pa.table(batch).to_batches(BATCH_CELLS // len(schema)):
            yield text_bytes(_csv_lines(part) if suffix == ".csv" else _json_lines(part))[0].data


def write_table(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    suffix: str = "",
    *,
    numbers: Collection[str] = (),
) -> None:
    """`write_batches` for rows that fit in memory. A column has the type of its cells, or is text if they differ.

    The columns in `numbers` are floats even if they have no values.
    """
    cells = list(zip(*rows, strict=True)) or [()] * len(columns)
    arrays = [
        pa.array(own, pa.float64()) if name in numbers else _typed(own)
        for name, own in zip(columns, cells, strict=True)
    ]
    table = pa.table(arrays, names=list(columns))
    write_batches(path, table.schema, [table], suffix)


def write_json_lines(path: Path, values: Iterable[object]) -> None:
    with replacing(path) as stream:
        stream.writelines(f"{json_text(value)}\n".encode() for value in values)


def timestamps(seconds: Floats) -> pa.Array:
    """Seconds since 1970 as a column of type `TIME`, null for NaN and for years that four digits cannot spell."""
    unknown = ~((seconds >= YEARS[0]) & (seconds < YEARS[1]))
    return pa.array(np.round(np.where(unknown, 0, seconds) * 1e6).astype(np.int64), TIME, mask=unknown)


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False).translate(LINE_BREAKS)


def _typed(cells: Sequence[Cell]) -> pa.Array:
    mixed = str in set(map(type, cells))
    return pa.array([cell if cell is None else str(cell) for cell in cells] if mixed else cells)


def _parquet_bytes(schema: pa.Schema, batches: Iterable[Batch]) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    # A batch's dictionary may be far longer than the batch, and Parquet makes dictionaries of its own.
    plain = pa.schema([(f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in schema])
    piece = io.BytesIO()
    with pq.ParquetWriter(piece, plain, dictionary_pagesize_limit=DICTIONARY_BYTES) as writer:
        for batch in batches:
            writer.write(batch.cast(plain))
            yield piece.getvalue()
            piece.seek(0)  # the writer counts its own position, as it must for a pipe
            piece.truncate()
    yield piece.getvalue()


def _csv_lines(batch: pa.RecordBatch) -> pa.Array:
    cells = [written(column, _csv_cells, "").fill_null("") for column in batch.columns]
    return joined(*cells[:-1], joined(cells[-1], "\r\n"), between=",")


def _json_lines(batch: pa.RecordBatch) -> pa.Array:
    parts: list[pa.Array | str] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        parts += [f"{', ' if parts else '{'}{json_text(name)}: ", written(column, _json_cells, '"').fill_null("null")]
    return joined(*parts, "}\n")


def written(column: pa.Array, write_texts: Callable[[pa.Array], pa.Array], quote: str) -> pa.Array:
    """Each cell as the file spells it. NaN and the infinities, which JSON lacks, become null."""
    if pa.types.is_dictionary(column.type):
        if len(column.dictionary) < len(column):
            return written(column.dictionary, write_texts, quote).take(column.indices)
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        spaced = column.cast(pa.timestamp(column.type.unit)).cast(TEXT)
        return joined(quote, pc.binary_replace_slice(spaced, 10, 11, "T"), "Z" + quote)
    texts = column.cast(TEXT)
    if pa.types.is_floating(column.type):  # a whole number keeps its point, so that readers see one type
        texts = joined(texts, pc.if_else(holding(texts, b".e"), "", ".0").cast(TEXT))
        return pc.if_else(pc.is_finite(column), texts, None)
    return write_texts(texts) if column.type in (pa.string(), TEXT) else texts


def _csv_cells(texts: pa.Array) -> pa.Array:
    texts = changed(texts, starting(texts, FORMULA_STARTS) | holding(texts, b";\t\r\n"), escaped)
    quoted = holding(texts, b',"\r\n')
    return (
        pc.if_else(quoted, joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts) if quoted.any() else texts
    )


def _json_cells(texts: pa.Array) -> pa.Array:
    return joined('"', changed(texts, holding(texts, JSON_ESCAPES), lambda text: json_text(text)[1:-1]), '"')


def joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, between)))
