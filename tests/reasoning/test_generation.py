from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.reasoning import limits
from kinemap.reasoning.answers.asking import ask, rank
from kinemap.reasoning.answers.counter_models import counter_model
from kinemap.reasoning.knowledge import generation
from kinemap.reasoning.knowledge.generation import generate
from kinemap.reasoning.knowledge.settings import EnsembleSettings
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.kb import parse_query
from kinemap.reasoning.language.theory import Theory, revised
from kinemap.reasoning.language.tptp import read_tptp
from kinemap.reasoning.models import verification
from kinemap.reasoning.models.semantics import Interpretation
from kinemap.reasoning.models.verification import false_statements
from tests.reasoning.tarski import tables_of, theory_of, truth

FAMILY = theory_of((Path(__file__).parents[2] / "examples/family.kb").read_text())
QUICK = EnsembleSettings(members=3, dimensions=16, epochs=40, mean_disparity=1000)
STAFF = [f"employee(p{i})" for i in range(30)] + ["suspended(p0)", "suspended(p1)"]
MAY_LOGIN = "forall x: employee(x) and not suspended(x) -> may_login(x)"
ENDLESS = (
    "thing(a)",
    "forall x: exists y: less(x, y)",
    "forall x: not less(x, x)",
    "forall x y z: less(x, y) and less(y, z) -> less(x, z)",
)


@pytest.fixture(scope="module")
def family():
    return generate(FAMILY, EnsembleSettings())


def answer(knowledge, text, seconds=60):
    return ask(knowledge, parse_query(text), seconds)


def words(lines, *queries):
    knowledge = generate(theory_of(*lines), QUICK).knowledge
    assert knowledge.status == "verified"
    return [answer(knowledge, query).word for query in queries]


def test_the_family_has_five_verified_preferred_models_that_differ(family):
    assert (len(FAMILY.terms), family.knowledge.status, len(family.members)) == (30, "verified", 5)
    assert all(member.preferred for member in family.members)
    assert family.distinct_tables > 1


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("spouse(beatrice, arthur)", "entailed"),
        ("mortal(zoe)", "entailed"),
        ("exists m: parent(m, ursula) and isa(m, woman)", "entailed"),
        ("forall x y: spouse(x, y) -> x != y", "entailed"),
        ("not parent(zoe, arthur)", "entailed"),
        ("ancestor(zoe, arthur)", "refuted"),
        ("arthur = zoe", "refuted"),
        ("parent(yvonne, adam)", "plausible"),
        ("parent(oscar, zoe)", "implausible"),
        ("mortal(zeus)", "unknown"),
        ("isa(zeus, man) -> mortal(zeus)", "entailed"),
    ],
)
def test_the_family_answers(family, query, word):
    found = answer(family.knowledge, query)
    assert (found.word, found.timed_out) == (word, False)


def test_an_entailment_gives_just_the_statements_used(family):
    used = {statement.text for statement in answer(family.knowledge, "ancestor(fiona, zoe)").used}
    rules = {rule.text for rule in FAMILY.rules if rule.text.endswith(("-> ancestor(x, y)", "-> ancestor(x, z)"))}
    assert used == {"parent(fiona, quentin)", "parent(quentin, zoe)"} | rules


def test_bindings_put_the_entailed_before_the_plausible(family):
    found = rank(family.knowledge, parse_query("parent(?, adam)"), 2, 60)
    assert [(each.terms, each.answer.word) for each in found] == [(["quentin"], "entailed"), (["yvonne"], "plausible")]
    assert rank(family.knowledge, parse_query("parent(?, adam)"), 1, 60, unseen=True)[0].terms == ["yvonne"]
    pairs = rank(family.knowledge, parse_query("parent(?a, ?b) and parent(?b, wendy)"), 2, 60)
    assert sorted(each.terms for each in pairs) == [["edward", "nora"], ["helen", "nora"]]


def test_a_counter_model_is_a_member_or_is_searched_for(family):
    def against(text):
        return counter_model(family.knowledge, parse_query(text), answer(family.knowledge, text).votes, 60)

    assert against("parent(oscar, zoe)").member == 0
    searched = against("parent(yvonne, adam)")
    assert searched.member is None
    assert "parent(yvonne, adam)" not in searched.atoms
    assert "ancestor(arthur, adam)" in searched.atoms
    assert searched.total == len(searched.atoms)
    assert against("mortal(zoe)") is None


def test_patches_make_a_model_of_a_geometry_that_learned_nothing():
    few = {"arthur", "beatrice", "edward", "fiona", "helen", "nora", "man", "woman", "person"}
    theory = Theory([each for each in FAMILY.statements if few.issuperset(f.constants(each.formula))])
    generated = generate(theory, EnsembleSettings(members=1, dimensions=4, epochs=1, similarity_weight=0))
    model = generated.members[0].model
    assert generated.knowledge.status == "verified"
    assert model.patch_axes > 5
    assert truth(f.And(tuple(x.formula for x in theory.hard)), tables_of(model), len(model.points), model.elements)


