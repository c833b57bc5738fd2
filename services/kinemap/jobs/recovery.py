"""Finds the runs that nobody is working on, and queues them again.

One rule covers a dead or frozen worker, a failed attempt worth repeating, and a restored backup: an unfinished run
needs a DBOS workflow that is either waiting on a queue with a live listener, or running on a live worker.
"""

import logging
from collections.abc import Set

import sqlalchemy as sa
from dbos import DBOS, WorkflowStatus

from kinemap.jobs import roster
from kinemap.jobs.queues import Queues
from kinemap.store.run import DISPATCHED
from kinemap.store.store import Store
from kinemap.store.tables import runs, workers

FORGET_SECONDS = 3600  # how long a silent worker's private queues are kept in case it wakes

logger = logging.getLogger(__name__)


def adopt_stranded_runs(store: Store, queues: Queues, post: roster.Post, dropped: Set[str]) -> None:
    """`dropped` are workflows that DBOS's tables give to this worker, but that it is not running."""
    # In this order, whatever starts between two reads is seen as alive.
    with store.database.connect() as connection:
        query = sa.select(runs.c.id, runs.c.service, runs.c.queue, runs.c.workflow_id).order_by(runs.c.number)
        unfinished = connection.execute(
            query.where(runs.c.state.in_(DISPATCHED), runs.c.service.in_(post.services))
        ).all()
    if not unfinished:
        return
    active = _workflows("ENQUEUED", "PENDING")
    alive = roster.alive(store) | {post.id: post.queues}
    heard = {queue for listened in alive.values() for queue in listened}
    tended = {
        workflow.workflow_id
        for workflow in active
        if (workflow.executor_id in alive if workflow.status == "PENDING" else workflow.queue_name in heard)
    }
    for run in (run for run in unfinished if run.workflow_id not in tended or run.workflow_id in dropped):
        with store.database.exclusive() as connection:
            unchanged = runs.c.id == run.id, runs.c.workflow_id == run.workflow_id, runs.c.state.in_(DISPATCHED)
            if connection.scalar(sa.select(runs.c.id).where(*unchanged)):
                queue = run.queue if run.queue in post.queues else post.adoption_queue_for(run.service)
                queues.dispatch(connection, run.id, queue)
                logger.info("run queued again", extra={"run_id": run.id})


def taken_by(post: roster.Post) -> set[str]:
    """The workflows that this worker has taken from its queues, according to DBOS's tables."""
    taken = DBOS.list_workflows(status="PENDING", executor_id=post.id, load_input=False, load_output=False)
    return {workflow.workflow_id for workflow in taken}


def tidy(store: Store) -> None:
    """Removes from DBOS's tables what no unfinished run or live worker needs."""
    known = _workflows()
    alive = roster.alive(store)
    with store.database.exclusive() as connection:
        needed = set(connection.scalars(sa.select(runs.c.workflow_id).where(runs.c.state.in_(DISPATCHED))))
        long_gone = sa.delete(workers).where(workers.c.expires < store.database.now - FORGET_SECONDS)
        gone = connection.execute(long_gone.returning(workers.c.id, workers.c.queues)).all()
    needed |= {flow.workflow_id for flow in known if flow.status == "PENDING" and flow.executor_id in alive}
    if spent := [workflow.workflow_id for workflow in known if workflow.workflow_id not in needed]:
        DBOS.delete_workflows(spent)
    for queue in (queue for worker in gone for queue in worker.queues if queue.startswith(worker.id)):
        DBOS.delete_queue(queue)


def _workflows(*statuses: str) -> list[WorkflowStatus]:
    return DBOS.list_workflows(status=list(statuses) or None, load_input=False, load_output=False)
