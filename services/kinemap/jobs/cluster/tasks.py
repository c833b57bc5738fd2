"""What a Dask worker runs. It forks and supervises as any worker does, so that limits and cancelling hold.

A task returns its failure, because Dask would log an exception and show it on the dashboard, and it may quote the data.
"""

import asyncio
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from distributed import get_worker, secede

from kinemap.core.errors import KinemapError, Unavailable, WrongState
from kinemap.core.logging import log_as_json
from kinemap.core.settings import Settings
from kinemap.jobs.attempts import RETRY_SECONDS, Attempts, is_attempt
from kinemap.jobs.cluster.admission import KEY
from kinemap.jobs.forkserver import ForkServer
from kinemap.jobs.order import Failure, Order, Piece, failure_of
from kinemap.jobs.patience import PatientObjects
from kinemap.jobs.pieces import Pieces
from kinemap.store import reading
from kinemap.store.objects import scratch
from kinemap.store.run import DISPATCHED, Outcome, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import deleted_runs, runs

WAITING = "waiting for a worker of the cluster"
# What jobs and pieces import only once they need it. A job's process holds Dask too, which a piece has no use for.
FOR_JOBS = ["kinemap.jobs.cluster.shuffle"]
FOR_PIECES = ["kinemap.jobs.shuffling", "pandas", "pyarrow.parquet", "numba.np.arraymath"]


@dataclass(frozen=True)
class Task:
    run_id: str
    attempt: int
    work: str


def attempt(task: Task, modules: Sequence[str]) -> Failure | None:
    """Publishes its own ending. A failure comes back only if the attempt could not begin."""
    host = _host()
    host.forks.preload([task.work.partition(":")[0], *modules, *FOR_JOBS])
    order = host.order_for(task, begin=True)
    if not isinstance(order, Order):
        return order
    host.under_way[task] = order.run
    try:
        # While the job waits for its pieces, this thread's place goes to one of them.
        host.attempts.compute(replace(order, cluster=get_worker().scheduler.address), host.forks, secede)
    finally:
        del host.under_way[task]
    return None


def piece(task: Task, which: Piece) -> Outcome | Failure | None:
    host = _host()
    host.piece_forks.preload([*FOR_PIECES, task.work.partition(":")[0]])
    order = host.order_for(task, begin=False)
    if not isinstance(order, Order):
        return order
    return host.attempts.compute_piece(replace(order, piece=which), host.piece_forks)


@contextmanager
def pieces_of(task: Task) -> Iterator[Pieces]:
    """For the light work of a shuffle, which needs no process of its own."""
    host = _host()
    order = host.order_for(task, begin=False)
    if not isinstance(order, Order):
        raise order.error if order else Unavailable("the attempt has ended")
    with scratch(host.store.settings) as folder:
        yield Pieces(order, PatientObjects(replace(order.location, scratch=folder), lambda _: None))
    pa.default_memory_pool().release_unused()  # or Dask would count it, and pause the worker


def join(worker: Any) -> None:
    settings = Settings.load()
    log_as_json(settings, logging.INFO)
    worker.plugins[KEY] = Host(settings, str(worker.name))


def _host() -> "Host":
    host: Host = get_worker().plugins[KEY]
    return host


class Host:
    """A Dask worker's store and fork servers, kept as a plugin so that Dask calls `teardown`."""

    store: Store
    attempts: Attempts

    def __init__(self, settings: Settings, name: str) -> None:
        self.forks, self.piece_forks = ForkServer(), ForkServer()
        self.under_way: dict[Task, RunRecord] = {}
        self._settings = settings
        self._name = name
        self._lock = threading.Lock()
        self._is_open = False
        self._closed = threading.Event()

    def order_for(self, task: Task, *, begin: bool) -> Order | Failure | None:
        """None if the attempt is no longer wanted. It waits for a database that is away."""
        while not self._closed.is_set():
            try:
                self._open()
                with self.store.database.connect() as connection:
                    run = self._find(connection, task)
                    order = run and self.attempts.order_for(connection, run, task.work)
                    return order if order and (not begin or _begin(connection, order.run)) else None
            except Unavailable as error:
                logging.getLogger(__name__).warning("the run waits, as %s", error, extra={"run_id": task.run_id})
                self._closed.wait(RETRY_SECONDS)
            except Exception as error:
                failure = failure_of(error, "starting the job")
                return replace(failure, error=type(failure.error)(f"on worker {self._name}: {failure.error}"))
        return None

    async def teardown(self, worker: Any) -> None:
        """As when the cluster is scaled down or has lost its scheduler, which is no fault of the runs."""
        self._closed.set()
        await asyncio.to_thread(self._leave)

    def _leave(self) -> None:
        if self._is_open:
            unfinished = [is_attempt(run) for run in self.under_way.copy().values()]
            with suppress(KinemapError):
                self.attempts.hand_back(sa.or_(sa.false(), *unfinished))
            self.attempts.abandon.set()
        self.forks.close()
        self.piece_forks.close()

    def _open(self) -> None:
        with self._lock:
            if not self._is_open:
                self.store = Store(self._settings)
                self.attempts = Attempts(self.store)
                self._is_open = True

    def _find(self, connection: sa.Connection, task: Task) -> RunRecord | None:
        for run in reading.select(connection, runs.c.id == task.run_id):
            return run if run.attempt == task.attempt and run.state in DISPATCHED else None
        if connection.scalar(sa.select(deleted_runs.c.id).where(deleted_runs.c.id == task.run_id)):
            return None
        raise WrongState("its database does not have this run; give every machine the same KINEMAP_DATABASE_URL")


def _begin(connection: sa.Connection, run: RunRecord) -> bool:
    """Succeeds once. Dask repeats the task of a worker that it has lost, but each attempt must have its own number."""
    is_waiting = is_attempt(run), runs.c.state == State.RUNNING, runs.c.step == WAITING
    return bool(connection.execute(sa.update(runs).where(*is_waiting).values(step="starting")).rowcount)
