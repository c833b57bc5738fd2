"""One numbered attempt at a run, from claiming it to publishing it."""

import logging
import threading
from collections.abc import Mapping
from contextlib import suppress

import sqlalchemy as sa

from kinemap.core.errors import KinemapError, Unavailable, WrongState, explain
from kinemap.jobs.child import Failure, Order, Step
from kinemap.jobs.queues import Queues
from kinemap.jobs.supervision import supervise
from kinemap.store import lifecycle, reading, uploads
from kinemap.store.run import DISPATCHED, Outcome, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import runs

MOST_ATTEMPTS = 10
RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Attempts:
    """If `run` returns with the run unfinished, for any reason, `recovery` dispatches it again."""

    def __init__(self, store: Store, queues: Queues, work: Mapping[str, str]) -> None:
        self._store = store
        self._queues = queues
        self._work = work
        self.queues_in_use: dict[str, str] = {}  # by the workflows under way
        self.abandon = threading.Event()  # set to give up every attempt under way

    def run(self, workflow_id: str) -> None:
        if order := self._claim(workflow_id):
            self.queues_in_use[workflow_id] = order.run.queue
            try:
                self._compute(order)
            finally:
                del self.queues_in_use[workflow_id]

    def _compute(self, order: Order) -> None:
        run = order.run
        context = {"run_id": run.id, "kind": run.kind, "attempt": run.attempt}
        logger.info("attempt started", extra=context)
        try:
            ending = supervise(order, lambda step: self._report(run, step))
        except OSError as error:
            ending = Failure(explain(error) or Unavailable(f"the job could not start: {error}"))
        if isinstance(ending, Failure):
            level = logging.ERROR if ending.trace else logging.INFO
            logger.log(level, "attempt failed", extra=context | {"error": str(ending.error), "trace": ending.trace})
            if isinstance(ending.error, Unavailable) and run.attempt < MOST_ATTEMPTS:
                return
        published = ending is not None and self._publish_patiently(run, ending)
        logger.info("run finished" if published else "attempt dropped", extra=context)
        if isinstance(ending, Outcome) and not published and not self.abandon.is_set():
            self._discard([blob.key for blob in ending.artifacts.values()])

    def _claim(self, workflow_id: str) -> Order | None:
        with self._store.database.exclusive() as connection:
            mine = runs.c.id == workflow_id.partition(".")[0], runs.c.workflow_id == workflow_id
            begin = {"state": State.RUNNING, "attempt": runs.c.attempt + 1, "started": self._store.database.now}
            if not connection.execute(
                sa.update(runs).where(*mine, runs.c.state.in_(DISPATCHED)).values(begin)
            ).rowcount:
                return None
            (run,) = reading.select(connection, *mine)
            if run.attempt > MOST_ATTEMPTS:
                error: KinemapError = Unavailable(f"its worker was lost {MOST_ATTEMPTS} times; see the workers' logs")
            elif run.kind not in self._work:
                error = WrongState(f"this worker is too old for runs of kind {run.kind}; upgrade kinemap")
            else:
                inputs = {given.id: given for given in reading.select(connection, runs.c.id.in_(run.inputs.values()))}
                return Order(
                    self._store.settings, run, self._work[run.kind], inputs, uploads.of_run(connection, run.id)
                )
            spent = lifecycle.abort(self._store, connection, run.id, error)
        self._discard(spent)
        return None

    def _report(self, run: RunRecord, step: Step) -> bool:
        """Stores progress, and says whether this attempt should go on."""
        if self.abandon.is_set():
            return False
        try:
            with self._store.database.connect() as connection:
                progress = {"progress": step.share, "step": lifecycle.storable(step.text)}
                return bool(connection.execute(sa.update(runs).where(_is_current(run)).values(progress)).rowcount)
        except KinemapError:
            return True  # work goes on while the database is away

    def _publish_patiently(self, run: RunRecord, ending: Outcome | Failure) -> bool:
        while True:
            try:
                return self._publish(run, ending)
            except Unavailable:
                if self.abandon.wait(RETRY_SECONDS):
                    return False

    def _publish(self, run: RunRecord, ending: Outcome | Failure) -> bool:
        with self._store.database.exclusive() as connection:
            if not reading.select(connection, _is_current(run)):
                # A commit whose reply was lost has published this very attempt, and its files must stay.
                return bool(reading.select(connection, _is_attempt(run), runs.c.state == State.SUCCEEDED))
            if isinstance(ending, Failure):
                error = type(ending.error)(self._store.settings.redact(str(ending.error)))
                spent = lifecycle.abort(self._store, connection, run.id, error)
            else:
                spent = lifecycle.succeed(self._store, connection, run, ending)
                self._release_dependents(connection, run.id)
        self._discard(spent)
        return True

    def _release_dependents(self, connection: sa.Connection, run_id: str) -> None:
        waiting = runs.c.id.in_(reading.dependents(connection, {run_id})), runs.c.state == State.WAITING
        for dependent in reversed(reading.select(connection, *waiting)):
            unmet = runs.c.id.in_(dependent.inputs.values()), runs.c.state != State.SUCCEEDED
            if not reading.select(connection, *unmet, limit=1):
                self._queues.dispatch(connection, dependent.id, dependent.queue)

    def _discard(self, keys: list[str]) -> None:
        with suppress(KinemapError):  # `kinemap gc` gets what is left
            self._store.objects.delete(keys)


def _is_attempt(run: RunRecord) -> sa.ColumnElement[bool]:
    return (runs.c.id == run.id) & (runs.c.attempt == run.attempt)


def _is_current(run: RunRecord) -> sa.ColumnElement[bool]:
    """An attempt that was given up for dead may still publish, until the next one begins."""
    return _is_attempt(run) & runs.c.state.in_(DISPATCHED)
