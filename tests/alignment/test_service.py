"""Alignments through the real server, on a small workflow whose every law has one transition."""

import csv
import json
import random
from itertools import pairwise

import numpy as np
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput, LimitExceeded, NotFound, WrongState
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.common_pb2 import LEVEL_LAW, LEVEL_STATE, TRUST_RELIABLE, TRUST_UNCERTAIN
from kinemap.v1.reproduction_pb2 import PaperSettings

# `fax` and `post` are twins: no log can tell which leads to Faxed and which to Posted.
FLOW = {
    "New": {"triage": ("Open", 9), "reject": ("-100", 1)},
    "Open": {"start": ("Active", 7), "defer": ("Parked", 3)},
    "Parked": {"revive": ("Open", 1)},
    "Active": {"solve": ("Solved", 6), "park": ("Parked", 1), "Active": ("Active", 3)},
    "Solved": {"reopen": ("Active", 2), "fax": ("Faxed", 4), "post": ("Posted", 4)},
}
TRUTH = {law: (state, target) for state, laws in FLOW.items() for law, (target, _) in laws.items()}
TWINS = {"fax", "post"}


def histories(seed, count=1500):
    rng = random.Random(seed)
    for _ in range(count):
        states, laws = ["New"], []
        while options := FLOW.get(states[-1]):
            laws += rng.choices(list(options), [weight for _, weight in options.values()])
            states.append(options[laws[-1]][0])
        yield states, laws


@pytest.fixture(scope="module")
def logs(client):
    return client.import_log([s for s, _ in histories(1)]), client.import_log([laws for _, laws in histories(2)])


@pytest.fixture(scope="module")
def flow(client, logs):
    return client.align(*logs, method="matching")


def realigned(client, flow, **settings):
    """Skips the stages, by naming the logs and spaces of an earlier run."""
    request = client._align_request(**settings)
    request.MergeFrom(pb.AlignRequest(**flow.inputs))
    return client._start(client._alignment.Align, request, {})


def likeliest(rows):
    return {row.law: (row.source, row.target) for row in reversed(rows)}


def test_an_alignment_recovers_the_dictionary_and_reports_the_maps_fit(client, flow):
    result, rows = result_of(flow, pb.AlignResult), client.dictionary(flow)
    assert flow.verdict.trust == TRUST_RELIABLE
    assert (result.method, result.states, result.laws, result.rows) == (pb.ALIGN_METHOD_MATCHING, 8, 11, len(rows))
    assert all(likeliest(rows)[law] == TRUTH[law] for law in TRUTH.keys() - TWINS)
    assert [row.count for row in rows] == sorted((row.count for row in rows), reverse=True)
    assert next(score for score in flow.verdict.evidence if score.name == "midpoint_fit").HasField("control")


