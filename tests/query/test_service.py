import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

from kinemap.client.query import Token
from kinemap.core.errors import InvalidInput, LimitExceeded, NotFound, WrongState
from kinemap.store.objects import Objects
from kinemap.v1 import query_pb2 as pb
from kinemap.v1.query_pb2_grpc import QueryServiceStub
from tests.processes import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
RNG = np.random.default_rng(0)
STATES = {token: RNG.normal(size=8).astype(np.float32) for token in ["both", *(f"s{i}" for i in range(29))]}
LAWS = {token: RNG.normal(size=8).astype(np.float32) for token in ["both", *(f"l{i}" for i in range(39))]}


def imported(client, folder, name="", **kinds):
    rows = ({"token": t, "kind": kind, "vector": list(map(float, v))} for kind in kinds for t, v in kinds[kind].items())
    (folder / "space.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return client.import_vectors(folder / "space.jsonl", name=name).id


@pytest.fixture(scope="module")
def space(client, tmp_path_factory):
    return imported(client, tmp_path_factory.mktemp("space"), state=STATES, law=LAWS)


@pytest.fixture(scope="module")
def gensim():
    vectors = KeyedVectors(8)
    vectors.add_vectors([*STATES, "both as a law", *list(LAWS)[1:]], [*STATES.values(), *LAWS.values()])
    return vectors


def agree(results, expected):
    assert [found.token for found in results] == [token.split()[0] for token, _ in expected]
    assert [found.score for found in results] == pytest.approx([score for _, score in expected], rel=1e-3)


def test_nearest_and_similarity_agree_with_gensim(client, space, gensim):
    agree(client.nearest(space, "s1"), gensim.most_similar("s1"))
    agree(client.nearest(space, STATES["s1"], k=4), gensim.similar_by_vector(STATES["s1"], 4))
    agree(client.nearest(space, "s1", positive=["l2"], negative=["s3"]), gensim.most_similar(["s1", "l2"], ["s3"]))
    assert client.similarity(space, "s1", "l2") == pytest.approx(gensim.similarity("s1", "l2"))


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")
def test_analogies_agree_with_gensim_and_search_the_kind_that_fits(client, space, gensim):
    def laws_of(ranking):
        return [(token, score) for token, score in ranking if token.startswith(("l", "both "))][:10]

    question = {"positive": ["l1", "s2"], "negative": ["s1"], "topn": 70}
    agree(client.analogy(space, "s1", "l1", "s2"), laws_of(gensim.most_similar(**question)))
    multiplied = client.analogy(space, "s1", "l1", "s2", method="multiply")
    expected = laws_of(gensim.most_similar_cosmul(**question))
    assert [found.token for found in multiplied] == [token.split()[0] for token, _ in expected]
    assert {found.kind for found in client.analogy(space, "s1", "s2", "l1")} == {"law"}
    assert {found.kind for found in client.analogy(space, "s1", "l1", "s2", kind="state")} == {"state"}


def test_equation_14_moves_a_law_half_as_far_as_its_state(client, space):
    target = LAWS["l1"] + (STATES["s2"] - STATES["s1"]) / 2
    distances = sorted((np.linalg.norm(vector - target), token) for token, vector in LAWS.items() if token != "l1")
    found = client.analogy(space, "s1", "l1", "s2", method="midpoint", metric="l2")
    agree(found, [(token, distance) for distance, token in distances[:10]])


@pytest.mark.parametrize(("metric", "order"), [("l2", 2), ("l1", 1)])
def test_distances_rank_both_kinds_together_with_no_padding(client, space, metric, order):
    found = client.nearest(space, "s1", k=1000, metric=metric)
    distances = sorted(np.linalg.norm(vector - STATES["s1"], order) for vector in [*STATES.values(), *LAWS.values()])
    assert [neighbour.score for neighbour in found] == pytest.approx(distances[1:], rel=1e-4)
    assert client.similarity(space, "s1", Token(*found[0][:2]), metric=metric) == pytest.approx(distances[1])
    middle = client.nearest(space, (STATES["s1"] + STATES["s2"]) / 2, kind="law", metric=metric)
    agree(client.nearest(space, positive=["s1", "s2"], kind="law", metric=metric), [(n.token, n.score) for n in middle])


def test_a_state_and_a_law_may_share_a_spelling(client, kinemap, space):
    with pytest.raises(InvalidInput, match=r"both a state and a law.*--token-kind"):
        client.nearest(space, "both")
    assert np.array_equal(client.vectors(space, ["both"], token_kind="law"), [LAWS["both"]])
    results = kinemap("nearest", space, "both", "--token-kind", "law", "-k", 99, "--json").json["results"]
    assert [found["kind"] for found in results if found["token"] == "both"] == ["state"]
    kinds = "--token-kind", "state", "--token-kind", "law"
    distance = kinemap("similarity", space, "both", "both", *kinds, "--metric", "l2", "--json").json["score"]
    assert distance == pytest.approx(np.linalg.norm(STATES["both"] - LAWS["both"]))
    assert client.analogy(space, "s1", "both", "s2", token_kind="law")[0].kind == "law"
    with pytest.raises(NotFound, match="no law 's1'; there is a state"):
        client.nearest(space, "s1", token_kind="law")


def test_batches_of_any_size_answer_in_order(client, space):
    tokens = ["s1", "l2", "s3"] * 400
    singles = [[found.token for found in client.nearest(space, token, k=300)] for token in tokens[:3]]
    assert [
        [found.token for found in results] for results in client.nearest_batch(space, tokens, k=300)
    ] == singles * 400
    vectors = client.vectors(space, tokens)
    assert [results[0].token for results in client.nearest_batch(space, vectors, k=1)] == tokens
    questions = [("s1", "l1", "s2"), ("l1", "s1", "l2")]
    assert list(client.analogy_batch(space, questions)) == [client.analogy(space, *question) for question in questions]


@pytest.mark.parametrize(
    ("point", "arguments", "error", "cause"),
    [
        ("boht", {}, NotFound, "closest: 'both'"),
        ("x" * 5000, {}, LimitExceeded, "length"),
        ("s1", {"k": 0}, InvalidInput, "k must be"),
        ("s1", {"k": -1}, InvalidInput, "k must be"),
        ("s1", {"k": 1001}, LimitExceeded, "k is"),
        ("s1", {"kind": "verb"}, InvalidInput, "state, law"),
        ("s1", {"metric": "l3"}, InvalidInput, "cosine"),
        ("s1", {"positive": ["s2"] * 64}, LimitExceeded, "points"),
        (None, {}, InvalidInput, "positive or a negative"),
        ([1.0] * 7, {}, InvalidInput, "8 float32"),
        ([1.0] * 16, {}, InvalidInput, "8 float32"),
        ([float("nan")] * 8, {}, InvalidInput, "NaN"),
        ([1e300] * 8, {}, InvalidInput, "too large"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_questions_are_refused(client, space, point, arguments, error, cause):
    with pytest.raises(error, match=cause):
        client.nearest(space, point, **arguments)


def test_requests_that_the_client_would_not_send(client, space):
    stub = client._stub(QueryServiceStub)
    for request, cause in [
        (pb.NearestRequest(tokens=["s1"]), "run is required"),
        (pb.NearestRequest(run=space, tokens=["s1"], vectors=bytes(32)), "exactly one"),
        (pb.NearestRequest(run=space, tokens=["s1"] * 1025), "questions"),
        (pb.NearestRequest(run=space, tokens=["s1"], search=pb.Search(metric=9)), "not a Metric"),
        (pb.NearestRequest(run=space, sums=[pb.Sum(positive=[pb.Point()])]), "token or a vector"),
    ]:
        with pytest.raises((InvalidInput, LimitExceeded), match=cause):
            stub.Nearest(request)
    assert {found.score for found in client.nearest(space, np.zeros(8))} == {0}


def test_a_reply_too_large_for_one_message_is_split(client, tmp_path):
    run = imported(client, tmp_path, token={f"{i:04000}": RNG.normal(size=2) for i in range(12)})
    assert [len(results) for results in client.nearest_batch(run, np.ones((100, 2)))] == [10] * 100
    with pytest.raises(WrongState, match="needs states and laws"):
        client.between(run, "a", "b")


def test_a_warm_query_needs_no_storage_and_a_moved_name_is_noticed(client, server, name, tmp_path, monkeypatch):
    old = imported(client, tmp_path, name, token={"a": [1, 0], "old": [1, 1]})
    assert client.nearest(name, "a").run == old
    with monkeypatch.context() as patch:
        patch.setattr(Objects, "open", None)
        patch.setattr(server.store.resolver, "_look_up", server.store.resolver._records.__getitem__)
        assert client.nearest(name, "a")[0].token == "old"
    imported(client, tmp_path, name, token={"a": [1, 0], "new": [1, 1]})
    eventually(lambda: client.nearest(name, "a")[0].token == "new")


def test_a_large_space_is_indexed_and_a_damaged_index_is_rebuilt(client, server, tmp_path):
    vectors = RNG.normal(size=(100, 400))[RNG.integers(100, size=11_000)] + RNG.normal(size=(11_000, 400))
    np.save(tmp_path / "large.npy", vectors.astype(np.float32))
    run = client.import_vectors(tmp_path / "large.npy")
    blob = server.store.find(run.id).artifacts["index-0.faiss"]
    with server.store.objects.open(blob) as path:
        path.write_bytes(b"damaged")
    found, exact = (client.nearest_batch(run, vectors[:50], exact=exact) for exact in (False, True))
    tokens = [[{neighbour.token for neighbour in results} for results in batch] for batch in (found, exact)]
    assert np.mean([len(a & b) for a, b in zip(*tokens, strict=True)]) >= 9.5
    a, b, c = (found[row][0].token for row in (20, 21, 22))
    assert (
        client.analogy(run, a, b, c, method="multiply")[0][0]
        == client.analogy(run, a, b, c, method="multiply", exact=True)[0][0]
    )
    with pytest.raises(NotFound, match="closest: '10999'"):
        client.nearest(run, "10999x")


def test_commands_on_an_alignment(kinemap, client, name):
    client.align(EXAMPLES / "states.csv", EXAMPLES / "actions.csv", name=name)
    answer = kinemap("between", name, "Assigned", "Closed", "--json").json
    assert (answer["results"][0]["token"], answer["results"][0]["kind"], answer["verdict"]) == (
        "close",
        "law",
        "reliable",
    )
    assert [
        client.between(name, *pair)[0].law for pair in (("Waiting", "In Progress"), ("In Progress", "Waiting"))
    ] == [
        "reply",
        "ask_customer",
    ]
    rows = kinemap("endpoints", name, "close", "-k", 3, "--json").json["results"]
    assert [(row["from"], row["to"]) for row in rows] == [
        (state, "Closed") for state in ("Resolved", "Assigned", "New")
    ]
    printed = kinemap("between", name, "Closed", "New")
    assert "no row" in printed.err
    assert "Only near" in printed.out
    assert not any(link.in_dictionary for link in client.between(name, "Assigned", "Closed", geometry_only=True))
    assert "Warning" not in kinemap("nearest", name, "close").err

    question = "Resolved", "resolve", "Escalated"
    token, kind, share = (first := client.analogy(name, *question)[0])
    assert (token, kind, share, first.relation) == ("escalate", "law", 1, "enters Escalated")
    answer = kinemap("analogy", name, *question, "--json").json
    assert [row["in_dictionary"] for row in answer["results"]] == [True] + [False] * 9
    assert "means little" in answer["warning"]
    answered, unanswered = client.analogy_batch(name, [question, ("New", "resolve", "Archived")], k=1)
    assert not answered.warning and unanswered.warning
    assert "Warning" not in kinemap("analogy", name, *question).err
    assert "means little" in kinemap("analogy", name, *question, "--geometry-only").err
    assert not any("little" in warning for warning in client.get_run(name).verdict.warnings)


def test_every_answer_from_a_doubtful_alignment_says_so(kinemap, client, name):
    client.align([list("abc"), list("acb")], [list("xyzzy"), list("zx")], name=name)
    assert client.nearest(name, "a").doubtful
    for question in "nearest a", "between a b", "endpoints x", "analogy a x b", "similarity a x":
        command, *tokens = question.split()
        assert "Warning" in kinemap(command, name, *tokens).err
        answer = kinemap(command, name, *tokens, "--json").json
        assert answer["verdict"] in ("uncertain", "unrelated")
        assert answer["reason"]


def test_a_cold_query_loads_no_heavy_library(server, space):
    program = (
        "import sys; from kinemap.cli import main\n"
        f"try: main(['nearest', {space!r}, 's1'])\n"
        "finally: print({'numba', 'scipy', 'gensim', 'networkx', 'pyarrow', 'z3'} & set(sys.modules))"
    )
    home = {"KINEMAP_HOME": str(server.store.settings.home)}
    assert subprocess.check_output([sys.executable, "-c", program], env=home, text=True).endswith("set()\n")
