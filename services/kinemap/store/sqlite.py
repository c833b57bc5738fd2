"""What is particular to SQLite."""

import fcntl
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from kinemap.core import home
from kinemap.core.errors import WrongState
from kinemap.core.settings import Settings

if TYPE_CHECKING:
    import sqlalchemy as sa

NOW = "((julianday('now') - 2440587.5) * 86400.0)"
HAS_TABLE = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = :name"
OLDEST = 3, 32  # before it, a statement takes only 999 values
LOCK_SECONDS = 60
LOCAL_FILE_SYSTEMS = {"apfs", "bcachefs", "btrfs", "ext3", "ext4", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs"}


class File:
    """A home's database through Python's own driver. One connection serves all threads, as its reads are short."""

    def __init__(self, folder: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST:
            raise WrongState(
                f"this Python has SQLite {sqlite3.sqlite_version}, and kinemap needs {OLDEST[0]}.{OLDEST[1]} or later;"
                " use a newer Python, such as one from uv or conda, or set KINEMAP_DATABASE_URL to use PostgreSQL"
            )
        self._path, self._lock = folder / home.DATABASE, threading.Lock()
        self._connection: sqlite3.Connection | None = None
        with suppress(FileExistsError):
            self._path.touch(home.PRIVATE_FILE, exist_ok=False)  # its journals take its mode

    def ask(self, sql: str, /, **values: object) -> list[dict[str, Any]]:
        with self._lock:
            if self._connection is None:
                self._connection = sqlite3.connect(self._path, LOCK_SECONDS, check_same_thread=False)
                self._connection.row_factory = sqlite3.Row
            return list(map(dict, self._connection.execute(sql, values)))

    def choose_journal(self, *, is_new: bool) -> None:
        """The write-ahead log is faster, but needs memory that machines on a network folder do not share.

        Only a new database gets it, as the machine that serves such a folder sees a local disk.
        """
        has_log = self.ask("PRAGMA journal_mode") == [{"journal_mode": "wal"}]
        if has_log != (wants_log := (has_log or is_new) and _is_local(self._path.parent)):
            # Changing the journal mode does not wait for other connections, as other statements do.
            with open(f"{self._path}.lock", "a", opener=home.open_privately) as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                self.ask(f"PRAGMA journal_mode={'WAL' if wants_log else 'DELETE'}")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None


def create_engine(settings: Settings) -> "sa.Engine":
    import sqlalchemy as sa

    url = sa.URL.create("sqlite", database=str(settings.home / home.DATABASE))
    engine = sa.create_engine(url, connect_args={"timeout": LOCK_SECONDS}, pool_pre_ping=True, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=ON")  # a deleted run's messages may quote its data

    return engine


def lock(connection: "sa.Connection") -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def begin_snapshot(connection: "sa.Connection") -> None:
    connection.exec_driver_sql("BEGIN")


def allow_pauses(connection: "sa.Connection") -> None:
    """SQLite sets no limit on them."""


def cause_of(error: Exception) -> sqlite3.DatabaseError | None:
    """SQLite's own error, whether or not SQLAlchemy has wrapped it."""
    cause = getattr(error, "orig", error)
    return cause if isinstance(cause, sqlite3.DatabaseError) else None


def is_full(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_FULL


def is_outage(error: Exception) -> bool:
    """Python also calls a statement that SQLite does not understand an operational error."""
    return isinstance(cause_of(error), sqlite3.OperationalError) and _code(error) != sqlite3.SQLITE_ERROR


def _is_local(folder: Path) -> bool:
    types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((types[above] for above in (folder, *folder.parents) if above in types), "") in LOCAL_FILE_SYSTEMS


def _code(error: Exception) -> int:
    """The primary result code."""
    return int(getattr(cause_of(error), "sqlite_errorcode", 0)) & 0xFF
