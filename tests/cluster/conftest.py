from contextlib import ExitStack

import pytest

from tests.rig import Rig
from tests.stack.cluster import Cluster

LIMITS = {"KINEMAP_JOB_MEMORY_MB": 900, "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "8s"}


@pytest.fixture(scope="session")
def standing(team_storage, tmp_path_factory):
    """A server of tricks, and a cluster of two workers with one thread each."""
    with ExitStack() as cleanup:
        rig = Rig(team_storage.fresh(), tmp_path_factory.mktemp("cluster"), cleanup)
        cluster = Cluster(team_storage.compose, rig.variables | LIMITS)
        for _ in range(2):
            cluster.add_worker("--nthreads=1")
        rig.variables |= cluster.variables
        rig.serve()
        yield rig, cluster


@pytest.fixture
def cluster(standing):
    standing[1].restore()
    return standing[1]


@pytest.fixture
def rig(standing, cluster):
    return standing[0]
