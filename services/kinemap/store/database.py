"""Connections, transactions and the schema's version, on SQLite or PostgreSQL.

SQLAlchemy takes a seventh of a second to import, so on SQLite it is left out until a transaction is needed.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from kinemap.core.errors import DISK_FULL, LimitExceeded, Outage, WrongState, newer_format
from kinemap.core.settings import Settings
from kinemap.store import sqlite

if TYPE_CHECKING:
    import sqlalchemy as sa

FORMAT_VERSION = 3  # also the number of the newest Alembic revision
_REVISION = "alembic_version"


class Ask(Protocol):
    """Gives the rows of a query in plain SQL, which names its values as `:name`."""

    def __call__(self, sql: str, /, **values: object) -> list[dict[str, Any]]: ...


class _Dialect(Protocol):
    """The modules `sqlite` and `postgresql`."""

    NOW: str
    HAS_TABLE: str

    def create_engine(self, settings: Settings) -> "sa.Engine": ...
    def lock(self, connection: "sa.Connection") -> None: ...
    def begin_snapshot(self, connection: "sa.Connection") -> None: ...
    def allow_pauses(self, connection: "sa.Connection") -> None: ...
    def is_full(self, error: Any) -> bool: ...
    def is_outage(self, error: Any) -> bool: ...


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.is_sqlite = settings.database_url is None
        self._file = sqlite.File(settings.home) if self.is_sqlite else None
        self._dialect: _Dialect = sqlite
        if not self.is_sqlite:
            from kinemap.store import postgresql

            self._dialect = postgresql
            self.engine = postgresql.create_engine(settings)  # at once, as it checks the URL

    @cached_property
    def engine(self) -> "sa.Engine":
        return self._dialect.create_engine(self._settings)

    @property
    def now(self) -> "sa.ColumnElement[float]":
        """The database's clock, in seconds since 1970."""
        import sqlalchemy as sa

        return sa.literal_column(self._dialect.NOW, sa.Double())

    @contextmanager
    def asking(self) -> Iterator[Ask]:
        """For the few reads that every command makes."""
        if self._file:
            with self._explained(sqlite3.Error):
                yield self._file.ask
        else:
            with self.connect() as connection:
                yield asking_on(connection)

    @contextmanager
    def connect(self) -> Iterator["sa.Connection"]:
        """For reads, and for writes that are one statement."""
        import sqlalchemy as sa

        try:
            with self._explained(sa.exc.DBAPIError), self.engine.begin() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise Outage("the database is not available: every connection is waiting for it") from error

    @contextmanager
    def exclusive(self, *, is_long: bool = False) -> Iterator["sa.Connection"]:
        """One writer at a time, on either database. Changes to runs are short and few, so this costs little.

        A writer that pauses for some seconds is taken for frozen and ended, unless its work `is_long`.
        """
        with self.connect() as connection:
            self._dialect.lock(connection)
            if is_long:
                self._dialect.allow_pauses(connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator["sa.Connection"]:
        """For long reads, which all see the same moment, and may take their time."""
        with self.connect() as connection:
            self._dialect.begin_snapshot(connection)
            self._dialect.allow_pauses(connection)
            yield connection

    def choose_journal(self, *, is_new: bool) -> None:
        if self._file:
            with self._explained(sqlite3.Error):
                self._file.choose_journal(is_new=is_new)

    def check_version(self) -> None:
        """Brings SQLite up to date. A shared database is only changed when its operator says so."""
        if self.version() == FORMAT_VERSION:
            return
        if not self.is_sqlite:
            raise WrongState("the database's tables are missing or out of date; run `kinemap migrate`")
        self.migrate()

    def migrate(self) -> None:
        from kinemap.store.tables import metadata

        self.version()
        with self.exclusive(is_long=True) as connection:
            if self.has_table(asking_on(connection), _REVISION):
                upgrade(connection)
            else:  # importing Alembic would add a quarter of a second to a user's first command
                metadata.create_all(connection, checkfirst=False)
                connection.exec_driver_sql(f"CREATE TABLE {_REVISION} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
                connection.exec_driver_sql(f"INSERT INTO {_REVISION} VALUES ('{FORMAT_VERSION:04}')")

    def version(self) -> int:
        """0 for a database with no tables yet."""
        with self.asking() as ask:
            rows = ask(f"SELECT version_num FROM {_REVISION}") if self.has_table(ask, _REVISION) else []
        if (version := int(rows[0]["version_num"]) if rows else 0) > FORMAT_VERSION:
            raise newer_format("the database", version, FORMAT_VERSION)
        return version

    def has_table(self, ask: Ask, name: str) -> bool:
        return bool(ask(self._dialect.HAS_TABLE, name=name))

    def close(self) -> None:
        if self._file:
            self._file.close()
        if "engine" in vars(self):
            self.engine.dispose()

    @contextmanager
    def _explained(self, failure: type[Exception]) -> Iterator[None]:
        """A statement that is wrong in itself is no outage."""
        try:
            yield
        except failure as error:
            if self._dialect.is_full(error):
                raise LimitExceeded(DISK_FULL) from error
            if self._dialect.is_outage(error):
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                raise Outage(f"the database is not available: {cause}") from error
            raise


def asking_on(connection: "sa.Connection") -> Ask:
    import sqlalchemy as sa

    return lambda sql, /, **values: list(map(dict, connection.execute(sa.text(sql), values).mappings()))


def upgrade(connection: "sa.Connection", revision: str = "head") -> None:
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(alembic, revision)


def migrations_folder() -> Path:
    """A wheel carries the migrations inside the package; a checkout keeps them at its root."""
    package = Path(__file__).parents[1]
    return package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
