"""`check:` statements, and the transitions that an alignment gives a knowledge base."""

import random
from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.reasoning.knowledge.from_alignment import statements_of
from kinemap.reasoning.language.formula import Atom, ForAll, Variable
from kinemap.reasoning.language.kb import parse_query
from kinemap.reasoning.language.theory import Statement, revised
from kinemap.reasoning.logic.checks import outcome_of
from kinemap.reasoning.logic.closure import Closure
from kinemap.v1.reasoning_pb2 import Ensemble
from tests.alignment.automatic import DICTIONARY, LOG
from tests.reasoning.tarski import ARITIES, random_formula, truth

CHECK = "check: forall c: billed(c) -> released(c)"
FACTS = "billed(a)", "billed(b)", "billed(d)", "signed(a)", "forall c: signed(c) -> released(c)"


def test_a_check_lists_its_violators_and_derives_nothing(kinemap, client, name):
    flags = [word for line in (*FACTS, CHECK) for word in ("-s", line)]
    made = kinemap("kb", "create", name, *flags, "--members", 1, "--epochs", 5)
    assert ("1 of 1 check failed" in made.out, f"{CHECK} is false for c = b; d" in made.err) == (True, True)
    assert kinemap("kb", "ask", name, "released(b)", "--json").json["answer"] != "entailed"

    kinemap("kb", "add", name, "-s", "signed(b)")
    listed = kinemap("kb", "rules", name, "--json").json["statements"][-1]
    assert (listed["standing"], listed["violators"]["values"]) == ("violated", [{"terms": ["d"]}])
    with pytest.raises(InvalidInput, match="no predicate 'biled'; closest: 'billed'"):
        client.kb.add(name, statements=CHECK.replace("billed", "biled"))
    assert kinemap("kb", "retract", name, "-s", CHECK, "--json").json["checks"] == 0


def test_a_check_outlives_the_last_fact_with_one_of_its_names(client, name):
    checks = CHECK, "check: billed(z) or open(z)", "check: released(z)"
    facts = "billed(a)", "billed(b)", "released(z)", "forall c: open(c)"
    client.kb.create(statements=[*facts, *checks], ensemble=Ensemble(members=1, epochs=5), name=name)
    client.kb.retract(name, statements="released(z)")
    listed = [one for one in client.kb.rules(name) if one.statement.check]
    assert [one.violators.total for one in listed] == [2, 0, 1]


@pytest.mark.parametrize("seed", range(100))
def test_violators_are_those_of_a_plain_enumeration(seed):
    rng, terms = random.Random(seed), ["a", "b", "c"]
    atoms = [Atom(name, each) for name, arity in ARITIES.items() for each in product(terms, repeat=arity)]
    facts = [atom for atom in atoms if rng.random() < 0.5]
    names = parse_query("p(a) or q(b) or r(a, c) or s or not s")  # a tautology, so that every name is known
    theory, variables = revised([], [Statement(each) for each in (names, *facts)]), (Variable("u"), Variable("v"))
    body = random_formula(rng, 3, variables)
    outcome = outcome_of(Statement(ForAll(variables, body), is_check=True), Closure(theory))

    tables = defaultdict(dict)
    for atom in atoms:
        tables[atom.predicate][tuple(map(terms.index, atom.terms))] = np.bool_(atom in facts)
    listed = [Variable(name) for name in outcome.variables]
    while isinstance(body, ForAll):
        body = body.body
    wanted = [
        [terms[value] for value in values]
        for values in product(range(3), repeat=len(listed))
        if not truth(body, tables, 3, {"a": 0, "b": 1} | dict(zip(listed, values, strict=True)))
    ]
    assert outcome.total == len(wanted)
    assert sorted(outcome.violators) == (wanted if listed else [])


def test_a_logged_change_is_a_transition_though_no_row_is_sure_of_its_law():
    log = Log.from_sequences([*LOG, ["New", "New", "Closed"]])
    facts = {statement.formula for statement in statements_of(DICTIONARY, 0.9, "run", log)}
    assert {fact.terms for fact in facts if isinstance(fact, Atom) and fact.predicate == "transition"} == {
        ("New", "Closed")
    }
