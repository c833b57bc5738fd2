"""The main job in one call."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kinemap.core.errors import Cancelled, InvalidInput, NotFound, WrongState
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1 import world_pb2
from kinemap.v1.common_pb2 import TRUST_RELIABLE
from kinemap.v1.embedding_pb2 import TRAINER_SKIP_GRAM, TrainSpaceRequest
from tests import planted
from tests.processes import eventually


def simulated(**fields):
    log = pb.LogSource(simulate=world_pb2.SimulateLogRequest(simulation=world_pb2.Simulation(walks=3000)))
    world = world_pb2.GenerateWorldRequest(random=world_pb2.RandomWorld(names=world_pb2.NAMING_PAPER, connected=True))
    return pb.RunPipelineRequest(world=world, states=log, laws=log, **fields)


def test_two_logs_in_and_the_planted_dictionary_out(client, name):
    run = client.align(planted.state_log(), planted.law_log(), name=name)
    assert run.verdict.trust == TRUST_RELIABLE
    assert planted.confident(client.dictionary(name)) == planted.TRUTH

    stages = list(client.list_runs(parent=run))
    assert sorted(stage.kind for stage in stages) == ["import-log"] * 2 + ["train-space"] * 2
    assert not {stage.id for stage in stages} & {listed.id for listed in client.list_runs()}
    assert set(client.delete(name)) == {run.id, *(stage.id for stage in stages)}


@pytest.mark.parametrize("same_walks", [False, True])
def test_a_pipeline_can_start_from_a_generated_world(client, same_walks):
    run = client.run_pipeline(simulated(same_walks=same_walks), seed=3)
    rows = planted.confident(client.dictionary(run))
    assert len(rows) > 10
    assert all(law == f"{source}s{target}" for law, source, target in rows)

    states, laws = (list(client.log(run.inputs[field])) for field in ("states", "laws"))
    openings = [f"{sequence[0]}s{sequence[1]}" for sequence in states if len(sequence) > 1]
    assert (openings == [sequence[0] for sequence in laws]) == same_walks


def test_a_seed_repeats_a_pipeline_exactly(client):
    first, again, other = (client.run_pipeline(simulated(), seed=seed) for seed in (5, 5, 6))
    assert first.artifacts == again.artifacts != other.artifacts


def test_the_papers_method_trains_as_the_paper_did(workerless):
    _, client = workerless
    run = client.align(planted.state_log(), planted.law_log(), method="paper", wait=False)
    request = TrainSpaceRequest()
    client.get_run(run.inputs["law_space"]).request.Unpack(request)
    assert (request.training.trainer, request.training.dimensions) == (TRAINER_SKIP_GRAM, 10)

    client.cancel(run)
    with pytest.raises(Cancelled):
        client.wait(run)
    assert all(stage.HasField("end_time") for stage in client.list_runs(parent=run))


def test_a_bad_file_fails_the_pipeline_with_its_own_error(client, tmp_path, name):
    (tmp_path / "odd.csv").write_text("case,colour,size\n1,red,4\n1,blue,5\n")
    with pytest.raises(InvalidInput, match=r"odd\.csv.*'colour'"):
        client.align(planted.state_log(), tmp_path / "odd.csv", name=name)
    assert all(stage.HasField("end_time") for stage in client.list_runs(parent=name))


def test_inputs_are_checked_before_anything_is_stored(client, name):
    with pytest.raises(NotFound, match=r"no file 'missing\.csv', and no run"):
        client.align(planted.state_log(), "missing.csv", name=name)
    with pytest.raises(WrongState, match="has no log"):
        client.align(planted.state_log(), client.generate(), name=name)
    with pytest.raises(InvalidInput, match="laws is required"):
        client.run_pipeline(pb.RunPipelineRequest(states=pb.LogSource(run="any")), name=name)
    assert list(client.list_runs(name=name, include_stages=True)) == []


def test_moving_a_name_under_load_fails_no_query(client, name):
    client.align(planted.state_log(), planted.law_log(), name=name)
    answers, done = [], threading.Event()

    def ask():
        while not done.wait(0.005):
            answers.append(client.between(name, "New", "Assigned")[0].law)

    with ThreadPoolExecutor(4) as pool:
        askers = [pool.submit(ask) for _ in range(4)]
        try:
            eventually(lambda: answers)
            shouted = [[law.upper() for law in sequence] for sequence in planted.law_log()]
            client.align(planted.state_log(), shouted, name=name)
            eventually(lambda: "ASSIGN" in answers)
        finally:
            done.set()
    assert [asker.exception() for asker in askers] == [None] * 4
    assert set(answers) == {"assign", "ASSIGN"}


def test_a_client_sees_its_own_changes_to_a_name_at_once(client, tmp_path, name):
    for token in "first", "second":
        (tmp_path / "words.vec").write_text(f"2 2\nword 1 0\n{token} 1 1\n")
        client.import_vectors(tmp_path / "words.vec", name=name)
        assert client.nearest(name, "word")[0].token == token
    client.delete(name)
    with pytest.raises(NotFound):
        client.nearest(name, "word")
