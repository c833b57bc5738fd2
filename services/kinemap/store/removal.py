"""Deleting runs, and collecting the files that no row points to."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from kinemap.core.errors import Unavailable, WrongState
from kinemap.store import lineage, ownership, reading, repeats, uploads
from kinemap.store.database import asking_on
from kinemap.store.lifecycle import storable
from kinemap.store.run import CASE_SPACE, RUN_ID, UNFINISHED
from kinemap.store.store import Store
from kinemap.store.tables import deleted_runs, run_inputs, runs
from kinemap.store.tables import uploads as upload_rows
from kinemap.v1.runs_pb2 import DeleteRunRequest

BATCH = 10_000  # ids in one statement, which both databases limit


def delete_runs(store: Store, request: DeleteRunRequest) -> list[str]:
    """Returns their ids. Rows go first, so a crash leaves only orphan files, which a repeat of the request removes."""
    spent, renamed = list[str](), set[str]()
    with store.database.exclusive() as connection:

        def delete_rows() -> list[str]:
            doomed = _doomed(connection, request.run, cascade=request.cascade)
            renamed.update(lineage.hand_back_names(connection, doomed))
            for batch in _batches(doomed):
                spent.extend(lineage.files_of(connection, lineage.MAY_SHARE, runs.c.id.in_(batch)))
                spent.extend(uploads.release(connection, upload_rows.c.run_id.in_(batch)))
                connection.execute(sa.delete(run_inputs).where(run_inputs.c.run_id.in_(batch)))
            for batch in _batches(doomed):
                connection.execute(sa.delete(runs).where(runs.c.id.in_(batch)))
                connection.execute(sa.insert(deleted_runs), [{"id": run_id} for run_id in batch])
            return sorted(doomed)

        deleted = repeats.once(store.database, connection, request, delete_rows)
    store.resolver.forget({*deleted, *renamed})
    try:
        with store.database.snapshot() as connection:  # it reads every alignment, which must hold up no writer
            shared = lineage.files_of(connection, lineage.MAY_SHARE)
            for owners in _batches(ownership.run_ids(spent)):
                shared |= lineage.files_of(connection, runs.c.id.in_(owners))
        store.objects.delete(set(spent) - shared)
        for run_id in deleted:
            store.objects.delete(store.objects.list(f"runs/{run_id}").keys() - shared)
    except Unavailable as error:
        raise Unavailable(f"the runs are deleted, but their files stay until you run `kinemap gc`: {error}") from error
    return deleted


def _doomed(connection: sa.Connection, reference: str, *, cascade: bool) -> set[str]:
    """The run with this id, or every run that was submitted under this name, and those that go with them."""
    named = runs.c.id == reference if RUN_ID.fullmatch(reference) else runs.c.name == storable(reference)
    doomed = set(connection.scalars(sa.select(runs.c.id).where(named))) or {reading.find(connection, reference).id}
    if not cascade and (busy := reading.select(connection, named, runs.c.state.in_(UNFINISHED), limit=1)):
        raise WrongState(f"{busy[0].label} is still {busy[0].state}; cancel it first, or delete it with --cascade")

    def reached_by(follow: Callable[[sa.Connection, set[str]], set[str]]) -> set[str]:
        return {run_id for batch in _batches(doomed) for run_id in follow(connection, batch)} - doomed

    while True:
        more = reached_by(reading.stages) | reached_by(_case_spaces)
        if not more and (more := reached_by(reading.dependents)) and not cascade:
            users = ", ".join(user.label for user in reading.select(connection, runs.c.id.in_(sorted(more)[:5])))
            raise WrongState(f"{reference!r} is used by {users}; delete those first, or all with --cascade")
        if not more:
            return doomed
        doomed |= more


def _case_spaces(connection: sa.Connection, run_ids: set[str]) -> set[str]:
    """Those that queries started on these runs. Nobody asked for them, so they must not stand in the way."""
    readers = sa.select(runs.c.id).join(run_inputs, run_inputs.c.run_id == runs.c.id)
    unnamed = runs.c.kind == CASE_SPACE, runs.c.name.is_(None)
    return set(connection.scalars(readers.where(run_inputs.c.input_id.in_(run_ids), *unnamed)))


def _batches(run_ids: set[str]) -> list[set[str]]:
    listed = list(run_ids)
    return [set(listed[start : start + BATCH]) for start in range(0, len(listed), BATCH)]


def collect_garbage(store: Store, *, grace_seconds: float, dry_run: bool) -> list[str]:
    """Removes what killed processes left: unpublished artifacts, unused uploads and scratch folders."""
    cutoff = time.time() - grace_seconds
    # Listing before reading the rows means that a file published meanwhile is either unlisted or kept.
    stored = store.objects.list("runs")
    stored |= {key: when for key, when in store.objects.list("uploads").items() if uploads.KEY.fullmatch(key)}
    with store.database.snapshot() as connection:
        ownership.require_all_known(asking_on(connection), store.objects, stored)
        rows = connection.execute(sa.select(runs.c.id, runs.c.state, runs.c.artifacts)).all()
    with store.database.exclusive() as connection:
        stale = upload_rows.c.run_id.is_(None) & (upload_rows.c.created <= store.database.now - grace_seconds)
        kept = {uploads.upload_key(upload) for upload in connection.scalars(sa.select(upload_rows.c.id).where(~stale))}
        if not dry_run:
            uploads.release(connection, stale)
    kept |= {blob["key"] for row in rows for blob in row.artifacts.values()}
    # Whatever is not in a run's folder was put there by someone else, and stays.
    ended = ownership.run_ids(stored) - {row.id for row in rows if row.state in UNFINISHED}
    orphans = [
        key
        for key, written in sorted(stored.items())
        if key not in kept and (written <= cutoff if key.startswith("uploads/") else key.split("/")[1] in ended)
    ]
    if not dry_run:
        store.objects.delete(orphans)
        for folder in store.settings.home.glob("scratch/*"):
            with suppress(FileNotFoundError):  # its owner has just finished with it
                if folder.stat().st_mtime < cutoff - store.settings.job_seconds:
                    shutil.rmtree(folder, ignore_errors=True)
    return orphans
