"""PostgreSQL and the object store are killed, and come back."""

from contextlib import ExitStack, contextmanager

import pytest

from kinemap import Client
from kinemap.client.runs import result_of
from kinemap.core.errors import Unavailable
from kinemap.jobs import roster
from kinemap.v1.embedding_pb2 import SpaceSummary
from tests.processes import ServerProcess, eventually, is_gone
from tests.rig import Rig, publisher

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def team(team_storage, tmp_path_factory):
    """Two workers, either of which might take the other for dead."""
    with ExitStack() as cleanup:
        rig = Rig(team_storage.fresh(), tmp_path_factory.mktemp("team"), cleanup)
        for _ in range(2):
            rig.serve(KINEMAP_WORKER_TIMEOUT_SECONDS=10)  # a commit on a busy disk can hold up a heartbeat
        eventually(lambda: len(roster.alive(rig.store)) == 2)  # a server answers before its worker has started
        yield rig


@contextmanager
def outage(storage, *services):
    containers = [storage.compose[service] for service in services]
    for container in containers:
        container.kill()
    try:
        yield
    finally:
        for container in containers:
            container.start()
        for container in containers:
            container.wait_until_ready()


def test_runs_outlive_postgresql_without_being_repeated(team, team_storage):
    done = team.trick()
    finishing, continuing = team.hold(), team.hold()
    waiting = team.relay(finishing.run, wait=False)
    pids = finishing.started(), continuing.started()

    with outage(team_storage, "postgres"):
        finishing.release()
        eventually(lambda: is_gone(pids[0]))  # its result has nowhere to go yet
        with pytest.raises(Unavailable, match="the database is not available"):
            team.trick()
        eventually(lambda: team.server.log.read_text().count("upkeep failed") > 16)  # past the heartbeats' timeout

    assert result_of(team.client.wait(waiting), SpaceSummary).notes == [str(pids[0])]
    continuing.release()
    finished = [team.client.wait(held.run) for held in (finishing, continuing)]
    assert [(run.attempt, publisher(run)) for run in finished] == [(1, pid) for pid in pids]
    assert team.client.get_run(done) == done


def test_runs_and_their_files_outlive_the_object_store(team, team_storage):
    done = team.trick()
    held = team.hold()
    waiting = team.relay(held.run, wait=False)
    held.started()

    with outage(team_storage, "objects"):
        held.release()
        held.started(attempt=2)  # the first could not store its files
        assert "the object store is not available" in team.server.log.read_text()

    assert result_of(team.client.wait(waiting), SpaceSummary).notes == [str(publisher(team.client.wait(held.run)))]
    assert result_of(team.relay(done), SpaceSummary).notes == [str(publisher(done))]


def test_warm_queries_need_neither(team_storage, tmp_path):
    (tmp_path / "words.vec").write_text("3 2\nup 0 1\nnorth 0.1 1\neast 1 0\n")
    with ExitStack() as cleanup:
        server = ServerProcess(team_storage.fresh(), tmp_path / "log", "embedding", "query", "runs")
        cleanup.callback(server.kill)
        client = cleanup.enter_context(Client(server=server.address))
        client.import_vectors(tmp_path / "words.vec", name="words")
        answer = client.nearest("words", "up")
        assert answer[0].token == "north"

        def heartbeats_have_failed():
            assert client.nearest("words", "up") == answer
            return server.log.read_text().count("upkeep failed") > 2

        with outage(team_storage, "postgres", "objects"):
            eventually(heartbeats_have_failed)  # seconds, in which the name is looked up again several times
        assert client.nearest("words", "up") == answer