def test_the_verifier_notices_a_moved_point(family):
    model = family.knowledge.models[0]
    points = model.points.copy()
    points[model.elements["zoe"]] = points[model.elements["arthur"]]
    assert "isa(zoe, woman)" in {each.text for each in false_statements(replace(model, points=points), FAMILY.hard)}


def test_the_seed_decides_the_models_and_the_order_of_statements_does_not():
    theory = theory_of("p(a, b)", "p(b, c)", "q(c)", "forall x y: p(x, y) -> p(y, x)")
    first, again, other = (
        generate(told, QUICK, seed).knowledge.models[0].points
        for told, seed in ((theory, 1), (Theory(theory.statements[::-1]), 1), (theory, 2))
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_rigid_copies_are_dropped(monkeypatch):
    train = generation.train
    monkeypatch.setattr(generation, "train", lambda a, b, c, rng, d: train(a, b, c, np.random.default_rng(0), d))
    generated = generate(theory_of("p(a, b)", "p(b, c)"), QUICK)
    assert len(generated.members) == 1
    assert "2 of 3 members were rigid copies" in generated.notes[0]


def test_a_heavier_soft_rule_and_any_hard_one_override_a_soft_rule():
    lines = [f"bird({name})" for name in ("robin", "pingu", "dodo")] + ["penguin(pingu)", "not flies(dodo)"]
    lines += ["2: forall x: bird(x) -> flies(x)", "5: forall x: penguin(x) -> not flies(x)"]
    assert words(lines, "flies(robin)", "flies(pingu)", "flies(dodo)") == ["plausible", "implausible", "refuted"]


@pytest.mark.parametrize(
    "rule",
    [
        MAY_LOGIN,
        f"2: {MAY_LOGIN}",
        "forall x: employee(x) -> suspended(x) or may_login(x)",
        "forall x: employee(x) and not (suspended(x) or exists y: bans(y, x)) -> may_login(x)",
    ],
)
def test_a_rare_exception_is_not_invented_to_escape_a_rule(rule):
    found = words([*STAFF, rule], "suspended(p20)", "may_login(p20)", "may_login(p1)")
    assert found == ["implausible", "plausible", "implausible"]


def test_closing_the_exception_settles_the_rule_and_lets_no_one_else_in():
    lines, queries = [*STAFF, MAY_LOGIN], ("suspended(p20)", "suspended(zed)", "may_login(p20)", "may_login(p1)")
    assert words([*lines, "closed: suspended"], *queries) == ["refuted", "refuted", "entailed", "implausible"]
    assert words([*lines, "closed: suspended, may_login"], *queries)[2:] == ["entailed", "refuted"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["p(a)", "closed: pp"], "line 2: no predicate 'pp'; closest: 'p'"),
        (["p(a)", "closed: p,"], "line 2, column 11"),
        (["q(a)", "forall x: q(x) and not p(x) -> r(x)", "closed: r"], "close 'p' too"),
        (["not p -> q", "not q -> p", "closed: p, q"], "from its own absence"),
        (["q(a)", "forall x: p(x)", "closed: p"], "things with no name"),
        (["p(a) or p(b)", "closed: p"], "contradiction"),
    ],
)
def test_what_cannot_be_closed_is_refused_with_the_cause(lines, message):
    with pytest.raises(InvalidInput, match=message):
        generate(theory_of(*lines), QUICK)


def test_the_few_gaps_in_a_common_predicate_are_not_filled():
    assert words([*STAFF, "visitor(v1)", "visitor(v2)"], "employee(v1)", "visitor(p9)") == ["unknown", "implausible"]


def test_a_rule_of_four_variables_is_verified_and_voted_on_by_joins(monkeypatch):
    """Trying every term would take 65⁴ rows, which is 178 times what is allowed here."""
    monkeypatch.setattr(verification, "Interpretation", partial(Interpretation, most_rows=100_000))
    monkeypatch.setattr(limits, "QUERY_ROWS", 100_000)
    lines = [f"member(p{i}, t{i % 10})" for i in range(50)] + [f"part_of(t{i}, d{i % 5})" for i in range(10)]
    lines += [f"heads(p{i}, d{i})" for i in range(5)] + ["closed: member, part_of, heads"]
    chain = "member(p, t) and part_of(t, d) and heads(h, d)"
    theory = theory_of(*lines, f"forall p t d h: {chain} -> approves(h, p)")
    knowledge = generate(theory, replace(QUICK, members=1, dimensions=8, epochs=2)).knowledge
    assert (knowledge.status, answer(knowledge, "approves(p3, p13)").word) == ("verified", "entailed")
    broken_once = theory_of(f"forall p t d h: {chain} -> p != p49").rules
    assert false_statements(knowledge.models[0], broken_once) == broken_once
    assert answer(knowledge, f"exists p t d h: {chain} and p = h", seconds=0.01).votes == [True]


def test_members_disagree_where_the_theory_leaves_a_choice():
    knowledge = generate(theory_of("red(a) or blue(a)"), replace(QUICK, members=8)).knowledge
    assert answer(knowledge, "red(a)").word == "unknown"
    assert answer(knowledge, "blue(a) or red(a)").word == "entailed"