def test_stored_laws_are_the_trained_ones_under_the_downloadable_map(client, flow, kinemap, tmp_path):
    trained, stored = client.space(flow.inputs["law_space"])["law"], client.space(flow)["law"]
    np.testing.assert_allclose(client.transform(flow, trained.vectors), stored.vectors, atol=1e-6)
    assert kinemap("export", "map", flow.id, "--out", tmp_path / "maps.npz").code == 0
    maps = np.load(tmp_path / "maps.npz")
    directions = trained.vectors / np.linalg.norm(trained.vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(directions @ maps["law_matrix"] + maps["law_offset"], stored.vectors, atol=1e-5)


def test_pages_cover_the_dictionary_once_and_filters_narrow_it(client, flow):
    request, paged = pb.ListDictionaryRequest(run=flow.id, page_size=4), []
    while True:
        page = client._alignment.ListDictionary(request)
        paged += page.rows
        if not page.next_page_token:
            break
        # Later pages follow the token, so they survive a name that has moved.
        request.run, request.page_token = "moved", page.next_page_token
    assert paged == client.dictionary(flow)
    assert page.total_size == len(paged)
    assert {row.law for row in client.dictionary(flow, state="Parked", min_confidence=0.9)} == {
        "defer",
        "revive",
        "park",
    }
    assert {row.target for row in client.dictionary(flow, law="fax")} == {"Faxed", "Posted"}


def test_reviewing_then_teaching_settles_the_twins(client, flow, kinemap, tmp_path):
    table = tmp_path / "questions.csv"
    asked = kinemap("review", flow.id, "--out", table, "--json").json["questions"][0]["row"]
    assert asked["law"] in TWINS
    header, first, *_ = csv.reader(table.read_text("utf-8-sig").splitlines())
    first[-1] = "yes" if TRUTH[first[1]] == (first[2], first[3]) else "no"
    table.write_text(f"{','.join(header)}\n{','.join(first)}\n")
    rows = client.dictionary(realigned(client, flow, method="matching", known=table), min_confidence=0.9)
    assert likeliest(rows) == TRUTH


def test_known_rows_may_be_given_as_rows(client, flow):
    forbidden = pb.KnownRow(law="post", source="Solved", target="Faxed", forbidden=True)
    taught = realigned(client, flow, method="matching", known=[("triage", "New", "Open"), forbidden])
    assert likeliest(client.dictionary(taught)) == TRUTH


def test_translation_goes_both_ways_and_names_the_illegal_step(client, flow, kinemap):
    forward = client.translate(flow, ["New", "Open", "Active", "Active", "Solved"])
    assert (forward.level, forward.tokens) == (LEVEL_STATE, ["triage", "start", "Active", "solve"])
    back = client.translate(flow, forward.tokens)
    assert (back.level, back.tokens) == (LEVEL_LAW, ["New", "Open", "Active", "Active", "Solved"])
    assert not back.HasField("fault")
    fault = kinemap("translate", flow.id, "triage", "solve", "--json").json["fault"]
    assert (fault["position"], fault["token"], fault["expected"]) == (1, "solve", ["start", "defer"])
    assert "Step 2 was never seen" in kinemap("translate", flow.id, "triage", "solve").out


def test_next_steps_have_the_systems_probabilities(flow, kinemap):
    moves = kinemap("next", flow.id, "New", "Open", "--json").json["moves"]
    assert [(move["law"], move["from"], move["to"]) for move in moves] == [
        ("start", "Open", "Active"),
        ("defer", "Open", "Parked"),
    ]
    assert moves[0]["probability"] == pytest.approx(0.7, abs=0.04)
    assert "(end)" in kinemap("next", flow.id, "reject").out


def test_check_finds_the_planted_cases_of_a_file(flow, kinemap, tmp_path):
    cases = {f"c{number}": laws for number, (_, laws) in enumerate(histories(3, 50))}
    cases |= {"=skips": ["triage", "solve", "fax"], "stops": ["triage", "start"]}
    lines = [f"{case},{law}" for case, laws in cases.items() for law in laws]
    (log := tmp_path / "new.csv").write_text("\n".join(["ticket,verb", *lines]))
    out = tmp_path / "findings.jsonl"
    checked = kinemap("check", flow.id, log, "--case", "ticket", "--event", "verb", "--out", out, "--json").json
    assert (checked["level"], checked["cases"], checked["impossible"], checked["surprising"]) == ("law", 52, 1, 1)
    written = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(row["case"], row["finding"], row["step"], row["token"]) for row in written] == [
        ("=skips", "impossible", 2, "solve"),
        ("stops", "surprising", 3, None),
    ]


def test_exports_have_the_documented_keys(client, flow, kinemap, tmp_path):
    assert kinemap("export", "dictionary", flow.id, "--out", tmp_path / "d.jsonl").code == 0
    rows = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert list(rows[0]) == ["law", "from", "to", "count", "confidence"]
    assert [row["law"] for row in rows] == [row.law for row in client.dictionary(flow)]
    assert "-100" in kinemap("dictionary", flow.id, "--law", "reject").out


