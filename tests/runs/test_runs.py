"""Submitting, listing and watching."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kinemap import __version__
from kinemap.core import limits
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.jobs.launcher import Launcher
from kinemap.jobs.roster import Duties
from kinemap.jobs.submission import Submitter
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1.common_pb2 import RUN_STATE_SUCCEEDED
from kinemap.v1.embedding_pb2 import ImportSpaceRequest, TrainSpaceRequest
from tests import tricks
from tests.processes import eventually


def test_a_run_records_how_it_was_made(shared, name):
    first = shared.trick(name=name)
    run = shared.relay(first, seed=7)
    assert (run.kind, run.seed, dict(run.inputs), run.progress) == ("relay", 7, {"log": first.id}, 1)
    assert run.versions["kinemap"] == __version__
    assert run.metrics["peak_memory_bytes"] > 1e6
    assert [artifact.name for artifact in run.artifacts] == ["log.npz"]
    assert run.create_time.ToDatetime() <= run.start_time.ToDatetime() <= run.end_time.ToDatetime()


def test_an_input_named_by_name_is_pinned_to_its_id(shared, name):
    first = shared.trick(name=name)
    request = TrainSpaceRequest()
    shared.client.submit(TrainSpaceRequest(log=name)).request.Unpack(request)
    assert request.log == first.id


def test_a_repeated_request_id_makes_one_run(shared, name):
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: shared.trick(name=name, request_id=name), range(8)))
    assert [run.id for run in shared.client.list_runs(name=name)] == list({run.id for run in runs})
    with pytest.raises(InvalidInput, match="already used"):
        shared.relay(runs[0], request_id=name)


def test_watch_streams_progress_to_the_end(shared):
    held = shared.hold()
    with closing(shared.client.watch(held.run)) as updates:
        assert next(run for run in updates if run.step == "holding").progress == 0.25
        held.release()
        assert list(updates)[-1].state == RUN_STATE_SUCCEEDED


def test_a_job_that_compiles_says_so_and_keeps_its_progress(shared, tmp_path):
    run = shared.trick(f"compile {tmp_path}", wait=False)
    eventually(lambda: shared.client.get_run(run).step == "compiling part 2, which only a first run needs")
    assert shared.client.get_run(run).progress == 0.5
    (tmp_path / "go").touch()
    assert shared.client.wait(run).state == RUN_STATE_SUCCEEDED


def test_lists_are_filtered_and_paged_even_as_runs_arrive(shared, name):
    ids = [shared.trick(name=name).id for _ in range(4)]
    shared.client.cancel(cancelled := shared.hold(name=name).run)
    assert [run.id for run in shared.client.list_runs(name=name, state="cancelled")] == [cancelled.id]
    assert list(shared.client.list_runs(name=name, kind="relay")) == []

    request = pb.ListRunsRequest(name=name, state=RUN_STATE_SUCCEEDED, page_size=2)
    first = shared.client._runs.ListRuns(request)
    shared.trick(name=name)
    request.page_token = first.next_page_token
    second = shared.client._runs.ListRuns(request)
    assert ([run.id for run in [*first.runs, *second.runs]], second.next_page_token) == (ids[::-1], "")


def test_a_full_queue_refuses_more(rig, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_RUNS", 2)
    submitter = Submitter(rig.store, {"runs": tricks.services()[0].kinds}, Launcher(rig.store, Duties([], False, {})))
    for _ in range(2):
        submitter.submit(ImportSpaceRequest())
    with pytest.raises(LimitExceeded, match="unfinished runs"):
        submitter.submit(ImportSpaceRequest())
