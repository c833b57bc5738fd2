"""What other tools get: DOT, GraphML, data frames and KeyedVectors."""

import json
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kinemap.core.alignment import NO_STATE, Dictionary, Machine
from kinemap.core.errors import NotFound, WrongState
from kinemap.formats.graphs.dot import parse_dot
from kinemap.formats.graphs.machine import write_machine
from tests.report.awkward import LAWS, SCRIPT, SETTLED, STATES


def read_graph(path):
    if path.suffix == ".dot":
        return parse_dot(path.read_text("utf-8"), path.name)
    return nx.read_graphml(path, force_multigraph=True)


@pytest.mark.parametrize("file", ["machine.dot", "machine.graphml"])
def test_the_machine_holds_every_row_with_its_count_and_confidence(kinemap, client, alignment, tmp_path, file):
    assert kinemap("export", "machine", alignment.id, "--out", tmp_path / file).code == 0
    graph = read_graph(tmp_path / file)
    name = dict(graph.nodes(data="label"))
    edges = {(edge["label"], name[a], name[b]): edge for a, b, edge in graph.edges(data=True)}
    assert {key: (float(edge["count"]), float(edge["confidence"])) for key, edge in edges.items()} == {
        (row.law, row.source, row.target): (row.count, row.confidence) for row in client.dictionary(alignment)
    }
    assert {key for key, edge in edges.items() if edge["style"] == "solid"} == SETTLED
    starts = {node["label"]: float(node["start_probability"]) for _, node in graph.nodes(data=True)}
    assert starts["New"] == pytest.approx(1, abs=0.01)


def test_an_opening_law_leaves_the_start_and_an_unmatched_one_is_left_out(tmp_path):
    source, target = np.array([NO_STATE, 0, NO_STATE]), np.array([0, 0, NO_STATE])
    dictionary = Dictionary(["A"], ["open", "note", "lost"], np.arange(3), source, target, np.ones(3), np.ones(3))
    machine = Machine(np.zeros(1), np.full(1, 0.5), source[:2], target[:2], np.array([1, 0.5]), *[np.arange(2)] * 3)
    write_machine(tmp_path / "m.dot", dictionary, machine)
    assert set(read_graph(tmp_path / "m.dot").edges(data="label")) == {("__start0", "n0", "open"), ("n0", "n0", "note")}


def test_only_an_alignment_has_a_machine_and_only_in_a_graph_format(kinemap, alignment, tmp_path):
    assert "name an alignment" in kinemap("export", "machine", alignment.inputs["laws"], "-o", tmp_path / "m.dot").err
    assert ".dot or .graphml" in kinemap("export", "machine", alignment.id, "-o", tmp_path / "m.png").err


def test_the_dictionary_frame_is_the_export(client, alignment, tmp_path):
    client.export_dictionary(alignment, path := tmp_path / "rows.jsonl")
    exported = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert client.dictionary_frame(alignment).to_dict("records") == exported


def test_a_maps_frame_holds_its_matches(client, alignment):
    states = alignment.inputs["state_space"]
    frame = client.dictionary_frame(client.map(states, states, shared_tokens=True))
    assert list(frame.columns) == ["source", "target", "confidence", "moved", "counterpart"]
    assert set(frame.source) == STATES


def test_vectors_keep_two_kinds_of_one_spelling_apart(client, alignment):
    frame, keyed = client.vectors_frame(alignment), client.keyed_vectors(alignment)
    assert len(frame) == len(keyed) == len(STATES) + len(LAWS)
    for kind in "state", "law":
        [vector] = client.vectors(alignment, [SCRIPT], token_kind=kind)
        np.testing.assert_array_equal(frame.loc[kind, SCRIPT], vector)
        np.testing.assert_array_equal(keyed[f"{kind}:{SCRIPT}"], vector)


def test_gensim_finds_the_same_neighbours(client, alignment):
    [(token, score)] = client.keyed_vectors(alignment, kind="state").most_similar("New", topn=1)
    [nearest] = client.nearest(alignment, "New", kind="state", k=1)
    assert (token, score) == (nearest.token, pytest.approx(nearest.score, abs=1e-5))
    with pytest.raises(NotFound, match="closest: 'state'"):
        client.keyed_vectors(alignment, kind="states")


def test_a_log_frame_has_an_event_a_row(client, tmp_path):
    lines = "case,status,time", "NA,New,2024-01-01 09:00:00.250", "b,New,2024-01-01 10:00", "NA,Done,2024-01-02 09:00"
    (tmp_path / "log.csv").write_text("\n".join(lines))
    assert client.log_frame(client.import_log(tmp_path / "log.csv")).values.tolist() == [
        ["NA", "New", pd.Timestamp("2024-01-01 09:00:00.250Z")],
        ["NA", "Done", pd.Timestamp("2024-01-02 09:00Z")],
        ["b", "New", pd.Timestamp("2024-01-01 10:00Z")],
    ]
    plain = client.log_frame(client.import_log([["a", "b"], ["b"]]))
    assert plain.values.tolist() == [["1", "a"], ["1", "b"], ["2", "b"]]


def test_frames_without_pandas_say_what_to_install(client, alignment, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    for frame in client.dictionary_frame, client.vectors_frame, client.log_frame:
        with pytest.raises(WrongState, match="extra `frames`"):
            frame(alignment)
