"""Attempts and pieces on a real scheduler and workers, on PostgreSQL and S3."""

import json
import os
import signal
import subprocess
from contextlib import closing

import dask
import psutil
import pytest

from kinemap import KinemapError
from kinemap.client.runs import result_of
from kinemap.core.errors import LimitExceeded
from kinemap.jobs.attempts import Attempts
from kinemap.jobs.cluster.executor import ClusterExecutor
from kinemap.v1.embedding_pb2 import SpaceSummary
from tests.processes import KINEMAP, ROOT, environment, eventually, is_gone
from tests.rig import publisher
from tests.storage import settings_from

pytestmark = pytest.mark.cluster


def test_a_job_runs_on_a_worker_reports_its_progress_and_can_be_cancelled(rig, cluster):
    held = rig.hold()
    pid = held.started()
    assert cluster.worker_of(pid)
    assert rig.server.worker.children() == []
    eventually(lambda: rig.client.get_run(held.run).progress == 0.25)
    rig.client.cancel(held.run)
    eventually(lambda: is_gone(pid))


def test_a_command_aligns_on_the_cluster_as_it_does_alone(rig, tmp_path):
    def aligned(variables):
        files = ROOT / "examples/statuses.csv", ROOT / "examples/audit.csv"
        for words in ("align", *files, "--name", "t"), ("export", "cases", "t", "--out", tmp_path / "cases.csv"):
            subprocess.run([*KINEMAP, *words], env=environment(variables), check=True, capture_output=True)
        return (tmp_path / "cases.csv").read_text()

    on_the_cluster = aligned(rig.variables)
    assert on_the_cluster.count("\n") > 100
    assert on_the_cluster == aligned({"KINEMAP_HOME": tmp_path / "home"})
    workers_logs = "".join(log.read_text() for log in rig.store.settings.home.parent.glob("worker-*/log"))
    assert rig.client.get_run("t").id in workers_logs


@pytest.mark.parametrize("in_a_piece", [False, True])
@pytest.mark.parametrize(
    ("trick", "words"),
    [
        ("raise", "KeyError"),
        ("segfault", "crashed with signal SIGSEGV"),
        ("hoard", "900 MB of memory"),
        ("overreach", "was killed.*memory runs out"),
    ],
)
def test_a_failure_ends_the_run_and_no_worker(rig, cluster, trick, words, in_a_piece):
    run = rig.spread("succeed", trick)[0].run if in_a_piece else rig.trick(trick, wait=False)
    with pytest.raises(KinemapError, match=words):
        rig.client.wait(run)
    assert all(worker.is_running for worker in cluster.workers)
    eventually(lambda: rig.files(run) == [])


def test_a_job_is_stopped_at_its_worker_s_own_time_limit(rig, cluster):
    busy = rig.hold(), rig.hold()
    for held in busy:
        held.started()
    strict = cluster.add_worker("--nthreads=1", KINEMAP_JOB_SECONDS=2)
    try:
        with pytest.raises(LimitExceeded, match="limit of 2 seconds"):
            rig.client.wait(rig.hold().run)
    finally:
        cluster.remove(strict)
        for held in busy:
            held.release()
    assert [rig.client.wait(held.run).attempt for held in busy] == [1, 1]


def test_a_run_waits_for_a_free_worker_and_can_be_cancelled_meanwhile(rig):
    busy = rig.hold(), rig.hold()
    for held in busy:
        held.started()
    third, fourth = rig.hold(), rig.hold()
    rig.client.cancel(third.run)
    for held in *busy, fourth:
        held.release()
        assert rig.client.wait(held.run).attempt == 1
    assert third.pids() == []


def test_pieces_use_every_worker_and_end_with_their_run(rig, cluster):
    job, pieces = rig.spread("hold", "hold")
    pids = [piece.started() for piece in pieces]
    assert {cluster.worker_of(pid) for pid in pids} == set(cluster.workers)
    rig.client.cancel(job.run)
    eventually(lambda: all(map(is_gone, [*pids, *job.pids()])))


