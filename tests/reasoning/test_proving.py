import pytest

from kinemap.core.errors import InvalidInput
from kinemap.reasoning.language.tptp import read_tptp
from kinemap.reasoning.logic import proving
from kinemap.reasoning.logic.proving import prove

ENDLESS = """
fof(on, axiom, ![X]: ?[Y]: less(X, Y)).
fof(strict, axiom, ![X]: ~less(X, X)).
fof(chain, axiom, ![X, Y, Z]: ((less(X, Y) & less(Y, Z)) => less(X, Z))).
"""


@pytest.fixture(autouse=True)
def _time_to_tidy(monkeypatch):
    monkeypatch.setattr(proving, "TIDYING_SECONDS", 60)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("fof(drinker, conjecture, ?[X]: (d(X) => ![Y]: d(Y))).", "Theorem"),
        ("fof(c, conjecture, (![X]: ?[Y]: r(X, Y)) => ?[Y]: ![X]: r(X, Y)).", "CounterSatisfiable"),
        ("fof(c, conjecture, a != b).", "CounterSatisfiable"),
        ('fof(c, conjecture, "a" != "b").', "Theorem"),
        ('fof(c, conjecture, "a" = a).', "CounterSatisfiable"),
        ("fof(c, conjecture, 'a' = a).", "Theorem"),
        ("fof(a, axiom, ![X]: p(X) & q). fof(c, conjecture, q).", "Theorem"),
        ("fof(a, axiom, ~p | q). fof(c, conjecture, ~q).", "CounterSatisfiable"),
        ("fof(c, conjecture, ((p <= q) <=> (q => p)) & ((p ~| q) <~> (p | q)) & ((p ~& q) <=> ~(p & q))).", "Theorem"),
        ("fof(c, conjecture, $true & ~$false).", "Theorem"),
        ("fof(a, axiom, p). fof(b, axiom, ~p). fof(c, conjecture, q).", "ContradictoryAxioms"),
        ("fof(a, axiom, p). fof(b, axiom, ~p).", "ContradictoryAxioms"),
        ("fof(a, axiom, p).", "CounterSatisfiable"),
        ("fof(a, axiom, p). fof(c, conjecture, p). fof(d, conjecture, q).", "CounterSatisfiable"),
        ("fof(a, axiom, p(a)). fof(c, conjecture, p).", "CounterSatisfiable"),
        ("cnf(1, axiom, ~m(X) | d(X)). cnf(2, hypothesis, m(s)). cnf(3, negated_conjecture, ~d(s)).", "Theorem"),
        ("/* a\nb */ fof(a, axiom, p, file('x.p', a), [x:y, []]). % c\nfof(c, conjecture, p).", "Theorem"),
        ("fof(a, axiom, ![X]: ?[Y]: r(X, Y)). fof(b, axiom, ![X, Y]: (r(X, Y) => ~r(Y, X))).", "CounterSatisfiable"),
    ],
)
def test_status(text, status):
    assert prove(read_tptp(text, "a.p"), 60).status == status


def test_a_proof_names_only_the_axioms_that_it_needs():
    text = "fof(one, axiom, p).\nfof(idle, axiom, r).\nfof(two, axiom, p => q).\nfof(c, conjecture, q)."
    assert [each.source for each in prove(read_tptp(text, "a.p"), 60).used] == [
        "a.p, line 1 (one)",
        "a.p, line 3 (two)",
    ]


def test_running_out_of_time_is_unknown():
    proof = prove(read_tptp(ENDLESS + "fof(c, conjecture, $false).", "a.p"), 0.5)
    assert proof.status == "Unknown"
    assert "no answer in 0.5 s" in proof.note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include('Axioms/SET001+0.ax').", "include is not followed"),
        ("fof(a, axiom, p(f(a))).", "column 17: f is a function symbol"),
        ("fof(a, axiom, f(a) = b).", "f is a function symbol"),
        ("tff(a, type, p: $o).", "expected fof or cnf"),
        ("fof(a, axiom, 1 != 2).", "numbers are not supported"),
        ("fof(a, axiom, $distinct(a, b)).", "line 1, column"),
        ("fof(a, axiom, p(X)).", "X is not bound"),
        ("fof(a, unknown, p).", "expected one of the roles"),
        ("\nfof(a, axiom, p | q & r).", r"line 2, column 21: expected .*'\|'"),
        ("% nothing", "holds no formula"),
    ],
)
def test_what_is_not_supported_is_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        read_tptp(text, "a.p")