def test_predicates_of_any_arity_and_theories_without_terms():
    lines = ["between(a, b, c)", "forall x y z: between(x, y, z) -> between(z, y, x) and ordered"]
    assert words(lines, "between(c, b, a)", "ordered", "between(b, a, c)") == ["entailed", "entailed", "implausible"]
    assert words(["exists x: p(x)", "forall x: p(x) -> q(x)"], "exists x: q(x)") == ["entailed"]
    assert words(["rain", "rain -> wet"], "not wet") == ["refuted"]


def test_the_domain_grows_to_hold_witnesses_and_shrinks_to_obey_closure():
    lines = [f"person(t{i})" for i in range(4)]
    lines += [
        "forall x: person(x) -> exists y: owns(x, y) and not person(y)",
        "forall x y z: owns(x, z) and owns(y, z) -> x = y",
    ]
    assert len(generate(theory_of(*lines), QUICK).knowledge.models[0].points) == 8
    closed = generate(theory_of("forall x: x = a or x = b", "exists x: p(x)", "not p(a)"), QUICK).knowledge
    assert answer(closed, "p(b)").word == "entailed"
    with pytest.raises(InvalidInput, match="no room for another thing"):
        answer(closed, "p(c)")


def test_constants_from_tptp_may_name_one_thing():
    axioms = read_tptp("fof(a, axiom, p(a) & ~q(b)). fof(b, axiom, ![X, Y]: (p(X) => (X = Y | r(Y)))).", "a.p").axioms
    knowledge = generate(revised([], axioms), QUICK).knowledge
    assert [answer(knowledge, query).word for query in ("a = b", "r(b)")] == ["implausible", "plausible"]


@pytest.mark.parametrize(
    "guilty",
    [
        ["p(a)", "forall x: p(x) -> q(x)", "not q(a)"],
        ["p(a) or q(a)", "forall x: p(x) or q(x) -> (exists y: r(x, y))", "forall x y: not r(x, y)"],
        ["m(a, b)", "m(a, c)", "forall x y z: m(x, y) and m(x, z) -> y = z"],
        ["forall x y: x = y", "m(b, c)"],
    ],
)
def test_a_contradiction_names_a_minimal_set(guilty):
    with pytest.raises(InvalidInput, match="a minimal set") as refusal:
        generate(theory_of(*guilty, "idle(b)", "forall x: q(x) -> idle(x)"), QUICK)
    assert sorted(line.split(": ", 1)[1] for line in str(refusal.value).splitlines()[1:]) == sorted(guilty)


def test_a_theory_with_only_infinite_models_says_so_and_labels_time_outs():
    generated = generate(theory_of(*ENDLESS), replace(QUICK, witnesses=2, solver_seconds=2))
    assert generated.knowledge.status == "no-model"
    assert "no model exists at domain size 3" in generated.notes[0]
    assert answer(generated.knowledge, "exists x y: less(a, x) and less(x, y)").word == "entailed"
    found = answer(generated.knowledge, "forall x: thing(x)", seconds=0.3)
    assert (found.word, found.votes, found.timed_out) == ("unknown", [], True)


def test_the_distance_mode_models_an_acyclic_theory():
    lines = ["isa(rex, dog)", "isa(fido, dog)", "isa(tom, cat)", "forall x: isa(x, dog) -> eats(x, meat)"]
    lines += ["forall x: not isa(x, x)", "forall x: isa(x, cat) -> exists y: eats(x, y) and y != meat"]
    generated = generate(theory_of(*lines), replace(QUICK, mode="distance", subspace=6))
    assert (generated.knowledge.status, generated.unrepresentable) == ("verified", [])
    meaning = generated.knowledge.models[0].predicates["isa"]
    assert (len(meaning.axes), np.linalg.norm(meaning.vector)) == (6, pytest.approx(1))


def test_the_distance_mode_names_what_it_cannot_represent():
    theory = theory_of("wed(a, b)", "forall x y: wed(x, y) -> wed(y, x) and x != y", "older(a, c)")
    generated = generate(theory, replace(QUICK, mode="distance", members=1))
    assert (generated.knowledge.status, generated.unrepresentable) == ("violated", ["wed"])
    assert all("wed" in statement.text for statement in generated.knowledge.failures)
    assert not answer(generated.knowledge, "older(b, c)").votes


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("forall a b c d e f g: p(a) and p(b) and p(c) and p(d) and p(e) and p(f) -> p(g)", "instances to look at"),
        ("forall x: exists a b c: q(x, a) and q(a, b) and q(b, c)", "grounding takes"),
        ("forall a b c d e: q(a, b) or q(b, c) or q(d, e)", "instances to look at"),
        (" <-> ".join(["p(t0)"] * 40), "once <-> is written out"),
    ],
)
def test_a_rule_too_large_to_ground_is_refused(rule, message):
    with pytest.raises(LimitExceeded, match=message):
        generate(theory_of(*(f"p(t{i})" for i in range(40)), rule), QUICK)


def test_too_many_terms_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "TERMS", 1)
    with pytest.raises(LimitExceeded, match="number of terms is 2"):
        theory_of("p(a, b)")
