"""An acknowledged run finishes, whatever happens to the processes around it."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import Unavailable
from kinemap.jobs import queues, roster
from kinemap.jobs.attempts import MOST_LOSSES
from kinemap.store.tables import runs
from kinemap.v1.common_pb2 import RUN_STATE_SUCCEEDED
from kinemap.v1.embedding_pb2 import SpaceSummary
from tests.processes import WITH_TRICKS, environment, eventually, is_gone
from tests.rig import publisher


@pytest.mark.parametrize("victim", ["job", "worker"])
def test_a_killed_process_costs_one_attempt(shared, victim):
    held = shared.hold()
    first = held.started()
    (psutil.Process(first) if victim == "job" else shared.server.worker).kill()

    second = held.started(attempt=2)
    eventually(lambda: is_gone(first))
    held.release()
    run = shared.client.wait(held.run)
    assert (run.attempt, publisher(run)) == (2, second)


def test_a_killed_forkserver_costs_nothing(shared):
    held = shared.hold()
    pid = held.started()
    psutil.Process(pid).parent().kill()
    held.release()
    assert publisher(shared.client.wait(held.run)) == pid
    assert shared.trick().state == RUN_STATE_SUCCEEDED


def test_a_run_that_keeps_losing_its_worker_fails_visibly(shared):
    held = shared.hold()
    pid = held.started()
    with shared.store.database.connect() as connection:
        connection.execute(runs.update().where(runs.c.id == held.run.id).values(losses=MOST_LOSSES - 1))
    shared.server.worker.kill()
    with pytest.raises(Unavailable, match=f"lost {MOST_LOSSES} times"):
        shared.client.wait(held.run)
    eventually(lambda: is_gone(pid))


def test_attempts_that_an_outage_ends_count_for_nothing(shared, tmp_path):
    assert shared.trick(f"outage {tmp_path}").attempt == 13 > MOST_LOSSES


def test_a_claim_that_its_worker_never_heard_of_is_queued_again(rig):
    """The database can go away between recording a claim and telling the worker so."""
    rig.serve(KINEMAP_JOB_SLOTS=1)
    held = rig.hold()
    held.started()
    queued = rig.trick(wait=False)
    (worker,) = eventually(lambda: roster.alive(rig.store))
    with rig.store.database.exclusive() as connection:
        queues.claim(rig.store.database, connection, queued.id, worker)

    eventually(lambda: "run queued again" in rig.server.log.read_text())
    held.release()
    assert (rig.client.wait(held.run).attempt, rig.client.wait(queued).attempt) == (1, 2)


def test_a_chain_resumes_at_the_interrupted_stage_after_the_whole_server_is_killed(rig):
    server = rig.serve()
    done = rig.trick()
    held = rig.hold()
    last = rig.relay(held.run, wait=False)
    held.started()
    server.kill()

    rig.serve()
    pid = held.started(attempt=2)
    held.release()
    assert result_of(rig.client.wait(last), SpaceSummary).notes == [str(pid)]
    assert rig.client.get_run(done) == done


def test_a_frozen_worker_that_wakes_publishes_nothing(rig):
    frozen = rig.serve().worker
    held = rig.hold()
    stale = psutil.Process(held.started())
    _freeze(frozen, rig.store.database)
    stale.suspend()

    rig.serve()
    current = held.started(attempt=2)
    held.release()
    finished = rig.client.wait(held.run)
    stale.resume()
    eventually(lambda: is_gone(stale.pid))  # it has stored its own files, and its result waits in the pipe
    assert len(rig.files(finished)) == 2
    frozen.resume()

    eventually(lambda: "attempt dropped" in rig.server.log.read_text())
    assert publisher(finished) == current
    assert rig.client.get_run(held.run) == finished
    rig.client.collect_garbage()
    assert rig.files(finished) == [f"runs/{finished.id}/2/log.npz"]


def test_sigterm_lets_a_job_finish_and_starts_no_other(rig):
    server = rig.serve(KINEMAP_JOB_SLOTS=1)
    held, queued = rig.hold(), rig.hold()
    pid = held.started()
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: "taking no more runs" in server.log.read_text())
    held.release()

    assert server.process.wait() == 0
    assert queued.pids() == []
    rig.serve()
    queued.release()
    assert publisher(rig.client.wait(held.run)) == pid
    assert rig.client.wait(queued.run).attempt == 1


def test_a_job_that_outlasts_the_drain_is_left_to_the_next_worker(rig):
    server = rig.serve(KINEMAP_DRAIN_SECONDS=1, KINEMAP_WORKER_TIMEOUT_SECONDS=3600)
    held = rig.hold()
    first = held.started()
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait() == 0
    eventually(lambda: is_gone(first))

    held.release()
    command = [*WITH_TRICKS, "runs", "watch", held.run.id]  # a command's own worker adopts it
    subprocess.run(command, env=environment(rig.variables), check=True, stdout=sys.stderr)
    assert rig.store.find(held.run.id).attempt == 2


def _freeze(process, database):
    """On SQLite a process frozen in mid-write stops everyone, which no program can help: catch it between writes."""
    process.suspend()
    while database.is_sqlite:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        try:
            with closing(sqlite3.connect(database.engine.url.database, timeout=0.5)) as connection:
                return connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            process.resume()
            process.suspend()
    return None
