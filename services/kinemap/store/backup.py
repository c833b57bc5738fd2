"""Backups. A backup is a zipped home on SQLite and a folder, so the usual migrations bring an old one up to date."""

import shutil
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa

from kinemap.core.errors import Corrupt, InvalidInput, WrongState
from kinemap.core.home import DATABASE, PRIVATE_FILE
from kinemap.core.plurals import counted
from kinemap.core.settings import Settings
from kinemap.formats.output import replacing, user_path
from kinemap.store.objects import Blob, scratch
from kinemap.store.store import Store
from kinemap.store.tables import deleted_runs, names, run_inputs, runs, uploads
from kinemap.store.uploads import upload_key

TABLES = runs, run_inputs, names, uploads, deleted_runs  # in the order of their foreign keys; the rest are disposable

Snapshot: TypeAlias = dict[sa.Table, list[dict[str, Any]]]


def back_up(store: Store, path: Path) -> int:
    """Writes the runs as they were at one moment, while servers go on. Returns their number.

    Damaged files are left out, and named by a `Corrupt` error once all the rest has been written.
    """
    with scratch(store.settings) as folder:
        with closing(_home_in(folder)) as copy:
            count, damaged = _copy(store, copy)
        kept = _keep_earlier(user_path(path)) if damaged else ""
        with replacing(path, mode=PRIVATE_FILE) as file, zipfile.ZipFile(file, "w") as archive:
            archive.write(folder / DATABASE, DATABASE, zipfile.ZIP_DEFLATED)
            for artifact in sorted(folder.glob("artifacts/**/*")):
                if artifact.is_file():
                    archive.write(artifact, artifact.relative_to(folder))
    if damaged:
        raise _incomplete(f"wrote {counted(count, 'run')} to {path}{kept}", damaged)
    return count


def restore(store: Store, path: Path) -> int:
    """Fills an empty database from a backup. Workers queue its unfinished runs again. Returns the number of runs."""
    with store.database.connect() as connection:
        _require_empty(connection)
    with scratch(store.settings) as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extract(DATABASE, folder)
                for name in set(archive.namelist()) - {DATABASE}:
                    with suppress(zipfile.BadZipFile):  # it will fail its checksum, and be named
                        archive.extract(name, folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
            raise InvalidInput(f"{path} is damaged, or is not a file that `kinemap backup` wrote: {error}") from error
        with closing(_home_in(folder)) as backup:
            count, damaged = _copy(backup, store)
    if damaged:
        raise _incomplete(f"restored {counted(count, 'run')}", damaged)
    return count


def _copy(source: Store, target: Store) -> tuple[int, list[str]]:
    """Files first and rows last, so that an interrupted copy shows nothing. Gives the count and the damaged files."""
    copied: set[Blob] = set()
    damaged: set[Blob] = set()
    while True:
        snapshot = _snapshot(source)
        blobs = _blobs(snapshot)
        failed = set()
        for blob in blobs.keys() - copied - damaged:
            try:
                with source.objects.open(blob) as path:
                    target.objects.put(blob.key, path)
                copied.add(blob)
            except Corrupt:
                failed.add(blob)
        if not failed:
            break
        damaged |= failed  # the next snapshot lacks those that were only deleted meanwhile
    with target.database.exclusive(is_long=True) as connection:
        _require_empty(connection)
        remembered = set(connection.scalars(sa.select(deleted_runs.c.id)))
        snapshot[deleted_runs] = [row for row in snapshot[deleted_runs] if row["id"] not in remembered]
        for table, rows in snapshot.items():
            if rows:
                connection.execute(sa.insert(table), rows)
    return len(snapshot[runs]), sorted(blobs[blob] for blob in damaged & blobs.keys())


def _keep_earlier(path: Path) -> str:
    """An earlier backup may hold the only sound copy of what is now damaged."""
    kept = path.with_suffix(f".before-damage{path.suffix}")
    if not path.is_file() or kept.exists():
        return ""
    with path.open("rb") as earlier, replacing(kept, mode=PRIVATE_FILE) as copy:
        shutil.copyfileobj(earlier, copy)
    return f" and kept the earlier backup as {kept}"


def _incomplete(done: str, damaged: list[str]) -> Corrupt:
    fix = "take them from an earlier backup, or delete their runs and run those again"
    return Corrupt("\n".join([f"{done}, without these files, which are missing or damaged; {fix}:", *damaged]))


def _snapshot(store: Store) -> Snapshot:
    with store.database.snapshot() as connection:
        return {table: [row._asdict() for row in connection.execute(sa.select(table))] for table in TABLES}


def _blobs(snapshot: Snapshot) -> dict[Blob, str]:
    """Each file, and how a message names it."""
    artifacts = {
        Blob(**blob): f"{blob['key']} ({run['kind']}{' ' + repr(run['name']) if run['name'] else ''})"
        for run in snapshot[runs]
        for blob in run["artifacts"].values()
    }
    waiting = [Blob(upload_key(row["id"]), row["size"], row["sha256"]) for row in snapshot[uploads]]
    return artifacts | {blob: blob.key for blob in waiting}


def _require_empty(connection: sa.Connection) -> None:
    if connection.scalar(sa.select(sa.func.count()).select_from(runs)):
        raise WrongState("this store already holds runs; restore into a new home or an empty database")


def _home_in(folder: Path) -> Store:
    return Store(Settings(home=folder, database_url=None, s3_url=None))
