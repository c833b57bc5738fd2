"""Runs that continue one another under a name, as updates do.

A run depends on the one before it only until it ends. It then lists every file that it needs as its own, so an earlier
run can be deleted, and a file goes with the last run that lists it.
"""

import sqlalchemy as sa
from google.protobuf.any_pb2 import Any

from kinemap.core.alignment import ALIGNMENTS
from kinemap.store import reading
from kinemap.store.run import PREVIOUS, UNFINISHED, UPDATE, RunRecord, State
from kinemap.store.tables import names, run_inputs, runs
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.common_pb2 import RunOptions

# An update shares files with the runs before it, back to the first alignment and its imports.
MAY_SHARE = runs.c.kind.in_(ALIGNMENTS)
_IS_PREVIOUS = run_inputs.c.field == PREVIOUS


def to_continue(connection: sa.Connection, reference: str, options: RunOptions) -> RunRecord:
    """The last of the runs under its name, so that two at once lose nothing. `options` get that name."""
    run = reading.find(connection, reference)
    if run.name and (run.holds_name or run.state in UNFINISHED):
        run = reading.find(connection, run.name, prefer_unfinished=True)
        if options.name in ("", run.name):
            options.name, options.force = run.name or "", True  # or else a doubtful result would hide the new rows
    if run.state not in UNFINISHED:
        run.require_success()
    run.require_alignment()
    return run


def release(connection: sa.Connection, run_ids: set[str]) -> None:
    connection.execute(sa.delete(run_inputs).where(_IS_PREVIOUS, run_inputs.c.run_id.in_(run_ids)))


def bypass(connection: sa.Connection, failed: set[str]) -> None:
    """A run that was to continue a failed one continues the one before that."""
    links = sa.select(run_inputs.c.run_id, run_inputs.c.input_id).where(_IS_PREVIOUS, run_inputs.c.run_id.in_(failed))
    for run_id, before in connection.execute(links).all():
        waiting = _IS_PREVIOUS & (run_inputs.c.input_id == run_id)
        state = reading.find(connection, before).state
        if state == State.SUCCEEDED:
            is_next = runs.c.id.in_(sa.select(run_inputs.c.run_id).where(waiting)) & (runs.c.state == State.WAITING)
            connection.execute(sa.update(runs).where(is_next).values(state=State.QUEUED))
        if state == State.SUCCEEDED or state in UNFINISHED:
            connection.execute(sa.update(run_inputs).where(waiting).values(input_id=before))
    release(connection, failed)


def hand_back_names(connection: sa.Connection, doomed: set[str]) -> set[str]:
    """Deleting the update that holds a name undoes it: the run that it continued gets the name. Returns those runs."""
    heirs = set[str]()
    holders = sa.select(runs.c.id, runs.c.name).join(names).where(runs.c.kind == UPDATE)
    for run_id, name in connection.execute(holders).all():
        if run_id in doomed:
            result = connection.scalar(sa.select(runs.c.result).where(runs.c.id == run_id))
            before = AlignResult.FromString(Any.FromString(result).value).update.previous
            if before not in doomed and reading.select(connection, runs.c.id == before, runs.c.name == name):
                connection.execute(sa.update(names).where(names.c.name == name).values(run_id=before))
                heirs.add(before)
    return heirs


def files_of(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> set[str]:
    """The keys of these runs' files."""
    listed = connection.scalars(sa.select(runs.c.artifacts).where(*conditions))
    return {blob["key"] for artifacts in listed for blob in artifacts.values()}
