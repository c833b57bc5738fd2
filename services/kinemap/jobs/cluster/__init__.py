"""Attempts and their pieces on Dask. Start the scheduler and each worker with `--preload kinemap.jobs.cluster`.

A task names a run and an attempt. Its worker reads the rest from the database, with settings of its own.
"""

from typing import Any


def dask_setup(server: Any) -> None:
    from distributed import Scheduler

    from kinemap.jobs.cluster import admission, tasks

    if isinstance(server, Scheduler):
        admission.guard(server)
    else:
        tasks.join(server)
        admission.declare(server)
