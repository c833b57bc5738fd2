"""How a run ends, and what follows for its name and for the runs around it. Each call needs `Database.exclusive`."""

from dataclasses import asdict

import sqlalchemy as sa

from kinemap.core.alignment import Verdict
from kinemap.core.errors import Cancelled, KinemapError
from kinemap.store import lineage, reading, uploads
from kinemap.store.run import UNFINISHED, Outcome, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import names, runs
from kinemap.store.tables import uploads as upload_rows


def succeed(store: Store, connection: sa.Connection, run: RunRecord, outcome: Outcome) -> list[str]:
    """Publishes the outcome and moves the name. Returns the keys of the uploads that are now spent."""
    values = asdict(outcome) | {"state": State.SUCCEEDED, "progress": 1.0, "step": "", "finished": store.database.now}
    connection.execute(sa.update(runs).where(runs.c.id == run.id).values(values))
    lineage.release(connection, {run.id})
    if run.name and _may_take_name(connection, run, outcome.verdict):
        connection.execute(sa.delete(names).where(names.c.name == run.name))
        connection.execute(sa.insert(names).values(name=run.name, run_id=run.id))
    return uploads.release(connection, upload_rows.c.run_id == run.id)


def abort(store: Store, connection: sa.Connection, run_id: str, error: KinemapError) -> list[str]:
    """Ends a run and all that waits for it with this error, and cancels their stages. Returns spent uploads' keys."""
    ended = _end(store, connection, {run_id}, error)
    orphaned = ended
    while orphaned := _end(store, connection, reading.stages(connection, orphaned), Cancelled("its pipeline ended")):
        ended = ended | orphaned
    return uploads.release(connection, upload_rows.c.run_id.in_(ended))


def _end(store: Store, connection: sa.Connection, run_ids: set[str], error: KinemapError) -> set[str]:
    ending = sa.update(runs).values(
        state=State.CANCELLED if isinstance(error, Cancelled) else State.FAILED,
        error_status=error.status,
        error_message=storable(str(error)),
        step="",
        finished=store.database.now,
    )
    ended: set[str] = set()
    while run_ids:
        unfinished = runs.c.id.in_(run_ids) & runs.c.state.in_(UNFINISHED)
        now_ended = set(connection.scalars(sa.select(runs.c.id).where(unfinished)))
        connection.execute(ending.where(unfinished))
        ended |= now_ended
        lineage.bypass(connection, now_ended)
        run_ids = reading.dependents(connection, now_ended)
    return ended


def storable(text: str) -> str:
    """Messages quote users' input, and PostgreSQL takes neither NUL nor half a surrogate pair."""
    return text[:4000].encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _may_take_name(connection: sa.Connection, run: RunRecord, verdict: Verdict | None) -> bool:
    for holder in reading.select(connection, names.c.name == run.name):
        worse = _is_reliable(holder.verdict) and not _is_reliable(verdict)
        return holder.number < run.number and (run.force or not worse)
    return True


def _is_reliable(verdict: Verdict | None) -> bool:
    return verdict is not None and verdict.level == "reliable"