@pytest.mark.parametrize("has_the_job", [False, True])
def test_a_killed_worker_costs_only_its_part(rig, cluster, has_the_job):
    job, pieces = rig.spread("hold", "hold", "hold")
    done = eventually(lambda: [piece for piece in pieces if piece.pids()])[0]
    done.release()
    held = [piece for piece in pieces if piece is not done]
    hosts = {cluster.worker_of(piece.started()): piece for piece in held}
    (victim,) = (worker for worker in hosts if (worker is cluster.worker_of(job.started())) == has_the_job)
    victim.kill()
    for piece in held:
        piece.release()

    run = rig.client.wait(job.run)
    assert run.attempt == 1 + has_the_job
    assert (len(done.pids()), len(hosts[victim].pids())) == (1, 2)
    assert all(int(pid) in piece.pids() for pid, piece in zip(result_of(run, SpaceSummary).notes, pieces, strict=True))


def test_a_worker_that_freezes_is_replaced_and_publishes_nothing(rig, cluster):
    held = rig.hold()
    first = held.started()
    worker = psutil.Process(first).parent().parent()
    worker.suspend()
    second = held.started(2)
    held.release()
    run = rig.client.wait(held.run)
    assert (run.attempt, publisher(run)) == (2, second)
    eventually(lambda: is_gone(worker.pid) and is_gone(first))


def test_a_worker_that_is_stopped_counts_nothing_against_its_run(rig, cluster):
    held = rig.hold()
    worker = cluster.worker_of(held.started())
    os.kill(worker.process.pid, signal.SIGTERM)
    held.started(2)
    held.release()
    assert rig.store.find(rig.client.wait(held.run).id).losses == 0
    worker.process.wait()


def test_after_a_killed_scheduler_the_run_is_taken_up_again(rig, cluster):
    job, (done, held) = rig.spread("succeed", "hold")
    held.started()
    eventually(lambda: rig.client.get_run(job.run).progress == 0.5)
    cluster.scheduler.kill()
    eventually(lambda: not any(worker.is_running for worker in cluster.workers))
    later = rig.trick(wait=False)
    cluster.restore()
    held.release()
    assert result_of(rig.client.wait(job.run), SpaceSummary).notes == [str(done.started()), str(held.started(2))]
    assert rig.client.wait(later).attempt == 1


def test_a_client_that_stalls_in_reconnecting_is_replaced(rig, cluster):
    """As Dask's does now and then, when its TLS handshake meets a dying scheduler."""
    ours = cluster.variables["DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT"]
    with dask.config.set({"distributed.comm.tls.ca-file": ours, "distributed.comm.tls.client.cert": ours}):
        executor = ClusterExecutor(settings_from(rig.variables), Attempts(rig.store), patient=False)
        with closing(executor):
            (stalled := executor._client).status = "connecting"
            eventually(lambda: executor._client not in (None, stalled) and executor.slots)


def test_a_command_with_another_database_is_told_so(cluster, tmp_path):
    variables = environment(cluster.variables | {"KINEMAP_HOME": tmp_path})
    ended = subprocess.run([*KINEMAP, "generate"], env=variables, capture_output=True, text=True)
    assert ended.returncode == 1 and "the same KINEMAP_DATABASE_URL" in " ".join(ended.stderr.split())


def test_a_worker_of_another_version_is_refused_by_name(cluster, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import kinemap\nkinemap.__version__ = '0.0.1'\n")
    stranger = cluster.add_worker("--name=old-box", PYTHONPATH=tmp_path)
    stranger.process.wait()
    cluster.remove(stranger)
    for container in stranger, cluster.scheduler:
        assert "worker old-box is refused: it has kinemap 0.0.1" in container.log.read_text()
    assert json.loads(cluster.page("json/counts.json"))["workers"] == 2
