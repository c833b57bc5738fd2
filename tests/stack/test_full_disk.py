"""A home on a small file system that really fills. Mounting one needs root."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from kinemap import Client
from kinemap.core.errors import LimitExceeded
from tests.processes import ServerProcess

pytestmark = pytest.mark.stack

MEGABYTE = 1 << 20
FULL = "the disk is full"


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def client(storage, disk, tmp_path_factory):
    home = disk / type(storage).__name__
    with ExitStack() as cleanup:
        variables = storage.fresh() | {"KINEMAP_HOME": home}
        server = ServerProcess(variables, tmp_path_factory.mktemp("logs") / "log", "world", "embedding", "runs")
        cleanup.callback(shutil.rmtree, home)
        cleanup.callback(server.kill)
        yield cleanup.enter_context(Client(server=server.address))


@pytest.fixture
def leave(disk):
    """Fills the disk but for so many megabytes."""
    ballast = disk / "ballast"

    def fill(megabytes):
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes(max(0, shutil.disk_usage(disk).free - megabytes * MEGABYTE)))

    yield fill
    ballast.unlink()


@pytest.mark.parametrize("room", [0, 3, 6])
def test_an_upload_that_does_not_fit(client, leave, tmp_path, room):
    (tmp_path / "large").write_bytes(bytes(8 * MEGABYTE))
    leave(room)
    with pytest.raises(LimitExceeded, match=FULL):
        client.upload(tmp_path / "large")


def test_a_job_whose_result_does_not_fit_fails_and_leaves_room_for_the_next(client, leave):
    world = client.generate(states=20, sinks=0, connected=True)
    leave(3)
    with pytest.raises(LimitExceeded, match=FULL):
        client.simulate(world, "state", walks=100_000, min_length=20)
    assert client.simulate(world, "state", walks=10).artifacts


def test_a_submission_with_no_room_at_all_is_refused_or_fails(client, leave):
    leave(0)
    with pytest.raises(LimitExceeded, match=FULL):
        client.generate()
    leave(30)
    assert client.generate().artifacts
