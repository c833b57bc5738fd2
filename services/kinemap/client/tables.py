"""Replacing a table of a user's database in one transaction.

The SQL is written here, because SQLAlchemy's compiler takes a column named `%(x)s` for a parameter.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from kinemap.client.databases import connected, parsed
from kinemap.client.urls import without_password
from kinemap.core.errors import InvalidInput

DRIVERS = "sqlite", "sqlite+pysqlite", "postgresql+psycopg"  # MySQL and Oracle commit at a change of columns
POSTGRESQL_NAME_BYTES = 63  # it cuts a longer name short, which could then be another table's


def replace_table(url: str, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """A table with the same columns is refilled, so that its indexes, views and grants stay. Another is made anew."""
    if (driver := parsed(url).drivername) not in DRIVERS:
        raise InvalidInput(f"a table is written to a sqlite:// or postgresql:// URL, not {without_password(url)}")
    is_sqlite = driver.startswith("sqlite")
    if is_sqlite and parsed(url).database in (None, "", ":memory:"):
        raise InvalidInput("a database in memory would be lost; give a file, as in sqlite:///desk.db")
    if not name or "\0" in name or (not is_sqlite and len(name.encode()) > POSTGRESQL_NAME_BYTES):
        raise InvalidInput(f"a table needs a name, of at most {POSTGRESQL_NAME_BYTES} bytes in PostgreSQL")
    columns = [(field.name, _sql_type(field.type, is_sqlite)) for field in schema]
    with connected(url, f"write table {name!r} of") as connection:
        connection.execution_options(no_parameters=True)
        # Python's sqlite3 begins no transaction for a DROP. A later PostgreSQL writer must see the rows of an earlier.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        # Named in full, so that a table of another schema on the search path is never dropped.
        owner = connection.dialect.default_schema_name or ("main" if is_sqlite else "public")
        table = f"{_quoted(owner)}.{_quoted(name)}"
        if _columns(connection, owner, name) == columns:
            if not is_sqlite:
                connection.exec_driver_sql(f"LOCK TABLE {table} IN EXCLUSIVE MODE")  # readers go on
            connection.exec_driver_sql(f"DELETE FROM {table}")
        else:
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {table}")
            definitions = ", ".join(f"{_quoted(column)} {kind}" for column, kind in columns)
            connection.exec_driver_sql(f"CREATE TABLE {table} ({definitions})")
        cursor: Any = connection.connection.cursor()
        if is_sqlite:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", _rows(batches, ""))
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in _rows(batches, "Z"):
                    copy.write_row(row)
        connection.commit()


def _columns(connection: sa.Connection, owner: str, name: str) -> list[tuple[str, str]]:
    """The names and types of a table's columns. A view has none, so that nothing is deleted through it."""
    if connection.dialect.name == "sqlite":
        sql = """SELECT c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name = :name ORDER BY c.cid"""
    else:
        sql = """SELECT column_name, upper(data_type)
            FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
            WHERE table_type = 'BASE TABLE' AND table_schema = :owner AND table_name = :name
            ORDER BY ordinal_position"""
    return list(map(tuple, connection.execute(sa.text(sql), {"owner": owner, "name": name})))


def _sql_type(arrow: pa.DataType, is_sqlite: bool) -> str:
    if pa.types.is_timestamp(arrow):
        return "TIMESTAMP" if is_sqlite else "TIMESTAMP WITH TIME ZONE"
    if pa.types.is_floating(arrow):
        return "REAL" if arrow == pa.float32() else "DOUBLE PRECISION"
    return "BIGINT" if pa.types.is_integer(arrow) else "BOOLEAN" if pa.types.is_boolean(arrow) else "TEXT"


def _rows(batches: Iterable[pa.RecordBatch], zone: str) -> Iterator[tuple[Any, ...]]:
    """Times are UTC, as text followed by `zone`."""

    def cells(column: pa.Array) -> list[Any]:
        if not pa.types.is_timestamp(column.type):
            return list(column.to_pylist())
        return [time and time + zone for time in column.cast(pa.timestamp("us")).cast(pa.string()).to_pylist()]

    for batch in batches:
        yield from zip(*map(cells, batch.columns), strict=True)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
