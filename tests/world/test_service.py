import re
from itertools import pairwise

import numpy as np
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput, LimitExceeded, WrongState
from kinemap.v1.world_pb2 import Clock, LogSummary, WorldSummary


@pytest.fixture(scope="module")
def world(client):
    return client.generate(states=12, names="paper", seed=3)


def test_two_runs_with_one_seed_record_the_same_walks(client, world):
    assert result_of(world, WorldSummary).transitions == 25
    states, laws, other = (
        client.log(client.simulate(world, level, walks=50, clock=Clock(), seed=seed))
        for level, seed in (("state", 1), ("law", 1), ("law", 2))
    )
    assert [[f"{a}s{b}" for a, b in pairwise(walk)] for walk in states] == list(laws) != list(other)
    assert np.isin(laws.times, states.times).all()


def test_lists_are_imported_exactly(client, tmp_path):
    sequences = [["NA", "007", " a,b "], ["é\n", "NA"]]
    run = client.import_log(iter(sequences))
    assert list(client.log(run)) == sequences
    client.export_log(run, tmp_path / "log.jsonl.gz")
    assert list(client.log(client.import_log(tmp_path / "log.jsonl.gz"))) == sequences
    with pytest.raises(InvalidInput, match="sequence 2 is not a list"):
        client.import_log([["a"], "abc"])


def test_import_log_reports_what_it_read_and_skipped(kinemap, client, name, tmp_path):
    (tmp_path / "log.csv").write_text("n;what\n1;a\n2;b\n1;\n1;c\n")
    refused = kinemap("import", "log", tmp_path / "log.csv", "--name", name)
    assert refused.code == 1
    assert "'what'" in refused.err
    printed = kinemap("import", "log", tmp_path / "log.csv", "--name", name, "--case", "n", "--event", "what", "--json")
    assert [printed.json[key] for key in ("sequences", "events", "vocabulary")] == [2, 3, 3]
    assert [skipped["count"] for skipped in printed.json["skipped"]] == [1]
    assert "event from 'what'" in printed.err
    assert re.search(r"Skipped .*: 1\.", printed.err)
    assert list(client.log(name)) == [["a", "c"], ["b"]]


def test_commands_from_a_preset_through_files_to_a_log(kinemap, client, name, tmp_path):
    made = kinemap("generate", "--preset", "tickets", "--name", name, "--json").json
    assert kinemap("export", "world", name, "--out", tmp_path / "desk.dot").code == 0
    read = kinemap("import", "world", tmp_path / "desk.dot", "--name", name, "--json").json
    assert [(world["states"], world["laws"], world["transitions"]) for world in (made, read)] == [(9, 12, 18)] * 2
    flags = "--walks", 30, "--dates-only", "--rare", 1, "--name", f"{name}-log"
    assert kinemap("simulate", name, "--level", "state", *flags).code == 0
    assert kinemap("export", "log", f"{name}-log", "--out", tmp_path / "log.csv").code == 0
    log = client.log(run := client.import_log(tmp_path / "log.csv"))
    assert (len(log), result_of(run, LogSummary).timestamps) == (30, True)
    assert {"New", "rare1"} <= set(log.vocabulary)


def test_bad_requests_are_refused_before_a_run_is_stored(client, world, name, tmp_path):
    with pytest.raises(LimitExceeded, match="states"):
        client.generate(states=10**9, name=name)
    with pytest.raises(InvalidInput, match="leave out states"):
        client.generate(preset="tickets", states=5, name=name)
    with pytest.raises(InvalidInput, match="level is required"):
        client.simulate(world, "", name=name)
    with pytest.raises(InvalidInput, match="noise"):
        client.simulate(world, "law", noise=2, name=name)
    with pytest.raises(TypeError, match="wlaks"):
        client.simulate(world, "law", wlaks=2, name=name)
    assert not list(client.list_runs(name=name))
    with pytest.raises(WrongState, match="has no log"):
        client.export_log(world, tmp_path / "log.csv")
    with pytest.raises(InvalidInput, match=r"world\.png.*\.dot"):
        client.export_world(world, tmp_path / "world.png")
    assert not list(tmp_path.iterdir())
