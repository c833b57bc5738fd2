"""A user's own database, which only the client connects to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from kinemap.client.urls import PASSWORD, is_url, redacted, without_password
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import user_path
from kinemap.formats.table.arrays import text_array
from kinemap.formats.table.batches import BATCH_ROWS
from kinemap.formats.table.typed import text_of

EXAMPLES = "such as postgresql://user@host/database or sqlite:///desk.db"


def recorded_url(text: str) -> str:
    """With no password, and the same from any working folder."""
    url = parsed(text)
    return without_password(url.render_as_string(hide_password=False) if _file(url) else text)


def query_batches(text: str, sql: str) -> Iterator[pa.RecordBatch]:
    """Columns of text, since SQLite's have no one type. Nothing is committed."""
    if (file := _file(parsed(text))) and not file.is_file():  # SQLite would make it
        raise InvalidInput(
            f"there is no database {file}; a URL has three slashes before a path, as in sqlite:////tmp/a"
        )
    with connected(text, "query") as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA query_only = ON")
        # Passed as it stands, so that a colon or a percent sign in it is no parameter.
        connection.execution_options(stream_results=True, no_parameters=True, postgresql_readonly=True)
        with connection.exec_driver_sql(sql) as result:
            names = list(result.keys())
            for rows in result.partitions(BATCH_ROWS):
                columns = ([c if type(c) is str else text_of(c) for c in cells] for cells in zip(*rows, strict=True))
                yield pa.RecordBatch.from_arrays(list(map(text_array, columns)), names=names)


@contextmanager
def connected(text: str, doing: str) -> Iterator[sa.Connection]:
    """A failure is a refusal that shows no password. `doing` completes "cannot ... URL"."""
    url, cause = parsed(text), ""
    failures: tuple[type[Exception], ...] = sa.exc.SQLAlchemyError, ValueError, TypeError
    try:
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
        except (sa.exc.NoSuchModuleError, ImportError) as error:
            cause = f"{error}; install that database's driver for SQLAlchemy, or give a URL {EXAMPLES}"
        else:
            failures += (engine.dialect.loaded_dbapi.Error,)  # of a cursor that is used directly
            with engine.connect() as connection:
                yield connection
    except failures as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split()) or type(error).__name__
    if cause:  # raised out here, so that it holds no error that knows the password
        raise InvalidInput(f"cannot {doing} {without_password(text)}: {redacted(cause, text)}")


def parsed(text: str) -> sa.URL:
    if not is_url(text):
        raise InvalidInput(f"{without_password(text)} is no database URL, {EXAMPLES}; --query is only for those")
    if (found := PASSWORD.match(text)) and "@" in found[2]:  # a part of the password would be taken for the host
        raise InvalidInput("the database URL has an @ too many; write one in a password or a parameter as %40")
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput(f"{without_password(text)} is no database URL, {EXAMPLES}") from None
    if url.drivername in ("postgres", "postgresql"):  # the driver that kinemap installs
        return url.set(drivername="postgresql+psycopg")
    return url.set(database=str(file)) if (file := _file(url)) else url


def _file(url: sa.URL) -> Path | None:
    is_file = url.get_backend_name() == "sqlite" and url.database != ":memory:" and "uri" not in url.query
    return user_path(url.database).absolute() if is_file and url.database else None
