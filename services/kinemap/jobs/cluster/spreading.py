"""A job's pieces as tasks. The job's process is their client, so the scheduler drops them when it ends."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from typing import Any

from distributed import KilledWorker, as_completed
from distributed.comm import CommClosedError

from kinemap.core.errors import Outage, Unavailable, explain
from kinemap.jobs.cluster import admission, tasks
from kinemap.jobs.job import Files, Item, Job
from kinemap.jobs.order import MOST_KILLS, Failure, Order, Piece, killed_too_often
from kinemap.store.run import Outcome

_connected = cache(admission.connect)


@contextmanager
def client_for(order: Order) -> Iterator[Any]:
    """The loss of the scheduler is an outage, which counts nothing against the run."""
    client = _connected(str(order.cluster))
    try:
        if client.status != "running":  # it would keep the tasks to itself
            raise CommClosedError
        yield client
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise Outage("the cluster's scheduler is not available") from error
        if explain(error):
            raise
        # As when a worker leaves in mid-task. The next attempt takes over the pieces that are done.
        raise Unavailable(f"a task of the cluster failed with {type(error).__name__}; see its workers' logs") from error


def spread(order: Order, work: Callable[[Item, Job], None], items: Mapping[str, Item]) -> Iterator[tuple[str, Files]]:
    """In the order in which they end. Dask repeats a piece whose worker is lost, and this one whose process is."""
    task = tasks.Task(order.run.id, order.run.attempt, f"{work.__module__}:{work.__name__}")
    names: dict[str, str] = {}
    tries: Counter[str] = Counter()

    def submit(name: str) -> Any:
        tries[name] += 1
        names[key := f"{name}-{task.run_id}-{task.attempt}-{tries[name]}"] = name
        return client.submit(tasks.piece, task, Piece(name, pickle.dumps(items[name])), key=key)

    with client_for(order) as client:
        pending = as_completed([submit(name) for name in items], loop=client.loop)
        for future in pending:
            name, ending = names[future.key], _ending(future)
            future.release()  # or Dask would compute it again if its worker were lost
            if isinstance(ending, Outcome):
                yield name, ending.artifacts
            elif type(ending.error) is Unavailable and tries[name] < MOST_KILLS:
                pending.add(submit(name))
            else:
                raise killed_too_often(ending) if ending.killed else ending.error


def _ending(future: Any) -> Outcome | Failure:
    try:
        ending: Outcome | Failure | None = future.result()
    except KilledWorker:
        return Failure(Unavailable("the workers that computed a piece of the job were killed"), killed=True)
    return ending or Failure(Unavailable("the worker that computed a piece of the job has left"))
