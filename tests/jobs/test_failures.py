"""A job that goes wrong fails alone, and says why."""

import json
import re
from pathlib import Path

import pytest

from kinemap import KinemapError
from kinemap.core.errors import Cancelled, InvalidInput, LimitExceeded
from kinemap.v1.common_pb2 import RUN_STATE_CANCELLED, RUN_STATE_FAILED, RUN_STATE_SUCCEEDED
from tests.processes import eventually, is_gone


@pytest.mark.parametrize(
    ("trick", "status", "words"),
    [
        ("refuse line 3 is wrong", "INVALID_ARGUMENT", "line 3 is wrong"),
        ("refuse a\0b", "INVALID_ARGUMENT", r"a\\x00b"),
        ("raise oops", "INTERNAL", "KeyError"),
        ("segfault", "INTERNAL", "crashed with signal SIGSEGV"),
        ("hoard", "RESOURCE_EXHAUSTED", "700 MB of memory.*KINEMAP_JOB_MEMORY_MB"),
        ("fill", "RESOURCE_EXHAUSTED", "the disk is full"),
    ],
)
def test_a_failing_job_leaves_its_neighbour_running(shared, trick, status, words):
    neighbour = shared.hold()
    neighbour.started()
    run = shared.trick(trick, wait=False)
    with pytest.raises(KinemapError, match=words) as raised:
        shared.client.wait(run)
    neighbour.release()

    failed = shared.client.get_run(run)
    assert (raised.value.status, failed.state, failed.attempt) == (status, RUN_STATE_FAILED, 1)
    assert shared.files(failed) == []
    assert shared.client.wait(neighbour.run).attempt == 1


def test_a_job_that_is_killed_each_time_fails_soon_and_names_memory(shared):
    run = shared.trick("overreach", wait=False)
    with pytest.raises(LimitExceeded, match=r"was killed.*memory runs out"):
        shared.client.wait(run)
    assert shared.client.get_run(run).attempt == 3


def test_a_cancelled_job_leaves_no_temporary_files(shared):
    held = shared.hold()
    held.started()
    temporary = Path((held.folder / "temporary").read_text())
    assert temporary.is_dir() and temporary.is_relative_to(shared.store.settings.home)
    shared.client.cancel(held.run)
    eventually(lambda: not temporary.exists())


def test_a_job_that_misses_its_upload_once_it_is_cancelled_is_no_fault(shared):
    held = shared.hold("stumble")
    held.started()
    shared.client.cancel(held.run)
    held.release()

    def events():
        lines = shared.server.log.read_text().splitlines()
        return [json.loads(line)["event"] for line in lines if held.run.id in line]

    eventually(lambda: "attempt dropped" in events())
    assert events() == ["attempt started", "attempt dropped"]


def test_a_job_that_never_returns_is_stopped_at_its_time_limit(rig):
    rig.serve(KINEMAP_JOB_SECONDS=2)
    held = rig.hold()
    with pytest.raises(LimitExceeded, match="limit of 2 seconds"):
        rig.client.wait(held.run)
    eventually(lambda: all(map(is_gone, held.pids())))


def test_cancel_ends_the_process_and_the_runs_that_wait_for_it(shared):
    held = shared.hold()
    waiting = shared.relay(held.run, wait=False)
    pid = held.started()

    assert shared.client.cancel(held.run).state == RUN_STATE_CANCELLED
    eventually(lambda: is_gone(pid))
    with pytest.raises(Cancelled):
        shared.client.wait(waiting)


def test_cancel_leaves_a_finished_run_as_it_is(shared):
    assert shared.client.cancel(shared.trick()).state == RUN_STATE_SUCCEEDED


def test_a_failure_reaches_the_runs_that_wait_for_it(shared):
    first = shared.hold()
    second = shared.hold()
    first.started(), second.started()
    failing = shared.trick("refuse the file is empty", wait=False)  # queued behind the two
    last = shared.relay(shared.relay(failing, wait=False), wait=False)
    first.release(), second.release()
    with pytest.raises(InvalidInput, match="the file is empty"):
        shared.client.wait(last)


def test_logs_are_json_with_run_ids(shared):
    run = shared.trick()

    def events():
        lines = [json.loads(line) for line in shared.server.log.read_text().splitlines() if run.id in line]
        return [(line["event"], line["run_id"]) for line in lines]

    eventually(lambda: len(events()) == 2)
    assert events() == [("attempt started", run.id), ("run finished", run.id)]


@pytest.mark.parametrize("trick", ["refuse", "raise", "warn"])
def test_what_a_job_says_of_the_data_stays_out_of_the_log(shared, trick):
    run = shared.trick(f"{trick} Ann Lee, 4 Mill Lane", wait=False)
    *_, ended = shared.client.watch(run)
    assert trick == "warn" or "Mill Lane" in ended.error.message
    eventually(lambda: re.search(f"{run.id}.*run finished|run finished.*{run.id}", shared.server.log.read_text()))
    assert "Mill Lane" not in shared.server.log.read_text()