def test_method_paper_is_never_reliable_and_prints_its_controls(client, logs, kinemap):
    settings = "--norm", "l1", "--translate"
    printed = kinemap("align", *(log.id for log in logs), "--name", "by-paper", "--method", "paper", *settings)
    assert "laws_shuffled" in printed.out
    assert "random_rotation_centred" in printed.out
    run = client.get_run("by-paper")
    rows = client.dictionary(run)
    assert run.verdict.trust == TRUST_UNCERTAIN
    right = np.mean([(row.source, row.target) == TRUTH[row.law] for row in rows])
    assert all(abs(row.confidence - right) < 0.2 for row in rows)
    centroids = [partition.vectors.mean(axis=0) for partition in client.space(run).values()]
    np.testing.assert_allclose(*centroids, atol=1e-5)
    assert "verdict on this run is uncertain" in kinemap("next", "by-paper", "New").err


def test_bad_requests_are_refused_with_the_cause(client, flow, logs):
    refusals = [
        (
            InvalidInput,
            "setting of method `paper`",
            lambda: realigned(client, flow, paper=PaperSettings(translate=True)),
        ),
        (InvalidInput, "uses no known rows", lambda: realigned(client, flow, method="paper", use_names=True)),
        (InvalidInput, "ridge must be", lambda: realigned(client, flow, map_settings=pb.MapSettings(ridge=-1))),
        (InvalidInput, "could be states or laws", lambda: client.translate(flow, ["Active"])),
        (NotFound, "closest: 'triage'", lambda: client.translate(flow, ["triag"])),
        (InvalidInput, "number of tokens", lambda: client.translate(flow, [])),
        (InvalidInput, "must be a list", lambda: client.translate(flow, "New")),
        (NotFound, "closest: 'Parked'", lambda: client.dictionary(flow, state="parked")),
        (InvalidInput, "min_confidence", lambda: client.dictionary(flow, min_confidence=float("nan"))),
        (WrongState, "has no dictionary", lambda: client.review(logs[0])),
        (WrongState, "has no matches", lambda: client.matches(flow)),
        (InvalidInput, "takes vectors of 64 dimensions, not 3", lambda: client.transform(flow, [1, 2, 3])),
        (InvalidInput, "vector 0 is zero or not finite", lambda: client.transform(flow, [float("nan")] * 64)),
        (NotFound, "it has state, law", lambda: client.transform(flow, [1] * 64, map_name="source")),
        (InvalidInput, "end 'm.csv' in .npz", lambda: client.export_map(flow, "m.csv")),
    ]
    for error, message, call in refusals:
        with pytest.raises(error, match=message):
            call()
    with pytest.raises(InvalidInput, match="page_token"):
        client._alignment.ListDictionary(pb.ListDictionaryRequest(run=flow.id, page_token="3"))
    with pytest.raises(InvalidInput, match="not whole rows"):
        client._alignment.Transform(pb.TransformRequest(run=flow.id, vectors=b"abc", dimensions=64))
    with pytest.raises(LimitExceeded, match="number of vectors"):
        client._alignment.Transform(pb.TransformRequest(run=flow.id, vectors=bytes(256 * 1025), dimensions=64))


def test_a_space_trained_on_another_log_is_refused(client, flow):
    request = pb.AlignRequest(**dict(flow.inputs) | {"state_space": client.train(client.import_log([["x", "y"]])).id})
    with pytest.raises(InvalidInput, match="no token of the state log"):
        client._start(client._alignment.Align, request, {})


def test_renamed_logs_are_matched_and_share_a_space(client, kinemap, name, tmp_path):
    old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    old.write_text("".join(json.dumps(laws) + "\n" for _, laws in histories(4)))
    new.write_text("".join(json.dumps([law[::-1] for law in laws]) + "\n" for _, laws in histories(5)))
    assert kinemap("map", new, old, "--logs", "--name", name, "--json").json["verdict"] == "reliable"
    matches = client.matches(name)
    assert all(first.confidence >= second.confidence for first, second in pairwise(matches))
    best = {match.source[::-1]: match.target for match in reversed(matches)}
    assert all(best[law] == law for law in TRUTH.keys() - TWINS)
    assert client.nearest(name, "egairt", kind="target", k=1)[0].token == "triage"
