"""Hands a worker's attempts to the cluster. The worker still claims them, and answers for them with its heartbeat."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kinemap.core.errors import KinemapError, Unavailable, frames_of
from kinemap.core.settings import Settings
from kinemap.jobs.attempts import Attempts, is_attempt
from kinemap.jobs.cluster import admission, tasks
from kinemap.jobs.order import Order
from kinemap.store.run import State
from kinemap.store.tables import runs

SURVEY_SECONDS = 1.0
CHECK_SECONDS = 0.5
AHEAD_OF_PIECES = 1  # so that a large job does not hold up small ones

logger = logging.getLogger(__name__)


class ClusterExecutor:
    first_step = tasks.WAITING

    def __init__(self, settings: Settings, attempts: Attempts, *, patient: bool) -> None:
        """Unless `patient`, the scheduler must be there now. Later, runs stay queued while it is away."""
        self.slots = 0
        self._settings = settings
        self._address = str(settings.cluster)
        self._attempts = attempts
        self._modules: list[str] = []
        self._closed = threading.Event()
        self._client: Any = None if patient else admission.connect(self._address)
        threading.Thread(target=self._keep_in_touch, name="cluster", daemon=True).start()

    def preload(self, modules: Iterable[str]) -> None:
        self._modules = list(dict.fromkeys([*self._modules, *modules]))

    def compute(self, order: Order) -> None:
        run = order.run
        task = tasks.Task(run.id, run.attempt, order.work)
        under_way = is_attempt(run) & (runs.c.state == State.RUNNING)
        client = self._client
        try:
            key = f"{run.kind}-{run.id}-{run.attempt}"
            future = client.submit(tasks.attempt, task, self._modules, key=key, priority=AHEAD_OF_PIECES)
        except Exception:  # Dask has no one class for a client that has lost its scheduler
            self.slots = 0
            with suppress(KinemapError):
                self._attempts.hand_back(under_way)
            return
        try:
            while client.status == "running" and self._attempts.goes_on(under_way):
                with suppress(TimeoutError):
                    if failure := future.result(CHECK_SECONDS):
                        self._attempts.finish(run, failure)
                    return
        except Exception as error:  # the scheduler or the worker has gone, and recovery queues the run again
            logger.warning("the cluster lost the attempt: %s", type(error).__name__, extra={"run_id": run.id})
        finally:
            future.release()

    def close(self) -> None:
        self._closed.set()
        self._disconnect()

    def _keep_in_touch(self) -> None:
        complaint = ""
        while not self._closed.is_set():
            try:
                self._client = self._client or admission.connect(self._address)
                if self._client.status != "running":  # Dask's own reconnecting can stall, and then swallows tasks
                    raise Unavailable("the connection to the scheduler was lost")
                admission.check(self._client)  # or it may have reconnected, to another release
                threads = self._client.sync(self._client.scheduler.ncores, callback_timeout=admission.ANSWER_SECONDS)
                # Some are handed over even with no workers, as waiting tasks are what makes a cluster scale up.
                self.slots = max(self._settings.job_slots, sum(threads.values()))
                complaint = ""
            except Exception as error:
                self._disconnect()
                cause = str(error) if isinstance(error, KinemapError | OSError) else frames_of(error)
                if cause != complaint and not self._closed.is_set():
                    logger.warning("runs wait for the cluster: %s", complaint := cause)
            self._closed.wait(SURVEY_SECONDS)

    def _disconnect(self) -> None:
        self.slots = 0
        client, self._client = self._client, None
        if client:
            with suppress(Exception):  # whatever broke it may also break its closing
                client.close(timeout=SURVEY_SECONDS)
