"""Where a worker has its attempts computed: in its own children, or on a cluster."""

import importlib.util
from collections.abc import Iterable
from typing import Protocol

from kinemap.core.errors import InvalidInput
from kinemap.core.settings import Settings
from kinemap.jobs.attempts import Attempts
from kinemap.jobs.forkserver import ForkServer
from kinemap.jobs.order import Order
from kinemap.jobs.roster import Duties


class Executor(Protocol):
    slots: int  # attempts at once, for each queue
    first_step: str  # what a run shows until its job starts

    def preload(self, modules: Iterable[str]) -> None: ...

    def compute(self, order: Order) -> None: ...

    def close(self) -> None: ...


class LocalExecutor:
    first_step = ""

    def __init__(self, attempts: Attempts, slots: int) -> None:
        self.slots = slots
        self._attempts = attempts
        self._forks = ForkServer.obtain()

    def preload(self, modules: Iterable[str]) -> None:
        self._forks.preload(modules)

    def compute(self, order: Order) -> None:
        self._attempts.compute(order, self._forks)

    def close(self) -> None:
        self._forks.close()


def executor_for(settings: Settings, duties: Duties, attempts: Attempts) -> Executor:
    if not settings.cluster:
        return LocalExecutor(attempts, settings.job_slots)
    require_dask()
    from kinemap.jobs.cluster.executor import ClusterExecutor

    return ClusterExecutor(settings, attempts, patient=not duties.private)


def require_dask() -> None:
    if not importlib.util.find_spec("distributed"):
        raise InvalidInput("KINEMAP_CLUSTER needs Dask; install it with `pip install 'kinemap[cluster]'`")
