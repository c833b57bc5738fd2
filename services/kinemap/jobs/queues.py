"""The queues, which are the `runs` table itself: a run waits on the one in its `queue` column, oldest first."""

from collections.abc import Collection

import sqlalchemy as sa

from kinemap.store import reading
from kinemap.store.database import Database
from kinemap.store.run import RunRecord, State
from kinemap.store.tables import runs

_QUEUED = {"state": State.QUEUED, "progress": 0.0, "step": ""}
_WITH_WORK = sa.select(runs.c.queue, runs.c.kind).where(runs.c.state == State.QUEUED).distinct()


def with_work(database: Database, kinds: Collection[str]) -> set[str]:
    """The queues on which a run of these kinds waits. It takes no lock, so workers can ask often."""
    with database.connect() as connection:
        return {queue for queue, kind in connection.execute(_WITH_WORK) if kind in kinds}


def dispatch(connection: sa.Connection, run_id: str, queue: str) -> None:
    connection.execute(sa.update(runs).where(runs.c.id == run_id).values(**_QUEUED, queue=queue))


def hand_back(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Puts runs that are under way back on their queues, with nothing counted against them."""
    connection.execute(sa.update(runs).where(condition, runs.c.state == State.RUNNING).values(_QUEUED))


def oldest(connection: sa.Connection, queue: str, kinds: Collection[str]) -> str | None:
    waiting = runs.c.state == State.QUEUED, runs.c.queue == queue, runs.c.kind.in_(list(kinds))
    run_id: str | None = connection.scalar(sa.select(runs.c.id).where(*waiting).order_by(runs.c.number).limit(1))
    return run_id


def claim(database: Database, connection: sa.Connection, run_id: str, worker_id: str, step: str = "") -> RunRecord:
    """Begins the run's next attempt. It needs the `Database.exclusive` that found it, so one worker alone gets it."""
    begin = {"state": State.RUNNING, "worker_id": worker_id, "attempt": runs.c.attempt + 1, "started": database.now}
    connection.execute(sa.update(runs).where(runs.c.id == run_id).values(**begin, step=step))
    return reading.find(connection, run_id)
