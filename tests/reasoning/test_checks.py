"""`check:` statements, and the transitions that an alignment gives a knowledge base."""

import pytest

from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.reasoning.knowledge.from_alignment import statements_of
from kinemap.reasoning.language.formula import Atom
from tests.alignment.automatic import DICTIONARY, LOG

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


def test_a_logged_change_is_a_transition_though_no_row_is_sure_of_its_law():
    log = Log.from_sequences([*LOG, ["New", "New", "Closed"]])
    facts = {statement.formula for statement in statements_of(DICTIONARY, 0.9, "run", log)}
    assert {fact.terms for fact in facts if isinstance(fact, Atom) and fact.predicate == "transition"} == {
        ("New", "Closed")
    }
