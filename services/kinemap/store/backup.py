"""Backups. A backup is a zipped home on SQLite and a folder, so the usual migrations bring an old one up to date."""

import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa

from kinemap.core.errors import Corrupt, InvalidInput, WrongState
from kinemap.core.settings import Settings
from kinemap.formats.output import replacing
from kinemap.store.objects import Blob, scratch
from kinemap.store.store import Store
from kinemap.store.tables import names, run_inputs, runs, uploads
from kinemap.store.uploads import upload_key

TABLES = runs, run_inputs, names, uploads  # in the order of their foreign keys; workers and DBOS's are disposable
DATABASE = "kinemap.db"

Snapshot: TypeAlias = dict[sa.Table, list[dict[str, Any]]]


def back_up(store: Store, path: Path) -> int:
    """Writes the runs as they were at one moment, while servers go on. Returns their number."""
    with scratch(store.settings) as folder:
        with closing(_home_in(folder)) as copy:
            count = _copy(store, copy)
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.write(folder / DATABASE, DATABASE, zipfile.ZIP_DEFLATED)
            for artifact in sorted(folder.glob("artifacts/**/*")):
                if artifact.is_file():
                    archive.write(artifact, artifact.relative_to(folder))
    return count


def restore(store: Store, path: Path) -> int:
    """Fills an empty store from a backup. Workers queue its unfinished runs again. Returns the number of runs."""
    with store.database.connect() as connection:
        _require_empty(connection)
    with scratch(store.settings) as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(DATABASE)
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
            raise InvalidInput(f"{path} is damaged, or is not a file that `kinemap backup` wrote: {error}") from error
        with closing(_home_in(folder)) as backup:
            return _copy(backup, store)


def _copy(source: Store, target: Store) -> int:
    """Files first and rows last, so that an interrupted copy shows nothing."""
    copied: set[Blob] = set()
    while True:
        snapshot = _snapshot(source)
        try:
            for blob in _blobs(snapshot) - copied:
                with source.objects.open(blob) as path:
                    target.objects.put(blob.key, path)
                copied.add(blob)
            break
        except Corrupt:
            if blob in _blobs(_snapshot(source)):  # or else it was only deleted meanwhile
                raise
    with target.database.exclusive() as connection:
        _require_empty(connection)
        for table, rows in snapshot.items():
            if rows:
                connection.execute(sa.insert(table), rows)
    return len(snapshot[runs])


def _snapshot(store: Store) -> Snapshot:
    with store.database.exclusive() as connection:
        return {table: [row._asdict() for row in connection.execute(sa.select(table))] for table in TABLES}


def _blobs(snapshot: Snapshot) -> set[Blob]:
    artifacts = {Blob(**blob) for run in snapshot[runs] for blob in run["artifacts"].values()}
    return artifacts | {Blob(upload_key(row["id"]), row["size"], row["sha256"]) for row in snapshot[uploads]}


def _require_empty(connection: sa.Connection) -> None:
    if connection.scalar(sa.select(sa.func.count()).select_from(runs)):
        raise WrongState("this store already holds runs; restore into a new home or an empty database")


def _home_in(folder: Path) -> Store:
    return Store(Settings(home=folder, database_url=None, s3_url=None))
