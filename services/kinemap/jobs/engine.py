"""A worker: it claims runs from its queues and has each computed, with a heartbeat and recovery."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from kinemap.core.errors import KinemapError, frames_of
from kinemap.jobs import queues, recovery, roster
from kinemap.jobs.attempts import Attempts
from kinemap.jobs.executor import Executor, executor_for
from kinemap.jobs.heartbeat import Heartbeat
from kinemap.jobs.order import Order
from kinemap.store.run import RunRecord
from kinemap.store.store import Store
from kinemap.store.tables import runs

POLL_SECONDS = 0.04  # for runs that other processes queue; those of this one wake it at once
RECOVERY_SECONDS = 1.0
ABANDON_SECONDS = 2.0  # for attempts to end their processes and remove their folders

logger = logging.getLogger(__name__)


class Engine:
    """A command's runs on threads of its own process; a server's has a process to itself."""

    def __init__(self, store: Store, duties: roster.Duties) -> None:
        self._store = store
        self.duties = duties
        self._attempts = Attempts(store)
        self._executor: Executor | None = None
        self._under_way: dict[threading.Thread, RunRecord] = {}
        self._lock = threading.RLock()  # for starting and for claiming, so that neither follows a drain
        self._woken = threading.Event()
        self._draining = threading.Event()
        self._stopped = threading.Event()
        self._heartbeat: Heartbeat

    def ensure_started(self) -> None:
        if self._executor:
            return
        with self._lock:
            if not self._executor and not self._draining.is_set():
                self._heartbeat = Heartbeat(self._store, self.duties)
                self._heartbeat.beat()
                self._executor = executor_for(self._store.settings, self.duties, self._attempts)
                threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
                threading.Thread(target=self._take_runs, args=[self._executor], name="claims", daemon=True).start()

    def expect(self, work: Iterable[str]) -> None:
        """Runs will soon need these job functions or modules."""
        if self._executor:
            self._executor.preload(function.partition(":")[0] for function in work)
        self._woken.set()

    def drain(self, seconds: float) -> None:
        """Takes no more runs, and waits this long for those under way."""
        deadline = time.monotonic() + seconds
        with self._lock:
            self._draining.set()
        logger.info("taking no more runs")
        # A client that was never closed is closed by the garbage collector, on whichever thread that runs.
        for thread in self._under_way.copy().keys() - {threading.current_thread()}:
            thread.join(max(0.0, deadline - time.monotonic()))

    def stop(self) -> None:
        """Leaves whatever is unfinished to other workers."""
        self._stopped.set()
        self._attempts.abandon.set()
        self.drain(ABANDON_SECONDS)
        if self._executor:
            self._executor.close()
            with suppress(KinemapError):
                self._attempts.hand_back(runs.c.worker_id == self.duties.id)
                roster.leave(self._store, self.duties)

    def _beat(self) -> None:
        while not self._stopped.wait(self._heartbeat.interval):
            with self._upkeep():
                self._heartbeat.beat()

    def _take_runs(self, executor: Executor) -> None:
        """Recovery shares this thread, so that it never sees a run between its claim and its start."""
        next_recovery = 0.0
        while not self._draining.is_set():
            self._woken.clear()
            if time.monotonic() >= next_recovery:
                next_recovery = time.monotonic() + RECOVERY_SECONDS
                with self._upkeep():
                    if self._heartbeat.is_steady:
                        roster.strike_off_silent(self._store)
                    under_way = {run.id for run in self._under_way.copy().values()}
                    recovery.adopt_stranded_runs(self._store, self.duties, under_way)
            with self._upkeep(), suppress(KinemapError):  # the heartbeat reports an absent database
                for queue in queues.with_work(self._store.database, self.duties.work).intersection(self.duties.queues):
                    self._start_one(queue, executor)
            self._woken.wait(POLL_SECONDS)

    def _start_one(self, queue: str, executor: Executor) -> None:
        busy = sum(run.queue == queue for run in self._under_way.copy().values())
        with self._lock:
            if busy >= executor.slots or self._draining.is_set():
                return
            if order := self._attempts.claim(queue, self.duties, executor.first_step):
                thread = threading.Thread(target=self._compute, args=(order, executor), name=order.run.id, daemon=True)
                self._under_way[thread] = order.run
                try:
                    thread.start()
                except RuntimeError:
                    del self._under_way[thread]
                    raise
        self._woken.set()  # the queue may hold more

    def _compute(self, order: Order, executor: Executor) -> None:
        try:
            executor.compute(order)
        except Exception:
            logger.exception("attempt broke off", extra={"run_id": order.run.id})
        finally:
            del self._under_way[threading.current_thread()]
            self._woken.set()

    @contextmanager
    def _upkeep(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_outage = isinstance(error, KinemapError)
            if not self._stopped.is_set() and not (is_outage and self.duties.private):  # a command reports its own
                logger.warning("upkeep failed: %s", error if is_outage else frames_of(error))
