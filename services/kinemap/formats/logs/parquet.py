"""Events from a Parquet file, through DuckDB."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from kinemap.core import limits
from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.columns import Choice
from kinemap.formats.logs.events import Column, Events, Findings
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.table import Head
from kinemap.formats.logs.times import LATEST
from kinemap.formats.rows import SAMPLE_ROWS

FILE = "read_parquet(getvariable('file'), hive_partitioning=false)"


def parquet_events(path: Path, name: str, options: LogOptions, findings: Findings) -> Events:
    """Queries call the columns c0, c1 and so on, so that no user's text is part of one."""
    try:
        with _database(path) as database:
            fields = database.execute(f"DESCRIBE FROM {FILE}").fetchall()
            source = f"{FILE} AS events({', '.join(f'c{column}' for column in range(len(fields)))})"
            rows = int(_fetch(database, f"SELECT count(*) FROM {source}")[0])
            limits.at_most(f"the number of events in {name}", rows, limits.EVENTS)
            texts = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {source} LIMIT {SAMPLE_ROWS}"
            sample = list(map(list, database.execute(texts).fetchall()))
            choice = Head([field[0] for field in fields], 0, 0, sample, 0).choose(name, options, findings)
            roles = [role for role in ("event", "case", "lifecycle") if role in choice]
            found = {role: _column(database, source, choice[role]) for role in roles}
            time = _time(database, source, choice, [str(field[1]) for field in fields])
    except (duckdb.Error, UnicodeDecodeError) as error:
        cause = str(error).replace(str(path.resolve()), name).partition("\n")[0]
        raise InvalidInput(f"{name} is not a readable Parquet file ({cause}); export it again") from None
    if any(len(column.codes) != rows for column in found.values()):
        raise InvalidInput(f"{name} does not hold the {rows:,} rows that it announces; export it again")
    return Events(found["event"], found.get("case"), found.get("lifecycle"), time, unit="row")


@contextmanager
def _database(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config={**offline, "temp_directory": folder}) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            database.execute("SET VARIABLE file = ?", [glob.escape(str(path.resolve()))])  # a path is a pattern here
            yield database


def _fetch(database: duckdb.DuckDBPyConnection, query: str) -> NDArray[Any]:
    (values,) = database.execute(query).fetchnumpy().values()
    return np.asarray(values)


def _text(columns: list[int]) -> str:
    return " || ' ' || ".join(f"coalesce(c{column}::VARCHAR, '')" for column in columns)


def _column(database: duckdb.DuckDBPyConnection, source: str, columns: list[int]) -> Column:
    """Numbers the cells inside DuckDB, so that only the distinct ones become Python strings."""
    database.execute(f"""
        CREATE OR REPLACE TABLE cells AS SELECT {_text(columns)} AS cell FROM {source};
        CREATE OR REPLACE TABLE names AS SELECT cell FROM cells GROUP BY cell ORDER BY min(rowid)
    """)
    pairs = _fetch(database, "SELECT (cells.rowid << 32) + names.rowid FROM cells JOIN names USING (cell)")
    codes = np.empty(len(pairs), np.int32)
    codes[pairs >> 32] = pairs.astype(np.int32)
    return Column(codes, _fetch(database, "FROM names").tolist())


def _time(
    database: duckdb.DuckDBPyConnection, source: str, choice: Choice, types: list[str]
) -> list[str] | Floats | None:
    match choice.get("time") or choice.get("order"):
        case None:
            return None
        case [column] if types[column].startswith(("TIMESTAMP", "DATE")):
            seconds = _fetch(database, f"SELECT coalesce(epoch_us(c{column}) / 1e6, 'nan') FROM {source}")
            return np.where(np.abs(seconds) <= LATEST, seconds, np.nan)
        case columns:
            texts: list[str] = _fetch(database, f"SELECT {_text(columns)} FROM {source}").tolist()
            return texts
