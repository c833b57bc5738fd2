"""Events through DuckDB: Parquet files, and large CSV files that are regular throughout."""

import glob
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.columns import Choice
from kinemap.formats.logs.events import Column, Events, Findings
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.table import Head, text_head
from kinemap.formats.rows import SAMPLE_ROWS
from kinemap.formats.text import BLOCK_BYTES, first_bytes

# DuckDB's casts accept more than they understand: to TIMESTAMP, they drop a zone or a PM. Only these forms reach them.
BARE_TIME = "____-__-_____:__:__"
ISO_TIME = r"[12]\d{3}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
ISO_SECONDS = f"""CASE
    WHEN {{0}} LIKE '{BARE_TIME}' THEN epoch_us({{0}}::TIMESTAMP) / 1e6
    WHEN regexp_full_match({{0}}, '{ISO_TIME.replace("{3}", "{{3}}")}') THEN epoch_us({{0}}::TIMESTAMPTZ) / 1e6
    WHEN {{0}} <> '' THEN error('a time is not in ISO form')
END"""


def regular_csv_events(path: Path, name: str, options: LogOptions, findings: Findings) -> Events | None:
    """None unless the file is UTF-8, starts with its header and has no faulty row. The row reader takes the rest."""
    start = first_bytes(path, BLOCK_BYTES).rpartition(b"\n")[0].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    head, separator = text_head(start, options)
    if head.line != 1 or separator == " " or re.search("[\0\r\ufffd]", start):
        return None
    choice = head.choose(name, options, findings)
    columns = ", ".join(f"c{column}: 'VARCHAR'" for column in range(len(head.header)))
    source = f"""read_csv($path, delim=$separator, columns={{{columns}}}, header=true, auto_detect=false, quote='"',
        escape='"', strict_mode=true, compression='none', hive_partitioning=false, buffer_size={4 * BLOCK_BYTES})"""
    try:
        with _database() as database:
            parameters = {"path": _pattern(path), "separator": separator}
            events = _load(database, source, parameters, choice, _seconds(head, choice, options), name)
    except duckdb.Error:
        return None
    # The row reader also takes a quote after spaces to open a cell, and refuses NUL.
    names = [*events.event.values, *(events.case.values if events.case else ())]
    return None if re.search('\0|\n +"', "\n" + "\n".join(names)) else events


def parquet_events(path: Path, name: str, options: LogOptions, findings: Findings) -> Events:
    table = "read_parquet($path, hive_partitioning=false)"
    parameters = {"path": _pattern(path)}
    try:
        with _database() as database:
            fields = database.execute(f"DESCRIBE FROM {table}", parameters).fetchall()
            source = f"{table} AS events({', '.join(f'c{column}' for column in range(len(fields)))})"
            texts = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {source} LIMIT {SAMPLE_ROWS}"
            sample = [list(row) for row in database.execute(texts, parameters).fetchall()]
            choice = Head([field[0] for field in fields], 0, 0, sample, 0).choose(name, options, findings)
            match choice.get("time"):
                case [column] if str(fields[column][1]).startswith(("TIMESTAMP", "DATE")):
                    seconds = f"epoch_us(c{column}) / 1e6"
                case _:
                    seconds = ""
            return _load(database, source, parameters, choice, seconds, name)
    except (duckdb.Error, UnicodeDecodeError) as error:
        cause = str(error).replace(str(path.resolve()), name).partition("\n")[0]
        raise InvalidInput(f"{name} is not a readable Parquet file ({cause}); export it again") from None


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
        settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config={**settings, "temp_directory": folder}) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database


def _pattern(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return glob.escape(str(path.resolve()))


def _seconds(head: Head, choice: Choice, options: LogOptions) -> str:
    """SQL for the time in seconds, or nothing if its texts are to be read outside DuckDB."""
    match choice.get("time"):
        case [column] if not options.time_format:
            texts = [row[column] for row in head.sample if column < len(row) and row[column]]
            if texts and all(re.fullmatch(ISO_TIME, text) for text in texts):
                return ISO_SECONDS.format(f"c{column}")
    return ""


def _load(
    database: duckdb.DuckDBPyConnection,
    source: str,
    parameters: Mapping[str, str],
    choice: Choice,
    seconds: str,
    name: str,
) -> Events:
    """Reads the source once. Its columns are c0, c1 and so on, so that no user's text is part of a query."""
    cells = {role: _text(columns) for role, columns in choice.items()} | ({"time": seconds} if seconds else {})
    selected = ", ".join(f'{cell} AS "{role}"' for role, cell in cells.items())
    query = f"CREATE TABLE events AS SELECT {selected} FROM {source} LIMIT {limits.EVENTS + 1}"
    ((rows,),) = database.execute(query, parameters).fetchall()
    limits.at_most(f"the number of events in {name}", rows, limits.EVENTS)
    found = {role: _column(database, role, rows) for role in ("event", "case", "lifecycle") if role in choice}
    time: list[str] | Floats | None = None
    if seconds:
        time = database.execute("SELECT coalesce(time, 'nan') AS time FROM events").fetchnumpy()["time"]
    elif role := next((role for role in ("time", "order") if role in choice), None):
        time = database.execute(f'SELECT "{role}" AS time FROM events').fetchnumpy()["time"].tolist()
    return Events(found["event"], found.get("case"), found.get("lifecycle"), time, unit="data row")


def _text(columns: list[int]) -> str:
    cells = [f"coalesce(c{column}::VARCHAR, '')" for column in columns]
    return cells[0] if len(cells) == 1 else " || ' ' || ".join(f"trim({cell})" for cell in cells)


def _column(database: duckdb.DuckDBPyConnection, role: str, rows: int) -> Column:
    database.execute(
        f'CREATE OR REPLACE TABLE names AS SELECT "{role}" AS name FROM events GROUP BY 1 ORDER BY min(rowid)'
    )
    values = database.execute("SELECT name FROM names").fetchnumpy()["name"].tolist()
    joined = database.execute(
        f'SELECT events.rowid::INT AS row, names.rowid::INT AS code FROM events JOIN names ON "{role}" = name'
    ).fetchnumpy()
    codes = np.empty(rows, np.int32)
    codes[joined["row"]] = joined["code"]
    return Column(codes, values)
