"""One numbered attempt at a run, from claiming it to publishing it."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

import sqlalchemy as sa

from kinemap.core.errors import KinemapError, Outage, Unavailable, explain
from kinemap.core.progress import WAITING_FOR_STORE
from kinemap.jobs import queues
from kinemap.jobs.forkserver import ForkServer
from kinemap.jobs.order import MOST_KILLS, Failure, Order, ProgressReport, failure_of, killed_too_often
from kinemap.jobs.pieces import pieces_prefix
from kinemap.jobs.roster import Duties
from kinemap.jobs.supervision import supervise
from kinemap.store import lifecycle, reading, uploads
from kinemap.store.run import DISPATCHED, UNFINISHED, Outcome, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import runs

MOST_LOSSES = 10
RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Attempts:
    """If `compute` returns with the run unfinished, for any reason, `recovery` queues it again and counts a loss."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.abandon = threading.Event()  # set to give up every attempt under way

    def claim(self, queue: str, duties: Duties, step: str) -> Order | None:
        """The next attempt from a queue. A run that cannot be attempted fails here, and holds up no other."""
        run_id = None
        try:
            with self._store.database.exclusive() as connection:
                if (run_id := queues.oldest(connection, queue, duties.work)) is None:
                    return None
                run = queues.claim(self._store.database, connection, run_id, duties.id, step)
                if run.losses < MOST_LOSSES:
                    return self.order_for(connection, run, duties.work[run.kind])
            error: KinemapError = Unavailable(
                f"its worker was lost {MOST_LOSSES} times, as when a container is killed for memory;"
                " see the workers' logs"
            )
        except Exception as fault:
            if run_id is None or explain(fault):
                raise
            logger.exception("claim failed", extra={"run_id": run_id})
            error = failure_of(fault, "starting the job").error
        with self._store.database.exclusive() as connection:
            spent = lifecycle.abort(self._store, connection, run_id, error)
        self._discard(spent)
        return None

    def order_for(self, connection: sa.Connection, run: RunRecord, work: str) -> Order:
        given = reading.sources(connection, run), uploads.of_run(connection, run.id)
        return Order(self._store.objects.location, run, work, *given)

    def compute(self, order: Order, forks: ForkServer, on_spreading: Callable[[], None] = lambda: None) -> None:
        """`on_spreading` is called once, when the job begins to wait for pieces."""
        has_pieces = False

        def report(step: ProgressReport) -> bool:
            nonlocal has_pieces
            if step.has_pieces and not has_pieces:
                has_pieces = True
                on_spreading()
            return self._report(order.run, step)

        logger.info("attempt started", extra=_context(order.run))
        ending = self._supervise(order, forks, report)
        self.finish(order.run, ending)
        if has_pieces:
            self._discard_pieces(order.run)

    def compute_piece(self, order: Order, forks: ForkServer) -> Outcome | Failure | None:
        """Under the same limits as a job, and for as long as its attempt is the latest."""
        ending = self._supervise(order, forks, lambda _: self.goes_on(is_current(order.run)))
        if isinstance(ending, Failure):
            self._log_failure(ending, _context(order.run))
        return ending

    def finish(self, run: RunRecord, ending: Outcome | Failure | None) -> None:
        context = _context(run)
        if isinstance(ending, Failure):
            if ending.killed:
                ending = self._count_kill(run, ending)
            self._log_failure(ending, context)
            if type(ending.error) is Unavailable and run.losses + 1 < MOST_LOSSES:
                return
        try:
            published = ending is not None and self._publish_patiently(run, ending)
        except Exception as error:  # computing it again would end the same way
            self._log_failure(failure := failure_of(error, "publishing the result"), context)
            self._publish_patiently(run, failure)
            published = False
        logger.info("run finished" if published else "attempt dropped", extra=context)
        if isinstance(ending, Outcome) and not published and not self.abandon.is_set():
            own = f"runs/{run.id}/{run.attempt}/"  # the files of its pieces, and of a run before it, are shared
            self._discard([blob.key for blob in ending.artifacts.values() if blob.key.startswith(own)])

    def hand_back(self, which: sa.ColumnElement[bool]) -> None:
        """For a worker that stops in good order, which is no fault of its runs."""
        with self._store.database.exclusive() as connection:
            queues.hand_back(connection, which)

    def goes_on(self, which: sa.ColumnElement[bool]) -> bool:
        """Whether a run still meets the condition."""
        if self.abandon.is_set():
            return False
        try:
            with self._store.database.connect() as connection:
                return connection.scalar(sa.select(runs.c.id).where(which)) is not None
        except KinemapError:
            return True  # work goes on while the database is away

    def _supervise(
        self, order: Order, forks: ForkServer, report: Callable[[ProgressReport], bool]
    ) -> Outcome | Failure | None:
        last_outage = ""

        def still_wanted(step: ProgressReport) -> bool:
            nonlocal last_outage
            if step.outage and not last_outage:
                logger.warning("the run waits, as %s", step.outage, extra={"run_id": order.run.id})
            last_outage = step.outage
            return report(step)

        try:
            ending = supervise(forks, order, self._store.settings, still_wanted)
        except OSError as error:
            return Failure(explain(error) or Unavailable(f"the job could not start: {error}"))
        except Exception as error:
            return failure_of(error, "following the job")
        # A run that has ended loses its uploads, and a job that then misses them is not at fault.
        return None if isinstance(ending, Failure) and not self.goes_on(is_current(order.run)) else ending

    def _log_failure(self, failure: Failure, context: Mapping[str, object]) -> None:
        """A message may quote the user's data, and so stays with the run, unless it is about the machinery."""
        words = {"error": str(failure.error)} if isinstance(failure.error, Unavailable) else {}
        logger.info("attempt failed", extra={**context, "status": failure.error.status, **words})
        if failure.trace:
            logger.error("%s", failure.trace, extra=context)

    def _count_kill(self, run: RunRecord, failure: Failure) -> Failure:
        with suppress(KinemapError), self._store.database.connect() as connection:
            connection.execute(sa.update(runs).where(is_current(run)).values(kills=run.kills + 1))
        return failure if run.kills + 1 < MOST_KILLS else Failure(killed_too_often(failure))

    def _report(self, run: RunRecord, step: ProgressReport) -> bool:
        """Stores progress, and says whether this attempt should go on."""
        if self.abandon.is_set():
            return False
        try:
            with self._store.database.connect() as connection:
                text = WAITING_FOR_STORE if step.outage else lifecycle.storable(step.text)
                progress = {"progress": step.share, "step": text}
                return bool(connection.execute(sa.update(runs).where(is_current(run)).values(progress)).rowcount)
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
            if not reading.select(connection, is_current(run)):
                # A commit whose reply was lost has published this very attempt, and its files must stay.
                return bool(reading.select(connection, is_attempt(run), runs.c.state == State.SUCCEEDED))
            if isinstance(ending, Failure) and isinstance(ending.error, Outage):
                queues.hand_back(connection, is_attempt(run))
                return False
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
                queues.dispatch(connection, dependent.id, dependent.queue)

    def _discard_pieces(self, run: RunRecord) -> None:
        """Once the run has ended, as until then a later attempt can use them."""
        with suppress(KinemapError):
            with self._store.database.connect() as connection:
                found = reading.select(connection, runs.c.id == run.id)
            if not any(latest.state in UNFINISHED for latest in found):
                kept = {blob.key for latest in found for blob in latest.artifacts.values()}
                self._discard(sorted(self._store.objects.list(pieces_prefix(run)).keys() - kept))

    def _discard(self, keys: list[str]) -> None:
        with suppress(KinemapError):  # `kinemap gc` gets what is left
            self._store.objects.delete(keys)


def _context(run: RunRecord) -> dict[str, object]:
    return {"run_id": run.id, "kind": run.kind, "attempt": run.attempt}


def is_attempt(run: RunRecord) -> sa.ColumnElement[bool]:
    return (runs.c.id == run.id) & (runs.c.attempt == run.attempt)


def is_current(run: RunRecord) -> sa.ColumnElement[bool]:
    """An attempt that was given up for dead may still publish, until the next one begins."""
    return is_attempt(run) & runs.c.state.in_(DISPATCHED)
