from contextlib import ExitStack

import pytest

from tests.jobs.rig import Rig


@pytest.fixture
def rig(storage, tmp_path):
    with ExitStack() as cleanup:
        yield Rig(storage.fresh(), tmp_path, cleanup)


@pytest.fixture(scope="module")
def shared(storage, tmp_path_factory):
    """One server, for the tests that leave it standing."""
    with ExitStack() as cleanup:
        rig = Rig(storage.fresh(), tmp_path_factory.mktemp("shared"), cleanup)
        rig.serve(KINEMAP_JOB_MEMORY_MB=700)
        yield rig
