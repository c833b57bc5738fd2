"""The commands and the client, through a real server."""

import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput, NotFound, WrongState
from kinemap.reasoning.logic import solver
from kinemap.v1 import reasoning_pb2 as pb

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = "--members", 3, "--dimensions", 16, "--epochs", 60
FACTS = "ann\tparent\tbob\nann\tparent\tbea\nbob\tparent\tcy\ndan\tparent\teve\n"
RULES = """
forall x y: parent(x, y) -> ancestor(x, y)
forall x y z: ancestor(x, y) and ancestor(y, z) -> ancestor(x, z)
forall x: not ancestor(x, x)
1.5: forall x y: parent(x, y) -> loves(y, x)
not loves(eve, dan)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kin")
    (folder / "facts.tsv").write_text(FACTS)
    (folder / "rules.kb").write_text(RULES)
    return folder


@pytest.fixture(scope="module")
def kin(client, folder):
    ensemble = pb.Ensemble(members=3, dimensions=16, epochs=60)
    return client.kb.create(folder / "facts.tsv", folder / "rules.kb", ensemble=ensemble, seed=7).id


def test_ask(kinemap, kin):
    entailed = kinemap("kb", "ask", kin, "ancestor(ann, cy)", "--json").json
    assert entailed["answer"] == "entailed"
    sources = {"facts.tsv, line 1", "facts.tsv, line 3", "rules.kb, line 2", "rules.kb, line 3"}
    assert {statement["source"] for statement in entailed["used"]} == sources
    assert kinemap("kb", "ask", kin, "parent(cy, ann)").out.startswith("refuted\n")
    printed = kinemap("kb", "ask", kin, "loves(bob, ann)", "--counter-model").out
    assert printed.startswith("plausible: true in 3 of 3 models\nIt is false in a model outside the ensemble")
    bindings = kinemap("kb", "ask", kin, "ancestor(?, cy)", "-k", 3, "--json").json["bindings"]
    assert {each["terms"][0] for each in bindings if each["answer"] == "entailed"} == {"ann", "bob"}
    assert "entailed" in kinemap("kb", "ask", kin, "parent(?who, cy)").out.splitlines()[2]
    assert "no value is left" in kinemap("kb", "ask", kin, "? = ann", "--unseen").err


def test_a_time_out_is_labelled(kinemap, kin, monkeypatch):
    monkeypatch.setattr(solver, "time", SimpleNamespace(monotonic=itertools.count(0, 0.01).__next__))
    printed = kinemap("kb", "ask", kin, "forall x y: parent(x, y) -> not parent(y, x)", "--seconds", 0.001)
    assert printed.out.startswith("plausible (solver timed out)")


def test_questions_may_be_asked_at_once(client, kin):
    questions = ["forall x y: parent(x, y) -> x != y", "exists x: parent(x, x)"] * 6
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda question: client.kb.ask(kin, question, seconds=60).answer, questions))
    assert answers == [pb.KNOWLEDGE_ANSWER_ENTAILED, pb.KNOWLEDGE_ANSWER_REFUTED] * 6


def test_versions_take_the_name_and_keep_the_settings(kinemap, client, kin, name):
    first = kinemap("kb", "create", name, "--base", kin, "--members", 2, "--seed", 3, "--json").json
    added = kinemap("kb", "add", name, "-s", "parent(cy, dan)", "--json").json
    assert (added["name"], added["facts"], len(added["members"]), added["ensemble"]["dimensions"]) == (name, 5, 2, 16)
    assert client.get_run(name).seed == 3
    question = "ancestor(ann, eve)"
    assert client.kb.ask(name, question).answer == pb.KNOWLEDGE_ANSWER_ENTAILED
    assert client.kb.ask(first["id"], question).answer != pb.KNOWLEDGE_ANSWER_ENTAILED

    refused = kinemap("kb", "add", name, "-s", "parent(eve, cy)")
    assert refused.code
    assert "contradiction" in refused.err and "parent(dan, eve)" in refused.err and "bob" not in refused.err
    assert client.get_run(name).id == added["id"]

    assert kinemap("kb", "retract", name, "-s", "parent(bob,cy)", "--json").json["facts"] == 4
    assert client.kb.ask(name, question).answer != pb.KNOWLEDGE_ANSWER_ENTAILED


def test_a_closed_statement_is_stored_follows_new_facts_and_can_be_retracted(kinemap, client, kin, name):
    assert not kinemap("kb", "create", name, "--base", kin, "--members", 1, "-s", "closed: parent").code
    answer = kinemap("kb", "ask", name, "parent(dan, cy)", "--json").json
    assert (answer["answer"], answer["probability"], answer["used"][0]["formula"]) == ("refuted", 0, "closed: parent")
    assert not client.kb.ask(name, "parent(dan, ?)", unseen=True).bindings
    client.kb.add(name, statements="parent(dan, cy)")
    assert client.kb.ask(name, "parent(dan, cy)").answer == pb.KNOWLEDGE_ANSWER_ENTAILED
    client.kb.retract(name, statements="closed: parent")
    assert client.kb.ask(name, "parent(dan, bea)").answer != pb.KNOWLEDGE_ANSWER_REFUTED


def test_rules_clouds_and_nearest_terms(kinemap, client, kin):
    listed = kinemap("kb", "rules", kin, "--json").json["statements"]
    assert [each["standing"] for each in listed] == ["holds"] * 3 + ["has-exceptions", "holds"]
    assert len(list(client.kb.rules(kin, all_facts=True))) == 9
    clouds = client.kb.clouds(kin, axes=3)
    assert [cloud.points.shape for cloud in clouds] == [(3, 3)] * 6
    (_, widest, _), *_, (_, narrowest, _) = clouds
    assert widest > narrowest > 0
    assert kinemap("kb", "clouds", kin, "cy", "--json").json["clouds"][0]["term"] == "cy"
    nearest = kinemap("nearest", kin, "bea", "-k", 1, "--json").json["results"][0]
    assert (nearest["token"], nearest["kind"]) == ("bob", "term")


def test_exported_models_can_be_checked(kinemap, kin, folder, tmp_path):
    out = tmp_path / "models.jsonl"
    assert not kinemap("export", "models", kin, "--out", out).code
    assert [json.loads(line)["terms"][0] for line in out.read_text().splitlines()] == ["ann"] * 3
    checked = kinemap("kb", "check", out, folder / "facts.tsv", folder / "rules.kb", "--json").json
    assert (checked["holds"], checked["statements"], checked["false_statements"]) == (False, 9, 1)
    assert (checked["failures"][0]["statement"]["weight"], checked["failures"][0]["false_in"]) == (1.5, [0, 1, 2])


def test_similarity_from_a_table_or_a_space_lasts_through_versions(kinemap, client, name, tmp_path):
    things = [f"thing({term})" for term in "abcd"]
    (tmp_path / "alike.csv").write_text("a,c,1\nb,d,1\na,b,0\na,d,0\nb,c,0\nc,d,0\n")
    ensemble = pb.Ensemble(members=1, dimensions=8)
    first = client.kb.create(statements=things, similarity_table=tmp_path / "alike.csv", ensemble=ensemble)
    second = client.kb.create(statements=things, similarity_space=first, ensemble=ensemble, name=name)
    for run in first, second, client.kb.add(name, statements="other(a) or other(b)"):
        assert kinemap("nearest", run.id, "a", "-k", 1, "--json").json["results"][0]["token"] == "c"


def test_evaluate_and_prove(kinemap, kin, tmp_path):
    (test := tmp_path / "test.csv").write_text("ann,ancestor,cy\n")
    (valid := tmp_path / "valid.csv").write_text("ann,ancestor,bob\nann,ancestor,bea\nbob,ancestor,cy\nx,y,z\n")
    scores = kinemap("kb", "evaluate", kin, "--valid", valid, "--test", test, "--json").json
    assert (scores["mrr"], scores["hits_at_10"], scores["valid"]["unseen"]) == (1, 1, 1)
    test.write_text("cy,parent,ann\nann,ancestor,cy\n")  # one is refuted, and the other is derived and does not count
    printed = kinemap("kb", "evaluate", kin, "--test", test)
    assert "100% of the test facts that rules do not derive are `implausible` or `refuted`" in printed.out
    (problem := tmp_path / "a.p").write_text("fof(a, axiom, ![X]: p(X)). fof(c, conjecture, p(a)).")
    assert kinemap("kb", "prove", problem, "--json").json["status"] == "Theorem"


def test_nothing_leaves_archived(kinemap, client, name):
    tickets = client.align(EXAMPLES / "states.csv", EXAMPLES / "actions.csv")
    assert kinemap("kb", "create", name, "--from-alignment", tickets.id, *QUICK, "--json").json["terms"] == 9
    restore = "restore(Archived, Triaged)"
    assert client.kb.ask(name, restore).answer == pb.KNOWLEDGE_ANSWER_ENTAILED

    rule = "forall y: not transition(Archived, y)"
    taught = result_of(client.kb.add(name, statements=rule), pb.KnowledgeSummary)
    assert (taught.status, [fact.formula for fact in taught.overruled]) == (pb.KNOWLEDGE_STATUS_VERIFIED, [restore])
    (broken,) = [each for each in client.kb.rules(name) if each.standing == pb.STANDING_OVERRULED]
    assert rule in [statement.formula for statement in broken.overruled_by]
    assert client.kb.ask(name, restore).answer == pb.KNOWLEDGE_ANSWER_REFUTED
    assert client.kb.ask(name, "close(Resolved, Closed)").answer == pb.KNOWLEDGE_ANSWER_ENTAILED

    client.kb.add(name, statements="2: forall x: transition(x, Resolved) -> transition(x, Waiting)")
    unseen = client.kb.ask(name, "transition(?from, ?to)", unseen=True, k=81).bindings
    answers = {tuple(each.terms): each.answer for each in unseen}
    assert ("Resolved", "Closed") not in answers
    assert ("Archived", "Triaged") not in answers
    assert client.kb.ask(name, "transition(Archived, Triaged)").answer == pb.KNOWLEDGE_ANSWER_REFUTED
    assert unseen[0].answer == pb.KNOWLEDGE_ANSWER_PLAUSIBLE

    client.kb.retract(name, statements=rule)
    assert client.kb.ask(name, restore).answer == pb.KNOWLEDGE_ANSWER_ENTAILED


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda kb, kin: kb.create(), InvalidInput, "needs something to hold"),
        (lambda kb, kin: kb.create(statements="p(a"), InvalidInput, "line 1, column 4"),
        (lambda kb, kin: kb.create(statements="p", ensemble=pb.Ensemble(dimensions=6)), InvalidInput, "multiple of 4"),
        (lambda kb, kin: kb.create(statements="p", ensemble=pb.Ensemble(members=0)), InvalidInput, "members must"),
        (lambda kb, kin: kb.create(from_alignment=kin), WrongState, "has no dictionary"),
        (lambda kb, kin: kb.ask(kin, ""), InvalidInput, "but found the end"),
        (lambda kb, kin: kb.ask(kin, "parent(ann)"), InvalidInput, "takes 2 argument"),
        (lambda kb, kin: kb.ask(kin, "parent(anne, ?)"), NotFound, "closest: 'ann'"),
        (lambda kb, kin: kb.ask(kin, "parent(ann, ?)", k=0), InvalidInput, "limit must be"),
        (lambda kb, kin: kb.ask(kin, "parent(ann, ?)", counter_model=True), InvalidInput, "without free variables"),
        (lambda kb, kin: kb.ask(kin, "parent(ann, bob)", seconds=float("nan")), InvalidInput, "solver_seconds must"),
        (lambda kb, kin: kb.clouds(kin, "anne"), NotFound, "closest: 'ann'"),
        (lambda kb, kin: kb.clouds(kin, axes=17), InvalidInput, "axes must be from 1 to 16"),
    ],
)
def test_refusals(client, kin, call, error, message):
    with pytest.raises(error, match=message):
        call(client.kb, kin)


def test_the_verifier_shares_no_code_with_the_generator():
    script = "import sys, kinemap.reasoning.models.verification; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "kinemap.reasoning.models.semantics" in modules
    assert not [name for name in modules if name.startswith(("kinemap.reasoning.learning", "kinemap.reasoning.logic"))]


def test_a_name_that_was_stored_with_a_no_break_space_is_found_as_it_is_typed(client):
    stored = [r'in("Zoe\u0308", "New\u00a0York")', "in(ann, rome)", "forall x y: in(x, y) -> city(y)"]
    run = client.kb.create(statements=stored, ensemble=pb.Ensemble(members=1, dimensions=4, epochs=1))
    typed = 'in("Zoe\u0308", "New\xa0York")'
    assert client.kb.ask(run, f'{typed} and city("New York")').answer == pb.KNOWLEDGE_ANSWER_ENTAILED
    assert result_of(client.kb.retract(run, statements=[typed]), pb.KnowledgeSummary).facts == 1
