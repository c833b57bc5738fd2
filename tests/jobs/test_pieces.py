"""Without a cluster, a job's pieces run in turn."""

import os
import signal

import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput
from kinemap.v1.embedding_pb2 import SpaceSummary
from tests.processes import eventually


def test_a_later_attempt_takes_over_the_pieces_that_are_done(shared):
    job, (done, held) = shared.spread("succeed", "hold")
    os.kill(first := held.started(), signal.SIGKILL)
    second = held.started(2)
    held.release()

    run = shared.client.wait(job.run)
    assert done.pids() == [first]
    assert result_of(run, SpaceSummary).notes == [str(first), str(second)]
    published = [blob.key for blob in shared.store.find(run.id).artifacts.values()]
    assert len(published) == 1
    eventually(lambda: shared.files(run) == published)


def test_a_piece_s_refusal_is_the_run_s_and_leaves_no_files(shared):
    job, _ = shared.spread("succeed", "refuse")
    with pytest.raises(InvalidInput, match=str(job.folder)):
        shared.client.wait(job.run)
    eventually(lambda: shared.files(job.run) == [])
