"""What is particular to PostgreSQL. Nothing is set for a whole session, which a pooler may share among its clients."""

import re
import time
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo, timeout_from_conninfo

from kinemap.core.errors import InvalidInput
from kinemap.core.settings import Settings, reveal

NOW = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS double precision)"
HAS_TABLE = "SELECT 1 WHERE to_regclass(:name) IS NOT NULL"
WRITER_LOCK = 0x6B696E65  # an advisory lock's key: "kine"
IDLE_LIMIT = "idle_in_transaction_session_timeout"
IDLE_SECONDS = 5  # a frozen process must not keep its locks
DEFAULTS = {
    "connect_timeout": "5",
    # A server that vanishes or moves closes no connection, and TCP's own patience is a quarter of an hour or more.
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
DISK_FULL = "53100"
# Beginnings of SQLSTATEs: lost connections, rollbacks, exhaustion, shutdowns and timeouts, the server's own files,
# a lock timeout, a server that has become a standby, and the idle limit.
OUTAGES = "08", "40", "53", "57", "58", "55P03", "25006", "25P03"

_PASSWORD = r":(?!\d+[/,][^@]*\?\w+=)[^@]*"  # not a port and what follows it, up to an @ in a parameter
_URL = re.compile(rf"(postgres(?:ql)?(?:\+\w+)?://(?:[^:/]*(?:{_PASSWORD})?@)?)([^/?]*)(.*)", re.DOTALL)


class _Connection(psycopg.Connection[Any]):
    """Gives up on a frozen server, whose kernel still answers keepalives, and which enforces no timeout of its own."""

    silence_seconds: float

    def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        return super().wait(self._unless_silent(gen), *arguments, **options)

    def _unless_silent(self, steps: PQGen[Any]) -> PQGen[Any]:
        try:
            awaited, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield awaited):  # psycopg also resumes this at intervals, with nothing ready
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.silence_seconds:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"it gave no answer in {self.silence_seconds:g} seconds")
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value


def create_engine(settings: Settings) -> sa.Engine:
    try:
        engine = sa.create_engine(
            _url(settings),
            isolation_level="READ COMMITTED",  # a writer must see what was committed while it waited for the lock
            pool_pre_ping=True,
            pool_timeout=settings.store_timeout_seconds,
            hide_parameters=True,
        )
    except (sa.exc.ArgumentError, psycopg.ProgrammingError, ValueError):  # their messages may quote the password
        raise InvalidInput("KINEMAP_DATABASE_URL must look like postgresql://user@host:5432/database") from None
    _check_parameters(engine.url)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: Any, options: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*arguments, **options, prepare_threshold=None)
        connection.silence_seconds = settings.store_timeout_seconds
        return connection

    if IDLE_LIMIT not in str(engine.url.query.get("options")):

        @sa.event.listens_for(engine, "begin")
        def limit_idleness(connection: sa.Connection) -> None:
            connection.exec_driver_sql(f"SET LOCAL {IDLE_LIMIT} = '{IDLE_SECONDS}s'")

    return engine


def lock(connection: sa.Connection) -> None:
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(WRITER_LOCK)))


def begin_snapshot(connection: sa.Connection) -> None:
    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")


def allow_pauses(connection: sa.Connection) -> None:
    connection.exec_driver_sql(f"SET LOCAL {IDLE_LIMIT} = 0")


def is_full(error: sa.exc.DBAPIError) -> bool:
    return getattr(error.orig, "sqlstate", None) == DISK_FULL


def is_outage(error: sa.exc.DBAPIError) -> bool:
    is_connecting = isinstance(error, sa.exc.OperationalError) and error.statement is None
    state: str = getattr(error.orig, "sqlstate", None) or ""
    return is_connecting or error.connection_invalidated or state.startswith(OUTAGES)


def _url(settings: Settings) -> sa.URL:
    """libpq reads the hosts, of which SQLAlchemy's parser takes only one."""
    if not (parts := _URL.fullmatch(reveal(settings.database_url) or "")):
        raise ValueError
    before, hosts, after = parts.groups()
    url = sa.make_url(before + after)
    addresses = {name: str(value) for name, value in conninfo_to_dict(f"postgresql://{hosts}").items()}
    if addresses.keys() - {"host", "port"}:  # the rest of a password with a bare @
        raise ValueError
    query = {**DEFAULTS, **addresses, **url.query}
    return url.set(drivername="postgresql+psycopg", password=reveal(settings.database_password), query=query)


def _check_parameters(url: sa.URL) -> None:
    parameters: dict[str, Any] = {name: values[-1] for name, values in url.normalized_query.items()}
    try:
        make_conninfo(**parameters)
        timeout_from_conninfo(parameters)
    except psycopg.ProgrammingError as error:
        raise InvalidInput(f"KINEMAP_DATABASE_URL has a wrong parameter: {str(error).strip()}") from None
