"""DBOS, set up to run attempts, with the heartbeat and the recovery that go with it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from kinemap.core.errors import KinemapError
from kinemap.jobs import recovery, roster
from kinemap.jobs.attempts import Attempts
from kinemap.jobs.queues import APPLICATION, VERSION, WORKFLOW, Queues
from kinemap.store.store import Store

# One of DBOS's polls costs milliseconds for each queue. So it polls seldom, and a cheap query wakes it when needed.
POLL_SECONDS = 2.0
WAKE_SECONDS = 0.04
RECOVERY_SECONDS = 1.0
TIDY_SECONDS = 60.0

logger = logging.getLogger(__name__)


class Engine:
    """DBOS allows one of these in a process."""

    def __init__(self, store: Store, post: roster.Post) -> None:
        self._store = store
        self._post = post
        self._queues = Queues(store.database)
        self._attempts = Attempts(store, self._queues, post.work)
        self._draining = threading.Event()
        self._stopped = threading.Event()
        self._peers_expected = 0.0
        self._under_way: set[str] = set()
        self._unstarted: set[str] = set()

    def start(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._queues.url,
                "application_version": VERSION,
                "executor_id": self._post.id,  # with the default, a starting worker would rerun its peers' jobs
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "sys_db_pool_size": 4,
                "db_engine_kwargs": {"connect_args": dict(self._store.database.options)},
                "log_level": "WARNING",
            }
        )
        dbos_logger = logging.getLogger("dbos")
        dbos_logger.handlers.clear()
        dbos_logger.propagate = True

        @DBOS.step()
        def compute(workflow_id: str) -> None:
            self._under_way.add(workflow_id)
            try:
                if not self._draining.is_set():
                    self._attempts.run(workflow_id)
            except Exception:
                logger.exception("attempt broke off", extra={"run_id": workflow_id.partition(".")[0]})
            finally:
                self._under_way.discard(workflow_id)

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=1)
        def attempt(workflow_id: str) -> None:
            compute(workflow_id)

        # Registered before the launch, as DBOS looks for new queues only once a second.
        for queue in self._post.queues:
            self._queues.client.register_queue(
                queue,
                worker_concurrency=self._store.settings.job_slots,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update",
            )
        DBOS.listen_queues(self._post.queues)
        roster.beat(self._store, self._post)
        DBOS.launch()
        self._repeat(self._beat, self._store.settings.worker_timeout_seconds / 5, self._stopped)
        self._repeat(self._wake, WAKE_SECONDS, self._draining)
        self._repeat(self._recover, RECOVERY_SECONDS, self._draining)
        self._repeat(lambda: recovery.tidy(self._store), TIDY_SECONDS, self._draining)

    def drain(self, seconds: float) -> None:
        """Takes no more runs, and waits this long for those under way."""
        self._draining.set()
        logger.info("taking no more runs")
        DBOS.destroy(workflow_completion_timeout_sec=round(seconds))

    def stop(self) -> None:
        """Leaves whatever is unfinished to other workers."""
        self._draining.set()
        self._stopped.set()
        self._attempts.abandon.set()
        roster.leave(self._store, self._post)

    def _beat(self) -> None:
        try:
            roster.beat(self._store, self._post)
        except KinemapError:
            # While the database is away nobody can beat, so silence proves nothing until peers have had time.
            self._peers_expected = time.monotonic() + self._store.settings.worker_timeout_seconds
            raise

    def _wake(self) -> None:
        busy = list(self._attempts.queues_in_use.values())
        with suppress(KinemapError):  # the heartbeat reports an absent database
            for queue in self._queues.with_work():
                if queue in self._post.queues and busy.count(queue) < self._store.settings.job_slots:
                    DBOS.wake_queue(queue)

    def _recover(self) -> None:
        if time.monotonic() < self._peers_expected:
            return
        # If the database goes away just as a workflow is taken, DBOS may record that and never start it. One that is
        # only about to start will have done so by the next look.
        earlier, self._unstarted = self._unstarted, recovery.taken_by(self._post) - self._under_way
        recovery.adopt_stranded_runs(self._store, self._queues, self._post, dropped=earlier & self._unstarted)

    def _repeat(self, duty: Callable[[], None], seconds: float, until: threading.Event) -> None:
        def loop() -> None:
            while not until.is_set():
                try:
                    duty()
                except Exception as error:
                    if not until.is_set():
                        logger.warning("upkeep failed: %s", error, exc_info=not isinstance(error, KinemapError))
                until.wait(seconds)

        threading.Thread(target=loop, daemon=True).start()
